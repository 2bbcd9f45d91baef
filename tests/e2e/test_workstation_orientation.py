import pytest
from playwright.sync_api import expect

from inference.imaging.orientation import Orientation, OrientationSource
from inference.imaging.types import Spacing
from tests.support.factories.projects import build_radiograph


def test_reader_sees_applied_orientation_and_corrects_it(create_reader_session):
    reader_session = create_reader_session()
    stated = {"orientation": Orientation.MIRRORED_VERTICALLY, "orientation_source": OrientationSource.HEADER}
    reader_session.create_case(build_radiograph(200, 200, Spacing(2.0, 1.6), **stated))
    workstation = reader_session.open_workstation()
    panel = workstation.page.get_by_role("region", name="Orientation")
    expect(panel).to_contain_text("Flipped top to bottom, as its header says")
    (left, bottom), (right, top) = workstation.to_page_coordinates((0, 0), (100, 100))
    assert (bottom - top) / (right - left) == pytest.approx(2.0 / 1.6)

    for name in ("Rotate", "Rotate", "Flip", "Save this view as upright"):
        panel.get_by_role("button", name=name).click()
    expect(panel).to_contain_text("Shown as stored, by a reader")
    (left, top), (right, bottom) = workstation.to_page_coordinates((0, 0), (100, 100))
    assert left < right
    assert top < bottom
