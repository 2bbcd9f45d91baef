import json
from datetime import timedelta

import pytest
from django.conf import settings
from django.utils import timezone

from annotate.jobs.models import Job, SweeperLease
from annotate.jobs.recovery import recover_jobs
from annotate.jobs.runner import MAX_STALLS, cancel_job, run_job, task
from annotate.jobs.scheduler import acquire_scheduler_lease
from inference.common.errors import UserError
from tests.support.factories.projects import create_client
from webapp.celery import app


@task(name="tests.count", title="Counting")
def count_items(run, *, total, failure_mode=""):
    if failure_mode == "cancel":
        cancel_job(job=run.job)
    if failure_mode == "replaced":
        Job.objects.update(attempt=run.job.attempt + 1)
    if failure_mode == "refuse":
        raise UserError("There is too little to count.")
    if failure_mode:
        run.report_progress(total, total)
        raise OSError(failure_mode)
    run.report_progress(total, total)
    return {"counted": total}


def run_counting_job(factory, **arguments):
    job = count_items.enqueue(project=factory.project, total=3, **arguments)
    run_job(job.pk)
    return Job.objects.get(pk=job.pk)


def mark_stalled(job):
    Job.objects.filter(pk=job.pk).update(state="running", heartbeat_at=timezone.now() - timedelta(seconds=45))


def test_run_job_ignores_duplicate_messages(factory):
    job = run_counting_job(factory)
    run_job(job.pk)
    status = create_client(factory.admin).get(f"/api/jobs/{job.pk}/").json()
    assert (status["state"], status["result"], status["done"]) == ("done", {"counted": 3}, 3)
    assert Job.objects.get().attempt == 1


def test_progress_page_shows_queue_position(factory):
    run_counting_job(factory)
    first, second = (count_items.enqueue(project=project, total=3) for project in (None, factory.project))
    assert "Behind 1 earlier job on" in create_client(factory.admin).get(f"/jobs/{second.pk}/").text
    run_job(first.pk)
    assert "Behind" not in create_client(factory.admin).get(f"/jobs/{second.pk}/").text


def test_job_stores_user_error_message_but_no_other_exception_message(factory, caplog):
    assert run_counting_job(factory, failure_mode="refuse").error == "There is too little to count."
    job = run_counting_job(factory, failure_mode="Smithers.dcm")
    assert job.state == "failed"
    assert "OSError" in caplog.text
    assert "Smithers" not in job.error + caplog.text


@pytest.mark.parametrize(("failure_mode", "state"), [("cancel", "cancelled"), ("replaced", "running")])
def test_attempt_that_lost_its_job_stops_without_writing(factory, failure_mode, state):
    job = run_counting_job(factory, failure_mode=failure_mode)
    assert (job.state, job.done) == (state, 0)


def test_stalled_job_is_reported_and_requeued_until_max_stalls(factory):
    job = count_items.enqueue(project=factory.project, total=3)
    for stall_count in range(1, MAX_STALLS + 1):
        mark_stalled(job)
        assert "stopped answering" in create_client(factory.admin).get(f"/jobs/{job.pk}/").text
        recover_jobs()
        assert Job.objects.get().state == ("failed" if stall_count == MAX_STALLS else "queued")


def test_recover_jobs_resends_json_message_with_only_job_id(factory):
    with app.connection() as broker, broker.SimpleQueue("import") as queue:
        queue.clear()
        job = count_items.enqueue(project=factory.project, total=3)
        Job.objects.update(heartbeat_at=timezone.now() - timedelta(minutes=1))
        recover_jobs()
        message = queue.get(timeout=20)
        message.ack()
    assert (message.content_type, json.loads(message.body)[:2]) == ("application/json", [[job.pk], {}])
    assert settings.CELERY_ACCEPT_CONTENT == ["json"]


def test_scheduler_lease_is_exclusive_until_it_expires(db):
    assert [
        acquire_scheduler_lease("first"),
        acquire_scheduler_lease("second"),
        acquire_scheduler_lease("first"),
    ] == [True, False, True]
    SweeperLease.objects.update(until=timezone.now() - timedelta(seconds=1))
    assert [acquire_scheduler_lease("second"), acquire_scheduler_lease("first")] == [True, False]
