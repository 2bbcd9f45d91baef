"""Declaration of tasks, and queueing and execution of their jobs."""

import logging
import os
import socket
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.db import DatabaseError, InterfaceError, OperationalError, connection, transaction
from django.db.models import F, QuerySet
from django.utils import timezone
from django.utils.module_loading import import_string

from annotate.accounts.models import User
from annotate.common.infrastructure_errors import classify_infrastructure_error
from annotate.common.temporary_directories import create_temporary_directory
from annotate.jobs.models import HEARTBEAT_INTERVAL, Job, Queue
from annotate.jobs.registry import TaskFunction, get_task_function, register_task
from annotate.projects.models import Project
from inference.common.errors import UserError

logger = logging.getLogger(__name__)
PROGRESS_INTERVAL_S = 0.25
MAX_STALLS = 3
DATABASE_RETRY_TIMEOUT_S = 30
UNEXPECTED_ERROR_MESSAGE = "It stopped on an unexpected error, which the server's log describes."

ProgressCallback = Callable[[int, int], None]
"""Called with the completed and total counts, like `JobRun.report_progress`. It may raise to cancel."""


class JobCancelledError(Exception):
    """The job was cancelled, or another attempt has replaced this one."""


@dataclass
class JobRun:
    """One attempt to run a job. A job can be retried, so its task function must be idempotent."""

    job: Job
    listener: Callable[[Job], None] | None = None
    on_finished: Callable[[], None] | None = None
    """A cleanup callback, called after the final state is saved. A periodic task must cover its failure."""
    _reported_at: float = 0

    @property
    def row(self) -> QuerySet[Job]:
        """A queryset of the job's row, which is empty once this attempt no longer owns the job."""
        return Job.objects.filter(pk=self.job.pk, attempt=self.job.attempt, state=Job.State.RUNNING)

    def report_progress(self, done: int, total: int | None = None, message: str = "") -> None:
        """Save progress, at most once per `PROGRESS_INTERVAL_S`. Raise `JobCancelledError` to stop."""
        self.job.done, self.job.total, self.job.message = done, total, message[:300]
        if done != total and time.monotonic() - self._reported_at < PROGRESS_INTERVAL_S:
            return
        self._reported_at = time.monotonic()
        if not self.row.update(done=done, total=total, message=self.job.message, heartbeat_at=timezone.now()):
            raise JobCancelledError
        if self.listener:
            self.listener(self.job)


@dataclass(frozen=True)
class Task:
    name: str
    function: TaskFunction
    title: str
    queue: Queue

    def get_jobs(self) -> QuerySet[Job]:
        return Job.objects.filter(task_name=self.name)

    def enqueue(self, *, project: Project | None, user: User | None = None, **arguments: Any) -> Job:
        """Queue a job. `arguments` are stored, so they must be JSON and contain no patient identifier."""
        job = self._create_job(project=project, created_by=user, arguments=arguments)
        # Not `functools.partial`: Django logs the `__qualname__` of a robust callback that fails.
        transaction.on_commit(lambda: wake_worker(job), robust=True)
        return job

    def run_inline(
        self, *, project: Project | None, listener: Callable[[Job], None] | None = None, **arguments: Any
    ) -> Job:
        """Run a job in this process, without storing `arguments`. Raise `UserError` if it does not finish."""
        job = self._create_job(project=project, inline=True)
        run_job(job.pk, arguments=arguments, listener=listener)
        job.refresh_from_db()
        if job.state != Job.State.DONE:
            raise UserError(job.error or "It was cancelled.")
        return job

    def _create_job(self, **fields: Any) -> Job:
        return Job.objects.create(task_name=self.name, title=self.title, queue=self.queue, **fields)


def task(*, name: str, title: str, queue: Queue = Queue.IMPORT) -> Callable[[TaskFunction], Task]:
    """Declare `function(run, **arguments)` as a task. Its return value is the job's JSON result.

    Jobs store `name` and the function's parameter names, so changing either needs a data migration.
    """

    def decorate(function: TaskFunction) -> Task:
        register_task(name, function)
        return Task(name, function, title, queue)

    return decorate


