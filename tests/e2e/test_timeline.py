import csv
import re
import zipfile
from io import TextIOWrapper

import pytest
from playwright.sync_api import expect

from annotate.projects.services import set_phantom
from annotate.reading.models import Read
from inference.procedure.phantom import SIMULATED_PHANTOM
from inference.procedure.timeline import Interval, Timeline
from tests.e2e.accessibility import find_serious_violations
from tests.support.factories.projects import ProjectFactory, run_jobs
from tests.support.factories.recordings import LABELS, create_recording_case, make_recording
from tests.support.factories.tracking import LIFTED_POSE, OUTSIDE, build_tracking, write_recording

pytestmark = pytest.mark.django_db(transaction=True)

RED = "canvas => canvas.getContext('2d').getImageData(8, 8, 1, 1).data[0]"
NO_WEBGL = """const own = HTMLCanvasElement.prototype.getContext;
HTMLCanvasElement.prototype.getContext = function (kind, ...rest) {
  return kind.startsWith("webgl") ? null : own.call(this, kind, ...rest);
};"""


@pytest.fixture
def factory():
    factory = ProjectFactory("procedure", "lab")
    set_phantom(project=factory.project, phantom=SIMULATED_PHANTOM)
    return factory


def open_timeline(page, url):
    page.goto(url)
    expect(page.locator("main")).to_have_attribute("data-case", re.compile(r"\d"))


def press_keys(page, *steps):
    """Press each key in `steps`. An integer step waits for that frame to be displayed."""
    for step in steps:
        if isinstance(step, int):
            expect(page.locator(".streams")).to_have_attribute("data-frame", str(step))
        else:
            page.keyboard.press(step)


def get_saved_timeline(page, user):
    expect(page.locator(".save-state")).to_have_attribute("data-state", "saved")
    return Timeline.from_annotations(Read.objects.filter(author=user).latest("id").annotations)


def start_drag(page, handle, offset_s, page_s=10):
    """Drag `handle` without releasing the mouse button."""
    box, lane = handle.bounding_box(), page.locator(".lane").last.bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + offset_s / page_s * lane["width"], y, steps=5)


def has_no_violations(page):
    assert "film" not in page.locator("body").inner_text().lower()
    return find_serious_violations(page) == []


@pytest.mark.services
def test_recording_is_uploaded_annotated_reviewed_and_exported(factory, live_server, open_page, tmp_path):
    write_recording(make_recording(clock_s=40, labels=Timeline()), tmp_path / "first")
    home, admin = f"{live_server.url}/projects/lab", open_page(live_server.url, factory.admin.username)
    admin.goto(f"{home}/import/")
    admin.get_by_label("Choose a folder").set_input_files(tmp_path / "first")
    admin.get_by_role("button", name="Import").click()
    admin.wait_for_url("**/uploads/*/")
    run_jobs()
    expect(admin.get_by_text("1 recording imported.")).to_be_visible()
    admin.get_by_role("link", name="Check the recordings").click()
    admin.get_by_role("link", name="Check case").click()
    with admin.expect_response("**?first=99"):
        admin.get_by_label("Time").press("End")
    admin.get_by_role("button", name="show the recording").click()
    admin.wait_for_url("**/checks/")

    page, on = open_page(live_server.url, factory.reader.username), "Shift+ArrowRight"
    open_timeline(page, f"{home}/read/")
    expect(page.get_by_text("Ultrasound: no picture at this time")).to_be_visible()
    press_keys(page, on, 10, "Enter", on, 20, "2", "E", on, 30, "ArrowDown", "ArrowDown", "Enter")
    assert page.locator(".video canvas").evaluate(RED) == pytest.approx(2 * 30 + 20, abs=2)
    assert page.locator(".ultrasound canvas").evaluate(RED) == 4 * 10 + 30
    expect(page.locator(".phantom-view[data-drawn]")).to_have_attribute("data-tools", "probe needle")
    press_keys(page, on, on, 50, "3", "N", on, 60, "0", "7", "Control+z")
    expected = Timeline(LABELS.tools, LABELS.tasks[1:2], {"cross_section_1": 1, "needle_in_vessel": 3})
    assert get_saved_timeline(page, factory.reader).to_annotations() == expected.to_annotations()

    open_timeline(page, f"{home}/read/")
    page.locator(".block", has_text="Guidewire casing").click(position={"x": 3, "y": 5})
    press_keys(page, "Home", 0, "l", 50, "ArrowLeft", 49, "[")
    assert get_saved_timeline(page, factory.reader).tools == [
        ("syringe", 2, 4.9),
        ("guidewire_casing", 4.9, 6),
    ]
    assert has_no_violations(page)
    press_keys(page, "?")
    expect(page.get_by_role("dialog")).not_to_contain_text("film")
    press_keys(page, "Escape", "Control+Enter")
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()

    open_timeline(admin, f"{home}/review/")
    expect(admin.locator(".pin")).to_have_text(["1", "4"])
    assert has_no_violations(admin)
    press_keys(admin, ".", 10, "a")
    expect(admin.get_by_text("Nothing is waiting for your review")).to_be_visible()
    admin.goto(f"{home}/export/")
    admin.get_by_label("Central Line Challenge").check()
    admin.get_by_role("button", name="Export").click()
    expect(admin.get_by_role("region", name="Export 1")).to_be_visible()
    run_jobs()
    with admin.expect_download() as download:
        admin.get_by_role("link", name="Download").click()
    with zipfile.ZipFile(download.value.path()) as archive:
        (table,) = (name for name in archive.namelist() if name.endswith("_Labels.csv"))
        rows = [
            (row["Tool"], row["Overall Task"]) for row in csv.DictReader(TextIOWrapper(archive.open(table)))
        ]
    assert rows[19:21] == [("nothing", "nothing"), ("syringe", "insert_needle")]
    assert rows[48:51] == [
        ("syringe", "insert_needle"),
        ("guidewire_casing", "insert_needle"),
        ("guidewire_casing", "nothing"),
    ]


