"""Periodic tasks that schedule pre-annotation, ranking and automatic retraining."""

import time
from contextlib import suppress
from datetime import datetime, timedelta

from django.utils import timezone

from annotate.jobs.models import Job
from annotate.jobs.scheduler import periodic
from annotate.learning.models import LearningSettings, ModelVersion
from annotate.learning.preannotation.tasks import (
    get_unpredicted_cases,
    preannotate_batch,
    request_preannotation,
)
from annotate.learning.selection.ranking import needs_ranking, record_picks
from annotate.learning.training.services import (
    TrainingPlan,
    get_latest_version,
    get_training_cases,
    start_training,
)
from annotate.learning.versions import get_current_round
from annotate.projects.models import Project
from inference.common.errors import UserError

RETRY_DELAY = timedelta(minutes=10)
"""The delay after a cancelled or failed job, so that cancelling has an effect and errors do not repeat."""
CHECK_BACKOFF_FACTOR = 20
"""The interval between checks of a project, as a multiple of the duration of its last check."""
SCHEDULE_TOLERANCE = timedelta(hours=3)
"""Allows for a previous scheduled run that started late in its hour, and for daylight saving time."""
_next_check_times: dict[int, float] = {}


@periodic(every_s=1)
def schedule_all_preannotation() -> None:
    for project in Project.objects.all():
        start_time = time.monotonic()
        if project.protocol.has_model and _next_check_times.get(project.pk, 0) <= start_time:
            schedule_preannotation(project=project)
            duration_s = time.monotonic() - start_time
            _next_check_times[project.pk] = start_time + duration_s * CHECK_BACKOFF_FACTOR


def schedule_preannotation(*, project: Project) -> None:
    """Enqueue a pre-annotation job if `project` has unpredicted cases or an outdated ranking."""
    current_round = get_current_round(project)
    record_picks(current_round=current_round)
    jobs = preannotate_batch.get_jobs().filter(project=project)
    if jobs.filter(state__in=Job.OPEN).exists():
        return
    last_job = jobs.order_by("id").last()
    stopped_at = last_job.finished_at if last_job and last_job.state != Job.State.DONE else None
    if stopped_at and timezone.now() - stopped_at < RETRY_DELAY:
        return
    if get_unpredicted_cases(project, current_round.version).exists() or needs_ranking(project):
        request_preannotation(project=project)


@periodic(every_s=30)
def retrain_when_due() -> None:
    enabled_settings = LearningSettings.objects.exclude(retrain_after=None, retrain_days=None)
    for options in enabled_settings.select_related("project"):
        if trigger := _get_due_trigger(options, timezone.localtime()):
            # With too few cases, or a run in progress, the next check tries again.
            with suppress(UserError):
                start_training(project=options.project, plan=TrainingPlan(), trigger=trigger)


def _get_due_trigger(options: LearningSettings, now: datetime) -> ModelVersion.Trigger | None:
    """Return the retraining trigger that is due at `now`, if any.

    Failed and cancelled runs count as runs, so that the same reads are not retried indefinitely.
    """
    latest_version = get_latest_version(options.project)
    previous_count = latest_version.approvals if latest_version else 0
    new_approval_count = get_training_cases(options.project).count() - previous_count
    if options.retrain_after and new_approval_count >= options.retrain_after:
        return ModelVersion.Trigger.APPROVALS
    if options.retrain_days and new_approval_count > 0 and now.hour == options.retrain_hour:
        scheduled_versions = options.project.model_versions.filter(trigger=ModelVersion.Trigger.SCHEDULE)
        period_start = now - timedelta(days=options.retrain_days) + SCHEDULE_TOLERANCE
        if not scheduled_versions.filter(created_at__gt=period_start).exists():
            return ModelVersion.Trigger.SCHEDULE
    return None
