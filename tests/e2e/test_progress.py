"""Pages that poll background jobs."""

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from annotate.jobs.models import Job
from annotate.learning.models import ModelVersion
from annotate.learning.preannotation.tasks import request_preannotation
from annotate.learning.selection.ranking import rank_cases
from tests.support.factories.learning import build_tube_annotations, create_predicted_case, format_tube_report

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def page(factory, live_server, open_page):
    request_preannotation(project=factory.project)
    page = open_page(live_server.url, factory.admin.username)
    page.goto(f"{live_server.url}/projects/icu/jobs/")
    return page


def advance_job(page, done):
    Job.objects.update(done=done, total=9)
    expect(page.locator(".job")).to_contain_text(f"{done} of 9")


def test_cancel_click_survives_progress_update(page):
    advance_job(page, 1)
    page.get_by_role("button", name="Cancel").hover()
    page.mouse.down()
    advance_job(page, 2)
    page.mouse.up()
    expect(page.locator(".job")).to_have_attribute("data-state", "cancelled")


@pytest.mark.parametrize(
    "fail",
    [lambda route: route.abort(), lambda route: route.fulfill(status=502, body="Bad gateway")],
    ids=["no answer", "an error"],
)
def test_failed_poll_shows_warning_and_retries(page, fail):
    warning = page.get_by_text("The server is not answering")
    page.route("**/jobs/*/", fail)
    expect(warning).to_be_visible()
    page.unroute_all()
    advance_job(page, 3)
    expect(warning).to_be_hidden()


def test_poll_after_session_expiry_redirects_through_sign_in(page, live_server):
    Session.objects.all().delete()
    expect(page).to_have_url(f"{live_server.url}/accounts/login/?next=/projects/icu/jobs/")


def test_models_page_updates_during_training(page, factory, live_server):
    ModelVersion.objects.create(project=factory.project, number=1, job=Job.objects.get())
    page.goto(f"{live_server.url}/projects/icu/models/")
    advance_job(page, 1)
    Job.objects.update(stalls=1)
    expect(page.get_by_text("The worker stopped answering and was replaced.")).to_have_count(1)


def test_queue_page_updates_after_ranking(factory, live_server, open_page):
    create_predicted_case(factory, build_tube_annotations(40), format_tube_report(10))
    page = open_page(live_server.url, factory.admin.username)
    page.goto(f"{live_server.url}/projects/icu/queue/")
    expect(page.locator("#queue")).to_contain_text("Waiting for the model")
    rank_cases(project=factory.project)
    expect(page.locator("#queue")).to_contain_text("report")
    expect(page.get_by_role("heading", name="Queue")).to_have_count(1)
