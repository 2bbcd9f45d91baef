"""The worker processes of `tipline serve`, and the thread that runs job recovery and the scheduler."""

import logging
import subprocess
import threading
from collections.abc import Sequence

from django.db import DatabaseError, InterfaceError, connection

from annotate.jobs.connections import recycle_connections
from annotate.jobs.models import Job, Queue
from annotate.jobs.recovery import get_stalled_jobs, recover_local_jobs, requeue_jobs
from annotate.jobs.runner import get_worker_name
from annotate.jobs.scheduler import acquire_scheduler_lease, run_due_tasks
from webapp.server.processes import STOP_TIMEOUT_S, ManagedProcess

logger = logging.getLogger(__name__)
POLL_INTERVAL_S = 0.5
RETRY_DELAY_S = 3


class WorkerProcess(ManagedProcess):
    """The Celery worker of one queue. Jobs are idempotent, so a killed worker's job is simply requeued."""

    def __init__(self, queue: Queue) -> None:
        super().__init__(f"{queue.value} worker", ["webapp", "worker", queue.value, "--tied"])

    def handle_exit(self, process: subprocess.Popen[bytes], *, is_shutdown: bool) -> None:
        try:
            requeue_jobs(Job.objects.filter(worker=get_worker_name(process.pid)), stalled=not is_shutdown)
        except (DatabaseError, InterfaceError) as error:
            # `recover_local_jobs` requeues the job once the database is available.
            logger.error("The job of the %s could not be requeued: %s", self.name, error)
        finally:
            connection.close()


class Supervisor(threading.Thread):
    """Kills stalled `workers`, recovers lost jobs, and runs periodic tasks if it holds the scheduler lease.

    `name` identifies this server as the lease holder.
    """

    def __init__(self, *, name: str, workers: Sequence[WorkerProcess]) -> None:
        super().__init__(name=name, daemon=True)
        self._workers = workers
        self._stop_event = threading.Event()

    def run(self) -> None:
        while not self._stop_event.wait(POLL_INTERVAL_S):
            try:
                with recycle_connections():
                    self._kill_stalled_workers()
                    recover_local_jobs()
                    has_lease = acquire_scheduler_lease(self.name)
            except (DatabaseError, InterfaceError, OSError) as error:
                logger.error("Job supervision failed, and is retried in %d s: %s", RETRY_DELAY_S, error)
                self._stop_event.wait(RETRY_DELAY_S)
            else:
                if has_lease:
                    run_due_tasks()

    def stop(self) -> None:
        self._stop_event.set()
        self.join(STOP_TIMEOUT_S)

    def _kill_stalled_workers(self) -> None:
        stalled_names = set(get_stalled_jobs().values_list("worker", flat=True))
        for worker in self._workers:
            if worker.pid and get_worker_name(worker.pid) in stalled_names:
                worker.kill()
