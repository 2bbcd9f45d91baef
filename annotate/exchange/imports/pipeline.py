"""The import pipeline for images, metadata and reports."""

import os
import time
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path

from django.core.files.storage import default_storage
from django.db import transaction
from django.utils import timezone

from annotate.common.batching import split_into_batches
from annotate.common.locks import LockName, exclusive_lock, storage_write_lock
from annotate.exchange.imports import table_joins
from annotate.exchange.imports.erasure_filter import ErasureFilter
from annotate.exchange.imports.importers.clips import ClipImporter
from annotate.exchange.imports.importers.radiographs import ImportedImage, Importer, SourceGroup
from annotate.exchange.imports.importers.recordings import RecordingImporter
from annotate.exchange.imports.metadata import apply_metadata
from annotate.exchange.imports.result import ImportIssue, ImportResult
from annotate.exchange.imports.splits import count_unassigned_images, unassign_unmatched_images
from annotate.exchange.imports.table_joins import TableRow
from annotate.exchange.lookup import save_lookup_keys
from annotate.exchange.models import ImportSettings, ScannerMask, UnfinishedImport
from annotate.exchange.privacy.cleanup import resume_cleanup
from annotate.exchange.privacy.erasure import discard_unused_images
from annotate.exchange.privacy.reidentification import save_links
from annotate.images.identity import register_identities
from annotate.images.models import Image, QuarantineReason, Report
from annotate.images.reports import attach_report, share_study_reports
from annotate.images.storage.rows import PendingImage, save_images
from annotate.images.text_check import check_images, schedule_text_check, skip_check
from annotate.jobs.runner import ProgressCallback
from annotate.projects.models import Project
from annotate.reading.annotation.imported_reads import ImportStatus
from annotate.reading.annotation.measurements import remeasure_for_reports
from annotate.reading.cases import add_cases
from inference.common.errors import UserError
from inference.imaging.dicom.deidentification import CHEST_PARTS
from inference.imaging.sources import Source, find_sources
from inference.imaging.types import MediaType
from inference.reports.findings import Findings
from inference.reports.reader import mentions_device
from inference.tables.metadata import MetadataRow, add_metadata_among_reports, read_metadata
from inference.tables.reports import ReportRow, read_report_table

SAVE_INTERVAL_S = 1.0
TEXT_CHECK_TIMEOUT_S = 3.0
"""Long enough that readers have the first images when an import ends."""
MAX_PENDING_PER_CORE = 8
CASE_BATCH_SIZE = 500
REPORT_BATCH_SIZE = 200
NOT_AN_IMAGE_MESSAGE = "it is no image. If it holds reports, metadata or annotations, give it as those"
IDENTITY_CONFLICT_MESSAGE = (
    "its PatientID is that of a stored patient with a different {keyword}, so they may be two people. "
    "Correct {keyword} if it is wrong, or else give this patient a PatientID of their own"
)
IMPORTERS: dict[MediaType, type[Importer]] = {
    MediaType.RADIOGRAPH: Importer,
    MediaType.CLIP: ClipImporter,
    MediaType.RECORDING: RecordingImporter,
}
_CHEST_BODY_PARTS = CHEST_PARTS | {"", "THORAX", "LUNG"}


@contextmanager
def _track_import() -> Iterator[None]:
    """Protect the import's files from cleanup while it runs, and request a cleanup if it is interrupted."""
    with storage_write_lock():
        marker = UnfinishedImport.objects.create()
        yield
        marker.delete()
    resume_cleanup()


