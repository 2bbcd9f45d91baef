from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from annotate.accounts.models import User
from annotate.jobs.models import Job
from annotate.projects.models import Project
from annotate.reading.models import Case, Read
from annotate.studies.models.gold import GoldSet
from inference.metrics.scores import ModelComparison, Scores
from inference.models.chest.config import FAST
from inference.shapes.shape import AnnotationSet

MAX_PROBLEM_LENGTH = 170


class LearningSettings(models.Model):
    project = models.OneToOneField(Project, models.CASCADE, related_name="+")
    random_percent = models.PositiveSmallIntegerField(default=10, validators=[MaxValueValidator(100)])
    patient_cap = models.PositiveSmallIntegerField(default=3, validators=[MinValueValidator(1)])
    retrain_after = models.PositiveSmallIntegerField(null=True, blank=True, validators=[MinValueValidator(1)])
    """The number of new approvals that triggers retraining."""
    retrain_days = models.PositiveSmallIntegerField(null=True, blank=True, validators=[MinValueValidator(1)])
    retrain_hour = models.PositiveSmallIntegerField(default=2, validators=[MaxValueValidator(23)])
    ranked_for = models.CharField(max_length=64, blank=True)
    """A digest of the inputs of the last ranking."""

    @classmethod
    def get_for_project(cls, project: Project) -> LearningSettings:
        return cls.objects.get_or_create(project=project)[0]


class ModelVersion(models.Model):
    """One model of a project. Number 0 is the pretrained model; others have weights once trained."""

    class Trigger(models.TextChoices):
        PERSON = "person", "By request"
        APPROVALS = "approvals", "After new approvals"
        SCHEDULE = "schedule", "On schedule"

    project = models.ForeignKey(Project, models.CASCADE, related_name="model_versions")
    number = models.PositiveIntegerField()
    parent = models.ForeignKey("self", models.RESTRICT, null=True, related_name="+")
    """The version that supplied the initial weights; None if trained from scratch."""
    recipe = models.CharField(max_length=40, default=FAST.name)
    subset = models.CharField(max_length=20, default="all")
    seed = models.PositiveIntegerField(default=0)
    steps = models.PositiveIntegerField(default=0)
    folds = models.PositiveSmallIntegerField(null=True)
    weights = models.FileField(blank=True)
    checksum = models.CharField(max_length=64, blank=True)
    simulated = models.BooleanField(default=False)
    """Whether this version or an ancestor was trained on simulated images."""
    approvals = models.PositiveIntegerField(default=0)
    """The number of approved training cases when it was planned, regardless of `subset`."""
    trigger = models.CharField(max_length=10, choices=Trigger.choices, default=Trigger.PERSON)
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    curve = models.JSONField(default=list)
    """Pairs of step and mean loss since the previous pair."""
    sample_curve = models.JSONField(default=list)
    """Pairs of step and mean `Comparison.size` on the preview images."""
    resumed_from = models.PositiveIntegerField(null=True)
    created_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "number"], name="version_numbered_once")]

    def __str__(self) -> str:
        if self.number:
            return f"Version {self.number}"
        return "No model" if self.is_none else "Starter model"

    @property
    def inline_name(self) -> str:
        """The name as it appears in the middle of a sentence."""
        return str(self).lower() if self.number or self.is_none else "the starter model"

    @property
    def author(self) -> str:
        """The provenance of its reads. Without a model, only the tracking rules make reads."""
        return "The tracking rules" if self.is_none else str(self)

    @property
    def is_none(self) -> bool:
        """Whether this is the placeholder version 0 of a protocol that has no pretrained model."""
        return not self.recipe

    @property
    def is_ready(self) -> bool:
        return (self.number == 0 and not self.is_none) or bool(self.weights)


class Lesson(models.Model):
    """A read that a version was trained on. The row outlives an erasure, as the weights do."""

    version = models.ForeignKey(ModelVersion, models.CASCADE, related_name="lessons")
    read = models.ForeignKey(Read, models.SET_NULL, null=True, related_name="+")
    patient = models.CharField(max_length=32)
    """The patient's pseudonym, which is unchanged if an erased patient is imported again."""
    checked_negative = models.BooleanField(default=False)
    """Whether a model predicted a device and the approved read has none."""


