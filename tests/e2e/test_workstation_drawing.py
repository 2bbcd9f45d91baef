"""Accuracy of each drawing tool."""

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from annotate.reading.models import Read
from inference.imaging.types import GrayscaleImage, ImageMetadata, Spacing
from inference.shapes.geometry import compute_centreline_distance
from tests.e2e.pages.reader_session import read_screen_colours
from tests.support.factories.projects import build_radiograph


def zoom_to(workstation, power_of_two, about):
    workstation.hover(about)
    workstation.press("z", *["+"] * power_of_two)


def test_distant_pointer_events_give_connected_stroke(create_reader_session):
    reader_session = create_reader_session()
    reader_session.create_case(build_radiograph(600, 600))
    workstation = reader_session.open_workstation()
    workstation.press("b", "]", "]")
    expect(workstation.page.get_by_text("4 px, 2.0 mm")).to_be_visible()
    workstation.drag((100, 100), (420, 340))
    mask = reader_session.get_saved_mask(workstation)
    assert cv2.connectedComponents(mask, connectivity=4)[0] == 2
    assert int(mask.sum()) == pytest.approx(400 * 4, rel=0.05)


def test_smallest_brush_paints_one_pixel_at_16x(create_reader_session):
    reader_session = create_reader_session()
    reader_session.create_case()
    workstation = reader_session.open_workstation()
    workstation.press("b", "[")
    zoom_to(workstation, 4, (50, 70))
    expect(workstation.page.get_by_text("1600%")).to_be_visible()
    for dx, dy in ((-0.5, -0.5), (0.47, -0.5), (-0.5, 0.47), (0.47, 0.47)):
        workstation.click((50 + dx, 70 + dy))
    assert np.argwhere(reader_session.get_saved_mask(workstation)).tolist() == [[70, 50]]
    colours = read_screen_colours(workstation, (49.53, 69.53), (50.47, 70.47), (49.47, 70), (50, 70.53))
    assert (np.ptp(colours, axis=1) > 0).tolist() == [True, True, False, False]


@pytest.mark.services
def test_mask_is_unchanged_by_resize_and_reload_at_any_pixel_ratio(create_reader_session):
    reader_session = create_reader_session()
    reader_session.create_case(build_radiograph(201, 163))
    distinct_masks = set()
    for ratio in (1, 1.5, 2):
        Read.objects.update(shapes=[])
        workstation = reader_session.open_workstation(
            device_scale_factor=ratio, viewport={"width": 900, "height": 500}
        )
        workstation.press("b", "]", "]")
        zoom_to(workstation, 2, (80, 100))
        workstation.drag((60, 80), (97, 91), (70, 123))
        distinct_masks.add(reader_session.get_saved_mask(workstation).tobytes())
        for resize_index in range(5):
            workstation.page.set_viewport_size(
                {"width": 801 + 37 * resize_index, "height": 450 + 23 * resize_index}
            )
            # Painting inside the mask makes the page encode and save it again.
            with workstation.page.expect_response("**/api/reads/*/"):
                workstation.click((60, 80))
            distinct_masks.add(reader_session.get_saved_mask(workstation).tobytes())
            workstation.page.reload()
            workstation.wait_for_image()
        assert workstation.film.locator("canvas").first.evaluate("c => c.height") == int(542 * ratio)
        workstation.page.close()
    assert len(distinct_masks) == 1


def test_overlapping_masks_stay_separate_and_redraw_incrementally(create_reader_session):
    reader_session = create_reader_session()
    reader_session.create_case(build_radiograph(3000, 3000, Spacing(0.14, 0.14)))
    workstation = reader_session.open_workstation()
    starts = np.random.default_rng(0).integers(800, 1800, (5, 40, 2))
    for mask_starts in starts.tolist():
        workstation.press("n", "b")
        expect(workstation.marks.get_by_role("button", pressed=True)).to_have_count(0)
        workstation.drag_all([[(x, y), (x + 90, y + 400)] for x, y in mask_starts])
    workstation.drag((100, 100), (300, 300), button="middle")
    workstation.drag((900, 900), (1200, 1000), button="right")
    workstation.hover((500, 500))
    workstation.page.mouse.down()
    workstation.page.evaluate("""async () => {
      for (let frame = 0; frame < 30; frame++) await new Promise(requestAnimationFrame);
      const pen = CanvasRenderingContext2D.prototype, put = pen.putImageData;
      window.areas = [];
      pen.putImageData = function (...all) { areas.push(all[5] * all[6]); put.apply(this, all); };
    }""")
    workstation.hover((540, 540))
    workstation.to_page_coordinates((0, 0))
    assert 0 < max(workstation.page.evaluate("areas")) < 40 * 40
    workstation.page.mouse.up()
    workstation.submit()

    masks = [shape.rle.decode() for shape in Read.objects.filter_current().get().annotations.shapes]
    for mask, mask_starts in zip(masks, starts, strict=True):
        assert mask[mask_starts[:, 1] + 200, mask_starts[:, 0] + 45].all()
    assert np.sum(masks, axis=0).max() > 1


