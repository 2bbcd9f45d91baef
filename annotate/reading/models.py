"""Cases, reads and reviews, and the records that enforce blinding."""

from dataclasses import replace
from datetime import timedelta

from django.db import models
from django.db.models import Q
from django.utils import timezone

from annotate.accounts.models import User
from annotate.images.models import Image
from annotate.projects.models import Project
from inference.imaging.types import ImageMetadata, Spacing
from inference.shapes.shape import AnnotationSet
from inference.shapes.tracks import ClipAnnotationSet, unpack_tracks
from inference.ultrasound.suggestions import mark_provisional

LEASE_DURATION = timedelta(minutes=30)
"""How long a lease lasts after its holder's last activity."""
RETURNED_LEASE_DURATION = timedelta(days=7)


class Case(models.Model):
    """An image in a project. `annotate.reading.cases.update_case_state` derives its state from its reads."""

    class State(models.TextChoices):
        TO_READ = "to_read", "To read"
        IN_REVIEW = "in_review", "Waiting for review"
        RETURNED = "returned", "Returned"
        APPROVED = "approved", "Approved"
        EXCLUDED = "excluded", "Excluded"

    CLOSED = (State.APPROVED, State.EXCLUDED)

    project = models.ForeignKey(Project, models.PROTECT, related_name="cases")
    image = models.ForeignKey(Image, models.PROTECT, related_name="cases")
    state = models.CharField(max_length=10, choices=State.choices, default=State.TO_READ)
    readers_wanted = models.PositiveSmallIntegerField(default=1)
    wants_reader = models.BooleanField(default=True)
    """Whether a reader slot is neither filled nor leased."""
    assigned_to = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    priority = models.FloatField(default=0)
    reason = models.CharField(max_length=200, blank=True)
    """The explanation of `priority`, for display."""
    at_random = models.BooleanField(default=False)
    """Whether `priority` comes from random sampling instead of the acquisition score."""
    suggestion = models.ForeignKey("Read", models.SET_NULL, null=True, related_name="+")
    """The model's read that a new draft starts from."""
    gold = models.ForeignKey("Read", models.SET_NULL, null=True, related_name="+")
    excluded = models.BooleanField(default=False)
    filtered = models.BooleanField(default=False)
    """Whether a report filter selected it, so that it is not a representative sample of the site's images."""
    blind = models.BooleanField(default=False)
    """Whether it was sampled for a gold set. It is then queued first, and hides the model and the report."""
    frozen_in = models.CharField(max_length=80, blank=True)
    """The name of the frozen gold set that contains it, which makes its approval final."""
    flag = models.CharField(max_length=500, blank=True)
    """A reader's reason for sending it directly to review."""
    disagreement = models.FloatField(default=0)
    """The largest difference between its readers."""
    reviewer = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    review_lease_until = models.DateTimeField(null=True)
    manual_mm_per_px = models.FloatField(null=True)
    scale_confirmed = models.BooleanField(default=False)
    measured_at = models.DateTimeField(null=True)
    """When its reads were last remeasured. Data derived from them earlier is stale."""
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "image"], name="image_once_a_project")]
        indexes = [
            models.Index(
                fields=["project", "-blind", "-priority", "id"],
                condition=Q(wants_reader=True, assigned_to=None),
                name="to_read",
            ),
            models.Index(
                fields=["project", "assigned_to", "-priority", "id"],
                condition=Q(wants_reader=True, assigned_to__isnull=False),
                name="assigned_to_read",
            ),
            models.Index(
                fields=["project", "reviewer"], condition=Q(reviewer__isnull=False), name="reviewing"
            ),
            models.Index(fields=["project", "state", "-disagreement", "id"], name="to_review"),
            models.Index(fields=["project", "state", "id"], name="by_state"),
        ]

    @property
    def shows_model(self) -> bool:
        return self.project.show_model and not self.blind

    @property
    def shows_report(self) -> bool:
        return self.project.show_report and not self.blind

    @property
    def metadata(self) -> ImageMetadata:
        """The image's metadata, with this case's calibration applied."""
        metadata = self.image.metadata
        if column_mm := self.manual_mm_per_px:
            # Manual calibration sets the column spacing, and preserves the file's pixel aspect ratio.
            return replace(
                metadata.with_spacing(Spacing(column_mm * metadata.pixel_aspect_ratio, column_mm)),
                scale_doubtful=False,
            )
        return replace(metadata, scale_doubtful=False) if self.scale_confirmed else metadata