def wake_worker(job: Job) -> None:
    """Send the broker message that makes a worker run `job`."""
    import_string(settings.CELERY_APP).send_task("run_job", [job.pk], queue=job.queue, retry=False)


def get_worker_name(pid: int) -> str:
    return f"{socket.gethostname()}:{pid}"


def run_job(
    job_id: int, *, arguments: dict[str, Any] | None = None, listener: Callable[[Job], None] | None = None
) -> None:
    """Claim the queued job `job_id` and run it. A duplicate message has no effect."""
    now = timezone.now()
    claim_fields = {
        "attempt": F("attempt") + 1,
        "worker": get_worker_name(os.getpid()),
        "started_at": now,
        "heartbeat_at": now,
    }
    with transaction.atomic():
        if not Job.objects.filter(pk=job_id, state=Job.State.QUEUED).update(
            state=Job.State.RUNNING, **claim_fields
        ):
            return
        run = JobRun(Job.objects.get(pk=job_id), listener)
    final_fields: dict[str, Any] = {"state": Job.State.CANCELLED}
    with ExitStack() as stack:
        try:
            # If this process is killed, `recover_local_jobs` identifies the job from this directory's name.
            stack.enter_context(create_temporary_directory(f"job-{job_id}-{run.job.attempt}-"))
            with _run_heartbeat(run), suppress(JobCancelledError):
                result = get_task_function(run.job.task_name)(run, **(arguments or run.job.arguments))
                final_fields = {
                    "state": Job.State.DONE,
                    "result": result,
                    "done": run.job.done,
                    "total": run.job.total,
                }
        except Exception as error:
            final_fields = _build_failure_fields(run.job, error)
        finally:
            _save_final_state(run, final_fields)
    if run.on_finished:
        try:
            run.on_finished()
        except Exception:
            logger.exception("Tidying after job %s failed", job_id)


def _build_failure_fields(job: Job, error: Exception) -> dict[str, Any]:
    """Return the field values for `job` after `error`: requeued if it is transient, and otherwise failed."""
    if isinstance(error, UserError):
        return {"state": Job.State.FAILED, "error": str(error)}
    # An exception's message may quote a file name or a header, so only its type and traceback are logged.
    traceback_text = "".join(traceback.format_tb(error.__traceback__))
    logger.error("Job %s failed with %s\n%s", job.pk, type(error).__name__, traceback_text)
    cause = classify_infrastructure_error(error)
    if cause and cause.is_transient and not job.inline and job.stalls < MAX_STALLS - 1:
        message = "A server stopped answering. It carries on shortly."
        return {"state": Job.State.QUEUED, "stalls": job.stalls + 1, "message": message}
    return {"state": Job.State.FAILED, "error": cause.message if cause else UNEXPECTED_ERROR_MESSAGE}


def _save_final_state(run: JobRun, final_fields: dict[str, Any]) -> None:
    """Save `final_fields`, retrying while the database restarts. After the timeout, the job will stall."""
    timestamp_field = "heartbeat_at" if final_fields["state"] == Job.State.QUEUED else "finished_at"
    deadline = time.monotonic() + DATABASE_RETRY_TIMEOUT_S
    while True:
        try:
            run.row.update(**final_fields, **{timestamp_field: timezone.now()})
            return
        except OperationalError, InterfaceError:
            if time.monotonic() > deadline:
                raise
            connection.close()
            time.sleep(0.5)


@contextmanager
def _run_heartbeat(run: JobRun) -> Iterator[None]:
    """Update the job's `heartbeat_at` from a background thread until the context exits."""
    stop_event = threading.Event()

    def send_heartbeats() -> None:
        while not stop_event.wait(HEARTBEAT_INTERVAL.total_seconds()):
            with suppress(DatabaseError):
                run.row.update(heartbeat_at=timezone.now())
            connection.close()

    threading.Thread(target=send_heartbeats, daemon=True).start()
    try:
        yield
    finally:
        stop_event.set()


def cancel_job(*, job: Job) -> None:
    Job.objects.filter(pk=job.pk, state__in=Job.OPEN).update(
        state=Job.State.CANCELLED, finished_at=timezone.now()
    )
