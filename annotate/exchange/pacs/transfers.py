"""PACS search, pull and send operations, over the configured protocol."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import Any

from django.db import transaction
from django.template.defaultfilters import pluralize
from django.utils import timezone
from pydicom import Dataset

from annotate.accounts.audit import record_audit_event
from annotate.accounts.models import User
from annotate.common.locks import storage_write_lock
from annotate.exchange.exports.services import iterate_records, select_reads
from annotate.exchange.imports.result import ImportIssue, ImportResult
from annotate.exchange.imports.tasks import run_upload
from annotate.exchange.models import PacsRoute, Upload
from annotate.exchange.pacs.archive import (
    RADIOGRAPH_MODALITIES,
    Archive,
    PacsDeniedError,
    PacsUnavailableError,
    Query,
    Study,
)
from annotate.exchange.pacs.config import get_pacs_config
from annotate.exchange.privacy.cleanup import resume_cleanup
from annotate.exchange.uploads import spool
from annotate.exchange.uploads.single_file import spool_file
from annotate.images.text_check import check_images, get_pending_images
from annotate.jobs.runner import JobRun, ProgressCallback, task
from annotate.projects.models import Project
from inference.common.errors import UserError
from inference.formats.readers.annotation import format_as_clause
from inference.imaging.dicom.header import read_text
from inference.protocols import require_chest_protocol

PAGE_SIZE = 50
MAX_CONSECUTIVE_FAILURES = 3
"""A pull is aborted after this many consecutive studies fail with `PacsUnavailableError`."""


def connect_archive() -> Archive:
    """Return the configured client. The network libraries are imported lazily to keep start-up fast."""
    config = get_pacs_config()
    if config.url:
        from annotate.exchange.pacs.dicomweb import DicomWeb

        return DicomWeb(config)
    if config.address:
        from annotate.exchange.pacs.dimse import Dimse

        return Dimse(config)
    raise UserError("No PACS is connected. Set TIPLINE_PACS_URL or TIPLINE_PACS_ADDRESS.")


def filter_radiograph_studies(datasets: list[Dataset]) -> list[Study]:
    """Return the studies that have a radiograph modality or that list no modalities."""
    study_modalities = ((study, set(read_text(study, "ModalitiesInStudy").split("\\"))) for study in datasets)
    return [
        Study.from_dataset(study)
        for study, modalities in study_modalities
        if modalities & {"", *RADIOGRAPH_MODALITIES}
    ]


def search_all_pages(archive: Archive, query: Query) -> Iterator[Dataset]:
    """Yield matching studies until a page has no new UID. A PACS may cap a page or ignore the offset."""
    seen_uids: set[str] = set()
    while True:
        archive.throttle_request()
        page = archive.call_with_retries(
            partial(archive.search, query, offset=len(seen_uids), limit=PAGE_SIZE)
        )
        new_studies = {
            uid: study for study in page if (uid := read_text(study, "StudyInstanceUID")) not in seen_uids
        }
        if not new_studies:
            return
        seen_uids.update(new_studies)
        yield from new_studies.values()


def pull_studies(
    *,
    project: Project,
    accessions: Sequence[str],
    progress: ProgressCallback | None = None,
    submitted_at: datetime | None = None,
) -> ImportResult:
    """Import the radiographs of each accession number, and list those that fail.

    Patients who are erased after `submitted_at`, by default now, are left out.
    """
    # The lock keeps erasure tombstones from expiring between two studies.
    with storage_write_lock():
        result = _pull_accessions(project, accessions, progress, submitted_at or timezone.now())
    resume_cleanup()
    return result


def _pull_accessions(
    project: Project, accessions: Sequence[str], progress: ProgressCallback | None, submitted_at: datetime
) -> ImportResult:
    archive, result, failure_count = connect_archive(), ImportResult(), 0
    abort_reason = ""
    unique_accessions = list(dict.fromkeys(accessions))
    for done_count, accession in enumerate(unique_accessions):
        if progress:
            progress(done_count, len(unique_accessions))
        causes = [abort_reason]
        if not abort_reason:
            archive.throttle_request()
            try:
                causes, failure_count = _pull_accession(archive, project, accession, result, submitted_at), 0
            except UserError as error:
                causes = [format_as_clause(str(error))]
                failure_count = failure_count + 1 if isinstance(error, PacsUnavailableError) else 0
                if isinstance(error, PacsDeniedError) or failure_count == MAX_CONSECUTIVE_FAILURES:
                    abort_reason = f"the pull stopped early, as {causes[0]}"
        result.problems += [ImportIssue(f"Accession number {accession}", cause) for cause in causes]
        # The background check would wait for this job, and a command may have no worker.
        check_images(images=get_pending_images().filter(cases__project=project, held=True))
    return result


def _pull_accession(
    archive: Archive, project: Project, accession: str, total_result: ImportResult, submitted_at: datetime
) -> list[str]:
    # Some systems match loosely, or ignore a key that they do not index.
    studies = [
        study
        for study in archive.call_with_retries(
            partial(archive.search, Query(accession), offset=0, limit=PAGE_SIZE)
        )
        if read_text(study, "AccessionNumber").casefold() == accession.casefold()
    ]
    if not studies:
        raise UserError("The PACS has no such study.")
    if len({read_text(study, "PatientID") for study in studies}) > 1:
        raise UserError("Studies of several patients have that number.")
    results = [
        archive.call_with_retries(partial(archive.pull, study, project, submitted_at)) for study in studies
    ]
    for result in results:
        total_result.counts.update(result.counts)
    causes = [issue.cause for result in results for issue in result.problems]
    if not causes and not any(+result.counts for result in results):
        return ["its study holds no radiograph"]
    return causes


def start_pull(*, project: Project, user: User, accessions: Sequence[str]) -> tuple[Upload, str]:
    """Enqueue a pull, and return its upload and report key. `accessions` are spooled, not in the job row."""
    connect_archive()
    content = "\n".join(accessions).encode()
    upload = spool_file(project=project, user=user, name="accessions", size=len(content), chunks=[content])
    key = spool.read_manifest(upload).key
    with transaction.atomic():
        upload.job = run_pull_job.enqueue(project=project, user=user, upload_id=upload.pk)
        upload.save(update_fields=["job"])
    return upload, key


@task(name="pacs.pull_studies", title="Pulling from the PACS")
def run_pull_job(run: JobRun, upload_id: int) -> dict[str, Any]:
    def pull_spooled_accessions(upload: Upload, manifest: spool.Manifest, run: JobRun) -> ImportResult:
        with spool.unpack_upload(upload) as [(path, _)]:
            accessions = path.read_bytes().decode().split("\n")
        return pull_studies(
            project=upload.project,
            accessions=accessions,
            progress=run.report_progress,
            submitted_at=upload.created_at,
        )

    return run_upload(run, upload_id, pull_spooled_accessions, "pulled films from the PACS")


def send_reads(*, project: Project, user: User | None, progress: ProgressCallback | None = None) -> str:
    """Send each approved read with its image, and return a summary. UIDs are stable, so it is idempotent."""
    from annotate.exchange.pacs.dicomweb import DicomWeb
    from inference.formats.exporting.dicom_seg_sr import build_dicom_objects

    if not isinstance(archive := connect_archive(), DicomWeb):
        raise UserError("Sending needs DICOMweb. Set TIPLINE_PACS_URL.")
    selection, sent_count, simulated_count = select_reads(project, progress=progress), 0, 0
    try:
        for record in iterate_records(selection, progress):
            if record.simulated:
                simulated_count += 1
                continue
            archive.throttle_request()
            archive.call_with_retries(
                partial(
                    archive.store,
                    list(build_dicom_objects(record, require_chest_protocol(project.protocol)).values()),
                )
            )
            sent_count += 1
    except UserError as error:
        raise UserError(
            f"{error} {sent_count:,} of {len(selection.read_ids):,} reads had been sent."
        ) from None
    finally:
        record_audit_event(
            "sent reads to the PACS", user=user, project_id=project.pk, detail=f"{sent_count:,} reads"
        )
    summary = f"{sent_count:,} read{pluralize(sent_count)} sent."
    if simulated_count or selection.quarantined_count:
        summary += f" {simulated_count:,} simulated and {selection.quarantined_count:,} hidden stayed here."
    return summary


@task(name="pacs.send_reads", title="Sending to the PACS")
def run_send_job(run: JobRun) -> dict[str, str]:
    assert run.job.project
    return {
        "summary": send_reads(project=run.job.project, user=run.job.created_by, progress=run.report_progress)
    }


def add_route(*, project: Project, user: User | None, modality: str, body_part: str, view: str) -> None:
    rule: dict[str, Any] = {
        "modality": modality.upper(),
        "body_part": body_part.upper(),
        "view": view.upper(),
    }
    PacsRoute.objects.get_or_create(project=project, **rule)
    detail = ", ".join(value or "any" for value in rule.values())
    record_audit_event("added a rule for arrivals", user=user, project_id=project.pk, detail=detail)


def remove_route(*, project: Project, user: User | None, pk: int) -> None:
    if PacsRoute.objects.filter(project=project, pk=pk).delete()[0]:
        record_audit_event("removed a rule for arrivals", user=user, project_id=project.pk)