@_track_import()
def import_images(
    *,
    project: Project,
    paths: Iterable[Path] = (),
    sources: Iterable[Source] = (),
    metadata: Path | Sequence[MetadataRow] = (),
    reports: Path | Iterable[ReportRow] = (),
    annotations: Path | None = None,
    cohort: bool = False,
    checked: bool = False,
    import_status: ImportStatus = "unreviewed",
    provenance: str = "",
    progress: ProgressCallback | None = None,
    submitted_at: datetime | None = None,
    text_check_timeout_s: float | None = TEXT_CHECK_TIMEOUT_S,
) -> ImportResult:
    """Import images and tables into `project`, and return the counts and the files and rows that failed.

    Args:
        annotations: Annotation files to exclude from the images. They are not imported here.
        cohort: Import only the images whose report has a tube or line in place.
        checked: A person has checked the pixels for identifying text, so no image is quarantined.
        import_status: The status of the reads that are created from a recording's labels.
        provenance: The provenance of those reads.
        submitted_at: Patients who are erased after this time, by default now, are omitted.
        text_check_timeout_s: How long the text check runs inline, or None for no limit. A worker finishes it.

    Raises:
        UserError: `metadata` or `reports` cannot be read. Nothing is imported.
    """
    result = ImportResult(noun=project.noun, subject_noun=project.protocol.subject_noun)
    erasure_filter = ErasureFilter(submitted_at or timezone.now(), result)
    options = ImportSettings.objects.filter(project=project).first() or ImportSettings(project=project)
    try:
        metadata_table = read_metadata(metadata) if isinstance(metadata, Path) else metadata
        if isinstance(reports, Path):
            metadata_table = add_metadata_among_reports(metadata_table, [reports])
        metadata_rows = table_joins.read_metadata_rows(metadata_table, options, result)
    except UserError as error:
        raise UserError(f"Nothing was imported, as the metadata cannot be read. {error}") from None
    try:
        table = read_report_table(reports) if isinstance(reports, Path) else reports
        report_rows = table_joins.read_report_rows(table, options, result)
    except UserError as error:
        raise UserError(f"Nothing was imported, as the reports cannot be read. {error}") from None
    importer = IMPORTERS[project.protocol.media_type](
        existing_ids=dict(Image.objects.filter(cases__project=project).values_list("instance_uid", "pk")),
        masks={
            (mask.scanner, mask.rows, mask.columns, mask.reason): mask.boxes
            for mask in ScannerMask.objects.filter(project=project)
        },
        keep_link=options.keep_link,
        cohort=_compute_cohort_digests(project, metadata_rows, report_rows) if cohort else None,
        checked=checked,
    )
    with ExitStack() as archives:
        files = [*sources, *(source for path in paths for source in find_sources(path, archives))]
        files = _filter_image_sources(
            files, [path for path in (metadata, reports) if isinstance(path, Path)], annotations
        )
        try:
            _store_images(project, importer.group_sources(files), importer, result, erasure_filter, progress)
        finally:
            # Images that were stored before a cancellation still get their subject, report and case.
            with exclusive_lock(LockName.SUBJECTS):
                _finalize_import(project, metadata_rows, report_rows, importer, result, erasure_filter)
                importer.import_labels(project, result, import_status, provenance)
    if result.images:
        _check_text(project, importer, result, text_check_timeout_s, progress)
    return result


def _check_text(
    project: Project,
    importer: Importer,
    result: ImportResult,
    timeout_s: float | None,
    progress: ProgressCallback | None,
) -> None:
    """Run or skip the text check, and count the new images that are still quarantined."""
    image_ids = set(result.images.values())
    if importer.checked:
        for chunk in split_into_batches(image_ids):
            skip_check(images=Image.objects.filter(pk__in=chunk))
    else:
        quarantined_images = Image.objects.filter(cases__project=project, held=True)
        check_images(images=quarantined_images, timeout_s=timeout_s, progress=progress)
        schedule_text_check()
    for chunk in split_into_batches(image_ids - set(importer.existing_ids.values())):
        reasons = Image.objects.filter(pk__in=chunk, held=True).values_list("hold_reason", flat=True)
        result.counts.update(
            "pending" if reason == QuarantineReason.PENDING else "held" for reason in reasons
        )


def _filter_image_sources(files: list[Source], tables: list[Path], annotations: Path | None) -> list[Source]:
    """Return `files` without `tables` and annotation masks, which often share the images' directory."""
    excluded_paths = [path.absolute() for path in (*tables, annotations) if path]
    files = [
        file
        for file in files
        if not (file.is_document and any(map(Path(file.name).is_relative_to, excluded_paths)))
    ]
    if annotations is None:
        return files
    real_paths = [os.path.realpath(file.name) for file in files]
    root = annotations.resolve()
    if not any(Path(real_path).is_relative_to(root) for real_path in real_paths):
        return files
    from inference.formats.importing.detection import find_annotation_images

    masks = find_annotation_images(annotations)
    return [file for file, real_path in zip(files, real_paths, strict=True) if real_path not in masks]


def _get_skip_reason(document: SourceGroup) -> str:
    """Return the read error of a table or text file among the images, or else `NOT_AN_IMAGE_MESSAGE`."""
    try:
        if isinstance(document, Source):
            document.read()
    except UserError as error:
        return str(error)
    return NOT_AN_IMAGE_MESSAGE


def _has_device(findings: object) -> bool:
    return mentions_device(Findings.model_validate(findings))


