"""The workstation must not lose unsaved annotations."""

from pathlib import Path

import cv2
import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from annotate.reading.models import Read
from inference.shapes.masks import Rle
from tests.e2e.conftest import sign_in
from tests.e2e.pages.review import ReviewPage
from tests.e2e.pages.workstation import WorkstationPage
from tests.support.factories.annotations import build_annotations, build_line, build_point
from tests.support.factories.projects import build_radiograph
from tests.support.servers.installation import PASSWORD

STROKES = [[(x, 30), (x, 90)] for x in (30, 70, 110)]


def count_components(mask):
    return cv2.connectedComponents(mask)[0] - 1


def list_unsaved_keys(page):
    return [key for key in page.evaluate("Object.keys(localStorage)") if "unsaved" in key]


@pytest.fixture
def reader_session(create_reader_session):
    reader_session = create_reader_session()
    reader_session.first = reader_session.create_case()
    return reader_session


@pytest.mark.parametrize("offline", [False, True])
def test_strokes_survive_immediate_tab_close(reader_session, offline):
    workstation = reader_session.open_workstation()
    profile = workstation.page.context
    profile.set_offline(offline)
    workstation.press("b")
    workstation.drag_all(STROKES)
    if offline:
        workstation.wait_for_state("offline")
    workstation.page.close()
    profile.set_offline(False)

    reopened_workstation = reader_session.open_workstation(profile.new_page())
    assert count_components(reader_session.get_saved_mask(reopened_workstation)) == 3
    assert list_unsaved_keys(reopened_workstation.page) == []


def test_strokes_survive_session_expiry(reader_session):
    workstation = reader_session.open_workstation()
    Session.objects.all().delete()
    for stroke in STROKES:
        workstation.brush(*stroke)
    workstation.page.get_by_role("link", name="Sign in again").click()
    workstation.page.get_by_label("Username").fill(reader_session.reader.username)
    workstation.page.get_by_label("Password").fill(PASSWORD)
    workstation.press("Enter")
    workstation.wait_for_image()
    assert count_components(reader_session.get_saved_mask(workstation)) == 3


@pytest.mark.services
def test_strokes_are_saved_after_server_restart(installation, open_page, tmp_path):
    cv2.imwrite(tmp_path / "film.png", build_radiograph(400, 400).pixels)
    installation.run("import", tmp_path / "film.png", "--project", "icu", "--protocol", "picc")
    installation.add_user("reader", "icu", "reader")
    installation.serve()
    workstation = WorkstationPage.open(open_page(installation.url, "reader"), installation.url, "icu")
    with workstation.page.expect_request("**/api/reads/*/") as saving:
        workstation.brush(*STROKES[0])
    installation.stop()
    for stroke in STROKES[1:]:
        workstation.brush(*stroke)
    workstation.wait_for_state("offline")
    installation.serve()
    workstation.wait_until_saved()
    shapes = workstation.page.request.get(saving.value.url).json()["shapes"]
    (shape,) = (shape for shape in shapes if shape["source"] == "drawn")
    assert count_components(Rle(**shape["rle"]).decode()) == 3


def test_lost_save_response_is_not_treated_as_conflict(reader_session):
    workstation = reader_session.open_workstation()
    workstation.page.route("**/api/reads/*/", lambda route: (route.fetch(), route.abort()))
    workstation.press("3")
    workstation.click((40, 40))
    workstation.wait_for_state("offline")
    workstation.click((90, 120))
    workstation.page.unroute_all(behavior="wait")
    (carina,) = reader_session.get_saved_read(workstation).annotations.shapes
    assert carina.points[0] == pytest.approx((90, 120), abs=0.3)
    expect(workstation.page.get_by_text("another tab")).to_have_count(0)


def test_submit_includes_pending_trace_when_earlier_save_completes_first(reader_session):
    page, worker_routes, save_routes = reader_session.open_page(), [], []
    page.context.route("**/trace.worker*", lambda route: worker_routes.append(route))
    page.route("**/api/reads/*/", lambda route: save_routes.append(route))
    workstation = reader_session.open_workstation(page)
    workstation.brush(*STROKES[0])
    workstation.press("t", "n")
    workstation.click(*STROKES[2])
    while not (save_routes and worker_routes):
        page.wait_for_timeout(20)
    workstation.press("Control+Enter")
    save_routes[0].continue_()
    workstation.wait_until_saved()
    worker_routes[0].continue_()
    page.unroute("**/api/reads/*/")

    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()
    assert [shape.type for shape in Read.objects.filter_current().get().annotations.shapes] == [
        "mask",
        "line",
    ]


def test_two_tab_conflict_is_reported_and_merged(reader_session):
    first = reader_session.open_workstation()
    for x in (10, 11, 12, 13):
        first.brush((x, 170), (x, 150), (x, 190))
        first.wait_until_saved()
    second = reader_session.open_workstation(first.page.context.new_page())
    first.brush(*STROKES[0])
    first.wait_until_saved()
    second.brush(*STROKES[1])

    expect(second.page.get_by_text("also changed in another tab")).to_be_visible()
    mask = reader_session.get_saved_mask(second)
    assert [mask[170, 10], mask[60, 30], mask[60, 70]] == [1, 1, 1]


