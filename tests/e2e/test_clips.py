import csv
import zipfile

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from annotate.exchange.imports.pipeline import import_images
from annotate.projects.models import Project
from annotate.reading.annotation.imported_reads import save_suggestion
from annotate.reading.models import Read
from inference.imaging.sources import Source
from inference.shapes.shape import AnnotationSet
from tests.e2e.accessibility import find_serious_violations
from tests.e2e.pages.clip_workstation import ClipWorkstationPage
from tests.e2e.pages.reader_session import read_screen_colours
from tests.e2e.pages.review import ReviewPage
from tests.support.factories.clips import BITS, ClipProjectFactory, encode_mp4, simulate_clip
from tests.support.factories.projects import run_jobs
from tests.support.factories.videos import build_numbered_frames


@pytest.fixture
def factory(transactional_db):
    return ClipProjectFactory()


@pytest.fixture
def open_workstation(factory, live_server, open_page):
    return lambda: ClipWorkstationPage.open(
        open_page(live_server.url, factory.reader.username), live_server.url, "veins"
    )


def get_saved_shapes(workstation):
    workstation.wait_until_saved()
    return Read.objects.get(case=workstation.case).annotations.shapes


@pytest.mark.services
def test_uploaded_clip_is_annotated_and_exported_as_curve(
    factory, live_server, open_page, open_workstation, tmp_path
):
    scan = simulate_clip(collapsibility=0.5, length=0.6, drift=0.01)
    (tmp_path / "a.mp4").write_bytes(encode_mp4([scan[frame] for frame in range(48)], np.arange(48) * 2500))
    admin = open_page(live_server.url, factory.admin.username)
    admin.goto(f"{live_server.url}/projects/veins/import/")
    admin.get_by_label("Choose files").set_input_files(tmp_path / "a.mp4")
    admin.get_by_role("button", name="Import").click()
    admin.wait_for_url("**/uploads/*/")
    run_jobs()
    expect(admin.get_by_text("1 clip imported.")).to_be_visible()
    admin.get_by_role("navigation").get_by_role("link", name="Held clips").click()
    admin.get_by_role("link", name="Check case").click()
    admin.get_by_role("button", name="No identifying text").click()
    expect(admin.get_by_text("No clip is hidden")).to_be_visible()

    workstation = open_workstation()
    workstation.go_to(12)
    workstation.draw_outline(scan.compute_outline(12))
    workstation.press("k")
    workstation.click((150, 20), (150, 120))
    workstation.page.get_by_label("true length").fill("50")
    workstation.press("Enter")
    expect(workstation.measurements).to_contain_text(" mm")
    workstation.wait_until_tracked()
    assert find_serious_violations(workstation.page) == []
    assert workstation.page.evaluate("performance.getEntriesByName('film-visible').length") == 1
    workstation.submit()

    review = ReviewPage.open(admin, live_server.url, "veins")
    expect(admin.get_by_text("Diameter from 0 to 4.0 s")).to_be_visible()
    review.decide("a")
    admin.goto(f"{live_server.url}/projects/veins/export/")
    admin.get_by_label("Measurements (CSV)").check()
    admin.get_by_role("button", name="Export").click()
    expect(admin.get_by_role("region", name="Export 1")).to_be_visible()
    run_jobs()
    with admin.expect_download() as download:
        admin.get_by_role("link", name="Download").click()
    table = zipfile.ZipFile(download.value.path()).read("curves.csv").decode("utf-8-sig")
    curve = list(csv.DictReader(table.splitlines()))
    assert [row["frame"] for row in curve if row["source"] == "drawn"] == ["12"]
    true_mm = [
        0.5 * np.hypot(*(scan.compute_outline(n)[12] - scan.compute_outline(n)[37])) for n in range(48)
    ]
    assert np.abs([float(row["diameter_mm"]) for row in curve] - np.array(true_mm)).mean() < 0.75


def test_keyframe_deletion_is_undoable(factory, open_workstation):
    factory.create_case(scan := simulate_clip(frames=24))
    workstation = open_workstation()
    for frame in (0, 10, 20):
        workstation.go_to(frame)
        workstation.draw_outline(scan.compute_outline(frame))
    drawn = get_saved_shapes(workstation)
    assert [(shape.frame, shape.object) for shape in drawn] == [(0, 1), (10, 1), (20, 1)]
    workstation.press(",")
    workstation.wait_for_frame(10)
    workstation.press("Delete")
    assert get_saved_shapes(workstation) == [drawn[0], drawn[2]]
    workstation.press("Control+z")
    assert get_saved_shapes(workstation) == drawn


