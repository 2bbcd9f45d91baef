"""Training attempts, and instructors' overrides of their steps."""

from pathlib import Path
from uuid import uuid4

from django.db import models

from annotate.accounts.models import User
from annotate.learning.models import ModelVersion
from annotate.projects.models import Project
from annotate.reading.models import Case
from annotate.tutor.directories import get_attempts_root
from inference.coaching.checklist import ChecklistTracker
from inference.procedure.phantom import Phantom
from inference.procedure.vocabulary import Source


class Level(models.IntegerChoices):
    GUIDED = 1, "Every step, and the vessels in 3D"
    OUTLINED = 2, "Groups of steps, and no vessels"
    UNAIDED = 3, "The ultrasound only"


class Attempt(models.Model):
    class State(models.TextChoices):
        LIVE = "live"
        ENDED = "ended"
        """The summary is saved, and the recording is still in the attempt's directory."""
        STORED = "stored"
        LOST = "lost"
        """The attempt's directory is missing, as after restoring a backup."""

    class Ending(models.TextChoices):
        FINISHED = "finished", "Finished"
        LEFT = "left", "It ended because its page was closed or lost its connection."
        LIMIT = "limit", "It ended because it reached the longest that an attempt can be."
        FAULT = "fault", "It ended because of a fault on the server, such as a full disk."

    project = models.ForeignKey(Project, models.CASCADE, related_name="attempts")
    trainee = models.ForeignKey(User, models.PROTECT, related_name="attempts")
    case = models.ForeignKey(Case, models.CASCADE, null=True, related_name="attempts")
    key = models.UUIDField(default=uuid4, unique=True)
    level = models.PositiveSmallIntegerField(choices=Level)
    uses_plus = models.BooleanField()
    uses_own_camera = models.BooleanField(help_text="The browser's, and not one that PLUS sends.")
    phantom = models.JSONField(null=True, help_text="The project's at the time, if the tracker was used.")
    recogniser = models.ForeignKey(ModelVersion, models.SET_NULL, null=True, related_name="+")
    state = models.CharField(max_length=10, choices=State, default=State.LIVE)
    ending = models.CharField(max_length=10, choices=Ending, blank=True)
    summary = models.JSONField(null=True)
    started_at = models.DateTimeField(auto_now_add=True)

    @property
    def directory(self) -> Path:
        return get_attempts_root() / self.key.hex

    @property
    def sources(self) -> list[Source]:
        source_settings: dict[Source, object] = {"video": self.recogniser_id, "tracking": self.phantom}
        return [source for source, setting in source_settings.items() if setting]

    def create_checklist_tracker(self) -> ChecklistTracker:
        return ChecklistTracker(Phantom.parse(self.phantom) if self.phantom else None, sources=self.sources)


class Ruling(models.Model):
    """An instructor's override for a step that the tutor did not observe."""

    attempt = models.ForeignKey(Attempt, models.CASCADE, related_name="rulings")
    step = models.CharField(max_length=40)
    done = models.BooleanField()
    by = models.ForeignKey(User, models.PROTECT, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["attempt", "step"], name="one_ruling_a_step")]
