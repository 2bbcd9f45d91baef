"""Listing and applying the findings of an upgrade audit. A frozen gold set is never changed."""

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet

from annotate.accounts.audit import record_audit_event
from annotate.images.models import Image, QuarantineReason
from annotate.jobs.runner import JobRun, ProgressCallback, task
from annotate.projects.models import Project
from annotate.reading.annotation.measurements import remeasure_case
from annotate.reading.cases import lock_case
from annotate.reading.models import Case
from annotate.studies.models.upgrade import UpgradeFinding

Kind = UpgradeFinding.Kind


def get_open_findings() -> QuerySet[UpgradeFinding]:
    """Return the unresolved findings. `is_frozen` marks those that would change a frozen gold set."""
    frozen_cases = Case.objects.filter(image=OuterRef("case__image")).exclude(frozen_in="")
    changes_shared_image = Q(kind__in=(Kind.WINDOW, Kind.HEADER)) & Q(Exists(frozen_cases))
    # Hiding an image changes no pixel, so an overlay is hidden in a frozen set too.
    is_frozen = (~Q(case__frozen_in="") & ~Q(kind=Kind.OVERLAY)) | changes_shared_image
    is_remeasured = Q(kind=Kind.MEASUREMENT, case__measured_at__gt=F("created_at"))
    is_excluded = Q(kind__in=UpgradeFinding.MANUAL_KINDS, case__excluded=True)
    findings = UpgradeFinding.objects.exclude(is_remeasured | is_excluded)
    findings = findings.annotate(is_frozen=is_frozen)  # type: ignore[no-redef]
    return findings.select_related("case__project").order_by("case", "pk")


def get_applicable_findings() -> QuerySet[UpgradeFinding]:
    return get_open_findings().filter(Q(is_frozen=False)).exclude(kind__in=UpgradeFinding.MANUAL_KINDS)


def count_affected_cases(project: Project) -> int:
    return get_open_findings().filter(case__project=project).order_by().values("case").distinct().count()


@task(name="studies.apply_project_findings", title="Applying the upgrade's new values")
def apply_project_findings(run: JobRun) -> None:
    apply_findings(get_applicable_findings().filter(case__project=run.job.project), run.report_progress)


def apply_findings(findings: QuerySet[UpgradeFinding], progress: ProgressCallback | None = None) -> int:
    """Apply and delete `findings`, and return how many were applied."""
    keys = list(findings.values_list("pk", "case__image"))
    applied_count = 0
    for index, (finding_id, image_id) in enumerate(keys, 1):
        applied_count += _apply_finding(finding_id, image_id)
        if progress:
            progress(index, len(keys))
    return applied_count


@transaction.atomic
def _apply_finding(finding_id: int, image_id: int) -> bool:
    case_ids = list(Case.objects.filter(image=image_id).order_by("pk").values_list("pk", flat=True))
    for case_id in case_ids:
        lock_case(case_id)
    # Read under the locks, since a gold set may have been frozen meanwhile.
    if not (finding := get_applicable_findings().filter(pk=finding_id).first()):
        return False
    images = Image.objects.filter(pk=image_id)
    if finding.kind == Kind.MEASUREMENT:
        remeasure_case(finding.case_id)
    elif finding.kind == Kind.OVERLAY:
        images.update(held=True, hold_reason=QuarantineReason.FLAGGED)
    else:
        images.update(version=F("version") + 1, **{field: new for field, (_, new) in finding.changes.items()})
        for case_id in case_ids:
            remeasure_case(case_id)
    record_audit_event(
        "applied an upgrade finding",
        user=None,
        project_id=finding.case.project_id,
        case_id=finding.case_id,
        detail=finding.kind,
    )
    finding.delete()
    return True
