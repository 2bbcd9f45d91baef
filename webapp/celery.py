"""The Celery app. Its only task runs the `Job` whose ID is in the message."""

from celery import Celery

from annotate.jobs.connections import recycle_connections

app = Celery("tipline", fixups=[])
app.config_from_object("django.conf:settings", namespace="CELERY")


@app.task(name="run_job")  # type: ignore[untyped-decorator]
def handle_job_message(job_id: int) -> None:
    from annotate.jobs.runner import run_job

    with recycle_connections():
        run_job(job_id)
