"""Recovery of jobs from killed workers and from outages."""

from unittest.mock import Mock

from django.db import OperationalError

from annotate.common.infrastructure_errors import InfrastructureFailure
from annotate.common.temporary_directories import create_temporary_directory, get_temporary_root
from annotate.jobs.models import Job
from annotate.jobs.recovery import recover_local_jobs
from annotate.jobs.runner import MAX_STALLS, run_job, task


@task(name="tests.raise_error", title="Raising a database error")
def raise_database_error(run):
    raise OperationalError("the server closed the connection")


def test_recover_local_jobs_requeues_only_jobs_of_killed_workers(factory):
    killed_job, running_job = (raise_database_error.enqueue(project=factory.project) for _ in range(2))
    Job.objects.update(state=Job.State.RUNNING, attempt=1)
    (stale_directory := get_temporary_root() / f"job-{killed_job.pk}-1-x").mkdir()
    with create_temporary_directory(f"job-{running_job.pk}-1-") as locked_directory:
        recover_local_jobs()
        assert (stale_directory.exists(), locked_directory.exists()) == (False, True)
    assert dict(Job.objects.values_list("pk", "state")) == {
        killed_job.pk: "queued",
        running_job.pk: "running",
    }


def test_job_is_retried_after_database_error_until_max_stalls(factory):
    job, states = raise_database_error.enqueue(project=factory.project), []
    for _ in range(MAX_STALLS):
        run_job(job.pk)
        job.refresh_from_db()
        states.append(job.state)
    assert (states, job.error) == (
        ["queued", "queued", "failed"],
        InfrastructureFailure.DATABASE_UNAVAILABLE.message,
    )


def test_enqueue_succeeds_while_broker_is_unavailable(
    factory, monkeypatch, django_capture_on_commit_callbacks
):
    monkeypatch.setattr("webapp.celery.app.send_task", Mock(side_effect=ConnectionRefusedError))
    with django_capture_on_commit_callbacks(execute=True):
        job = raise_database_error.enqueue(project=factory.project)
    assert job.state == Job.State.QUEUED
