"""The task that imports a completed upload, and its encrypted report."""

import json
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import astuple
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from django.db import transaction

from annotate.accounts.audit import record_audit_event
from annotate.common.http import ConflictError
from annotate.exchange.imports.pipeline import import_images
from annotate.exchange.imports.result import ImportIssue, ImportResult
from annotate.exchange.models import Upload
from annotate.exchange.uploads import spool
from annotate.jobs.models import Job
from annotate.jobs.runner import JobRun, task
from annotate.projects.models import Project
from inference.common.errors import UserError
from inference.imaging.sources import Source, find_sources, is_system_file
from inference.imaging.types import MediaType
from inference.procedure.io.label_tables import detect_table_type
from inference.tables.header import MissingColumnsError
from inference.tables.metadata import (
    MetadataRow,
    add_metadata_among_reports,
    has_metadata_values,
    parse_metadata,
    parse_report_table_metadata,
    read_metadata,
)
from inference.tables.reports import TABLE_SUFFIXES, ReportRow, parse_reports, read_report_table
from inference.tables.text import read_bytes

MAX_STORED_CAUSES = 50


@transaction.atomic
def finish_upload(*, upload: Upload) -> Job:
    """Enqueue the import of `upload` once and return its job. Raise `ConflictError` if bytes are missing."""
    upload = Upload.objects.select_for_update().get(pk=upload.pk)
    if upload.job:
        return upload.job
    manifest = spool.read_manifest(upload)
    received = spool.get_received_sizes(upload)
    if received != [file.size for file in manifest.files]:
        raise ConflictError("Some files have not fully arrived.", received=received)
    upload.job = job = import_upload.enqueue(project=upload.project, user=upload.user, upload_id=upload.pk)
    upload.save(update_fields=["job"])
    return job


@task(name="imports.import_upload", title="Import")
def import_upload(run: JobRun, upload_id: int) -> dict[str, Any]:
    return run_upload(run, upload_id, _import_spooled_files, "imported files")


def run_upload(
    run: JobRun,
    upload_id: int,
    process_upload: Callable[[Upload, spool.Manifest, JobRun], ImportResult],
    action: str,
) -> dict[str, Any]:
    """Call `process_upload`, store its encrypted issues, audit `action`, and return the job result.

    The spool is deleted when the job finishes.
    """
    upload = Upload.objects.select_related("project", "user").get(pk=upload_id)
    # Deleted only when the job finishes, because a retry needs the files.
    run.on_finished = spool.delete_stale_spools
    manifest = spool.read_manifest(upload)
    result = process_upload(upload, manifest, run)
    issues_json = json.dumps([astuple(issue) for issue in result.problems])
    upload.sealed_problems = Fernet(manifest.key).encrypt(issues_json.encode()).decode()
    upload.save(update_fields=["sealed_problems"])
    record_audit_event(
        action, user=upload.user, project_id=upload.project_id, detail=result.format_summary()[0]
    )
    causes = Counter(issue.verdict for issue in result.problems).most_common(MAX_STORED_CAUSES)
    return {"counts": +result.counts, "summary": result.format_summary(), "causes": causes}


def decrypt_import_issues(upload: Upload, key: str) -> list[ImportIssue] | None:
    """Return the issues of `upload` with their names, or None if `key` is not the uploader's key."""
    try:
        return [ImportIssue(*fields) for fields in json.loads(Fernet(key).decrypt(upload.sealed_problems))]
    except InvalidToken, ValueError:
        return None


def _import_spooled_files(upload: Upload, manifest: spool.Manifest, run: JobRun) -> ImportResult:
    sources: list[Source] = []
    metadata: list[MetadataRow] = []
    reports: list[ReportRow] = []
    report_paths = []
    with ExitStack() as archives:
        for path, file in archives.enter_context(spool.unpack_upload(upload)):
            if is_system_file(file.name):
                continue
            if file.role == "metadata":
                metadata += read_metadata(path)
            elif file.role == "reports":
                report_paths.append(path)
                is_archive = path.suffix == ".zip"
                reports += (
                    read_report_table(path) if is_archive else parse_reports(file.name, read_bytes(path))
                )
            else:
                for source in find_sources(path, archives, file.name):
                    metadata_rows, report_rows = _parse_table_source(source, upload.project)
                    metadata += metadata_rows
                    reports += report_rows
                    if not (metadata_rows or report_rows):
                        sources.append(source)
        return import_images(
            project=upload.project,
            sources=sources,
            metadata=add_metadata_among_reports(metadata, report_paths),
            reports=reports,
            cohort=manifest.cohort,
            progress=run.report_progress,
            submitted_at=upload.created_at,
        )


def _parse_table_source(source: Source, project: Project) -> tuple[list[MetadataRow], list[ReportRow]]:
    """Return the metadata and report rows of `source`, detected by its columns. A corrupt table raises."""
    data, metadata, reports = b"", [], []
    if source.name.lower().endswith(TABLE_SUFFIXES):
        # An empty or unreadable file is reported later, with the other sources.
        with suppress(UserError):
            data = source.read()
    # A recording's label table has a column of files too, and belongs with its recording.
    if not data or (project.protocol.media_type is MediaType.RECORDING and detect_table_type(data)):
        return [], []
    with suppress(MissingColumnsError):
        reports = list(parse_reports(source.name, data))
    if reports:
        return parse_report_table_metadata(data), reports
    with suppress(MissingColumnsError):
        metadata = [row for row in parse_metadata(data) if has_metadata_values(row) or row.errors]
    # Errors alone do not show that a table is metadata.
    return metadata if any(map(has_metadata_values, metadata)) else [], reports