class ReadQuerySet(models.QuerySet["Read"]):
    def filter_current(self) -> ReadQuerySet:
        """Return the submitted user and imported reads that fill reader slots and have not been replaced."""
        return self.filter(state=Read.State.SUBMITTED, origin__in=Read.READERS, practice=False)

    def filter_finished(self) -> ReadQuerySet:
        """Return the reads that are or once were current, oldest first."""
        return self.filter(origin__in=Read.READERS, practice=False, state__in=Read.FINISHED).order_by("id")

    def filter_in_progress(self) -> ReadQuerySet:
        """Return the drafts, except unmodified ones whose reader slot went to another user."""
        return self.filter(state=Read.State.DRAFT).exclude(
            revision=0, parent=None, lease_until=None, practice=False, case__wants_reader=False
        )

    def defer_shapes(self) -> ReadQuerySet:
        """Defer the large `shapes` and `tracks` fields, which lists do not need."""
        return self.defer("shapes", "tracks")


class Read(models.Model):
    """One author's shapes and answers for one case. They are immutable once it leaves the draft state."""

    class Origin(models.TextChoices):
        PERSON = "person"
        MODEL = "model"
        CONSENSUS = "consensus"
        CORRECTION = "correction"
        IMPORT = "import"

    class State(models.TextChoices):
        DRAFT = "draft", "Draft"
        SUBMITTED = "submitted", "Submitted"
        RETURNED = "returned", "Returned"
        REPLACED = "replaced", "Replaced by a later read"
        SKIPPED = "skipped", "Skipped"

    FINISHED = (State.SUBMITTED, State.RETURNED, State.REPLACED)
    READERS = (Origin.PERSON, Origin.IMPORT)
    PROPOSALS = (Origin.CONSENSUS, Origin.CORRECTION)
    """Origins of reads derived in review. Such reads can be approved, but fill no reader slot."""

    case = models.ForeignKey(Case, models.CASCADE, related_name="reads", db_index=False)
    origin = models.CharField(max_length=10, choices=Origin.choices, default=Origin.PERSON)
    author = models.ForeignKey(User, models.PROTECT, null=True, related_name="reads", db_index=False)
    provenance = models.CharField(max_length=200, blank=True)
    """The source of a read with no author, such as a model version or "model-labelled"."""
    digest = models.CharField(max_length=64, blank=True)
    """A hash that identifies duplicates: of an imported read's content, or of a consensus's source IDs."""
    parent = models.ForeignKey("self", models.SET_NULL, null=True, related_name="children")
    """The read that this one corrects."""
    state = models.CharField(max_length=10, choices=State.choices, default=State.DRAFT)
    practice = models.BooleanField(default=False)
    """Whether it is a practice read of an approved case. It fills no slot and never becomes gold."""
    unannounced = models.BooleanField(default=False)
    """Whether it is a practice read that was inserted into its author's queue as a quality check."""
    revision = models.PositiveIntegerField(default=0)
    shapes = models.JSONField(default=list)
    tracks = models.BinaryField(default=b"")
    """A clip's tracked outlines, packed. They are not part of save requests or responses."""
    answers = models.JSONField(default=dict)
    measurements = models.JSONField(default=dict)
    seconds = models.FloatField(default=0)
    model_shown = models.BooleanField(default=False)
    report_shown = models.BooleanField(default=False)
    suggestion = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")
    """The model's read that it started from."""
    confidence = models.FloatField(null=True)
    warning = models.CharField(max_length=32, blank=True)
    """The `PredictionWarning` that the model returned with this read."""
    probability_map = models.FileField(blank=True)
    """The model's line probability map, as a grayscale PNG."""
    lease_until = models.DateTimeField(null=True, db_index=True)
    """Set while a draft leases one of the case's reader slots."""
    created_at = models.DateTimeField(auto_now_add=True)
    submitted_at = models.DateTimeField(null=True)

    objects = ReadQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["author", "case"], condition=Q(state="draft"), name="one_draft_each"
            )
        ]
        # With an index on the author alone, SQLite would scan all of a user's reads to find their draft.
        indexes = [
            models.Index(fields=["case", "author"], name="by_case"),
            models.Index(fields=["author", "state", "submitted_at"], name="by_author"),
        ]

    @property
    def annotations(self) -> AnnotationSet:
        return self.attach_tracks(
            AnnotationSet.model_validate({"shapes": self.shapes, "answers": self.answers})
        )

    def attach_tracks(self, annotations: AnnotationSet) -> AnnotationSet:
        """Return `annotations` with this read's tracks. Frames tracked from a missing keyframe are ignored.

        A model's outlines are marked provisional until a user has submitted a read that contains them.
        """
        if self.tracks:
            annotations = ClipAnnotationSet.from_annotations(annotations, unpack_tracks(bytes(self.tracks)))
        is_unsubmitted = self.state in (self.State.DRAFT, self.State.SKIPPED) and not self.parent_id
        if is_unsubmitted or self.origin == self.Origin.MODEL:
            return mark_provisional(annotations)
        return annotations

    @property
    def author_name(self) -> str:
        return self.author.username if self.author else self.provenance or self.get_origin_display()


