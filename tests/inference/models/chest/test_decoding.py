import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inference.imaging.types import GrayscaleImage, ImageMetadata, Spacing
from inference.models.chest.channels import OutputChannel
from inference.models.chest.data.targets import draw_path, make_gaussian_heatmap
from inference.models.chest.decoding.airway import build_trachea_mask, find_tube
from inference.models.chest.decoding.catheters import LineMaps, trace_lines
from inference.models.chest.decoding.fragment_linking import Fragment, link_fragments
from inference.models.chest.preprocessing import find_peaks, resize_for_network, resize_image, trim_margins
from inference.shapes.geometry import compute_distances_to_path, smooth_path, transform_points

SIZE = (352, 352)
CARINA = np.array([176.0, 130.0])
RIGHT = smooth_path([(130, 5), (142, 60), (152, 110), (154, 150)])
LEFT = smooth_path([(340, 90), (250, 65), (190, 85), (156, 120), (155, 185)])


def build_line_maps(*paths, tips=True):
    line, heatmap = np.zeros((2, *SIZE), np.float32)
    for path in paths:
        draw_path(line, path, 3, 0.9)
        heatmap += make_gaussian_heatmap(SIZE, path[-1], 3) * 0.8 * tips
    return LineMaps(line, heatmap)


def trace_confident_paths(maps):
    return [candidate.path for candidate in trace_lines(maps, CARINA) if candidate.confidence > 0.5]


def test_trace_lines_separates_tips_and_entries_of_touching_lines():
    paths = sorted(trace_confident_paths(build_line_maps(RIGHT, LEFT)), key=lambda path: path[0, 0])
    assert np.array([path[0] for path in paths]) == pytest.approx(np.array([RIGHT[0], LEFT[0]]), abs=3)
    assert sorted(path[-1, 1] for path in paths) == pytest.approx([150, 185], abs=1)


def test_trace_lines_crosses_short_gap():
    maps = build_line_maps(LEFT)
    maps.line[:, 200:209] = 0
    (path,) = trace_confident_paths(maps)
    assert path[[0, -1]] == pytest.approx(LEFT[[0, -1]], abs=3)


def test_trace_lines_links_fragments_across_long_gap():
    maps = build_line_maps(LEFT)
    maps.line[:, 165:205] = 0
    (path,) = trace_confident_paths(maps)
    assert path[[0, -1]] == pytest.approx(LEFT[[0, -1]], abs=3)
    assert compute_distances_to_path(path, LEFT).max() < 5


def test_trace_lines_does_not_link_separate_lines():
    short = smooth_path([(250, 5), (240, 50), (222, 80)])
    assert len(trace_confident_paths(build_line_maps(RIGHT, short))) == 2


def test_trace_lines_assigns_tips_when_one_line_ends_on_another():
    straight, crossing = smooth_path([(140, 60), (152, 110), (156, 180)]), LEFT[LEFT[:, 0] > 185]
    crossing = smooth_path([*crossing[::20], (154, 112)])
    ends = {
        round(path[0, 0], -1): path[-1] for path in trace_confident_paths(build_line_maps(straight, crossing))
    }
    assert ends[140] == pytest.approx(straight[-1], abs=2)
    assert ends[340] == pytest.approx(crossing[-1], abs=2)


def test_trace_lines_rejects_segment_that_starts_beside_carina():
    segment = smooth_path([(152, 120), (151, 136), (153, 152)])
    assert trace_confident_paths(build_line_maps(segment)) == []
    assert len(trace_confident_paths(build_line_maps(segment - (10, 110)))) == 1


def test_trace_lines_ends_line_without_tip_nearest_heart():
    (path,) = trace_confident_paths(build_line_maps(LEFT, tips=False))
    assert path[-1] == pytest.approx(LEFT[-1], abs=4)


def test_trace_lines_rejects_short_segment():
    assert trace_confident_paths(build_line_maps(np.array([(60.0, 200), (70, 212)]), tips=False)) == []


def generate_random_map(rng, size):
    """Return a map with random lines, noise and large regions, like a partly trained network's output."""
    probabilities = np.zeros(size, np.float32)
    for _ in range(rng.integers(0, 6)):
        corners = rng.uniform(-0.1, 1.1, (rng.integers(2, 5), 2)) * size[::-1]
        draw_path(probabilities, corners, rng.choice([1, 3, 20]), rng.choice([0.2, 0.5, 1]))
    return np.maximum(
        probabilities, (rng.random(size) < rng.choice([0, 0, 0.002, 0.1, 1])).astype(np.float32)
    )


def is_valid_path(path):
    return path.ndim == 2 and len(path) >= 2 and np.isfinite(path).all()


MAP_SIZES = st.sampled_from([1, 2, 7, 60, 120])