class Round(models.Model):
    """The period in which one version is active. A project's last round is the current one."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="rounds")
    number = models.PositiveIntegerField()
    version = models.ForeignKey(ModelVersion, models.RESTRICT, related_name="rounds")
    rollback = models.BooleanField(default=False)
    started_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    started_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "number"], name="round_numbered_once")]


class Pick(models.Model):
    """A case that a reader claimed from the queue, with the reason for its priority."""

    round = models.ForeignKey(Round, models.CASCADE, related_name="picks")
    case = models.OneToOneField(Case, models.CASCADE, related_name="pick")
    reason = models.CharField(max_length=200, blank=True)
    at_random = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)


class Prediction(models.Model):
    """The latest prediction for a case. Skips and failures are stored too, so they are not repeated."""

    case = models.OneToOneField(Case, models.CASCADE, related_name="prediction")
    version = models.ForeignKey(ModelVersion, models.CASCADE, related_name="+")
    read = models.ForeignKey(Read, models.SET_NULL, null=True, related_name="+")
    uncertainty = models.FloatField(default=0)
    problem_code = models.CharField(max_length=32, blank=True)
    """The `SkipReason` or `FailureReason` for which there is no read."""
    problem = models.CharField(max_length=MAX_PROBLEM_LENGTH, blank=True)
    """The message of `problem_code` as a clause, for display only."""
    failed = models.BooleanField(default=False)
    """Whether `problem_code` is a `FailureReason`, so that a retry may succeed."""
    image_version = models.PositiveIntegerField()
    image_view = models.CharField(max_length=16, blank=True)
    phantom = models.CharField(max_length=16, blank=True)
    """A digest of the phantom that the tracking rules were applied to."""
    ranked = models.BooleanField(default=False)
    arrival = models.ForeignKey(Read, models.SET_NULL, null=True, related_name="+")
    """The first read that any version predicted for the case. Monitoring uses only this read."""
    arrival_version = models.ForeignKey(ModelVersion, models.CASCADE, null=True, related_name="+")
    updated_at = models.DateTimeField(auto_now=True)


class Evaluation(models.Model):
    """One evaluation of a version. These rows also log every use of test patients."""

    class Kind(models.TextChoices):
        VALIDATION = "validation", "Validation patients"
        GOLD = "gold", "Gold set"
        FOLDS = "folds", "Cross-validation"
        SAMPLES = "samples", "Sample films, during training"

    version = models.ForeignKey(ModelVersion, models.CASCADE, related_name="evaluations")
    baseline = models.ForeignKey(ModelVersion, models.CASCADE, null=True, related_name="+")
    kind = models.CharField(max_length=10, choices=Kind.choices)
    gold_set = models.ForeignKey(GoldSet, models.PROTECT, null=True, related_name="+")
    figures = models.JSONField(default=dict)
    """See `annotate.learning.evaluation.metrics.compute_metrics`."""
    left_out = models.JSONField(default=dict)
    """Counts of excluded images, by `ExclusionReason` or `SkipReason`."""
    simulated = models.BooleanField(default=False)
    created_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    @property
    def dataset_title(self) -> str:
        if self.gold_set:
            return f"Gold set “{self.gold_set}”"
        return self.version.project.protocol.substitute_noun(self.get_kind_display())

    @property
    def scores(self) -> Scores:
        return Scores.model_validate(self.figures["scores"])

    @property
    def comparison(self) -> ModelComparison | None:
        return ModelComparison.model_validate(self.figures["comparison"]) if self.baseline_id else None


class Result(models.Model):
    """The prediction for one image of an evaluation, and its comparison with the reference."""

    evaluation = models.ForeignKey(Evaluation, models.CASCADE, related_name="results")
    truth = models.ForeignKey(Read, models.CASCADE, related_name="+")
    marks = models.JSONField()
    tracks = models.BinaryField(default=b"")
    comparison = models.JSONField()
    baseline_comparison = models.JSONField(null=True)
    size = models.FloatField()
    """A copy of `Comparison.size`, for sorting by error."""

    @property
    def model_annotations(self) -> AnnotationSet:
        return Read(tracks=self.tracks).attach_tracks(AnnotationSet.model_validate(self.marks))
