"""Tests of the stored form of each media type's comparison."""

import pytest

from inference.imaging.types import ImageMetadata
from inference.protocols import PROTOCOLS
from inference.shapes.shape import AnnotationSet

STORED_EMPTY_COMPARISON = {
    "devices": [0, 0],
    "seen_tips": [0, 0],
    "pairs": [],
    "carina_error": None,
    "area_dice": {},
    "value_mm": [None, None],
    "position": [None, None],
    "size": 0,
    "abstained": False,
    "index": [None, None],
    "boxes": [],
    "transitions": {},
    "points_by_tool": None,
}


@pytest.mark.parametrize(("name", "unit"), [("ett", "px"), ("ivc", "px"), ("procedure", "mm")])
def test_comparison_is_stored_with_the_keys_of_every_media_type(name, unit):
    protocol = PROTOCOLS[name]
    comparison = protocol.compare(AnnotationSet(), AnnotationSet(), ImageMetadata(8, 8))
    stored = comparison.model_dump(mode="json")
    assert stored == STORED_EMPTY_COMPARISON | {"unit": unit}
    assert protocol.comparison_type.model_validate(stored) == comparison
