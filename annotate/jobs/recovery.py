"""Recovery of jobs whose worker stopped or whose broker message was lost."""

import re
from datetime import timedelta

from django.db.models import F, QuerySet
from django.utils import timezone

from annotate.common.temporary_directories import delete_stale_directories
from annotate.jobs.models import STALLED_AFTER, Job
from annotate.jobs.runner import MAX_STALLS, wake_worker

RESEND_AFTER = timedelta(seconds=10)
JOB_DIRECTORY_PATTERN = re.compile(r"job-(?P<job_id>\d+)-(?P<attempt>\d+)-")


def get_stalled_jobs() -> QuerySet[Job]:
    return Job.objects.filter(state=Job.State.RUNNING, heartbeat_at__lt=timezone.now() - STALLED_AFTER)


def requeue_jobs(jobs: QuerySet[Job], *, stalled: bool = True) -> None:
    """Requeue the running ones of `jobs`, whose workers have stopped. Inline jobs fail instead.

    If `stalled`, this counts as a stall. A job fails at `MAX_STALLS`, as it probably crashes its worker.
    """
    running_jobs = jobs.filter(state=Job.State.RUNNING)
    now = timezone.now()
    running_jobs.filter(inline=True).update(
        state=Job.State.FAILED, finished_at=now, error="Its command was stopped."
    )
    if stalled:
        error = f"Its worker stopped {MAX_STALLS} times. The machine may be short of memory."
        running_jobs.filter(stalls__gte=MAX_STALLS - 1).update(
            state=Job.State.FAILED, finished_at=now, error=error
        )
    running_jobs.update(
        state=Job.State.QUEUED,
        stalls=F("stalls") + int(stalled),
        heartbeat_at=now - RESEND_AFTER,
        message="Its worker stopped. It carries on when one is free.",
    )


def recover_local_jobs() -> None:
    """Delete the temporary directories of this host's killed processes, and requeue their jobs."""
    for directory_name in delete_stale_directories():
        if match := JOB_DIRECTORY_PATTERN.match(directory_name):
            requeue_jobs(Job.objects.filter(pk=match["job_id"], attempt=int(match["attempt"])))


def recover_jobs() -> None:
    """Requeue stalled jobs, and resend the broker message of each overdue job whose queue is idle."""
    if get_stalled_jobs().exists():
        requeue_jobs(get_stalled_jobs())
    now = timezone.now()
    busy_queues = Job.objects.filter(state=Job.State.RUNNING, inline=False).values("queue")
    overdue_jobs = Job.objects.filter(
        state=Job.State.QUEUED, inline=False, heartbeat_at__lte=now - RESEND_AFTER
    )
    for job in overdue_jobs.exclude(queue__in=busy_queues).order_by("id"):
        overdue_jobs.filter(pk=job.pk).update(heartbeat_at=now)
        wake_worker(job)
