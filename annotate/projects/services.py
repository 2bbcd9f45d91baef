"""Creation of projects and assignment of roles."""

from typing import Any

from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction

from annotate.accounts.audit import record_audit_event
from annotate.accounts.models import User
from annotate.projects.models import Membership, Project, Role
from inference.common.errors import UserError
from inference.procedure.phantom import Phantom
from inference.protocols import get_protocol


def find_project(slug: str) -> Project:
    """Return the project `slug` with no permission check. For commands, whose user can read all the data."""
    if project := Project.objects.filter(slug=slug).first():
        return project
    existing_slugs = ", ".join(Project.objects.order_by("slug").values_list("slug", flat=True)) or "none yet"
    raise UserError(
        f"There is no project “{slug}” (projects: {existing_slugs}). `tipline import --protocol` makes one."
    )


def lock_project(project: Project) -> Project:
    """Reload `project`, and lock its row until the transaction ends."""
    return Project.objects.select_for_update(no_key=True).get(pk=project.pk)


@transaction.atomic
def create_project(
    *, slug: str, protocol: str, name: str = "", readers: int = 1, creator: User | None = None, **options: Any
) -> Project:
    """Create a project, with `creator` as its admin. `options` are other fields of `Project`."""
    options.setdefault("instructions", get_protocol(protocol).instructions)
    project = Project(
        slug=slug, name=name or slug, protocol_name=protocol, readers_per_case=readers, **options
    )
    try:
        project.full_clean()
    except ValidationError as error:
        field_errors = (
            f"{field.replace('_', ' ')}: {' '.join(messages)}"
            for field, messages in error.message_dict.items()
        )
        raise UserError(f"The project was not made. {' '.join(field_errors)}") from None
    project.save()
    record_audit_event("made the project", user=creator, project_id=project.pk)
    if creator:
        Membership.objects.create(project=project, user=creator, role=Role.ADMIN)
    return project


@transaction.atomic
def set_phantom(*, project: Project, phantom: Phantom, user: User | None = None) -> None:
    project.phantom_json = phantom.model_dump(mode="json")
    project.save(update_fields=["phantom_json"])
    record_audit_event("set the phantom", user=user, project_id=project.pk)


def check_role(project: Project, role: Role) -> None:
    if role not in project.roles:
        raise UserError(f"{project.name} has no tutor, so it has no trainees.")


@transaction.atomic
def set_role(*, project: Project, user: User, role: Role, actor: User | None = None) -> None:
    if actor == user:
        raise PermissionDenied("Nobody changes their own role. Ask another admin.")
    check_role(project, role)
    Membership.objects.update_or_create(project=project, user=user, defaults={"role": role, "active": True})
    User.objects.filter(pk=user.pk).update(is_active=True)
    record_audit_event(
        "set a role", user=actor, project_id=project.pk, detail=f"{user.username}: {role.label.lower()}"
    )
