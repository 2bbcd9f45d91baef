import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as coco

from inference.common.errors import UserError
from inference.imaging.types import Spacing
from inference.shapes import skeleton
from inference.shapes.geometry import (
    Box,
    compute_bounds,
    compute_centreline_distance,
    compute_dice,
    rasterise_shape,
    resample_path,
)
from inference.shapes.masks import Rle
from inference.shapes.shape import AnnotationSet, Shape

masks = arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=40), elements=st.integers(0, 1))
points = st.tuples(st.floats(-50, 150), st.floats(-50, 150))


@given(masks)
def test_rle_matches_pycocotools_and_round_trips(mask):
    rle = Rle.encode(mask)
    assert rle.counts == coco.encode(np.asfortranarray(mask))["counts"].decode()
    assert np.array_equal(rle.decode(), mask)
    assert Rle(size=mask.shape, counts=rle.get_run_lengths().tolist()) == rle


@given(st.text(st.characters(min_codepoint=40, max_codepoint=120), max_size=12) | st.lists(st.integers()))
def test_rle_counts_are_valid_or_rejected(counts):
    data = {"shapes": [{"label": "catheter", "type": "mask", "rle": {"size": [3, 4], "counts": counts}}]}
    try:
        rle = AnnotationSet.parse(data).shapes[0].rle
    except UserError:
        return
    assert rle.decode().sum() == rle.compute_area() <= 12


@given(masks.filter(np.any))
def test_centreline_and_bifurcation_lie_inside_mask_bounds(mask):
    rle = Rle.encode(mask)
    box = compute_bounds(Shape(label="catheter", type="mask", rle=rle))
    for x, y in [*skeleton.extract_centreline(rle), skeleton.find_bifurcation(rle)]:
        assert box.left <= x <= box.right
        assert box.top <= y <= box.bottom


@given(st.sampled_from(["line", "outline"]), st.lists(points, min_size=3, max_size=6))
def test_rasterise_shape_clips_to_image(shape_type, corners):
    mask = rasterise_shape(Shape(label="x", type=shape_type, points=corners, width=3), (60, 100)).decode()
    assert mask.shape == (60, 100)
    for x, y in corners:
        if 2 < x < 97 and 2 < y < 57:
            assert mask[int(y) - 1 : int(y) + 3, int(x) - 1 : int(x) + 3].any()


def test_rasterised_box_covers_enclosed_pixel_centres():
    mask = rasterise_shape(Shape(label="tube", type="box", points=[(4.5, 2.5), (1.5, -0.5)]), (5, 8)).decode()
    assert mask[:3, 2:5].all()
    assert mask.sum() == 9


@pytest.mark.parametrize("width", [2, 7, 40])
def test_extract_centreline_bridges_gap_and_reaches_both_ends(width):
    t = np.linspace(0, 1, 200)
    curve = np.column_stack([600 + 900 * np.sin(t * 1.57), 600 + 1100 * t**2])
    mask = np.zeros((3000, 2500), np.uint8)
    cv2.polylines(mask, [curve[:90].astype(np.int32), curve[100:].astype(np.int32)], False, 1, width)
    mask[2900:2905, 20:25] = 1
    path = skeleton.extract_centreline(Rle.encode(mask))
    assert compute_centreline_distance(path, curve, None) < 2
    endpoints = path[[0, -1]][np.argsort(path[[0, -1], 1])]
    assert np.hypot(*(endpoints - curve[[0, -1]]).T).max() < width / 2 + 3


def test_find_bifurcation_returns_notch_apex_or_bottom():
    mask = np.zeros((500, 400), np.uint8)
    mask[20:300, 180:221] = 1
    assert skeleton.find_bifurcation(Rle.encode(mask)) == (200, 299)
    branches = np.array([[180, 280], [100, 400], [130, 410], [200, 310], [290, 380], [310, 360], [220, 280]])
    cv2.fillPoly(mask, [branches], 1)
    assert skeleton.find_bifurcation(Rle.encode(mask)) == pytest.approx((200, 310), abs=2)


def test_overlap_and_distance_match_known_values():
    left, middle = np.zeros((2, 4, 8), np.uint8)
    left[:, :4], middle[:, 2:6] = 1, 1
    assert compute_dice(Rle.encode(left), Rle.encode(middle)) == 0.5
    assert Box(0, 0, 4, 4).compute_iou(Box(2, 0, 6, 4)) == pytest.approx(1 / 3)
    assert compute_centreline_distance(
        [(0, 0), (0, 90)], [(10, 0), (10, 90)], Spacing(0.1, 0.2)
    ) == pytest.approx(2)


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ({"type": "box", "points": [[0, 0]]}, "takes 2 points"),
        ({"type": "point", "points": [[float("nan"), 0]]}, "points"),
        ({"type": "point", "points": [["1", 0]]}, "number"),
        ({"type": "mask"}, "rle"),
        ({"type": "mask", "rle": {"size": [2, 2], "counts": [1, 1]}}, "add up"),
        ({"type": "blob"}, "type"),
    ],
)
def test_parse_rejects_malformed_shape(shape, message):
    with pytest.raises(UserError, match=message):
        AnnotationSet.parse({"shapes": [{"label": "tube", **shape}]})


@pytest.mark.parametrize("width", [4, 12, 30])
@pytest.mark.parametrize("end_angle", [2.2, 3.0, 7.0])
def test_extract_centreline_follows_loop_with_any_tail_length(width, end_angle):
    t = np.linspace(-7, end_angle, 400)
    t = np.where(abs(t) < 3.1, t, np.sign(t) * 3.1), np.sign(t) * np.maximum(abs(t) - 3.1, 0)
    curve = np.column_stack([900 + 100 * np.cos(t[0]), 1300 + 50 * t[0] - 120 * np.sin(t[0]) + 150 * t[1]])
    mask = np.zeros((3000, 2500), np.uint8)
    cv2.polylines(mask, [curve.astype(np.int32)], False, 1, width)
    path = skeleton.extract_centreline(Rle.encode(mask))
    path = path if path[0, 1] < path[-1, 1] else path[::-1]
    pointwise_errors = np.hypot(*(resample_path(path, 50) - resample_path(curve, 50)).T)
    assert pointwise_errors.max() < 25 + width
    # The shortest tail lies mostly under the stroke that it crosses.
    assert np.hypot(*(path[-1] - curve[-1])) < width + 2


@pytest.mark.parametrize("width", [2, 3, 4, 9])
def test_rasterised_line_has_its_stated_width(width):
    line = Shape(label="catheter", type="line", points=[(20, 5), (20, 50)], width=width)
    assert rasterise_shape(line, (60, 40)).decode()[30].sum() == width


@given(st.lists(st.tuples(st.floats(0, 99), st.floats(0, 59)), min_size=2, max_size=6))
def test_narrow_rasterised_line_is_connected(vertices):
    line = Shape(label="catheter", type="line", points=vertices, width=1)
    assert cv2.connectedComponents(rasterise_shape(line, (60, 100)).decode())[0] == 2
