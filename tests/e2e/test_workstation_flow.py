"""Navigation between cases, and image display."""

from datetime import timedelta

import numpy as np
import pytest
from django.utils import timezone
from playwright.sync_api import expect

from annotate.learning.preannotation.tasks import preannotate_cases
from annotate.reading.annotation.imported_reads import save_suggestion
from annotate.reading.models import Read
from annotate.reading.review.services import return_read
from inference.imaging.types import GrayscaleImage, ImageMetadata
from tests.e2e.accessibility import find_serious_violations
from tests.e2e.pages.reader_session import read_screen_colours
from tests.support.factories.annotations import build_annotations, build_box, build_line, build_point
from tests.support.factories.projects import build_radiograph
from tests.support.servers.installation import wait_until

SUGGESTION = build_annotations(
    build_box("tube", 70, 0, 90, 60), build_point("tip", 80, 60), build_box("carina", 70, 130, 90, 150)
)


def create_suggested_case(reader_session, suggestion=SUGGESTION, **options):
    case = reader_session.create_case(**options)
    save_suggestion(case=case, annotations=suggestion, provenance="a model")
    return case


def test_submit_loads_next_case_without_reload_and_back_reopens_previous(create_reader_session):
    reader_session = create_reader_session()
    first, second = reader_session.create_case(), reader_session.create_case()
    workstation = reader_session.open_workstation()
    workstation.press("Control+Enter")
    expect(workstation.problems).to_contain_text("Mark the catheter, or answer that there is none.")
    workstation.press("b", "]", "]")
    workstation.drag((20, 30), (60, 120))
    workstation.submit()
    assert workstation.case == second.pk
    expect(workstation.page.get_by_text("1 read today")).to_be_visible()
    expect(workstation.page.get_by_text("Brush size 3 px, 1.5 mm")).to_be_visible()
    workstation.page.wait_for_function("() => performance.getEntriesByType('mark').length == 4")
    timings = workstation.page.evaluate(
        "performance.getEntriesByType('mark').map(m => [m.name, m.detail.case])"
    )
    assert timings == [[name, c.pk] for c in (first, second) for name in ("film-visible", "film-full-depth")]
    assert Read.objects.filter_current().get().seconds > 0

    workstation.press("Shift+B")
    workstation.wait_for_image(other_than=second.pk)
    workstation.press("Delete", "0")
    workstation.submit()
    assert workstation.case == second.pk
    assert Read.objects.filter_current().get().answers == {"device": "absent"}
    workstation.page.reload()
    expect(workstation.page.get_by_text("Brush size 3 px")).to_be_visible()


def test_suggestion_can_be_accepted_corrected_or_cleared_and_absence_needs_answer(create_reader_session):
    reader_session = create_reader_session("ett")
    cases = [create_suggested_case(reader_session) for _ in range(3)] + [
        create_suggested_case(reader_session, build_annotations(device="absent"))
    ]
    workstation = reader_session.open_workstation()
    expect(workstation.marks.get_by_text("Suggested")).to_have_count(3)
    expect(workstation.measurements).to_contain_text("40.0 mm")
    workstation.submit("a")

    workstation.drag((80, 60), (80, 100))
    expect(workstation.marks.get_by_text("Suggested")).to_have_count(1)
    workstation.submit()

    workstation.press("c")
    assert reader_session.get_saved_read(workstation).shapes == []
    workstation.press("0")
    workstation.submit()

    expect(workstation.measurements).to_contain_text("The model found nothing")
    workstation.press("a", "Control+Enter")
    expect(workstation.problems).to_contain_text("answer that there is none")
    workstation.press("0")
    workstation.submit()

    measured = [case.reads.filter_current().get().measurements for case in cases]
    assert [item["ett_carina_mm"] for item in measured[:2]] == pytest.approx([40, 20], abs=0.2)
    assert [item["present"] for item in measured] == [True, True, False, False]


