"""Worklist urgency flags, devices that reports omit, and draft report sentences."""

from collections.abc import Iterator
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from django.db.models import Count, IntegerChoices, Q, QuerySet
from pydantic_core import from_json

from annotate.learning.models import ModelVersion
from annotate.learning.preannotation.tasks import get_unpredicted_cases
from annotate.learning.selection.report_queries import cast_to_text, is_reported_image, parse_findings
from annotate.projects.models import Project
from annotate.reading.models import Case, Read
from inference.imaging.types import ImageMetadata
from inference.models.core.warnings import UNINTERPRETABLE, format_warning
from inference.protocols.base import ADULT_YEARS, Protocol
from inference.protocols.chest.base import ChestProtocol
from inference.protocols.measurements import Measurements

NOT_A_SAFETY_CHECK_NOTICE = (
    "A film that is not flagged is not shown to be safe: models miss devices and misjudge their position."
)
PREDICTED_MEASUREMENTS = "prediction__read__measurements"
AT_CARINA_TOLERANCE_MM = 0.5


class Urgency(IntegerChoices):
    """Ordered from most to least urgent. The labels are the values that the API sends."""

    SEVERE = 0, "severe"
    MALPOSITIONED = 1, "malpositioned"
    NOT_JUDGED = 2, "not judged"
    UNFLAGGED = 3, "unflagged"


URGENCY_BY_SEVERITY = {"bad": Urgency.SEVERE, "warn": Urgency.MALPOSITIONED, "good": Urgency.UNFLAGGED}


class FlagSource(StrEnum):
    APPROVED_READ = "approved_read"
    MODEL = "model"
    REPORT = "report"


class Flag(NamedTuple):
    urgency: Urgency
    source: FlagSource


def _filter_since(cases: QuerySet[Case], since: datetime | None) -> QuerySet[Case]:
    return cases.filter(created_at__gte=since) if since else cases


def get_visible_cases(project: Project, since: datetime | None = None) -> QuerySet[Case]:
    """Return the cases that may be listed. A case that is read blind is omitted until it is approved."""
    cases = project.cases.filter(image__held=False, excluded=False)
    cases = cases.exclude(gold=None) if project.is_blind else cases.exclude(blind=True, gold=None)
    return _filter_since(cases, since)


def get_predicted_cases(project: Project, since: datetime | None = None) -> QuerySet[Case]:
    return get_visible_cases(project, since).filter(prediction__isnull=False)


def count_pending(project: Project, version: ModelVersion, since: datetime | None) -> dict[str, int]:
    """Count unapproved cases that await `version` ("pending"), a text check ("held") or blind reads."""
    unapproved_cases = _filter_since(project.cases.filter(gold=None, excluded=False), since)
    is_blind = Q(image__held=False) if project.is_blind else Q(image__held=False, blind=True)
    counts = unapproved_cases.aggregate(
        held=Count("pk", filter=Q(image__held=True)), hidden=Count("pk", filter=is_blind)
    )
    return counts | {
        "pending": _filter_since(get_unpredicted_cases(project, version), since).filter(gold=None).count()
    }


def select_listing_fields(cases: QuerySet[Case]) -> QuerySet[Case]:
    related = cases.select_related(
        "image__subject", "image__report", "gold", "prediction__read", "prediction__version"
    )
    return related.defer(
        "gold__shapes", "gold__tracks", "prediction__read__shapes", "prediction__version__curve"
    )


