"""Query expressions and parsing for comparing a case with its report."""

from datetime import UTC, datetime
from functools import lru_cache

from django.db.models import (
    BooleanField,
    Exists,
    Expression,
    ExpressionWrapper,
    OuterRef,
    Q,
    TextField,
    Value,
)
from django.db.models.functions import Cast, Coalesce

from annotate.images.models import Image
from inference.reports.findings import Findings

FRONTAL_VIEWS = ("", "AP", "PA")
"""An image with no stated view is assumed to be frontal."""
UNKNOWN_ACQUISITION_TIME = Value(datetime(1800, 1, 1, tzinfo=UTC))


def is_reported_image() -> Expression:
    """Return an expression on `Case`: whether its image is the study's last frontal one with this report.

    A tube is often moved between the images of one study, and the report describes its final position.
    """
    acquisition_time = Coalesce(OuterRef("image__acquired_at"), UNKNOWN_ACQUISITION_TIME)
    study_images = Image.objects.filter(
        study=OuterRef("image__study"),
        report__digest=OuterRef("image__report__digest"),
        view__in=FRONTAL_VIEWS,
    )
    later_images = study_images.alias(
        acquisition_time=Coalesce("acquired_at", UNKNOWN_ACQUISITION_TIME)
    ).filter(
        Q(acquisition_time__gt=acquisition_time)
        | Q(acquisition_time=acquisition_time, pk__gt=OuterRef("image_id"))
    )
    return ExpressionWrapper(Q(image__view__in=FRONTAL_VIEWS) & ~Exists(later_images), BooleanField())


def cast_to_text(json_field: str) -> Cast:
    """Return `json_field` as text, which `from_json` parses several times faster than Django does."""
    return Cast(json_field, TextField())


@lru_cache(4096)
def parse_findings(text: str) -> Findings:
    """Parse `text` as `Findings`. It is cached because thousands of reports share a few values."""
    return Findings.model_validate_json(text)