def test_conflicting_points_must_be_resolved_before_submit(reader_session):
    first = reader_session.open_workstation()
    second = reader_session.open_workstation(first.page.context.new_page())
    first.press("0")
    for workstation, position in ((first, (40, 40)), (second, (90, 120))):
        workstation.press("3")
        workstation.click(position)
        workstation.wait_until_saved()
    second.press("Control+Enter")
    expect(second.problems).to_contain_text("“Carina” is marked twice")
    second.marks.get_by_role("button", name="Delete Carina").first.click()
    second.submit()
    assert Read.objects.filter_current().get().annotations.shapes[0].points[0] == pytest.approx(
        (90, 120), abs=0.3
    )


def test_stroke_after_submit_in_other_tab_can_reopen_read(reader_session):
    first = reader_session.open_workstation()
    second = reader_session.open_workstation(first.page.context.new_page())
    first.brush(*STROKES[0])
    first.submit()
    second.brush(*STROKES[1])
    second.page.get_by_role("button", name="Reopen it with these changes").click()
    assert count_components(reader_session.get_saved_mask(second)) == 2
    assert count_components(Read.objects.filter_current().get().annotations.shapes[0].rle.decode()) == 1


def test_offline_submit_keeps_case_and_shows_error(reader_session):
    workstation = reader_session.open_workstation()
    workstation.page.context.set_offline(True)
    workstation.brush(*STROKES[0])
    workstation.press("Control+Enter")
    expect(workstation.problems).to_contain_text("cannot be reached")
    workstation.page.context.set_offline(False)
    workstation.submit()
    assert count_components(Read.objects.filter_current().get().annotations.shapes[0].rle.decode()) == 1


def test_submit_after_failed_save_keeps_later_strokes(reader_session):
    workstation = reader_session.open_workstation()
    workstation.page.route("**/api/reads/*/", lambda route: route.abort())
    workstation.brush(*STROKES[0])
    workstation.wait_for_state("offline")
    workstation.brush(*STROKES[1])
    workstation.press("Control+Enter")
    expect(workstation.problems).to_contain_text("cannot be reached")
    workstation.page.unroute("**/api/reads/*/")
    workstation.submit()
    assert count_components(Read.objects.filter_current().get().annotations.shapes[0].rle.decode()) == 2


def test_draft_with_retired_label_is_preserved(reader_session):
    reader_session.create_draft(reader_session.first)
    Read.objects.update(
        shapes=build_annotations(
            build_line((9, 9), (50, 90)) | {"object": 1}, build_point("carina", 70, 70) | {"object": 2}
        ).to_json()["shapes"]
    )
    reader_session.project.retired_labels = ["carina"]
    reader_session.project.save()
    workstation = reader_session.open_workstation()
    expect(workstation.page.get_by_role("region", name="Tools")).not_to_contain_text("Carina")
    workstation.press("r")
    workstation.drag((10, 150), (100, 150))
    assert [shape.label for shape in reader_session.get_saved_read(workstation).annotations.shapes] == [
        "catheter",
        "carina",
        "ruler",
    ]


def test_corrupt_image_can_be_flagged_and_excluded_but_not_read(reader_session):
    following = reader_session.create_case()
    stored = Path(reader_session.first.image.file.path)
    stored.write_bytes(stored.read_bytes()[:-2000])
    workstation = WorkstationPage(page := reader_session.open_page())
    page.goto(f"{reader_session.url}/projects/icu/read/")
    expect(page.get_by_text("damaged or missing")).to_be_visible()
    expect(page.get_by_role("button", name="Submit")).to_be_disabled()
    page.get_by_role("button", name="Flag").click()
    page.get_by_role("dialog").get_by_role("button", name="Flag").click()
    workstation.wait_for_image()
    assert workstation.case == following.pk

    review = ReviewPage(
        page := reader_session.create_page(reader_session.url, reader_session.reviewer.username)
    )
    page.goto(f"{reader_session.url}/projects/icu/review/")
    expect(page.get_by_text("damaged or missing")).to_be_visible()
    page.get_by_role("button", name="Exclude").click()
    review.panel.locator(".reason input").fill("Lost")
    review.press("Enter")
    expect(page.get_by_text("Nothing is waiting for your review")).to_be_visible()
    reader_session.first.refresh_from_db()
    assert reader_session.first.excluded


def test_sign_out_clears_images_and_drafts_from_browser(reader_session):
    page = reader_session.create_page()
    sign_in(page, reader_session.url, reader_session.reader.username)
    workstation = reader_session.open_workstation(page)
    workstation.brush(*STROKES[0])
    workstation.wait_until_saved()
    other = page.context.new_page()
    other.goto(reader_session.url)
    other.get_by_role("button", name="Sign out").click()

    expect(page.get_by_text("You have signed out")).to_be_visible()
    has_pixels_script = (
        "c => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.some((v, i) => v && i % 4 < 3)"
    )
    assert not workstation.film.locator("canvas").first.evaluate(has_pixels_script)
    assert list_unsaved_keys(page) == []
    assert page.evaluate("Promise.all([indexedDB.databases(), caches.keys()])") == [[], []]
    cached = "url => fetch(url, {cache: 'only-if-cached', mode: 'same-origin'}).then(() => true, () => false)"
    urls = page.evaluate("performance.getEntriesByType('resource').map(entry => entry.name)")
    requests = [url for url in urls if "/api/" in url]
    assert any("/pixels/" in url for url in requests)
    assert [url for url in requests if page.evaluate(cached, url)] == []
