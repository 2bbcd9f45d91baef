"""Models of pseudonymous subjects, de-identified images and scrubbed reports."""

from django.conf import settings
from django.db import models
from pydantic import TypeAdapter

from inference.imaging.orientation import Orientation, OrientationSource
from inference.imaging.types import ImageMetadata, MediaType, Region, Spacing, SpacingCorrection
from inference.reports.findings import Findings

REGIONS = TypeAdapter(tuple[Region, ...])
MEDIA_TYPE_FIELDS = ("is_clip", "is_recording")
"""The columns behind `Image.media_type`, for `QuerySet.only`."""
IS_RADIOGRAPH = models.Q(is_clip=False, is_recording=False)
"""The filter for images whose `media_type` is `MediaType.RADIOGRAPH`."""


class Split(models.TextChoices):
    TRAIN = "train", "Training"
    VALIDATION = "validation", "Validation"
    TEST = "test", "Test"
    UNASSIGNED = "unassigned", "Unassigned"


class QuarantineReason(models.TextChoices):
    CAPTURE = "capture", "A screen capture or scan, which often shows a name"
    MARKED = "marked", "Its header says that it shows identifying text"
    ULTRASOUND = "ultrasound", "Ultrasound scanners print the patient's name in the picture"
    RECORDING = "recording", "A recording can show a face, a name badge or a scanner's text"
    FLAGGED = "flagged", "Someone saw identifying text on it"
    PENDING = "pending", "Waiting for the automatic text check"
    TEXT = "text", "The automatic check found text that is not a marker"
    FAILED = "failed", "The automatic text check failed"


class TextCheck(models.TextChoices):
    """The state of an image's check for burned-in text."""

    PENDING = "pending"
    FAILED = "failed"
    AUTOMATIC = "automatic"
    MANUAL = "manual"


class Subject(models.Model):
    pseudonym = models.CharField(max_length=32, unique=True)
    split = models.CharField(max_length=10, choices=Split)
    split_given = models.BooleanField(default=False, help_text="Metadata chose the split.")
    unnamed = models.BooleanField(default=False, help_text="Stands in for a film's unknown patient.")
    simulated = models.BooleanField(default=False)
    identity_digests = models.JSONField(
        default=dict, help_text="Keyed hashes of the ID's issuer and the birth date, by DICOM keyword."
    )

    def __str__(self) -> str:
        return self.pseudonym


class Report(models.Model):
    """The scrubbed text and findings of a report, shared by the images that it describes."""

    text = models.TextField(blank=True)
    findings = models.JSONField(default=dict)
    evidence = models.JSONField(default=list)
    digest = models.CharField(max_length=32, blank=True, help_text="Keyed hash of the whole source text.")
    reader_version = models.PositiveSmallIntegerField(
        default=1, db_default=1, help_text="The version of the rules that produced the text and findings."
    )
    whole_study = models.BooleanField(default=False, help_text="Also describes the study's later arrivals.")
    corrected_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True, related_name="+"
    )
    corrected_at = models.DateTimeField(null=True, blank=True)
    updated_at = models.DateTimeField(auto_now=True, db_index=True)

    @property
    def parsed_findings(self) -> Findings:
        return Findings.model_validate(self.findings)