@pytest.mark.parametrize("key", ["a", "Control+Enter"])
def test_double_submit_does_not_accept_next_case(create_reader_session, key):
    reader_session = create_reader_session("ett")
    for _ in range(2):
        create_suggested_case(reader_session)
    workstation = reader_session.open_workstation()
    first = workstation.case
    tap_as_it_appears = """(root, ctrlKey) => {
      const first = root.dataset.case;
      new MutationObserver((_, observer) => {
        if (["", first].includes(root.dataset.case)) return;
        observer.disconnect();
        dispatchEvent(new KeyboardEvent("keydown", {key: ctrlKey ? "Enter" : "a", ctrlKey}));
      }).observe(root, {attributes: true});
    }"""
    workstation.root.evaluate(tap_as_it_appears, key != "a")
    workstation.submit(key)
    workstation.wait_for_min_viewing_time()
    assert workstation.case != first
    assert reader_session.get_saved_read(workstation).state == "draft"


def test_late_suggestion_is_attached_to_open_case(create_reader_session):
    reader_session = create_reader_session("ett")
    case = reader_session.create_case()
    workstation = reader_session.open_workstation()
    expect(workstation.measurements).to_contain_text("The model has no read of this film yet")
    save_suggestion(case=case, annotations=SUGGESTION, provenance="a model")
    expect(workstation.page.get_by_text("The model has now looked at this film.")).to_be_visible()
    workstation.wait_for_image()
    workstation.submit("a")
    read = Read.objects.filter_current().get()
    assert read.model_shown
    assert [shape["label"] for shape in read.shapes] == ["tube", "tip", "carina"]


def test_skipped_prediction_shows_reason(create_reader_session):
    reader_session = create_reader_session("ett")
    reader_session.create_case(build_radiograph(body_part="HIP"))
    preannotate_cases(project=reader_session.project)
    expect(reader_session.open_workstation().measurements).to_have_text(
        "The model has no read of this film: it is not a chest film."
    )


def test_retracing_replaces_only_matching_suggested_line(create_reader_session):
    reader_session = create_reader_session()
    radiograph = build_radiograph()
    radiograph.pixels[10:91, 30] = 220
    create_suggested_case(
        reader_session,
        build_annotations(build_line((30, 10), (30, 80)), build_line((120, 10), (120, 150))),
        film=radiograph,
    )
    workstation = reader_session.open_workstation()
    workstation.click((30, 10), (30, 90))
    expect(workstation.marks.get_by_text("Suggested")).to_have_count(1)
    workstation.press("v")
    workstation.drag((120, 150), (120, 100))
    traced, shortened = sorted(
        reader_session.get_saved_read(workstation).annotations.shapes, key=lambda s: (s.label, s.points)
    )[:2]
    assert np.allclose([traced.points[-1], shortened.points[-1]], [(30, 90), (120, 100)], atol=0.5)
    assert len(reader_session.get_saved_read(workstation).annotations.get_shapes_by_label("catheter")) == 2


def test_skip_and_flag_store_reasons(create_reader_session):
    reader_session = create_reader_session()
    skipped, flagged, named = (
        reader_session.create_case(),
        reader_session.create_case(),
        reader_session.create_case(),
    )
    workstation = reader_session.open_workstation()
    workstation.press("s")
    expect(workstation.page.get_by_role("dialog")).to_be_visible()
    workstation.press("Enter")
    workstation.wait_for_image(other_than=skipped.pk)
    workstation.press("g")
    workstation.page.get_by_label("Note").press_sequentially("bad scan")
    assert find_serious_violations(workstation.page) == []
    workstation.press("Enter")
    workstation.wait_for_image(other_than=flagged.pk)
    workstation.press("g")
    workstation.page.get_by_label("a face is in the picture").check()
    workstation.press("Enter")
    expect(workstation.page.get_by_text("Nothing is waiting for you")).to_be_visible()
    assert find_serious_violations(workstation.page) == []

    for row in (flagged, named.image):
        row.refresh_from_db()
    assert skipped.reads.get().state == "skipped"
    assert flagged.flag == "It needs a second opinion: bad scan"
    assert named.image.held


