"""Tracing, keyboard focus and edits over a suggestion, in one browser session each."""

import pytest
from playwright.sync_api import expect

from annotate.reading.annotation.imported_reads import save_suggestion
from annotate.reading.models import Read
from inference.imaging.types import Spacing
from tests.support.factories.annotations import build_annotations, build_line, build_point
from tests.support.factories.projects import build_radiograph


def test_clicks_after_a_sharp_turn_extend_the_line_to_the_last_click(create_reader_session):
    reader_session = create_reader_session("picc")
    reader_session.create_case(build_radiograph(1024, 1024, spacing=Spacing(0.4175, 0.342)))
    workstation = reader_session.open_workstation()
    workstation.click((5, 470), (410, 279), (437, 420), (490, 568))
    expect(workstation.measurements).to_contain_text("Not measured")
    workstation.press("n")
    expect(workstation.marks.get_by_role("button", pressed=True)).to_have_count(0)
    workstation.press("3")
    workstation.click((510, 385))
    workstation.submit()
    assert Read.objects.filter_current().get().measurements["tip_depth_mm"] == pytest.approx(76.4, abs=0.7)


def test_focused_list_gets_its_keys_and_edits_replace_the_suggestion(create_reader_session):
    reader_session = create_reader_session("cvc")
    case = reader_session.create_case(build_radiograph(800, 800))
    suggestion = build_annotations(
        build_line((300, 40), (300, 400)), build_point("tip", 300, 400), build_point("carina", 400, 300)
    )
    save_suggestion(case=case, annotations=suggestion, provenance="a model")
    workstation = reader_session.open_workstation()

    workstation.brush((320, 40), (320, 380))
    read = reader_session.get_saved_read(workstation)
    assert [(shape.label, shape.source) for shape in read.annotations.shapes] == [
        ("carina", "model"),
        ("catheter", "drawn"),
    ]

    workstation.press("q", "c")
    workstation.page.get_by_label("Course").focus()
    workstation.press("a", "a", "Delete", "Escape")
    read = reader_session.get_saved_read(workstation)
    (catheter,) = read.annotations.get_shapes_by_label("catheter")
    assert (read.state, catheter.attributes) == ("draft", {"kind": "cvc", "course": "aberrant"})
    assert read.annotations.get_shapes_by_label("carina")

    (tip,) = reader_session.project.protocol.get_derived_points(read.annotations, read.case.metadata)
    workstation.drag(tip["point"], (340, 440))
    read = reader_session.get_saved_read(workstation)
    assert read.annotations.get_shapes_by_label("catheter")[0].rle == catheter.rle
    assert read.annotations.get_shapes_by_label("tip")[0].points[0] == pytest.approx((340, 440), abs=1.5)

    workstation.press("2")
    workstation.drag((450, 40), (450, 350))
    read = reader_session.get_saved_read(workstation)
    assert not read.annotations.get_shapes_by_label("carina")
    assert read.measurements["tip_depth_mm"] == pytest.approx(42, abs=4)
