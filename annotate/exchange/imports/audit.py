"""Detection of stored reports and splits that the current import rules would produce differently."""

import re
from collections import defaultdict
from collections.abc import Iterator
from enum import Enum, auto

from django.db.models import QuerySet

from annotate.common.batching import split_into_batches
from annotate.images.models import Report, Split
from annotate.reading.models import Case
from inference.reports.deidentification.scrubbing import scrub_report
from inference.reports.reader import READER_VERSION

MAX_LISTED_CASES = 50
# The scrubber masked the letters of a marker, so `<br>` is stored as `<[…]>` and `\nETT` as `\[…]`.
SCRUBBED_MARKER = re.compile(r"<\s?/?\[…\]\s?/?>|\\\.?\[…\]|[.:]~|~[A-Z]{2}")
SCRUBBED_BAND = re.compile(r"gastric \[…\]", re.IGNORECASE)


class AuditIssue(Enum):
    UNMASKED_NAME = auto()
    OUTDATED_FINDINGS = auto()
    HELD_OUT_WITHOUT_PATIENT = auto()


MESSAGES = {
    AuditIssue.UNMASKED_NAME: "the stored report may hold a name or bed number. Import the reports again.",
    AuditIssue.OUTDATED_FINDINGS: "the report's findings may be wrong or incomplete. Import the reports "
    "again, or confirm or correct the findings.",
    AuditIssue.HELD_OUT_WITHOUT_PATIENT: "the image has no patient and is in validation or test, so its "
    "patient may also be in training. Import metadata with the patient or split, or exclude the case.",
}


def describe_import_issues() -> Iterator[str]:
    """Yield one message for each issue and project, with the affected case ids and the remedy."""
    case_ids: dict[tuple[AuditIssue, str], list[int]] = defaultdict(list)
    for issue, cases in _find_affected_cases():
        for case in cases.values("pk", "project__slug"):
            case_ids[issue, case["project__slug"]].append(case["pk"])
    for (issue, slug), ids in case_ids.items():
        listed = ", ".join(map(str, sorted(ids)[:MAX_LISTED_CASES]))
        if len(ids) > MAX_LISTED_CASES:
            listed += f" and {len(ids) - MAX_LISTED_CASES:,} more"
        yield f"In {'case' if len(ids) == 1 else 'cases'} {listed} of {slug}, {MESSAGES[issue]}"


def _find_affected_cases() -> Iterator[tuple[AuditIssue, QuerySet[Case]]]:
    report_ids = defaultdict(list)
    for report in Report.objects.filter(reader_version__lt=READER_VERSION).iterator():
        for issue in _audit_report(report):
            report_ids[issue].append(report.pk)
    for issue, ids in report_ids.items():
        for chunk in split_into_batches(ids):
            yield issue, Case.objects.filter(image__report__in=chunk)
    patientless_cases = Case.objects.filter(
        image__subject__unnamed=True,
        image__subject__split_given=False,
        image__subject__split__in=(Split.VALIDATION, Split.TEST),
        frozen_in="",
        excluded=False,
    )
    yield AuditIssue.HELD_OUT_WITHOUT_PATIENT, patientless_cases


def _audit_report(report: Report) -> Iterator[AuditIssue]:
    """Apply the current rules to the stored sentences. The source text is not available."""
    current = scrub_report(report.text, keep_all=True)
    has_markers = bool(SCRUBBED_MARKER.search(report.text))
    if _count_words(current.text) < _count_words(report.text):
        yield AuditIssue.UNMASKED_NAME
    if report.corrected_at:
        return
    stored = report.parsed_findings
    # A site's classifier may have set `ett`, so only a tube that was missed entirely counts.
    missed_tube = stored.ett == "not_mentioned" != current.findings.ett
    may_be_band_port = any(line.kind == "port" for line in stored.lines) and SCRUBBED_BAND.search(report.text)
    if has_markers or may_be_band_port or missed_tube or set(current.findings.lines) != set(stored.lines):
        yield AuditIssue.OUTDATED_FINDINGS


def _count_words(text: str) -> int:
    """Count the words outside section headings, which the scrubber rewrites."""
    return len(re.findall(r"\w+", re.sub(r"\b[A-Z]+(?: [A-Z]+)?:", "", text)))