def _compute_cohort_digests(
    project: Project, metadata_rows: list[TableRow], report_rows: list[TableRow]
) -> set[int]:
    """Return the lookup digests of images whose report may mention a device.

    This prefilter avoids storing most other images. The report join makes the final selection.
    """
    report_rows = table_joins.load_pending_rows(project, "reports") + report_rows
    if not report_rows:
        raise UserError("To import only films whose report mentions a tube or line, give the reports too.")
    cohort_digests = {
        key.digest for row in report_rows if _has_device(row.content["findings"]) for key in row.keys
    }
    metadata_rows = table_joins.load_pending_rows(project, "metadata") + metadata_rows
    return cohort_digests | {
        key.digest
        for row in metadata_rows
        if not cohort_digests.isdisjoint(row.content["digests"])
        for key in row.keys
    }


def _store_images(
    project: Project,
    files: Sequence[SourceGroup],
    importer: Importer,
    result: ImportResult,
    erasure_filter: ErasureFilter,
    progress: ProgressCallback | None,
) -> None:
    """Import `files` in a thread pool with a bounded queue, and save their rows in batches.

    The codecs release the GIL, so threads use every core.
    """
    core_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    pending_futures: deque[tuple[SourceGroup, Future[ImportedImage | None]]] = deque()
    imported_images: list[tuple[str, ImportedImage]] = []

    def collect_result() -> None:
        source, future = pending_futures.popleft()
        try:
            if imported_image := future.result():
                imported_images.append((source.name, imported_image))
            else:
                result.counts["not_in_cohort"] += 1
        except UserError as error:
            result.problems.append(
                ImportIssue(source.name, _get_skip_reason(source), "skipped")
                if source.is_document
                else ImportIssue(source.name, str(error))
            )

    with ThreadPoolExecutor(core_count) as pool:
        try:
            saved_at = time.monotonic()
            for submitted_count, source in enumerate(files, 1):
                pending_futures.append((source, pool.submit(importer.import_source, source)))
                if len(pending_futures) > MAX_PENDING_PER_CORE * core_count:
                    collect_result()
                if time.monotonic() - saved_at > SAVE_INTERVAL_S:
                    _save_batch(project, imported_images, result, erasure_filter)
                    saved_at = time.monotonic()
                    if progress:
                        progress(submitted_count - len(pending_futures), len(files))
        except BaseException:
            pending_futures = deque(
                (group, future) for group, future in pending_futures if not future.cancel()
            )
            raise
        finally:
            while pending_futures:
                collect_result()
            _save_batch(project, imported_images, result, erasure_filter)
    if progress:
        progress(len(files), len(files))


def _save_batch(
    project: Project,
    imported_images: list[tuple[str, ImportedImage]],
    result: ImportResult,
    erasure_filter: ErasureFilter,
) -> None:
    if not imported_images:
        return
    # Emptied first, so that a batch whose transaction fails is not saved again without some of its files.
    batch = imported_images.copy()
    imported_images.clear()
    with exclusive_lock(LockName.SUBJECTS), transaction.atomic():
        batch = _reject_identity_conflicts(erasure_filter.filter_imported_images(batch), result)
        pending_image = [entry.image for _, entry in batch if isinstance(entry.image, PendingImage)]
        saved_images = iter(save_images(pending_images=pending_image))
        image_ids = [
            entry.image if isinstance(entry.image, int) else next(saved_images).pk for _, entry in batch
        ]
        pairs = list(zip(image_ids, batch, strict=True))
        save_lookup_keys(
            project=project, digests=[(pk, key) for pk, (_, entry) in pairs for key in entry.digests]
        )
        save_links(project=project, ciphertexts={pk: entry.link for pk, (_, entry) in pairs})
    result.images |= {name: pk for pk, (name, _) in pairs}


def _reject_identity_conflicts(
    batch: list[tuple[str, ImportedImage]], result: ImportResult
) -> list[tuple[str, ImportedImage]]:
    """Return the entries of `batch` to save, without those of a second patient with a stored patient ID."""
    conflicts = iter(
        register_identities([entry.image for _, entry in batch if isinstance(entry.image, PendingImage)])
    )
    retained = []
    for name, entry in batch:
        if isinstance(entry.image, PendingImage) and (keyword := next(conflicts)):
            default_storage.delete(str(entry.image.image.file.name))
            result.problems.append(ImportIssue(name, IDENTITY_CONFLICT_MESSAGE.format(keyword=keyword)))
        else:
            retained.append((name, entry))
    return retained


