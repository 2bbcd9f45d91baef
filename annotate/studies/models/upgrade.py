"""What an upgrade found in the data that an earlier release stored."""

from django.db import models

from annotate.projects.models import Project
from annotate.reading.models import Case


class UpgradeAudit(models.Model):
    """A pending or finished scan of the cases that `project` had at `upgraded_at`. A migration creates it."""

    project = models.OneToOneField(Project, models.CASCADE, related_name="+")
    upgraded_at = models.DateTimeField()
    is_finished = models.BooleanField(default=False)


class UpgradeFinding(models.Model):
    class Kind(models.TextChoices):
        MEASUREMENT = "measurement", "Stored measurements differ from a new measurement"
        WINDOW = "window", "Padding set the first window"
        HEADER = "header", "The source file's header gives another scale or view"
        OVERLAY = "overlay", "The pixels hold an embedded overlay, which may show a name"
        GEOMETRY = (
            "geometry",
            "The pixels are flipped or stretched; exclude the case and import it again",
        )
        UNMEASURABLE = "unmeasurable", "A read can no longer be measured; exclude the case"
        IMPORTED_READ = "imported_read", "An imported read took a blind reader's slot"

    MANUAL_KINDS = (Kind.GEOMETRY, Kind.UNMEASURABLE, Kind.IMPORTED_READ)
    """These cannot be applied. Each is resolved when its case is excluded."""

    case = models.ForeignKey(Case, models.CASCADE, related_name="upgrade_findings")
    kind = models.CharField(max_length=16, choices=Kind.choices)
    changes = models.JSONField(default=dict)
    """Maps a measurement's name, or an `Image` field, to its [stored, new] values."""
    created_at = models.DateTimeField(auto_now_add=True)

    is_frozen: bool
    """Annotated by `get_open_findings`."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["case", "kind"], name="one_upgrade_finding_per_kind")]

    @property
    def formatted_changes(self) -> str:
        return "; ".join(
            f"{name} from {_format_value(stored)} to {_format_value(new)}"
            for name, (stored, new) in self.changes.items()
        )


def _format_value(value: object) -> str:
    if value is None or value == "":
        return "none"
    return f"{value:g}" if isinstance(value, float) else str(value)
