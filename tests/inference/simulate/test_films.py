import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inference.imaging.types import GrayscaleImage, ImageMetadata, Spacing
from inference.protocols import get_protocol
from inference.shapes.geometry import compute_distances_to_path, resample_path
from inference.simulate.chest.devices import Anatomy
from inference.simulate.chest.fragments import fragment_mask
from inference.simulate.chest.pacemakers import simulate_pacemaker
from inference.simulate.chest.rendering import Stroke, render_strokes
from inference.simulate.films import simulate

UNIFORM_IMAGE = GrayscaleImage(
    np.full((400, 200), 1000, np.uint16), (0, 4095), ImageMetadata(400, 200, Spacing(1.0, 2.0))
)
CARINA = (100, 160)


def compute_added_intensity(simulated):
    return simulated.film.pixels.astype(int) - UNIFORM_IMAGE.pixels


@settings(max_examples=15)
@given(st.sampled_from(["picc", "cvc", "ett"]), st.integers(0, 10**6), st.floats(-25, 20))
def test_simulate_places_tip_at_requested_depth(name, seed, depth_mm):
    protocol = get_protocol(name)
    annotations = simulate(UNIFORM_IMAGE, name, carina=CARINA, seed=seed, depth_mm=depth_mm).marks
    assert protocol.validate_annotations(annotations, UNIFORM_IMAGE.metadata) == annotations
    assert not protocol.get_submission_errors(annotations)
    assert annotations.get_shapes_by_label("tip")[0].points[0][1] - CARINA[1] == pytest.approx(
        depth_mm, abs=3
    )


@pytest.mark.parametrize("seed", range(3))
def test_simulate_renders_line_along_annotated_path(seed):
    simulated = simulate(UNIFORM_IMAGE, "picc", carina=CARINA, seed=seed, kind="picc", lookalikes=0)
    path = np.array(simulated.marks.get_shapes_by_label("catheter")[0].points)
    x, y = resample_path(path, 50).round().astype(int).T
    assert (compute_added_intensity(simulated)[y, x] > 15).all()
    central = np.argwhere(compute_added_intensity(simulated)[:, 50:150] > 15)[:, ::-1] + (50, 0)
    assert compute_distances_to_path(central, path).max() < 3


def test_simulate_is_deterministic_and_strength_scales_contrast():
    first, repeated, low_contrast = (
        simulate(UNIFORM_IMAGE, "ett", carina=CARINA, seed=4, strength=strength, lookalikes=0)
        for strength in (2, 2, 0.5)
    )
    assert np.array_equal(first.film.pixels, repeated.film.pixels)
    assert compute_added_intensity(first).max() > 3 * compute_added_intensity(low_contrast).max() > 0


def test_simulate_renders_distractors_without_annotations():
    simulated = simulate(UNIFORM_IMAGE, "cvc", carina=CARINA, seed=0, present=False, lookalikes=20)
    assert compute_added_intensity(simulated).max() > 200
    assert simulated.marks.answers == {"device": "absent"}
    assert {shape.label for shape in simulated.marks.shapes} == {"carina", "trachea"}


@pytest.mark.parametrize("px_per_mm", [2, 7])
def test_render_strokes_preserves_centre_and_contrast_at_any_resolution(px_per_mm):
    rod = Stroke(np.array([[10.3, 2], [10.3, 18]]), width_mm=4, contrast=0.2)
    row = render_strokes([rod], np.eye(3) * px_per_mm, (20 * px_per_mm,) * 2)[10 * px_per_mm]
    assert row.max() == pytest.approx(0.2, rel=0.1)
    assert np.average(np.arange(len(row)), weights=row) == pytest.approx(10.3 * px_per_mm, abs=0.05)


@given(st.integers(0, 10**6))
def test_fragment_mask_removes_pixels_but_preserves_tip(seed):
    mask = np.zeros((256, 256), np.float32)
    mask[20:201, 99:102] = 1
    fragmented = fragment_mask(
        mask, resample_path([(100, 20), (100, 200)], 180), np.random.default_rng(seed), breaks=3
    )
    assert fragmented.sum() < mask.sum() == 181 * 3
    assert fragmented[198:201, 100].all()


@pytest.mark.parametrize("seed", range(8))
def test_pacemaker_has_lateral_generator_and_leads_through_vena_cava(seed):
    to_pixels = np.array([[1, 0, 250], [0, 1, 200]])
    layer = render_strokes(simulate_pacemaker(np.random.default_rng(seed), Anatomy()), to_pixels, (400, 500))
    solid = cv2.erode((layer > 0.03).astype(np.uint8), np.ones((21, 21), np.uint8))
    assert 50 < abs(np.nonzero(solid)[1].mean() - 250) < 160
    assert (layer[220:280, 200:260].max(axis=1) > 0.01).all()
