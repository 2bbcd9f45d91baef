"""The scheduler of periodic tasks, which apps declare in their `periodic` modules."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone
from django.utils.module_loading import autodiscover_modules

from annotate.jobs.connections import recycle_connections
from annotate.jobs.models import SweeperLease

logger = logging.getLogger(__name__)
LEASE_DURATION = timedelta(seconds=10)


@dataclass
class PeriodicTask:
    function: Callable[[], None]
    interval_s: float
    next_run_s: float = 0
    """A value of `time.monotonic()`."""


PERIODIC_TASKS: list[PeriodicTask] = []


def periodic(*, every_s: float) -> Callable[[Callable[[], None]], Callable[[], None]]:
    """Register a function to run every `every_s` seconds. It must be quick: longer work belongs in a job."""

    def register_function(function: Callable[[], None]) -> Callable[[], None]:
        PERIODIC_TASKS.append(PeriodicTask(function, every_s))
        return function

    return register_function


def acquire_scheduler_lease(holder_id: str) -> bool:
    """Acquire or renew the scheduler lease, and return whether `holder_id` holds it.

    The lease expires `LEASE_DURATION` after its last renewal. Its holder renews it after half that time.
    """
    now = timezone.now()
    lease, _ = SweeperLease.objects.get_or_create(pk=1, defaults={"holder": holder_id, "until": now})
    is_holder = lease.holder == holder_id
    renewal_margin = LEASE_DURATION / 2 if is_holder else timedelta()
    if lease.until > now + renewal_margin:
        return is_holder
    unchanged_lease = SweeperLease.objects.filter(pk=1, until=lease.until)
    return bool(unchanged_lease.update(holder=holder_id, until=now + LEASE_DURATION))


def run_due_tasks() -> None:
    """Run the periodic tasks that are due. An exception is logged, and the task stays scheduled."""
    autodiscover_modules("periodic")
    for task in PERIODIC_TASKS:
        if task.next_run_s <= time.monotonic():
            task.next_run_s = time.monotonic() + task.interval_s
            try:
                with recycle_connections():
                    task.function()
            except Exception:
                logger.exception("The periodic task %s failed", task.function.__name__)