def get_flags(project: Project, cases: QuerySet[Case]) -> dict[int, Flag]:
    """Return the flag of each of `cases` that belongs on the worklist, by case id, most urgent first.

    An approved read alone decides. Without one, the more urgent of the model and the report does.
    """
    protocol = project.protocol
    limits_mm = protocol.resolve_thresholds(project.thresholds)
    urgencies = {
        name: URGENCY_BY_SEVERITY[severity] for name, (_, severity) in protocol.positions.items() if severity
    }

    def list_flags(measurements_json: str | None, source: FlagSource) -> Iterator[Flag]:
        measurements = from_json(measurements_json or "{}")
        if measurements.get("present"):
            for device in measurements.get("objects") or [{}]:
                yield Flag(urgencies.get(device.get("position", ""), Urgency.NOT_JUDGED), source)

    rows = cases.annotate(
        approved_json=cast_to_text("gold__measurements"),
        predicted_json=cast_to_text(PREDICTED_MEASUREMENTS),
        findings_json=cast_to_text("image__report__findings"),
        is_reported=is_reported_image(),
    ).values_list(
        "pk",
        "prediction__failed",
        "prediction__read__warning",
        "image__age_years",
        "approved_json",
        "predicted_json",
        "findings_json",
        "is_reported",
        named=True,
    )
    flags_by_case = {}
    for row in rows:
        if row.approved_json:
            flags = list(list_flags(row.approved_json, FlagSource.APPROVED_READ))
        else:
            flags = list(list_flags(row.predicted_json, FlagSource.MODEL))
            if row.prediction__failed or row.prediction__read__warning in UNINTERPRETABLE:
                flags.append(Flag(Urgency.NOT_JUDGED, FlagSource.MODEL))
            if row.findings_json and row.is_reported:
                age = row.image__age_years
                is_child = age is not None and age < ADULT_YEARS and not project.thresholds
                findings = parse_findings(row.findings_json)
                if severity := protocol.get_reported_malposition(findings, None if is_child else limits_mm):
                    flags.append(Flag(URGENCY_BY_SEVERITY[severity], FlagSource.REPORT))
        if flags:
            flags_by_case[row.pk] = min(flags)
    return dict(sorted(flags_by_case.items(), key=lambda item: (item[1].urgency, -item[0])))


def find_omissions(project: Project, since: datetime | None) -> list[int]:
    """Return the ids of the cases whose report omits an approved or predicted device, newest first."""
    has_device = Q(gold__measurements__present=True) | Q(
        gold=None, **{f"{PREDICTED_MEASUREMENTS}__present": True}
    )
    cases = get_visible_cases(project, since).filter(
        is_reported_image(), has_device, image__report__isnull=False
    )
    rows = cases.order_by("-id").values_list(
        "pk",
        cast_to_text(PREDICTED_MEASUREMENTS),
        cast_to_text("gold__measurements"),
        cast_to_text("image__report__findings"),
    )
    # An approved read overrides the prediction.
    return [
        case_id
        for case_id, predicted_json, approved_json, findings_json in rows
        if project.protocol.is_omitted_from_report(
            from_json(approved_json or predicted_json), parse_findings(findings_json)
        )
    ]


def format_prediction(protocol: Protocol, read: Read, metadata: ImageMetadata) -> str:
    """Return the draft sentence of a model's `read`, followed by its warning."""
    sentence = format_report_sentence(protocol, read.measurements, metadata)
    return f"{sentence} Warning: {format_warning(read.warning)}.".lstrip() if read.warning else sentence


def format_report_sentence(protocol: Protocol, measurements: Measurements, metadata: ImageMetadata) -> str:
    """Return draft report text for `measurements`. It states no distance if the scale is implausible."""
    if not isinstance(protocol, ChestProtocol):
        return protocol.format_summary(measurements)
    if measurements.get("present") is None:
        return "The model could not interpret this film."
    device_name = next(question.title for question in protocol.questions if question.name == "device")
    allows_multiple = protocol.get_label(protocol.device_label).many
    sentences = []
    for device in measurements.get("objects", []):
        title = protocol.format_device_title(device) if allows_multiple else device_name
        distance_mm = device[protocol.main_measurement]
        if distance_mm is None or (metadata.scale_doubtful and device["note"]):
            sentences.append(f"{title} in place; not measured, as {device['note']}.")
            continue
        location = "at"
        if abs(distance_mm) >= AT_CARINA_TOLERANCE_MM:
            location = f"{abs(distance_mm) / 10:.1f} cm {protocol.direction[distance_mm < 0]}"
        sentences.append(f"{title} with its tip {location} the carina.")
        if device["position"]:
            position_title, _ = protocol.positions[device["position"]]
            sentences.append(f"{position_title}.")
    return " ".join(sentences) or f"No {device_name.lower()} is seen."
