"""The job table and the scheduler lease."""

from datetime import timedelta

from django.db import models
from django.utils import timezone

from annotate.accounts.models import User
from annotate.projects.models import Project

HEARTBEAT_INTERVAL = timedelta(seconds=5)
STALLED_AFTER = timedelta(seconds=40)


class Queue(models.TextChoices):
    """A job queue. Each has its own worker, so that training never blocks other jobs."""

    IMPORT = "import"
    PREDICT = "predict"
    TRAIN = "train"


class Job(models.Model):
    """A background job. Its state is stored in this row; the Celery message carries only its ID."""

    class State(models.TextChoices):
        QUEUED = "queued", "Waiting to start"
        RUNNING = "running", "Running"
        DONE = "done", "Done"
        FAILED = "failed", "Failed"
        CANCELLED = "cancelled", "Cancelled"

    OPEN = (State.QUEUED, State.RUNNING)

    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="jobs")
    created_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    task_name = models.CharField(max_length=200, db_column="function")
    title = models.CharField(max_length=100)
    queue = models.CharField(max_length=10, choices=Queue.choices)
    arguments = models.JSONField(default=dict)
    state = models.CharField(max_length=10, choices=State.choices, default=State.QUEUED, db_index=True)
    attempt = models.PositiveIntegerField(default=0)
    stalls = models.PositiveSmallIntegerField(default=0)
    worker = models.CharField(max_length=300, blank=True)
    """The host name and process ID of the process that runs the job."""
    inline = models.BooleanField(default=False)
    """Whether a command runs the job in its own process. Workers do not have its arguments."""
    done = models.PositiveIntegerField(default=0)
    total = models.PositiveIntegerField(null=True)
    message = models.CharField(max_length=300, blank=True)
    result = models.JSONField(null=True)
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    heartbeat_at = models.DateTimeField(default=timezone.now)
    """The time of the last heartbeat or, while the job is queued, of its last broker message."""

    @property
    def is_open(self) -> bool:
        return self.state in self.OPEN

    @property
    def stalled(self) -> bool:
        return self.state == self.State.RUNNING and timezone.now() - self.heartbeat_at > STALLED_AFTER

    def count_ahead(self) -> int:
        """Return the number of open jobs, of any project, that precede this one in its queue."""
        if self.state != self.State.QUEUED or self.inline:
            return 0
        return Job.objects.filter(queue=self.queue, state__in=self.OPEN, inline=False, pk__lt=self.pk).count()

    @property
    def status(self) -> str:
        return "The worker stopped answering" if self.stalled else self.get_state_display()


class SweeperLease(models.Model):
    """A singleton row that names the server which currently runs periodic tasks."""

    holder = models.CharField(max_length=300)
    until = models.DateTimeField()