def _finalize_import(
    project: Project,
    metadata_rows: list[TableRow],
    report_rows: list[TableRow],
    importer: Importer,
    result: ImportResult,
    erasure_filter: ErasureFilter,
) -> None:
    """Join metadata and reports to the stored images and create cases. Call it under `LockName.SUBJECTS`."""
    erasure_filter.drop_erased_images()
    imported_ids = set(result.images.values())
    joined_rows, unmatched_rows = table_joins.join_rows(
        project=project, table="metadata", rows=metadata_rows, imported_ids=imported_ids, result=result
    )
    unassign_unmatched_images(
        image_ids=imported_ids - set(importer.existing_ids.values()),
        rows=metadata_rows,
        joined_rows=joined_rows,
        pending_rows=unmatched_rows,
    )
    joined_rows = erasure_filter.filter_metadata(joined_rows)
    imported_ids = set(result.images.values())
    apply_metadata(project=project, joined_rows=joined_rows, result=result)
    result.counts["unassigned"] = count_unassigned_images(
        imported_ids.union(*(entry.image_ids for entry in joined_rows))
    )
    # With a cohort, rows of excluded images are expected, and would stay pending indefinitely.
    unmatched_rows = erasure_filter.filter_unmatched(unmatched_rows) if importer.cohort is None else []
    table_joins.store_unmatched_rows(
        project=project,
        table="metadata",
        joined_rows=joined_rows,
        unmatched_rows=unmatched_rows,
        result=result,
    )
    # Metadata may have added accession numbers to earlier images, which pending reports can now match.
    affected_ids = imported_ids | {
        pk for entry in joined_rows if entry.row.content["digests"] for pk in entry.image_ids
    }
    _join_reports(project, report_rows, affected_ids, importer.cohort is not None, result, erasure_filter)

    new_ids = sorted(imported_ids - set(importer.existing_ids.values()))
    result.counts["already"] = len(result.images) - len(new_ids)
    if importer.cohort is None:
        for chunk in split_into_batches(sorted(imported_ids.difference(new_ids)), CASE_BATCH_SIZE):
            project.cases.filter(image__in=chunk, filtered=True).update(filtered=False)
    _create_cases(project, new_ids, importer.cohort is not None, result)


def _create_cases(project: Project, image_ids: list[int], cohort: bool, result: ImportResult) -> None:
    """Create a case for each image. With `cohort`, discard the images whose report has no device."""
    for chunk in split_into_batches(image_ids, CASE_BATCH_SIZE):
        images = list(Image.objects.filter(pk__in=chunk).select_related("report", "subject").order_by("pk"))
        share_study_reports(images=images)
        if cohort:
            images = [image for image in images if image.report and _has_device(image.report.findings)]
            excluded_ids = set(chunk) - {image.pk for image in images}
            discard_unused_images(project=project, image_ids=excluded_ids)
            result.counts["not_in_cohort"] += len(excluded_ids)
            result.images = {name: pk for name, pk in result.images.items() if pk not in excluded_ids}
        add_cases(project=project, images=images, filtered=cohort)
        result.counts.update(
            added=len(images),
            no_patient=sum(image.subject.unnamed for image in images),
            no_spacing=sum(
                image.spacing is None and image.media_type is MediaType.RADIOGRAPH for image in images
            ),
            no_scale=sum(
                image.media_type is MediaType.CLIP and not image.metadata.has_scale for image in images
            ),
            doubtful=sum(image.scale_doubtful for image in images),
            not_chest=sum(
                image.body_part not in _CHEST_BODY_PARTS and image.media_type is not MediaType.CLIP
                for image in images
            ),
        )


def _join_reports(
    project: Project,
    report_rows: list[TableRow],
    imported_ids: Collection[int],
    cohort: bool,
    result: ImportResult,
    erasure_filter: ErasureFilter,
) -> None:
    joined_rows, unmatched_rows = table_joins.join_rows(
        project=project, table="reports", rows=report_rows, imported_ids=imported_ids, result=result
    )
    for chunk in split_into_batches(joined_rows, REPORT_BATCH_SIZE):
        with transaction.atomic():
            images = Image.objects.in_bulk({pk for entry in chunk for pk in entry.image_ids})
            changed_images = []
            for entry in chunk:
                report = Report(**entry.row.content, whole_study=entry.whole_study)
                entry_images = [images[pk] for pk in entry.image_ids]
                if attach_report(report=report, images=entry_images):
                    changed_images += entry_images
            remeasure_for_reports(images=changed_images)
    unmatched_rows = [
        row
        for row in erasure_filter.filter_unmatched(unmatched_rows)
        if not cohort or _has_device(row.content["findings"])
    ]
    table_joins.store_unmatched_rows(
        project=project,
        table="reports",
        joined_rows=joined_rows,
        unmatched_rows=unmatched_rows,
        result=result,
    )
