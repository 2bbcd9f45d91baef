"""Scanning the cases that predate an upgrade for values that the current code would not store."""

from collections.abc import Iterator
from itertools import batched
from typing import Any

from django.db.models import Prefetch

from annotate.images.storage.integrity import CorruptFileError
from annotate.images.storage.radiographs import load_radiograph
from annotate.jobs.models import Queue
from annotate.jobs.runner import JobRun, ProgressCallback, task
from annotate.reading.annotation.measurements import measure_annotations
from annotate.reading.models import Case, Read
from annotate.studies.models.upgrade import UpgradeAudit, UpgradeFinding
from inference.imaging.dicom.legacy_faults import compute_unpadded_window, has_embedded_overlay
from inference.imaging.types import MediaType

BATCH_SIZE = 100
ROUNDING_TOLERANCE = 0.011
"""Measurements are rounded to two decimals."""
Kind = UpgradeFinding.Kind
Changes = dict[str, list[Any]]


@task(name="studies.audit_project", title="Checking stored measurements after the upgrade", queue=Queue.TRAIN)
def audit_project(run: JobRun) -> None:
    for audit in UpgradeAudit.objects.filter(project=run.job.project, is_finished=False):
        run_audit(audit, run.report_progress)


def run_audit(audit: UpgradeAudit, progress: ProgressCallback | None = None) -> None:
    """Store the findings of `audit`. It changes no case, and is safe to repeat."""
    cases = Case.objects.filter(project=audit.project_id, created_at__lte=audit.upgraded_at)
    case_ids = list(cases.values_list("pk", flat=True))
    reads = Prefetch("reads", Read.objects.order_by("pk"))
    for index, batch in enumerate(batched(case_ids, BATCH_SIZE, strict=False)):
        loaded = (
            Case.objects.filter(pk__in=batch)
            .select_related("image__report", "project")
            .prefetch_related(reads)
        )
        findings = [finding for case in loaded for finding in (*_audit_reads(case), *_audit_pixels(case))]
        UpgradeFinding.objects.bulk_create(findings, ignore_conflicts=True)
        if progress:
            progress(index * BATCH_SIZE + len(batch), len(case_ids))
    UpgradeAudit.objects.filter(pk=audit.pk).update(is_finished=True)


def diff_measurements(stored: Any, current: Any, name: str = "") -> Changes:
    """Return the numbers and classes that differ, by name. New keys and reworded notes are no difference."""
    if isinstance(stored, dict) and isinstance(current, dict):
        children = [(stored[key], current[key], key) for key in stored if key in current]
    elif isinstance(stored, list) and isinstance(current, list):
        if len(stored) != len(current):
            has_objects = any(isinstance(element, dict) for element in (*stored, *current))
            return {f"number of {name}": [len(stored), len(current)]} if has_objects else {}
        children = [(*pair, name) for pair in zip(stored, current, strict=True)]
    elif isinstance(stored, int | float) and isinstance(current, int | float):
        return {name: [stored, current]} if abs(stored - current) > ROUNDING_TOLERANCE else {}
    else:
        is_sentence = any(isinstance(value, str) and " " in value for value in (stored, current))
        return {} if stored == current or is_sentence else {name: [stored, current]}
    changes: Changes = {}
    for child in children:
        for key, values in diff_measurements(*child).items():
            changes.setdefault(key, values)
    return changes


def _audit_reads(case: Case) -> Iterator[UpgradeFinding]:
    # The approved read comes last, so that its values are the ones reported.
    reads = sorted(case.reads.all(), key=lambda read: read.pk == case.gold_id)
    changes: Changes = {}
    try:
        for read in reads:
            changes |= diff_measurements(read.measurements, measure_annotations(case, read.annotations))
    except ValueError:
        yield UpgradeFinding(case=case, kind=Kind.UNMEASURABLE)
    else:
        if changes:
            yield UpgradeFinding(case=case, kind=Kind.MEASUREMENT, changes=changes)
    if case.blind and any(
        read.origin == Read.Origin.IMPORT and read.state == Read.State.SUBMITTED for read in reads
    ):
        yield UpgradeFinding(case=case, kind=Kind.IMPORTED_READ)


def _audit_pixels(case: Case) -> Iterator[UpgradeFinding]:
    image = case.image
    if image.bits <= 8 or image.media_type is not MediaType.RADIOGRAPH or image.simulated:
        return
    try:
        radiograph = load_radiograph(image)
    except CorruptFileError:
        return  # `tipline check` reports damaged files separately.
    if has_embedded_overlay(radiograph):
        yield UpgradeFinding(case=case, kind=Kind.OVERLAY)
    if window := compute_unpadded_window(radiograph):
        changes = {"window_low": [image.window_low, window[0]], "window_high": [image.window_high, window[1]]}
        yield UpgradeFinding(case=case, kind=Kind.WINDOW, changes=changes)