class Image(models.Model):
    subject = models.ForeignKey(Subject, models.PROTECT, related_name="images")
    report = models.ForeignKey(Report, models.SET_NULL, null=True, blank=True, related_name="images")
    file = models.FileField(help_text="The greys: a film's as lossless HTJ2K, a clip's as PNGs.")
    checksum = models.CharField(max_length=64, help_text="SHA-256 of the stored pixels, row by row.")
    version = models.PositiveIntegerField(default=1, help_text="Rises when pixels or scale change.")

    instance_uid = models.CharField(max_length=64, unique=True)
    series_uid = models.CharField(max_length=64)
    study = models.CharField(max_length=64, db_index=True, help_text="A pseudonymous study UID.")
    acquired_at = models.DateTimeField(null=True, blank=True, help_text="Shifted for each patient.")

    rows = models.PositiveIntegerField()
    columns = models.PositiveIntegerField()
    frames = models.PositiveIntegerField(default=1)
    is_clip = models.BooleanField(default=False)
    is_recording = models.BooleanField(default=False)
    times_s = models.JSONField(default=list, help_text="Of a clip's frames, if its file gave them.")
    regions = models.JSONField(default=list, help_text="The parts of an ultrasound that have a scale.")
    bits = models.PositiveSmallIntegerField(default=8, help_text="8 or 16.")
    window_low = models.FloatField(default=0)
    window_high = models.FloatField(default=255)
    row_mm = models.FloatField(null=True, blank=True)
    column_mm = models.FloatField(null=True, blank=True)
    at_detector = models.BooleanField(default=False)
    spacing_correction = models.CharField(max_length=20, blank=True, help_text="A `SpacingCorrection`.")
    magnification_factor = models.FloatField(null=True, blank=True, help_text="Already applied.")
    stated_aspect_ratio = models.FloatField(default=1, help_text="Pixel height / width, without spacing.")
    scale_doubtful = models.BooleanField(default=False)
    orientation = models.CharField(
        max_length=2, default=Orientation.UPRIGHT.value, help_text="An `Orientation` of the stored pixels."
    )
    orientation_source = models.CharField(max_length=8, default=OrientationSource.ASSUMED.value)

    view = models.CharField(max_length=16, blank=True)
    body_part = models.CharField(max_length=16, blank=True)
    modality = models.CharField(max_length=16, blank=True)
    age_years = models.FloatField(null=True, blank=True)
    sex = models.CharField(max_length=1, blank=True)
    scanner = models.CharField(max_length=130, blank=True)
    attributes = models.JSONField(default=dict, help_text="Allow-listed technical DICOM attributes.")
    name_digests = models.JSONField(default=list, help_text="Keyed hashes of words to scrub from reports.")
    from_metadata = models.JSONField(
        default=list, help_text="What a table gave, and a later one may correct."
    )

    simulated = models.BooleanField(default=False)
    held = models.BooleanField(default=False, help_text="Hidden until an admin has checked it for text.")
    hold_reason = models.CharField(max_length=10, choices=QuarantineReason, blank=True)
    text_check = models.CharField(max_length=10, choices=TextCheck, default=TextCheck.PENDING, db_index=True)
    proposed_boxes = models.JSONField(
        default=list, help_text="Redaction boxes from the automatic text check."
    )
    created_at = models.DateTimeField(auto_now_add=True)

    @property
    def media_type(self) -> MediaType:
        """Stored as two boolean columns, which restoring an older backup reads before it is migrated."""
        if self.is_recording:
            return MediaType.RECORDING
        return MediaType.CLIP if self.is_clip else MediaType.RADIOGRAPH

    @media_type.setter
    def media_type(self, media_type: MediaType) -> None:
        self.is_clip = media_type is MediaType.CLIP
        self.is_recording = media_type is MediaType.RECORDING

    @property
    def spacing(self) -> Spacing | None:
        return Spacing(self.row_mm, self.column_mm) if self.row_mm and self.column_mm else None

    @property
    def passed_text_check(self) -> bool:
        return not self.held and self.text_check in (TextCheck.AUTOMATIC, TextCheck.MANUAL)

    @property
    def window(self) -> tuple[float, float]:
        return self.window_low, self.window_high

    @property
    def metadata(self) -> ImageMetadata:
        return ImageMetadata(
            rows=self.rows,
            columns=self.columns,
            spacing=self.spacing,
            at_detector=self.at_detector,
            spacing_correction=SpacingCorrection(self.spacing_correction),
            magnification_factor=self.magnification_factor,
            stated_aspect_ratio=self.stated_aspect_ratio,
            scale_doubtful=self.scale_doubtful,
            age_years=self.age_years,
            view=self.view,
            body_part=self.body_part,
            frames=self.frames,
            times_s=tuple(self.times_s),
            regions=REGIONS.validate_python(self.regions),
            orientation=Orientation(self.orientation),
            orientation_source=OrientationSource(self.orientation_source),
        )