def test_rotate_and_flip_do_not_change_annotations(create_reader_session):
    reader_session = create_reader_session()
    reader_session.create_case()
    workstation = reader_session.open_workstation()
    upright = read_screen_colours(workstation, (5, 9), (150, 20), (33, 180))
    workstation.press("Shift+R", "Shift+F")
    expect(workstation.page.get_by_text("Flipped")).to_be_visible()
    assert np.abs(read_screen_colours(workstation, (5, 9), (150, 20), (33, 180)) - upright).max() < 20
    workstation.brush((20, 30), (20, 60))
    assert np.argwhere(reader_session.get_saved_mask(workstation)).tolist() == [
        [y, 20] for y in range(30, 61)
    ]
    assert (np.ptp(read_screen_colours(workstation, (20, 45), (45, 20)), axis=1) > 0).tolist() == [
        True,
        False,
    ]


def test_eraser_undo_and_redo(create_reader_session):
    reader_session = create_reader_session()
    reader_session.create_case()
    workstation = reader_session.open_workstation()
    workstation.brush((20, 30), (20, 60))
    workstation.press("e")
    workstation.drag((5, 45), (40, 45))
    erased = [y for y in range(30, 61) if y not in (44, 45, 46)]
    assert np.flatnonzero(reader_session.get_saved_mask(workstation)[:, 20]).tolist() == erased
    workstation.press("Control+z")
    assert reader_session.get_saved_mask(workstation).sum() == 31
    workstation.press("Control+z")
    assert reader_session.get_saved_read(workstation).shapes == []
    workstation.press("Control+y", "Control+Shift+z")
    assert np.flatnonzero(reader_session.get_saved_mask(workstation)[:, 20]).tolist() == erased


def test_trace_follows_catheter_and_reroutes_on_shift_click_or_drag(create_reader_session):
    angles = np.linspace(0, np.pi, 200)
    near_path, far_path = (
        np.column_stack([300 + bulge * np.sin(angles), 300 - 240 * np.cos(angles)]) for bulge in (-90, 200)
    )
    pixels = np.random.default_rng(0).normal(100, 6, (600, 600)).astype(np.uint8)
    lines = cv2.polylines(
        np.zeros_like(pixels), [np.int32(near_path.round()), np.int32(far_path.round())], False, 25, 2
    )
    reader_session = create_reader_session()
    reader_session.create_case(
        GrayscaleImage(pixels + lines, (0, 255), ImageMetadata(600, 600, Spacing(0.6, 0.6)))
    )
    workstation = reader_session.open_workstation()

    def measure_distance_to(path):
        (traced,) = reader_session.get_saved_read(workstation).annotations.get_shapes_by_label("catheter")
        assert traced.points[-1] == pytest.approx((300, 540), abs=1)
        return compute_centreline_distance(np.array(traced.points), path, None)

    workstation.click((300, 60), (300, 540))
    expect(workstation.measurements).to_contain_text("Not measured")
    assert measure_distance_to(near_path) < 1.5
    with workstation.page.expect_response("**/api/reads/*/"):
        workstation.page.keyboard.down("Shift")
        workstation.click((500, 300))
        workstation.page.keyboard.up("Shift")
    assert measure_distance_to(far_path) < 1.5
    with workstation.page.expect_response("**/api/reads/*/"):
        workstation.press("Control+z")
    with workstation.page.expect_response("**/api/reads/*/"):
        workstation.drag((210, 300), (400, 300), (500, 300))
    assert measure_distance_to(far_path) < 1.5

    workstation.page.get_by_label("Kind").select_option(label="PICC")
    workstation.page.get_by_label("Enters from").select_option(label="Left")
    workstation.press("n")
    expect(workstation.marks.get_by_role("button", pressed=True)).to_have_count(0)
    # Submitting waits for a trace that is still being worked out.
    workstation.click((210, 300), (300, 60))
    workstation.submit()
    first, second = Read.objects.filter_current().get().annotations.shapes
    assert (first.attributes, second.attributes) == ({"kind": "picc", "side": "left"}, {})
    assert first.object != second.object


