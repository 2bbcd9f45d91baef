"""The export task, and retention of its archives for `RETENTION_PERIOD`."""

import zipfile
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.core.files import File
from django.core.files.storage import default_storage
from django.db.models import F
from django.utils import timezone

from annotate.common.batching import split_into_batches
from annotate.common.storage import list_directory
from annotate.common.temporary_directories import create_temporary_directory
from annotate.exchange.exports.services import export_reads, select_reads
from annotate.exchange.models import ExportedFilm
from annotate.jobs.models import Job
from annotate.jobs.runner import JobRun, task
from annotate.reading.models import Read
from inference.common.errors import UserError

ROOT = "exports"
RETENTION_PERIOD = timedelta(days=1)
_COMPRESSED_SUFFIXES = (".png", ".gz")


def _get_archive_name(job: Job) -> str:
    """Return a storage name for each attempt, so that a timed-out attempt cannot overwrite its retry."""
    return f"{ROOT}/{job.pk}.{job.attempt}.zip"


@task(name="exports.export_archive", title="Export")
def export_archive(run: JobRun, *, format_name: str, which: str, with_films: bool | None) -> dict[str, Any]:
    assert run.job.project
    selection = select_reads(run.job.project, which, progress=run.report_progress)
    run.on_finished = delete_expired_exports
    image_count = _record_exported_images(run.job, selection.read_ids, _get_archive_name(run.job))
    with create_temporary_directory() as scratch:
        directory, archive = scratch / "export", scratch / "export.zip"
        messages = export_reads(
            selection=selection,
            format_name=format_name,
            output_directory=directory,
            include_images=with_films,
            progress=run.report_progress,
        )
        _write_zip(directory, archive, run)
        with archive.open("rb") as stream:
            default_storage.save(_get_archive_name(run.job), File(stream))
        if _count_unchanged_images(run.job) != image_count:
            raise UserError("A film was hidden, changed or erased meanwhile. Export again.")
        return {"summary": messages, "films": image_count, "bytes": archive.stat().st_size}


def _record_exported_images(job: Job, read_ids: list[int], file: str) -> int:
    """Record the image versions of `read_ids` for invalidating the archive `file`, and return the count."""
    exported_images = ExportedFilm.objects.filter(job=job)
    exported_images.delete()
    for chunk in split_into_batches(read_ids):
        image_versions = Read.objects.filter(pk__in=chunk).values_list("case__image", "case__image__version")
        rows = ExportedFilm.objects.bulk_create(
            ExportedFilm(job=job, image_id=pk, version=version, file=file) for pk, version in image_versions
        )
        for row in rows:
            # Saving wrapped the name in a FieldFile that references `row`. Without that cycle, each batch is
            # freed at once and does not wait for the garbage collector.
            row.file = file
    return exported_images.count()


def _count_unchanged_images(job: Job) -> int:
    return ExportedFilm.objects.filter(job=job, image__held=False, image__version=F("version")).count()


def _write_zip(directory: Path, archive: Path, run: JobRun) -> None:
    files = sorted(filter(Path.is_file, directory.rglob("*")))
    with zipfile.ZipFile(archive, "w", compresslevel=1) as zip_file:
        for done_count, path in enumerate(files, 1):
            compression = zipfile.ZIP_STORED if path.suffix in _COMPRESSED_SUFFIXES else zipfile.ZIP_DEFLATED
            zip_file.write(path, path.relative_to(directory), compression)
            path.unlink()
            run.report_progress(done_count, len(files), "Packing the files.")


def get_downloadable_archive(job: Job) -> str | None:
    """Return the archive's name, or None if it expired or an image was quarantined, changed or erased."""
    is_recent = (
        job.state == Job.State.DONE
        and job.finished_at
        and timezone.now() - job.finished_at < RETENTION_PERIOD
    )
    is_current = is_recent and _count_unchanged_images(job) == (job.result or {}).get("films")
    return _get_archive_name(job) if is_current and default_storage.exists(_get_archive_name(job)) else None


def delete_expired_exports() -> None:
    """Delete archives that can no longer be downloaded, including those of interrupted jobs."""
    expired_names = {f"{ROOT}/{name}" for name in list_directory(ROOT)[1]}
    for job in export_archive.get_jobs().filter(pk__in=ExportedFilm.objects.values("job")):
        if job.is_open or get_downloadable_archive(job):
            expired_names.discard(_get_archive_name(job))
        else:
            ExportedFilm.objects.filter(job=job).delete()
    for name in expired_names:
        default_storage.delete(name)
