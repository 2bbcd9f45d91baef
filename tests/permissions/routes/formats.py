from annotate.exchange.annotations.tasks import survey_annotations
from annotate.exchange.exports.tasks import export_archive
from annotate.jobs.runner import run_job
from tests.permissions.route import ADMIN, Route
from tests.permissions.routes.imports import build_upload_arguments


def build_survey_arguments(factory, user):
    [upload_id] = build_upload_arguments(factory, user)
    return [survey_annotations.enqueue(project=factory.project, upload_id=upload_id).pk]


def build_export_arguments(factory, user):
    factory.create_approved_read()
    job = export_archive.enqueue(
        project=factory.project, format_name="csv", which="approved", with_films=False
    )
    run_job(job.pk)
    return [job.pk]


ROUTES = {
    "annotations": Route(get=ADMIN, post=ADMIN),
    "annotation-labels": Route(build_survey_arguments, get=ADMIN, post=ADMIN),
    "export": Route(get=ADMIN, post=ADMIN),
    "export-download": Route(build_export_arguments, get=ADMIN),
    "pacs": Route(get=ADMIN),
    "pacs-search": Route(post=ADMIN),
    "pacs-pull": Route(post=ADMIN),
    "pacs-send": Route(post=ADMIN),
    "pacs-routes": Route(post=ADMIN),
}