class Review(models.Model):
    """A reviewer's decision about a case or one of its reads."""

    class Verdict(models.TextChoices):
        APPROVED = "approved"
        RETURNED = "returned"
        EXCLUDED = "excluded"
        WITHDRAWN = "withdrawn", "Decision withdrawn"
        REQUEUED = "requeued", "Sent back to the queue"
        REREAD = "reread", "One more reader asked"

    case = models.ForeignKey(Case, models.CASCADE, related_name="reviews")
    read = models.ForeignKey(Read, models.CASCADE, null=True, related_name="reviews")
    reviewer = models.ForeignKey(User, models.PROTECT, null=True, related_name="reviews")
    """None for a read that was imported as approved by command."""
    verdict = models.CharField(max_length=10, choices=Verdict.choices)
    comment = models.TextField(blank=True)
    point = models.JSONField(null=True)
    """The image coordinates that the comment refers to."""
    flag = models.CharField(max_length=500, blank=True)
    """The reader's flag that this verdict resolved."""
    imported = models.BooleanField(default=False)
    """Whether this approval was created by importing the read as approved."""
    own_work = models.BooleanField(default=False)
    """Whether the reviewer approved their own work, which only a one-person project allows."""
    created_at = models.DateTimeField(default=timezone.now)


class Recusal(models.Model):
    """Records that a user may no longer read a case, because they have seen other reads of it."""

    case = models.ForeignKey(Case, models.CASCADE, related_name="recusals")
    user = models.ForeignKey(User, models.PROTECT, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["case", "user"], name="recused_once")]


class ReportSighting(models.Model):
    """Records that a user saw a case's report outside a read. It persists if the report is later hidden."""

    case = models.ForeignKey(Case, models.CASCADE, related_name="report_sightings", db_index=False)
    user = models.ForeignKey(User, models.PROTECT, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["case", "user"], name="report_sighted_once")]


class ReadPair(models.Model):
    """A stored `Comparison` of two reads of a case, the earlier first."""

    case = models.ForeignKey(Case, models.CASCADE, related_name="pairs")
    first = models.ForeignKey(Read, models.CASCADE, related_name="+")
    second = models.ForeignKey(Read, models.CASCADE, related_name="+")
    comparison = models.JSONField()
    standing = models.BooleanField(default=True)
    """Whether both reads are current."""
    independent = models.BooleanField(default=True)
    """Whether both reads precede any review feedback to their authors."""
