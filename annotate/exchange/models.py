"""Models of imports, uploads, erasures and PACS routes. Names and identifiers are never in plain text."""

from uuid import uuid4

from django.conf import settings
from django.db import models
from django.utils import timezone

from annotate.images.models import Image, QuarantineReason
from annotate.jobs.models import Job
from annotate.projects.models import Project


class ImportSettings(models.Model):
    project = models.OneToOneField(Project, models.CASCADE, related_name="+")
    keep_link = models.BooleanField("Keep an encrypted link from each film to its patient", default=False)
    keep_whole_reports = models.BooleanField(
        "Keep whole reports, scrubbed, and not only the sentences about tubes and lines", default=False
    )


class LookupKey(models.Model):
    """The keyed hash of one name by which a table, an annotation file or an admin may refer to an image."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    image = models.ForeignKey(Image, models.CASCADE, related_name="lookup_keys")
    digest = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "digest", "image"], name="one_lookup_key")]


class WaitingRow(models.Model):
    """A de-identified report or metadata row that matches no image yet."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    table = models.CharField(max_length=8, choices=[("metadata", "Metadata"), ("reports", "Reports")])
    name = models.BigIntegerField(help_text="Its first key. A later row with the same one replaces it.")
    patient = models.CharField(
        max_length=32, blank=True, db_index=True, help_text="A pseudonym, for erasure."
    )
    keys = models.JSONField()
    content = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "table", "name"], name="one_waiting_row")]


class WaitingKey(models.Model):
    """An index entry from a lookup digest to a `WaitingRow`."""

    row = models.ForeignKey(WaitingRow, models.CASCADE, related_name="index")
    digest = models.BigIntegerField(db_index=True)


class Erasure(models.Model):
    """A tombstone. It lasts until the cleanup is complete and every earlier import and upload has ended."""

    pseudonym = models.CharField(max_length=32)
    accession = models.BigIntegerField(null=True, help_text="Keyed hash, if the erasure may be by accession.")
    digests = models.JSONField(default=list, help_text="The lookup keys of the erased images and rows.")
    pending_image_digests = models.JSONField(
        default=list, help_text="Of the images that erased rows awaited."
    )
    erased_at = models.DateTimeField(default=timezone.now)
    cleaned_up = models.BooleanField(default=False)


class UnfinishedImport(models.Model):
    """An import that is running or was interrupted, and so may have stored files that have no row."""

    started_at = models.DateTimeField(default=timezone.now)


class Link(models.Model):
    """An image's encrypted accession number and patient ID, stored if `ImportSettings.keep_link` is set."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    image = models.ForeignKey(Image, models.CASCADE, related_name="links")
    sealed = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "image"], name="one_link")]


class ScannerMask(models.Model):
    """The redaction boxes that an admin confirmed for one scanner and image size."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    scanner = models.CharField(max_length=130)
    rows = models.PositiveIntegerField()
    columns = models.PositiveIntegerField()
    reason = models.CharField(max_length=10, choices=QuarantineReason)
    boxes = models.JSONField()
    confirmed_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project", "scanner", "rows", "columns", "reason"], name="one_scanner_mask"
            )
        ]


class Upload(models.Model):
    """A resumable upload. File names and contents are stored in the spool, not in the database."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="uploads")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    folder = models.UUIDField(default=uuid4, unique=True)
    digest = models.CharField(max_length=32, help_text="Keyed hash of the list of files, to resume by.")
    job = models.OneToOneField(Job, models.SET_NULL, null=True, related_name="+")
    spool_key = models.CharField(max_length=64, blank=True, help_text="Forgotten when the spool is deleted.")
    touched_at = models.DateTimeField(default=timezone.now)
    sealed_problems = models.TextField(
        blank=True, help_text="Encrypted with a key that only the uploader has."
    )
    created_at = models.DateTimeField(auto_now_add=True)


class SpooledFile(models.Model):
    """The received byte count and the chunk names of one uploaded file."""

    upload = models.ForeignKey(Upload, models.CASCADE, related_name="files", db_index=False)
    number = models.PositiveIntegerField()
    size = models.PositiveBigIntegerField()
    received = models.PositiveBigIntegerField(default=0)
    pieces = models.JSONField(default=list, help_text="Their names in the spool, in order.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["upload", "number"], name="one_spooled_file")]


class ExportedFilm(models.Model):
    """An image in a downloadable export. Erasing its patient deletes the archive."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="+")
    image = models.ForeignKey(Image, models.CASCADE, related_name="+")
    version = models.PositiveIntegerField(help_text="The image's, when it was exported.")
    file = models.FileField()


class PacsRoute(models.Model):
    """A rule that routes matching C-STORE instances to a project. An empty field matches any value."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    modality = models.CharField(max_length=16, blank=True)
    body_part = models.CharField(max_length=16, blank=True)
    view = models.CharField(max_length=16, blank=True)
    received = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project", "modality", "body_part", "view"], name="one_pacs_route"
            )
        ]


class AwaitedStudy(models.Model):
    """A study requested by C-MOVE. The receiver, which may be another process, records its result here."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    digest = models.BigIntegerField(db_index=True, help_text="Keyed hash of the study's UID.")
    submitted_at = models.DateTimeField(default=timezone.now, help_text="When the pull was requested.")
    counts = models.JSONField(default=dict)
    causes = models.JSONField(default=list)
