"""The members page, invitations, and the page that accepts an invitation."""

from django import forms
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import BaseUserCreationForm
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST

from annotate.accounts import sso
from annotate.accounts.audit import record_audit_event
from annotate.accounts.models import User
from annotate.accounts.requests import get_request_user
from annotate.accounts.services import AUTHENTICATION_BACKEND
from annotate.common.http import get_form_data
from annotate.dashboard import services
from annotate.projects import invitations
from annotate.projects.models import Project, Role
from annotate.projects.permissions import project_view
from inference.common.errors import UserError


class InvitationForm(forms.Form):
    role = forms.TypedChoiceField(choices=Role.choices, coerce=lambda value: Role(int(value)))
    note = forms.CharField(label="Who it is for", max_length=100, required=False)


class NewUserForm(BaseUserCreationForm[User]):
    class Meta:
        model = User
        fields = ("username",)

    def clean_username(self) -> str:
        name: str = self.cleaned_data["username"]
        if User.objects.filter(username__iexact=name).exists():
            raise forms.ValidationError("That name is taken. If it is yours, sign in first.")
        return name


def _render_members_page(
    request: HttpRequest, project: Project, form: InvitationForm | None = None, **extra_context: object
) -> HttpResponse:
    form = form or InvitationForm()
    form.fields["role"].widget.choices = roles = [(role.value, role.label) for role in project.roles]
    context = {
        "project": project,
        "members": project.memberships.select_related("user").order_by("-active", "user__username"),
        "invitations": invitations.get_open_invitations().filter(project=project).order_by("id"),
        "roles": roles,
        "form": form,
    }
    return render(request, "dashboard/members.html", context | extra_context)


@require_http_methods(["GET", "POST"])
@project_view(Role.ADMIN)
def list_members(request: HttpRequest, project: Project) -> HttpResponse:
    form = InvitationForm(get_form_data(request))
    if not form.is_valid():
        return _render_members_page(request, project, form=form)
    secret = invitations.create_invitation(
        project=project, actor=get_request_user(request), **form.cleaned_data
    )
    link = request.build_absolute_uri(reverse("join", args=[secret]))
    return _render_members_page(
        request, project, link=link, link_use="Send this link to one person. It works once, within a week."
    )


@require_POST
@project_view(Role.ADMIN)
def update_member(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    membership, actor = get_object_or_404(project.memberships, pk=pk), get_request_user(request)
    name, form = membership.user.username, InvitationForm(request.POST)
    if "reset" in request.POST:
        link = request.build_absolute_uri(
            services.create_password_reset_link(membership=membership, actor=actor)
        )
        return _render_members_page(
            request,
            project,
            link=link,
            link_use=f"Send this link to {name}. It works once, within three days.",
        )
    if "deactivate" in request.POST:
        services.deactivate_member(membership=membership, actor=actor)
        messages.success(request, f"{name} is deactivated, and their cases are free. Their reads stay.")
    elif form.is_valid():
        services.change_role(
            project=project, user=membership.user, role=form.cleaned_data["role"], actor=actor
        )
        messages.success(request, f"{name} has the {form.cleaned_data['role'].label.lower()} role.")
    else:
        raise UserError("Choose a role.")
    return redirect("people", project.slug)


@require_POST
@project_view(Role.ADMIN)
def withdraw_invitation(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    get_object_or_404(project.invitations, pk=pk).delete()
    record_audit_event("withdrew an invitation", user=get_request_user(request), project_id=project.pk)
    return redirect("people", project.slug)


@login_not_required
@require_http_methods(["GET", "POST"])
def join_project(request: HttpRequest, secret: str) -> HttpResponse:
    if not (invitation := invitations.find_invitation(secret)):
        return render(
            request, "dashboard/join.html", {"spent": invitations.INVITATION_EXPIRED_MESSAGE}, status=410
        )
    pending_user = request.session.get(sso.PENDING_USER_SESSION_KEY)
    form = None if request.user.is_authenticated or pending_user else NewUserForm(get_form_data(request))
    if request.method == "GET" or (form and not form.is_valid()):
        return render(
            request, "dashboard/join.html", {"invitation": invitation, "form": form, "newcomer": pending_user}
        )
    with transaction.atomic():
        if request.user.is_authenticated:
            user = get_request_user(request)
        else:
            user = form.save() if form else sso.create_invited_user(request)
        invitations.accept_invitation(invitation=invitation, user=user)
    if not request.user.is_authenticated:
        login(request, user, AUTHENTICATION_BACKEND)
    return redirect("tutor" if invitation.role == Role.TRAINEE else "project", invitation.project.slug)
