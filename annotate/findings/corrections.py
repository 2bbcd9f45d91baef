"""Audited viewing and correction of the findings of a case's report."""

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import Http404
from django.utils import timezone

from annotate.accounts.audit import record_audit_event
from annotate.accounts.models import User
from annotate.common.http import ConflictError
from annotate.images.models import Report
from annotate.reading.annotation.measurements import remeasure_for_reports
from annotate.reading.blinding import record_report_views
from annotate.reading.models import Case
from inference.common.errors import UserError
from inference.reports.findings import MAX_DISTANCE_MM, MAX_LINES, Findings


def view_report(*, case: Case, user: User) -> Report:
    """Return the report of `case`, and mark any open or later read by `user` as made with the report."""
    if not case.shows_report:
        raise PermissionDenied("This case is read without its report, so the findings are hidden too.")
    if not (report := case.image.report):
        raise Http404("This case has no report.")
    record_report_views(case_ids=[case.pk], user=user)
    record_audit_event("viewed a report's findings", user=user, project_id=case.project_id, case_id=case.pk)
    return report


def get_report_version(report: Report) -> str:
    return f"{report.pk}-{report.updated_at:%Y%m%d%H%M%S%f}"


@transaction.atomic
def correct_findings(*, case: Case, user: User, findings: Findings, version: str | None = None) -> Report:
    """Replace the report's findings, in every project, until a report with different text is attached.

    Raise `ConflictError` if `version` is given and differs from `get_report_version`.
    """
    report = Report.objects.select_for_update().filter(pk=view_report(case=case, user=user).pk).first()
    if not report or version not in (None, get_report_version(report)):
        raise ConflictError("The report or its findings changed meanwhile. Check them again before you save.")
    _validate_findings(findings)
    findings_json = findings.model_dump(mode="json")
    changed_fields = [name for name, value in findings_json.items() if value != report.findings.get(name)]
    report.findings = findings_json
    report.evidence = [span for span in report.evidence if span["about"] not in changed_fields]
    report.corrected_by, report.corrected_at = user, timezone.now()
    report.save()
    remeasure_for_reports(images=report.images.all())
    action = "corrected a report's findings" if changed_fields else "confirmed a report's findings"
    record_audit_event(action, user=user, project_id=case.project_id, case_id=case.pk)
    return report


def _validate_findings(findings: Findings) -> None:
    if findings.ett != "present" and (findings.ett_carina_mm is not None or findings.ett_position):
        raise UserError(
            "Only a tube that is in place has a distance or a position. Clear them, or mark it in place."
        )
    if abs(findings.ett_carina_mm or 0) > MAX_DISTANCE_MM:
        raise UserError(f"The distance must be within {MAX_DISTANCE_MM} mm of the carina.")
    if len(findings.lines) > MAX_LINES:
        raise UserError(f"A report can have at most {MAX_LINES} lines.")