def test_push_tool_creates_keyframe_and_ranges_limit_curve(factory, open_workstation):
    factory.create_case(scan := simulate_clip(frames=24, collapsibility=0.1))
    workstation = open_workstation()
    workstation.draw_outline(scan.compute_outline(0))
    workstation.wait_until_tracked()
    workstation.go_to(8)
    x, y = scan.compute_outline(8).mean(axis=0)
    workstation.brush((x, y), (x, y + 14))
    pushed = np.array(get_saved_shapes(workstation)[1].points, np.float32)
    assert (
        cv2.pointPolygonTest(pushed, (x, y + 18), False)
        > 0
        > cv2.pointPolygonTest(pushed, (x, y - 18), False)
    )

    for frame, key in ((20, "Shift+O"), (12, "n"), (15, "n")):
        workstation.go_to(frame)
        workstation.press(key)
    workstation.go_to(3)
    workstation.press("p")
    workstation.click((x - 15, y))
    workstation.press("2")
    workstation.click((20, 20), (50, 20), (50, 40), (20, 40), (20, 20))
    workstation.wait_until_tracked()
    long, short = Read.objects.get().measurements["objects"]
    assert (long["kind"], short["kind"], long["frames"], short["frames"]) == ("diameter", "area", 17, 17)
    assert [(shape.label, shape.frame) for shape in get_saved_shapes(workstation)[-2:]] == [
        ("site", 3),
        ("ivc", 3),
    ]


def test_suggestion_is_measured_after_confirmation_and_replaced_by_outline(factory, open_workstation):
    case = factory.create_case(scan := simulate_clip(frames=24, collapsibility=0.5))
    save_suggestion(case=case, annotations=AnnotationSet(shapes=[scan.build_shape(0)]), provenance="model")
    workstation = open_workstation()
    workstation.wait_until_tracked()
    expect(workstation.measurements).to_contain_text("yet to confirm")
    assert [read.measurements["max_px"] for read in case.reads.all()] == [None, None]
    workstation.page.get_by_role("button", name="This is the vena cava").click()
    expect(workstation.measurements).to_contain_text("%")
    workstation.press("Control+z")
    workstation.go_to(5)
    workstation.press("2")
    workstation.draw_outline(scan.compute_outline(5))
    workstation.wait_until_tracked()
    [shape] = case.reads.get(author=factory.reader).shapes
    assert (shape["source"], shape["frame"], shape["attributes"]) == ("drawn", 5, {"view": "short"})
    workstation.press("Control+z")
    expect(workstation.measurements).to_contain_text("yet to confirm")
    workstation.submit()
    assert case.reads.get(author=factory.reader).measurements["collapsibility"] == pytest.approx(0.5, abs=0.1)


def test_player_displays_indexed_frame_and_plays_in_order(factory, open_workstation):
    file = encode_mp4(build_numbered_frames(24, rows=96), 45_000 + np.cumsum(np.resize([1001, 3000], 24)))
    import_images(project=factory.project, sources=[Source("a.mp4", lambda: file)], checked=True)
    workstation = open_workstation()
    workstation.go_to(17)
    bits = read_screen_colours(workstation, *((8 + 16 * bit, 60) for bit in range(BITS)))[:, 0] > 127
    assert bits @ (1 << np.arange(BITS)) == 17
    expect(workstation.page.get_by_role("slider", name="Frame")).to_have_attribute("aria-valuenow", "17")

    workstation.film.evaluate("""film => new MutationObserver(() =>
      (window.seen ??= []).push(+film.dataset.frame))
      .observe(film, {attributeFilter: ["data-frame"]})""")
    workstation.press("Space")
    workstation.page.wait_for_function("() => window.seen?.length >= 9")
    assert workstation.page.evaluate("seen.slice(0, 9)") == [18, 19, 20, 21, 22, 23, 0, 1, 2]


def test_next_clip_is_prefetched_and_long_step_uses_frame_stride(factory, open_workstation):
    Project.objects.update(frame_pitch=4)
    scans = [simulate_clip(frames=8) for _ in range(2)]
    second = [factory.create_case(scan) for scan in scans][1]
    workstation = open_workstation()
    fetches = f"""() => performance.getEntriesByType("resource")
      .filter(each => each.name.includes("/cases/{second.pk}/frames/")).length"""
    workstation.page.wait_for_function(fetches)
    workstation.draw_outline(scans[0].compute_outline(0))
    workstation.submit()
    workstation.press("Shift+ArrowRight")
    workstation.wait_for_frame(4)
    assert (workstation.case, workstation.page.evaluate(fetches)) == (second.pk, 1)
