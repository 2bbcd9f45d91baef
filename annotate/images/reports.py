"""Scrubbing of reports and their attachment to images."""

from collections.abc import Iterable, Sequence

from django.db import transaction

from annotate.images.models import Image, Report
from annotate.images.pseudonyms import get_pseudonyms
from inference.reports.deidentification.scrubbing import scrub_report
from inference.reports.extractors.presence_classifier import PresenceClassifier
from inference.reports.reader import READER_VERSION


def get_reports_by_image(images: Iterable[Image]) -> dict[int, Report]:
    """Return the reports of `images` by image id, omitting images without one."""
    report_ids = {image.pk: image.report_id for image in images if image.report_id}
    reports = Report.objects.in_bulk(set(report_ids.values()))
    return {image_id: reports[pk] for image_id, pk in report_ids.items() if pk in reports}


def build_report(
    text: str,
    *,
    identifiers: Iterable[str] = (),
    keep_all: bool = False,
    classifier: PresenceClassifier | None = None,
) -> Report:
    """Return an unsaved report with the findings of the whole `text` and only its scrubbed sentences."""
    scrubbed_report = scrub_report(
        text, identifiers=tuple(identifiers), keep_all=keep_all, classifier=classifier
    )
    return Report(
        text=scrubbed_report.text,
        findings=scrubbed_report.findings.model_dump(mode="json"),
        evidence=[span.model_dump() for span in scrubbed_report.evidence],
        digest=get_pseudonyms().hash_value("report", " ".join(text.split())),
        reader_version=READER_VERSION,
    )


@transaction.atomic
def attach_report(*, report: Report, images: Sequence[Image]) -> bool:
    """Attach `report` to `images`, and return whether anything changed.

    An earlier version is deleted. Attaching identical text preserves manual corrections, and changes nothing
    unless the stored report has an older `reader_version`.
    """
    current_reports = get_reports_by_image(images)
    identical_report = next(
        (
            stored_report
            for stored_report in current_reports.values()
            if stored_report.digest == report.digest
        ),
        None,
    )
    changed_images = [
        image
        for image in images
        if image.pk not in current_reports or current_reports[image.pk] != identical_report
    ]
    if identical_report and identical_report.reader_version < report.reader_version:
        _update_outdated_report(identical_report, report)
    elif not changed_images:
        return False
    report = identical_report or report
    _scrub_header_names(report, images)
    report.save()
    Image.objects.filter(pk__in=[image.pk for image in changed_images]).update(report=report)
    for image in changed_images:
        image.report = report
    if current_reports:
        Report.objects.filter(
            pk__in=[stored_report.pk for stored_report in current_reports.values()], images=None
        ).delete()
    return True


def _update_outdated_report(stored: Report, draft: Report) -> None:
    """Copy the result of the current rules from `draft` to `stored`, except over corrected findings."""
    stored.text, stored.evidence, stored.reader_version = draft.text, draft.evidence, draft.reader_version
    _scrub_header_names(stored, list(stored.images.all()))
    if not stored.corrected_at:
        stored.findings = draft.findings
    stored.evidence = [
        span
        for span in stored.evidence
        if stored.findings.get(span["about"]) == draft.findings[span["about"]]
    ]


def share_study_reports(*, images: Sequence[Image]) -> None:
    """Attach an existing whole-study report to each of `images` that has no report."""
    images_without_report = [image for image in images if not image.report_id]
    study_images = Image.objects.filter(
        study__in={image.study for image in images_without_report}, report__whole_study=True
    )
    reports = {image.study: image.report for image in study_images.select_related("report")}
    for image in images_without_report:
        if report := reports.get(image.study):
            attach_report(report=report, images=[image])


def _scrub_header_names(report: Report, images: Sequence[Image]) -> None:
    """Remove from `report` the words whose hashes are in the `name_digests` of `images`."""
    name_digests = {digest for image in images for digest in image.name_digests}
    if not name_digests:
        return
    if names := [
        word for word, digest in get_pseudonyms().hash_words(report.text).items() if digest in name_digests
    ]:
        rescrubbed_report = build_report(report.text, identifiers=names, keep_all=True)
        report.text, report.evidence = rescrubbed_report.text, rescrubbed_report.evidence
