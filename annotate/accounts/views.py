"""Views for signing in and out, passwords and API tokens."""

from typing import Any

from django.contrib import messages
from django.contrib.auth import views as auth
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse_lazy
from django.views.decorators.http import require_http_methods, require_POST

from annotate.accounts import services, sso
from annotate.accounts.models import User
from annotate.accounts.requests import get_request_user


class SignInView(auth.LoginView):
    template_name = "accounts/login.html"

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return super().get_context_data(**context, single_sign_on=sso.is_configured())


class SignOutView(auth.LogoutView):
    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        response = super().post(request, *args, **kwargs)
        # "storage" is not cleared, since localStorage may contain unsaved annotations.
        response["Clear-Site-Data"] = '"cache"'
        return response


class SetPasswordView(auth.PasswordResetConfirmView):
    template_name = "accounts/set_password.html"
    post_reset_login = True
    post_reset_login_backend = services.AUTHENTICATION_BACKEND
    success_url = reverse_lazy("home")

    def get_user(self, uidb64: str) -> User | None:
        user = super().get_user(uidb64)
        return user if isinstance(user, User) and not user.requires_sso else None


class ChangePasswordView(auth.PasswordChangeView):
    template_name = "accounts/change_password.html"
    success_url = reverse_lazy("account")

    def get_form_kwargs(self) -> dict[str, Any]:
        services.check_password_allowed(get_request_user(self.request))
        return super().get_form_kwargs()

    def form_valid(self, form: Any) -> HttpResponse:
        messages.success(self.request, "Your password is changed.")
        return super().form_valid(form)


@require_http_methods(["GET", "POST"])
def show_account(request: HttpRequest) -> HttpResponse:
    user = get_request_user(request)
    key = services.issue_token(user=user) if request.method == "POST" else None
    context = {"key": key, "tokens": user.tokens.order_by("-id"), "single_sign_on": sso.is_configured()}
    return render(request, "accounts/account.html", context)


@require_POST
def revoke_token(request: HttpRequest, pk: int) -> HttpResponse:
    services.revoke_token(token=get_object_or_404(get_request_user(request).tokens, pk=pk))
    messages.success(request, "The token is revoked.")
    return redirect("account")
