import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.imaging.dicom.burned_in import redact_regions
from inference.imaging.text.detection import find_identifying_text
from inference.imaging.text.markers import is_marker_text
from inference.imaging.text.regions import find_text_regions
from inference.imaging.types import GrayscaleImage, ImageMetadata
from tests.support.factories.burned_in_text import draw_text, make_background


def find_boxes(pixels, window=(0, 255)):
    return find_identifying_text(GrayscaleImage(pixels, window, ImageMetadata(*pixels.shape)))


@pytest.mark.parametrize(
    "text",
    [
        *("L", "AP PORTABLE", "Semi-Erect", "APSUPINE", "PORTARLE", "Post Procedure", "HOB 30°", "↑"),
        *("SUPINE @ 0530", "14:32:07", "5:30 pm", "85 kVp 3.2 mAs", "kV: 110 EI 1450", "SID 180 cm"),
        *("JM", "R JMC", "LDMD", "L 23", "Et/tube,OG TUBE", "HEAD UP", "POST CVL"),
    ],
)
def test_is_marker_text_accepts_markers(text):
    assert is_marker_text(text)


@pytest.mark.parametrize(
    "text",
    [
        *("DOE, JANE", "Li Wu", "Wei Wright", "PORTER, WEI", "POST^JOE", "ROSS", "AP PORTABLE SMITH"),
        *("MRN 0530", "ID: 123", "0412345", "123-45-6789", "12/03/1961", "2024-01-15", "1204 1530"),
        *(
            "MA1234567",
            "王小明",
            "Иванов",
            "General Hospital",
            "Lee",
            "ANN CROSS",
            "HEAD TOM",
            "RYAN",
            "LYNN",
        ),
    ],
)
def test_is_marker_text_rejects_identifiers(text):
    assert not is_marker_text(text)


@given(st.from_regex(r"(AP |L |S ?|EI ?)?[0-9]{5,12}( ?(mAs|kV|PORTABLE))?", fullmatch=True))
def test_is_marker_text_rejects_long_numbers_next_to_markers(text):
    assert not is_marker_text(text)


@given(st.integers(1, 70), st.integers(1, 70))
def test_find_text_regions_yields_nothing_for_noise_of_any_size(rows, columns):
    assert not list(find_text_regions(make_background(rows, columns)))


def test_find_identifying_text_boxes_only_the_lines_that_are_not_markers():
    markers = draw_text(make_background(), "AP PORTABLE", (20, 200))
    pixels = draw_text(draw_text(markers, "DOE, JANE", (20, 10)), "40917723", (150, 110), value=0)
    boxes = find_boxes(pixels)
    assert len(boxes) == 2
    assert np.array_equal(redact_regions(pixels, boxes), redact_regions(markers, boxes))
    assert redact_regions(pixels, boxes)[190:].all()


@pytest.mark.parametrize("transform", [np.rot90, np.flip, np.fliplr])
def test_find_identifying_text_recognizes_rotated_and_mirrored_lines(transform):
    for text, expected_count in (("Jane Okafor", 1), ("PORTABLE", 0)):
        pixels = transform(draw_text(make_background(), text, (20, 10))).copy()
        assert len(find_boxes(pixels)) == expected_count


@pytest.mark.parametrize(("text", "expected_count"), [("LEE\nANN", 2), ("AP\nJMC", 0)])
def test_find_identifying_text_allows_one_set_of_initials(text, expected_count):
    assert len(find_boxes(draw_text(make_background(), text, (20, 10)))) == expected_count


def test_find_identifying_text_finds_text_outside_the_display_window():
    background = make_background(2400, 2000).astype(np.uint16) * 16
    pixels = draw_text(background, "MRN 40917723", (900, 1300), value=4095, size=28)
    boxes = find_boxes(pixels, window=(0, 1000))
    assert np.array_equal(redact_regions(pixels, boxes), redact_regions(background, boxes))


def test_find_identifying_text_passes_real_markers_and_finds_a_planted_name(samples):
    pixels = cv2.imread(samples / "icu/images/00018867_033.jpg", cv2.IMREAD_GRAYSCALE)
    assert not find_boxes(pixels)
    assert len(find_boxes(draw_text(pixels, "DOE, JANE", (250, 400), size=14))) == 1
