"""Activation and rollback of model versions."""

from django.db import transaction

from annotate.accounts.audit import record_audit_event
from annotate.accounts.models import User
from annotate.common.http import ConflictError
from annotate.learning.evaluation.advice import get_activation_advice
from annotate.learning.models import ModelVersion, Round
from annotate.learning.preannotation.tasks import request_preannotation
from annotate.learning.selection.ranking import record_picks
from annotate.learning.versions import get_current_round
from annotate.projects.models import Project
from annotate.projects.services import lock_project
from inference.common.errors import UserError


@transaction.atomic
def activate_version(*, version: ModelVersion, user: User | None, allow_regression: bool = False) -> Round:
    """Start a round with `version`. Open cases are pre-annotated again, and drafts are unchanged."""
    project = version.project
    lock_project(project)
    current_round = get_current_round(project)
    active_version = current_round.version
    if not version.is_ready:
        raise UserError(f"{version} has not finished training.")
    if version == active_version:
        return current_round
    advice = get_activation_advice(version, active_version)
    if advice.is_worse and not allow_regression:
        raise ConflictError(f"{version} was not activated. {advice.text}")
    record_picks(current_round=current_round)
    is_rollback = version.number < active_version.number and version.rounds.exists()
    record_audit_event(
        "rolled a model back" if is_rollback else "activated a model",
        user=user,
        project_id=project.pk,
        detail=f"{version}, in place of {active_version.inline_name}",
    )
    new_round = project.rounds.create(
        number=current_round.number + 1, version=version, rollback=is_rollback, started_by=user
    )
    request_preannotation(project=project)
    return new_round


def get_rollback_target(project: Project) -> ModelVersion | None:
    """Return the most recently active version that is older than the active one.

    Repeated rollbacks therefore go further back instead of alternating.
    """
    rounds = project.rounds.filter(version__number__lt=get_current_round(project).version.number)
    last_round = rounds.exclude(version__recipe="").select_related("version").order_by("number").last()
    return last_round.version if last_round else None
