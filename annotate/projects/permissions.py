"""Project access control. A non-member gets 404, and a member with an insufficient role gets 403."""

from collections.abc import Callable
from functools import reduce, wraps
from typing import Any, Concatenate

from django.core.exceptions import ObjectDoesNotExist, PermissionDenied
from django.db.models import F, Model, QuerySet, Value
from django.http import Http404, HttpRequest
from django.http.response import HttpResponseBase

from annotate.accounts.models import User
from annotate.accounts.requests import get_request_user
from annotate.projects.models import Membership, Project, Role

NOT_FOUND_MESSAGE = "This does not exist, or is not in one of your projects."


def get_user_projects(user: User, role: Role = Role.READER) -> QuerySet[Project]:
    """Return the projects in which `user` has at least `role`, annotated with the user's `role`."""
    if user.is_superuser:
        return _annotate_role(Project.objects.all(), Value(Role.ADMIN.value))
    member_projects = Project.objects.filter(
        memberships__user=user, memberships__active=True, memberships__role__gte=role
    )
    return _annotate_role(member_projects, F("memberships__role"))


def _annotate_role(projects: QuerySet[Project], role: F | Value) -> QuerySet[Project]:
    return projects.annotate(role=role)  # type: ignore[no-redef]


def can_create_projects(user: User) -> bool:
    return user.is_superuser or get_user_projects(user, Role.ADMIN).exists()


def get_project(user: User, slug: str, role: Role) -> Project:
    """Return the project `slug`, with its `role` set, if `user` has at least `role` in it."""
    try:
        if user.is_superuser:
            return _check_role(Project.objects.get(slug=slug), Role.ADMIN, role)
        membership = Membership.objects.select_related("project").get(
            project__slug=slug, user=user, active=True
        )
    except ObjectDoesNotExist:
        raise Http404(NOT_FOUND_MESSAGE) from None
    return _check_role(membership.project, Role(membership.role), role)


def get_in_project[Row: Model](
    rows: QuerySet[Row], user: User, role: Role, *, pk: int, via: str = "project"
) -> Row:
    """Return row `pk` of `rows`, if `user` has at least `role` in the project at the lookup path `via`."""
    for row in rows.select_related(via).filter(pk=pk):
        project: Any = reduce(getattr, via.split("__"), row)
        require_role(project, user, role)
        return row
    raise Http404(NOT_FOUND_MESSAGE)


def get_role(project: Project, user: User) -> Role | None:
    """Return the role of `user` in `project`, or None for a non-member."""
    if user.is_superuser:
        return Role.ADMIN
    roles = Membership.objects.filter(project=project, user=user, active=True).values_list("role", flat=True)
    return Role(roles[0]) if roles else None


def require_role(project: Project | None, user: User, required_role: Role) -> Project:
    """Return `project` with its `role` set. Raise 404 for a non-member, and 403 below `required_role`."""
    if not project or (user_role := get_role(project, user)) is None:
        raise Http404(NOT_FOUND_MESSAGE)
    return _check_role(project, user_role, required_role)


def _check_role(project: Project, user_role: Role, required_role: Role) -> Project:
    if user_role < required_role:
        raise PermissionDenied(f"This needs the {required_role.label.lower()} role in {project.name}.")
    project.role = user_role
    return project


View = Callable[..., HttpResponseBase]


def project_view(role: Role) -> Callable[[Callable[Concatenate[Any, Project, ...], HttpResponseBase]], View]:
    """Replace a view's `slug` argument with its project, and require `role`. Apply it below `@api_view`."""

    def decorate(view: Callable[Concatenate[Any, Project, ...], HttpResponseBase]) -> View:
        @wraps(view)
        def call_view(request: HttpRequest, slug: str, **arguments: Any) -> HttpResponseBase:
            return view(request, get_project(get_request_user(request), slug, role), **arguments)

        return call_view

    return decorate
