"""Single-use invitation links, by which new users join a project."""

import secrets
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotate.accounts.audit import record_audit_event
from annotate.accounts.models import User
from annotate.accounts.services import hash_secret
from annotate.projects.models import Invitation, Project, Role
from annotate.projects.permissions import get_role
from annotate.projects.services import check_role, set_role
from inference.common.errors import UserError

INVITATION_LIFETIME = timedelta(days=7)
INVITATION_EXPIRED_MESSAGE = (
    "This invitation was used, withdrawn or is over a week old. Ask the project's admin for a new one."
)


def get_open_invitations() -> QuerySet[Invitation]:
    return Invitation.objects.filter(expires_at__gt=timezone.now())


def create_invitation(*, project: Project, role: Role, actor: User, note: str = "") -> str:
    """Create an invitation to `project` with `role`, and return its secret."""
    check_role(project, role)
    secret, expires_at = secrets.token_urlsafe(24), timezone.now() + INVITATION_LIFETIME
    project.invitations.create(
        role=role, note=note, digest=hash_secret(secret), created_by=actor, expires_at=expires_at
    )
    record_audit_event(
        "invited someone", user=actor, project_id=project.pk, detail=f"{role.label.lower()} {note}".strip()
    )
    return secret


def find_invitation(secret: str) -> Invitation | None:
    """Return the open invitation with `secret`, if its creator is still an admin of the project.

    Otherwise a former admin could regain access with a link of their own.
    """
    invitation = (
        get_open_invitations()
        .select_related("project", "created_by")
        .filter(digest=hash_secret(secret))
        .first()
    )
    return (
        invitation
        if invitation and get_role(invitation.project, invitation.created_by) == Role.ADMIN
        else None
    )


@transaction.atomic
def accept_invitation(*, invitation: Invitation, user: User) -> None:
    if get_role(invitation.project, user) is not None:
        raise UserError(f"You are already in {invitation.project.name}. This link is for someone new.")
    deleted_count, _ = Invitation.objects.filter(pk=invitation.pk).delete()
    if not deleted_count:
        raise UserError(INVITATION_EXPIRED_MESSAGE)
    set_role(project=invitation.project, user=user, role=Role(invitation.role), actor=invitation.created_by)
