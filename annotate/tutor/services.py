"""Starting, ending and storing attempts, and overriding steps that the tutor did not observe."""

import shutil

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.db import transaction

from annotate.accounts.audit import record_audit_event
from annotate.accounts.models import User
from annotate.common.locks import LockName, exclusive_lock, storage_write_lock
from annotate.images.storage.recordings import store_recording
from annotate.learning.models import ModelVersion
from annotate.learning.versions import get_active_version
from annotate.projects.models import Project
from annotate.reading.cases import add_cases
from annotate.tutor.directories import list_pending_directories
from annotate.tutor.models import Attempt, Level
from inference.coaching.recorder import load_recorded_attempt
from inference.coaching.summary import STEPS_BY_NAME, UNCERTAIN_STATES, Summary
from inference.common.errors import UserError


def get_recogniser_version(project: Project) -> ModelVersion | None:
    if not project.protocol.has_model or (version := get_active_version(project)).is_none:
        return None
    return version


@transaction.atomic
def start_attempt(
    *,
    project: Project,
    trainee: User,
    level: Level,
    plus: bool,
    own_camera: bool,
    recogniser: ModelVersion | None,
) -> Attempt:
    if plus and not settings.PLUS:
        raise UserError("This site has no tracker set up.")
    if not (plus or own_camera):
        raise UserError("An attempt needs a camera or the tracker.")
    phantom = project.phantom if plus else None
    record_audit_event("began an attempt", user=trainee, project_id=project.pk)
    return Attempt.objects.create(
        project=project,
        trainee=trainee,
        level=level,
        uses_plus=plus,
        uses_own_camera=own_camera,
        phantom=phantom.model_dump(mode="json") if phantom else None,
        recogniser=recogniser,
    )


def end_attempt(*, attempt: Attempt, summary: Summary, ending: Attempt.Ending) -> None:
    attempt.state, attempt.summary, attempt.ending = Attempt.State.ENDED, summary.model_dump(), ending
    # An update, because the row is gone if the trainee was erased during the attempt.
    Attempt.objects.filter(pk=attempt.pk).update(state=attempt.state, summary=attempt.summary, ending=ending)


def discard_attempt(*, attempt: Attempt) -> None:
    attempt.delete()
    shutil.rmtree(attempt.directory, ignore_errors=True)


def store_attempt(*, attempt: Attempt) -> None:
    """Store `attempt` as a case. Its directory is deleted last, so the operation is idempotent."""
    with storage_write_lock(), exclusive_lock(LockName.SUBJECTS):
        if Attempt.objects.filter(pk=attempt.pk).exists():
            _create_case(attempt)
        shutil.rmtree(attempt.directory, ignore_errors=True)


def _create_case(attempt: Attempt) -> None:
    project, trainee = attempt.project, attempt.trainee
    image = store_recording(
        load_recorded_attempt(attempt.directory), trainee=trainee.username, simulated=project.demo
    )
    with transaction.atomic():
        add_cases(project=project, images=[image])
        attempt.case, attempt.state = project.cases.get(image=image), Attempt.State.STORED
        attempt.save(update_fields=["case", "state"])
        record_audit_event(
            "recorded an attempt", user=trainee, project_id=project.pk, case_id=attempt.case_id
        )


def recover_unfinished_attempts() -> list[Attempt]:
    """Return the attempts that a previous process left open, and delete orphaned directories."""
    rows = Attempt.objects.filter(state__in=[Attempt.State.LIVE, Attempt.State.ENDED])
    attempts_by_directory = {
        attempt.directory: attempt for attempt in rows.select_related("project", "trainee", "recogniser")
    }
    existing_directories = set(list_pending_directories())
    for directory in existing_directories - set(attempts_by_directory):
        shutil.rmtree(directory)
    rows.filter(
        pk__in=[
            attempts_by_directory[directory].pk
            for directory in set(attempts_by_directory) - existing_directories
        ]
    ).update(state=Attempt.State.LOST)
    return [
        attempt for directory, attempt in attempts_by_directory.items() if directory in existing_directories
    ]


def can_override_step(attempt: Attempt, user: User) -> bool:
    return attempt.project.can_review and (attempt.trainee_id != user.pk or attempt.project.one_person)


@transaction.atomic
def override_step(*, attempt: Attempt, step: str, done: bool | None, actor: User) -> None:
    """Record an instructor's verdict on `step`. `done=None` removes the override."""
    if not can_override_step(attempt, actor):
        raise PermissionDenied("Nobody rules on their own attempt. Ask another instructor.")
    results = Summary.model_validate(attempt.summary).steps if attempt.summary else []
    if not any(result.name == step and result.state in UNCERTAIN_STATES for result in results):
        raise UserError("Only a step that the tutor did not see can be overruled.")
    if done is None:
        attempt.rulings.filter(step=step).delete()
    else:
        attempt.rulings.update_or_create(step=step, defaults={"done": done, "by": actor})
    verdict = {None: "taken back", True: "done", False: "missed"}[done]
    detail = f"{STEPS_BY_NAME[step].title}: {verdict}"
    record_audit_event(
        "ruled on a step", user=actor, project_id=attempt.project_id, case_id=attempt.case_id, detail=detail
    )