def test_box_measurement_updates_on_draw_drag_and_nudge(create_reader_session):
    reader_session = create_reader_session("ett")
    reader_session.create_case(build_radiograph(768, 600))
    workstation = reader_session.open_workstation()
    workstation.drag((280, 20), (320, 300))
    workstation.press("3")
    workstation.click((280, 360), (320, 400))
    expect(workstation.measurements).to_contain_text("40.0 mm above the carina")
    expect(workstation.measurements).to_contain_text("Within the target range")
    workstation.press("ArrowDown", "Shift+ArrowDown")
    expect(workstation.measurements).to_contain_text("45.5 mm")
    workstation.press("1")
    workstation.hover((300, 300))
    workstation.page.mouse.down()
    workstation.hover((303, 371))
    expect(workstation.measurements).to_contain_text("10.0 mm")
    expect(workstation.measurements).to_contain_text("Malpositioned: low")
    workstation.page.mouse.up()
    for words in ("10.0 mm above the carina, estimated", "tip is not visible", "tip is off the film"):
        workstation.press("u")
        expect(workstation.measurements).to_contain_text(words)


def test_trachea_outline_proposes_draggable_carina(create_reader_session):
    reader_session = create_reader_session("cvc")
    reader_session.create_case()
    workstation = reader_session.open_workstation()
    workstation.brush((20, 10), (60, 160))
    workstation.press("2", "o")
    fork = [(72, 10), (88, 10), (88, 90), (120, 125), (110, 133), (80, 105), (50, 133), (40, 125), (72, 90)]
    workstation.click(*fork, fork[0])
    read = reader_session.get_saved_read(workstation)
    assert np.allclose(read.annotations.get_shapes_by_label("trachea")[0].points, fork, atol=0.3)
    proposed = reader_session.project.protocol.extract_anatomy(read.annotations, read.case.metadata).carina
    assert proposed.is_derived
    workstation.press("v", "Escape")
    workstation.drag(proposed.point, (90, 140))
    assert reader_session.get_saved_read(workstation).annotations.get_shapes_by_label("carina")[0].points[
        0
    ] == pytest.approx((90, 140), abs=0.5)
    expect(workstation.measurements).to_contain_text("below the carina")


def test_brush_extends_same_mask_after_tip_is_dragged(create_reader_session):
    reader_session = create_reader_session()
    reader_session.create_case()
    workstation = reader_session.open_workstation()
    workstation.brush((20, 10), (60, 160))
    read = reader_session.get_saved_read(workstation)
    [device] = reader_session.project.protocol.extract_anatomy(read.annotations, read.case.metadata).devices
    workstation.drag(device.tip.point, (62, 170))
    workstation.drag((62, 170), (64, 180))
    workstation.drag((40, 85), (30, 85))
    mask, tip = reader_session.get_saved_read(workstation).annotations.shapes
    assert mask.rle.decode()[85, 30] == 1
    assert tip.points[0] == pytest.approx((64, 180), abs=0.5)


def test_uncalibrated_image_measures_pixels_until_calibrated(create_reader_session):
    reader_session = create_reader_session()
    reader_session.create_case(build_radiograph(768, 600, spacing=None))
    workstation = reader_session.open_workstation()
    workstation.press("r")
    workstation.drag((100, 100), (100, 300))
    expect(workstation.measurements).to_contain_text("200.0 px")
    workstation.press("k")
    workstation.drag((200, 400), (300, 400))
    workstation.page.get_by_label("true length").fill("50")
    workstation.press("Enter")
    expect(workstation.measurements).to_contain_text("100.0 mm")


def test_touch_draws_pinch_zooms_and_palm_is_rejected(create_reader_session):
    reader_session = create_reader_session()
    reader_session.create_case()
    workstation = reader_session.open_workstation(has_touch=True)
    device = workstation.page.context.new_cdp_session(workstation.page)

    def touch(*steps):
        for number, step in enumerate([workstation.to_page_coordinates(*step) for step in steps]):
            fingers = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(step)]
            kind = "touchMove" if number else "touchStart"
            device.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
        device.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    workstation.press("b")
    touch([(70, 80)], [(70, 120)])
    touch([(70, 100), (90, 100)], [(60, 100), (100, 100)])
    expect(workstation.page.get_by_text("768%")).to_be_visible()
    start, end = workstation.to_page_coordinates((90, 80), (90, 120))
    for kind, (x, y) in (("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end)):
        pen = {"type": kind, "x": x, "y": y, "button": "left", "pointerType": "pen", "force": 0.5}
        device.send("Input.dispatchMouseEvent", pen)
    touch([(100, 80)], [(100, 120)])
    assert np.flatnonzero(reader_session.get_saved_mask(workstation).any(axis=0)).tolist() == [70, 90]


def test_image_can_be_annotated_by_keyboard_only(create_reader_session):
    reader_session = create_reader_session("ett")
    reader_session.create_case(build_radiograph(768, 600))
    workstation = reader_session.open_workstation()
    workstation.press("2", "Enter", "Enter", "3", "p", *["Control+ArrowDown"] * 10, "Enter")
    expect(workstation.measurements).to_contain_text("30.0 mm above the carina")
