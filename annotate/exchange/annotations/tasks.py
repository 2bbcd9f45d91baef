"""Tasks that list the labels of an uploaded annotation file, and then import it."""

from typing import Any

from django.db import transaction

from annotate.accounts.models import User
from annotate.exchange.annotations.services import (
    AnnotationImportOptions,
    import_annotations,
    match_annotations,
)
from annotate.exchange.imports.result import ImportResult
from annotate.exchange.imports.tasks import run_upload
from annotate.exchange.models import Upload
from annotate.exchange.uploads import spool
from annotate.jobs.runner import JobRun, task
from inference.common.errors import UserError

MAX_LABELS = 200


@task(name="annotations.survey_upload", title="Reading annotations")
def survey_annotations(run: JobRun, upload_id: int) -> dict[str, Any]:
    upload = Upload.objects.select_related("project").get(pk=upload_id)
    try:
        with spool.unpack_upload(upload) as [(path, file), *_]:
            matches = match_annotations(
                project=upload.project, path=path, name=file.name, progress=run.report_progress
            )
        if len(matches.label_counts) > MAX_LABELS:
            raise UserError(f"The file has more than the limit of {MAX_LABELS} labels.")
    except UserError:
        spool.delete_spool(upload)
        raise
    unmatched_count = matches.result.counts["unmatched"]
    return {
        "films": len(matches.annotations_by_image),
        "unmatched": unmatched_count,
        "refused": len(matches.result.problems) - unmatched_count,
        "labels": matches.label_counts.most_common(),
    }


@transaction.atomic
def start_annotation_import(*, upload: Upload, options: AnnotationImportOptions, user: User) -> None:
    upload = Upload.objects.select_for_update().get(pk=upload.pk)
    if not upload.job_id:
        upload.job = import_uploaded_annotations.enqueue(
            project=upload.project, user=user, upload_id=upload.pk, options=vars(options)
        )
        upload.save(update_fields=["job"])


@task(name="annotations.import_upload", title="Importing annotations")
def import_uploaded_annotations(run: JobRun, upload_id: int, options: dict[str, Any]) -> dict[str, Any]:
    def import_file(upload: Upload, manifest: spool.Manifest, run: JobRun) -> ImportResult:
        with spool.unpack_upload(upload) as [(path, file), *_]:
            return import_annotations(
                project=upload.project,
                path=path,
                name=file.name,
                options=AnnotationImportOptions(**options),
                user=run.job.created_by,
                progress=run.report_progress,
            )

    return run_upload(run, upload_id, import_file, "imported annotations")
