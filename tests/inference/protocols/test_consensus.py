import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.common.errors import UserError
from inference.imaging.types import ImageMetadata, Spacing
from inference.protocols import get_protocol
from inference.protocols.chest.consensus import vote_masks
from inference.shapes.geometry import compute_centreline_distance, compute_distances_to_path, rasterise_shape
from inference.shapes.masks import Rle
from inference.shapes.shape import Shape
from tests.support.factories.annotations import build_annotations, build_box, build_line, build_point

METADATA = ImageMetadata(1000, 1000, Spacing(0.4, 0.4))
RIGHT_PATH = np.array([[50, 400], [200, 250], [400, 220], [480, 300], [480, 600]], float)
LEFT_PATH = np.array([[950, 400], [700, 230], [490, 300], [485, 500]], float)


def build_consensus(protocol, *reads):
    protocol = get_protocol(protocol)
    return protocol.validate_annotations(protocol.build_consensus(reads, METADATA), METADATA)


def build_traced_line(path, **attributes):
    return build_line(*np.asarray(path).tolist(), **attributes)


def build_band_mask(left, right):
    mask = np.zeros((1000, 1000), np.uint8)
    mask[100:400, left:right] = 1
    return Rle.encode(mask)


def test_consensus_takes_median_of_boxes_and_points():
    reads = [
        build_annotations(build_box("tube", 480, 0, 520, bottom), build_point("carina", x, y))
        for bottom, x, y in [(300, 500, 400), (310, 504, 410), (700, 900, 405)]
    ]
    tube, carina = build_consensus("ett", *reads).shapes
    assert (tube.points, carina.points) == ([(480, 0), (520, 310)], [(504, 405)])


def test_consensus_takes_mean_path_and_median_tip():
    reads = [build_annotations(build_traced_line(np.add(RIGHT_PATH, (shift, 0)))) for shift in (-6, 0, 12)]
    (mean,) = build_consensus("picc", *reads).shapes
    assert mean.points[-1] == (480, 600)
    assert compute_distances_to_path(np.array([[482.0, 450]]), np.array(mean.points))[0] < 0.5


def test_consensus_of_partial_paths_preserves_corners():
    partial_path = np.vstack([RIGHT_PATH[2:-1], [480, 500]])
    (mean,) = build_consensus(
        "picc",
        build_annotations(build_traced_line(RIGHT_PATH)),
        build_annotations(build_traced_line(partial_path)),
    ).shapes
    assert compute_distances_to_path(np.array(mean.points), RIGHT_PATH).max() < 1
    assert mean.points[-1] == (480, 550)
    assert max(y for _, y in mean.points) == 550


def test_consensus_preserves_loop_and_merges_mask_with_line():
    angles = np.linspace(0, 2 * np.pi, 40)
    loop = np.vstack(
        [[500, 100], np.column_stack([560 - 60 * np.cos(angles), 300 + 60 * np.sin(angles)]), [500, 340]]
    )
    (mean,) = build_consensus(
        "picc", build_annotations(build_traced_line(loop)), build_annotations(build_traced_line(loop + 2))
    ).shapes
    assert compute_centreline_distance(mean.points, loop + 1, None) < 1
    brushed = {
        "label": "catheter",
        "type": "mask",
        "rle": rasterise_shape(Shape(**build_traced_line(RIGHT_PATH)), (1000, 1000)),
    }
    (mean,) = build_consensus(
        "picc", build_annotations(brushed), build_annotations(build_traced_line(RIGHT_PATH))
    ).shapes
    assert compute_centreline_distance(mean.points, RIGHT_PATH, None) < 1


@pytest.mark.parametrize("mask_count", [1, 3])
def test_consensus_preserves_loop_drawn_as_mask(mask_count):
    loop = [[600, 400], [600, 100], [680, 100], [680, 200], [450, 200], [450, 600]]
    lines = [build_traced_line([*loop[:-1], [450, end]]) for end in (580, 600, 560)]
    masks = [
        {"label": "catheter", "type": "mask", "rle": rasterise_shape(Shape(**shape), (1000, 1000))}
        for shape in lines
    ]
    result = build_consensus(
        "picc", *(build_annotations(shape) for shape in masks[:mask_count] + lines[mask_count:])
    )
    assert rasterise_shape(result.shapes[0], (1000, 1000)).decode()[100, 640]
    (device,) = get_protocol("picc").extract_anatomy(result, METADATA).devices
    assert device.tip.point == pytest.approx((450, 580), abs=3)


