"""Writing of audit events."""

from annotate.accounts.models import AuditEvent, User


def record_audit_event(
    action: str,
    *,
    user: User | None,
    project_id: int | None = None,
    case_id: int | None = None,
    detail: str = "",
) -> None:
    """Store an audit event. `user` is None for a command or a worker.

    `action` is display text, such as "approved a read".
    """
    AuditEvent.objects.create(action=action, user=user, project_id=project_id, case_id=case_id, detail=detail)