@given(st.integers(0, 2**32), MAP_SIZES, st.booleans())
def test_decoders_return_finite_paths_and_confidences_for_any_maps(seed, short_size, is_portrait):
    rng, size = np.random.default_rng(seed), (120, short_size) if is_portrait else (short_size, 120)
    maps = np.stack([generate_random_map(rng, size) for _ in OutputChannel])
    carina = rng.random(2) * (np.array(size[::-1]) - 1)
    lines = LineMaps(maps[OutputChannel.CATHETER], maps[OutputChannel.CATHETER_TIP])
    with np.errstate(divide="raise", invalid="raise"):
        candidates = trace_lines(lines, carina) + find_tube(maps, carina)
    for candidate in candidates:
        assert is_valid_path(candidate.path)
        assert 0 <= candidate.confidence <= 1


POINTS = st.lists(st.tuples(st.integers(-4, 4), st.integers(-4, 4)), min_size=2, max_size=8)


@settings(max_examples=80)
@given(st.lists(st.tuples(POINTS, st.floats(0, 1)), max_size=5), st.sampled_from([0.1, 5, 25]))
def test_link_fragments_preserves_tips_and_visible_length(fragment_specs, step_mm):
    fragments = [
        Fragment(np.array(points) * float(step_mm), 10, 0.8, tip_score)
        for points, tip_score in fragment_specs
    ]
    linked = link_fragments(fragments)
    assert sum(fragment.visible_length_mm for fragment in linked) == 10 * len(fragments)
    for fragment in linked:
        assert is_valid_path(fragment.path)
        assert any((fragment.path[-1] == original.path[-1]).all() for original in fragments)


def test_resize_for_network_ignores_saturated_label():
    unlabelled = np.random.default_rng(0).integers(0, 4096, (704, 704), np.uint16)
    labelled = unlabelled.copy()
    labelled[:60, :200] = 65535
    before, after = (
        resize_for_network(GrayscaleImage(pixels, (0, 4095), ImageMetadata(704, 704)), 704)[0]
        for pixels in (unlabelled, labelled)
    )
    assert np.abs(after - before)[60:].max() < 0.01


def test_trim_margins_removes_only_wide_margins_with_their_caption():
    content = np.random.default_rng(0).integers(0, 256, (200, 180), np.uint8)
    wide, narrow = np.pad(content, ((20, 60), (150, 110))), np.pad(content, 20)
    wide[265:275, 5:40] = 255
    (trimmed, origin), (untrimmed, untrimmed_origin) = (
        trim_margins(GrayscaleImage(pixels, (0, 255), ImageMetadata(*pixels.shape)))
        for pixels in (wide, narrow)
    )
    assert (origin, untrimmed_origin) == ((150, 20), (0, 0))
    assert np.array_equal(trimmed.pixels, content)
    assert np.array_equal(untrimmed.pixels, narrow)


@pytest.mark.parametrize(("tube", "tracheostomy", "present"), [(0.9, 0.1, True), (0.6, 0.9, False)])
def test_find_tube_rejects_tracheostomy(tube, tracheostomy, present):
    maps = np.zeros((len(OutputChannel), *SIZE), np.float32)
    maps[OutputChannel.TUBE, 20:90, 172:180], maps[OutputChannel.TRACHEOSTOMY, 20:90, 172:180] = (
        tube,
        tracheostomy,
    )
    maps[OutputChannel.AIRWAY_TIP] = make_gaussian_heatmap(SIZE, np.array([175.5, 92.25]), 3.5)
    (candidate,) = find_tube(maps, CARINA)
    assert (candidate.confidence > 0.5) == present
    assert candidate.path[-1] == pytest.approx([175.5, 92.25], abs=0.3)


@pytest.mark.parametrize("spacing", [None, Spacing(0.1, 0.2), Spacing(0.3, 0.1)])
def test_mask_round_trips_through_network_resolution(spacing):
    letter = np.zeros((37, 53), np.uint8)
    letter[4:33, 8:13] = letter[4:9, 8:40] = letter[16:20, 8:30] = 1
    image, _ = resize_for_network(
        GrayscaleImage(letter * np.uint8(255), (0, 255), ImageMetadata(37, 53, spacing)), 704
    )
    at_map_size = resize_image(image, (image.shape[0] // 2, image.shape[1] // 2))
    assert np.array_equal(build_trachea_mask(at_map_size, (37, 53)), letter)


@settings(max_examples=15)
@given(
    st.integers(300, 1600),
    st.integers(300, 1600),
    st.floats(0.5, 2),
    st.floats(0.2, 0.8),
    st.floats(0.2, 0.8),
)
def test_point_round_trips_through_network_resolution(rows, columns, aspect, x_fraction, y_fraction):
    point = np.array([x_fraction * columns, y_fraction * rows])
    pixels = (make_gaussian_heatmap((rows, columns), point, 12) * 4000).astype(np.uint16)
    image, to_resized = resize_for_network(
        GrayscaleImage(pixels, (0, 4095), ImageMetadata(rows, columns, Spacing(0.2 * aspect, 0.2))), 704
    )
    assert image.shape[0] / image.shape[1] == pytest.approx(aspect * rows / columns, rel=0.02)
    assert transform_points(find_peaks(image, 150, 1)[0][0], np.linalg.inv(to_resized)) == pytest.approx(
        point, abs=0.3
    )