def test_consensus_separates_lines_and_drops_minority_line():
    right, left = build_traced_line(RIGHT_PATH, side="right"), build_traced_line(LEFT_PATH, side="left")
    shapes = build_consensus(
        "picc", build_annotations(right, left), build_annotations(left, right), build_annotations(left)
    ).shapes
    assert [(shape.attributes["side"], shape.points[-1]) for shape in shapes] == [
        ("right", (480, 600)),
        ("left", (485, 500)),
    ]
    assert (
        len(
            build_consensus(
                "picc", build_annotations(right, left), build_annotations(right), build_annotations(right)
            ).shapes
        )
        == 1
    )


@pytest.mark.parametrize(
    "reads",
    [
        [build_annotations(build_traced_line(RIGHT_PATH)), build_annotations(device="absent")],
        [build_annotations(build_traced_line(RIGHT_PATH)), build_annotations(build_traced_line(LEFT_PATH))],
        [
            build_annotations(build_traced_line(RIGHT_PATH)),
            build_annotations(build_traced_line(LEFT_PATH)),
            build_annotations(device="absent"),
        ],
    ],
)
def test_consensus_without_majority_raises(reads):
    with pytest.raises(UserError, match="no consensus"):
        build_consensus("picc", *reads)


def test_consensus_is_negative_if_majority_sees_no_tube():
    result = build_consensus(
        "ett",
        build_annotations(device="absent"),
        build_annotations(device="absent"),
        build_annotations(build_box("tube", 1, 1, 9, 9)),
    )
    assert (result.shapes, result.answers) == ([], {"device": "absent"})


def test_consensus_keeps_majority_not_visible_carina():
    unseen = {"label": "carina", "type": "point", "attributes": {"visibility": "not_visible"}}
    tube = build_box("tube", 480, 0, 520, 300)
    result = build_consensus(
        "ett",
        build_annotations(tube, unseen),
        build_annotations(tube, unseen),
        build_annotations(tube, build_point("carina", 500, 400)),
    )
    assert get_protocol("ett").measure(result, METADATA)["note"] == "the carina is not visible"


def test_vote_masks_takes_majority_and_splits_tie_halfway():
    assert vote_masks(
        [build_band_mask(100, 200), build_band_mask(120, 220), build_band_mask(150, 600)]
    ) == build_band_mask(120, 220)
    assert np.flatnonzero(vote_masks([build_band_mask(100, 200), build_band_mask(120, 220)]).decode()[250])[
        [0, -1]
    ].tolist() == [
        110,
        209,
    ]
    reads = [
        build_annotations(
            build_traced_line(RIGHT_PATH),
            {"label": "trachea", "type": "mask", "rle": build_band_mask(left, left + 60)},
        )
        for left in (470, 480, 500)
    ]
    assert build_consensus("cvc", *reads).get_shapes_by_label("trachea")[0].rle == build_band_mask(480, 540)


def test_ruler_consensus_takes_median_endpoints_and_majority_opinion():
    def build_ruler_read(ends, opinion):
        return build_annotations({"label": "ruler", "type": "ruler", "points": ends}, opinion=opinion)

    result = build_consensus(
        "ett-ruler",
        build_ruler_read([[500, 300], [500, 400]], "malpositioned"),
        build_ruler_read([[500, 410], [500, 290]], "undetermined"),
        build_ruler_read([[500, 100], [500, 400]], "malpositioned"),
    )
    measurements = get_protocol("ett-ruler").measure(result, METADATA)
    assert (measurements["ett_carina_mm"], measurements["position"]) == (44, "malpositioned")


@given(
    st.lists(st.tuples(st.integers(0, 999), st.integers(0, 999)), min_size=2, max_size=5), st.integers(2, 3)
)
def test_consensus_of_identical_reads_preserves_tip(path, reader_count):
    read = build_annotations(build_traced_line(path), build_point("carina", 500, 400))
    protocol = get_protocol("picc")
    measurements = protocol.measure(build_consensus("picc", *[read] * reader_count), METADATA)
    assert measurements["tip_depth_mm"] == protocol.measure(read, METADATA)["tip_depth_mm"]