def test_tracking_only_recording_plays_and_is_annotated_without_webgl(factory, live_server, open_page):
    create_recording_case(factory, make_recording(video=None, ultrasound=None))
    page = open_page(live_server.url, factory.reader.username)
    page.add_init_script(NO_WEBGL)
    open_timeline(page, f"{live_server.url}/projects/lab/read/")
    expect(page.get_by_text("This browser cannot draw in 3D")).to_be_visible()
    press_keys(page, "End", 199, "Shift+ArrowLeft", 189, "Space", 199)
    expect(page.get_by_role("button", name="Play", exact=True)).to_be_visible()
    press_keys(page, "Enter")
    assert get_saved_timeline(page, factory.reader).transitions == {"cross_section_1": 9.95}


def test_interval_drag_snaps_to_frames_as_one_undo_step(factory, live_server, open_page):
    create_recording_case(factory, make_recording(labels=Timeline(), tracking=None))
    page, on = open_page(live_server.url, factory.reader.username), "Shift+ArrowRight"
    open_timeline(page, f"{live_server.url}/projects/lab/read/")
    press_keys(page, on, on, 20, "2", "Enter", on, on, 40, "5", on, on, 60, "0")
    marked = get_saved_timeline(page, factory.reader).tools
    assert marked == [("syringe", 2, 4), ("scalpel", 4, 6)]
    end, point = page.locator(".block", has_text="Syringe").locator(".end_s"), page.locator(".pin")

    def drop(*steps):
        press_keys(page, *steps)
        page.mouse.up()
        return get_saved_timeline(page, factory.reader)

    start_drag(page, end, 1.13)
    assert drop(51).tools == [("syringe", 2, 5.1), ("scalpel", 5.1, 6)]
    press_keys(page, "Control+z")
    assert get_saved_timeline(page, factory.reader).tools == marked
    start_drag(page, end, -3)
    assert drop(21).tools == [("syringe", 2, 2.1), ("scalpel", 2.1, 6)]
    press_keys(page, "Control+z")
    start_drag(page, end, 3)
    assert drop(70, "Escape").tools == marked
    start_drag(page, point, 0.02)
    assert drop().transitions == {"cross_section_1": 2}
    press_keys(page, "Control+y")
    assert get_saved_timeline(page, factory.reader).tools[0] == Interval("syringe", 2, 2.1)

    start_drag(page, point, 5.28)
    press_keys(page, 73, "Control+Enter")
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()
    assert Timeline.from_annotations(Read.objects.get(author=factory.reader).annotations).transitions == {
        "cross_section_1": 7.3
    }


def test_scrubbing_past_left_edge_keeps_timeline_page(factory, live_server, open_page):
    tracking = build_tracking([(40.05, LIFTED_POSE, OUTSIDE)])
    create_recording_case(factory, make_recording(video=None, ultrasound=None, tracking=tracking))
    page = open_page(live_server.url, factory.reader.username)
    page.add_init_script(NO_WEBGL)
    open_timeline(page, f"{live_server.url}/projects/lab/read/")
    press_keys(page, "End", 800)
    start_drag(page, page.locator(".lane").last, -14, page_s=20)
    expect(page.get_by_role("slider", name="Time")).to_have_attribute("aria-valuenow", "401")


def test_uncalibrated_tool_is_distinguished_from_untracked(factory, live_server, open_page):
    uncalibrated_phantom = SIMULATED_PHANTOM.model_copy(
        update={"image_to_probe": None, "needle_tip_to_needle": None}
    )
    set_phantom(project=factory.project, phantom=uncalibrated_phantom)
    create_recording_case(factory, make_recording(tracking=build_tracking([(10, LIFTED_POSE, None)])))
    page = open_page(live_server.url, factory.reader.username)
    open_timeline(page, f"{live_server.url}/projects/lab/read/")
    expect(page.locator(".tracking figcaption")).to_have_text(
        "3D view: probe not calibrated on the Phantom page; needle not tracked"
    )