def test_side_panel_shows_report_comment_and_prior_as_plain_text(create_reader_session):
    reader_session = create_reader_session("ett", instructions="Look <b>twice</b>.")
    case = reader_session.create_case(patient="a", report_text="ET tube tip <i>4 cm</i> above the carina.")
    earlier = reader_session.create_case(patient="a")
    for days, image in enumerate((case.image, earlier.image)):
        image.acquired_at = timezone.now() - timedelta(days)
        image.save()
    return_read(
        read=reader_session.create_submitted_read(SUGGESTION, case),
        reviewer=reader_session.reviewer,
        comment="<u>Lower</u>",
        point=(9, 9),
    )
    workstation = reader_session.open_workstation()
    panel = workstation.page.get_by_role("region", name="This read")
    for words in ("Look <b>twice</b>.", "above the carina.", "<u>Lower</u>"):
        expect(panel).to_contain_text(words)
    with workstation.page.expect_response(f"**/api/cases/{earlier.pk}/pixels/*"):
        workstation.press("Shift+P")
    expect(workstation.page.get_by_role("region", name="Previous film")).to_be_visible()
    assert find_serious_violations(workstation.page) == []
    workstation.press("?")
    expect(workstation.page.get_by_role("dialog")).to_contain_text("Accept the model's read")
    assert find_serious_violations(workstation.page) == []

    reader_session.project.show_report = False
    reader_session.project.save()
    workstation.page.reload()
    workstation.wait_for_image()
    expect(panel.get_by_role("heading", name="Report")).to_have_count(0)


def test_windowing_uses_full_bit_depth(create_reader_session):
    pixels = np.full((200, 160), 32760, np.uint16)
    pixels[:, 80:], pixels[:10], pixels[-10:] = 32800, 0, 65535
    reader_session = create_reader_session()
    reader_session.create_case(GrayscaleImage(pixels, (0, 65535), ImageMetadata(200, 160)))
    workstation = reader_session.open_workstation()

    def intensities():
        return read_screen_colours(workstation, (40, 100), (120, 100), (80, 3))[:, 0].tolist()

    assert intensities() == [127, 128, 0]
    workstation.press("i")
    assert intensities() == [128, 127, 255]
    workstation.press("i")
    for _ in range(5):
        workstation.drag((150, 100), (25, 100), button="right")
    left, right, _ = intensities()
    assert right - left > 50
    workstation.press("w")
    assert intensities() == [127, 128, 0]


def test_thin_lines_are_visible_at_fit_zoom_and_display_tools_work(create_reader_session):
    pixels = np.full((2000, 2000), 100, np.uint8)
    columns = list(range(203, 1900, 87))
    pixels[:, columns] = 130
    reader_session = create_reader_session()
    reader_session.create_case(GrayscaleImage(pixels, (0, 255), ImageMetadata(2000, 2000)))
    workstation = reader_session.open_workstation()

    def measure_contrasts():
        sample_points = [(x + dx, 1000) for x in columns for dx in (-2.6, 0, 2.6, 40)]
        intensities = read_screen_colours(workstation, *sample_points)[:, 0].reshape(-1, 4)
        return intensities[:, :3].max(axis=1) - intensities[:, 3]

    baseline_contrasts = measure_contrasts()
    assert baseline_contrasts.min() >= 5
    workstation.press("l")
    wait_until(lambda: (measure_contrasts() > 2 * baseline_contrasts).all())

    workstation.brush((500, 300), (500, 600))
    workstation.page.keyboard.down("h")
    assert np.ptp(read_screen_colours(workstation, (500, 450))) == 0
    workstation.page.keyboard.up("h")
    assert np.ptp(read_screen_colours(workstation, (500, 450))) > 0
    workstation.press("m")
    workstation.hover((500, 450))
    lens = workstation.page.locator(".magnifier")
    expect(lens).to_be_visible()
    centre = lens.locator("canvas").first.evaluate(
        "c => [...c.getContext('2d').getImageData(130, 130, 1, 1).data]"
    )
    assert np.ptp(centre[:3]) > 0
