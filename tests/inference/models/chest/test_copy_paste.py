from dataclasses import replace

import cv2
import numpy as np
import pytest

from inference.models.chest.channels import OutputChannel
from inference.models.chest.data.copy_paste import deform_sample, paste_device
from inference.models.chest.data.samples import LabelledPath, TrainingSample
from inference.models.chest.data.targets import draw_path
from inference.shapes.geometry import smooth_path

BACKGROUND_SAMPLE = TrainingSample(
    np.full((400, 380), 100, np.uint8), 1.0, frozenset(OutputChannel), carina=np.array([190.0, 230.0])
)


def build_sample_with_device(output):
    path = smooth_path([(150, 30), (165, 90), (168, 150)])
    pixels = BACKGROUND_SAMPLE.pixels.copy()
    draw_path(pixels, path, 3, 200)
    return replace(
        BACKGROUND_SAMPLE,
        pixels=pixels,
        device_paths=[LabelledPath(output, path)],
        carina=np.array([170.0, 190.0]),
    )


def sample_intensities_along_path(sample):
    x, y = sample.device_paths[0].path.T.astype(np.float32)
    return cv2.remap(sample.pixels, x[None], y[None], cv2.INTER_LINEAR)


@pytest.mark.parametrize("seed", range(5))
def test_deform_sample_keeps_path_on_device(seed):
    sample = build_sample_with_device(OutputChannel.CATHETER)
    deformed = deform_sample(np.random.default_rng(seed), sample)
    assert np.abs(deformed.device_paths[0].path - sample.device_paths[0].path).max() > 1.5
    assert sample_intensities_along_path(deformed).min() > 170


@pytest.mark.parametrize("output", [OutputChannel.CATHETER, OutputChannel.TUBE])
def test_paste_device_renders_device_at_labelled_path(output):
    source = build_sample_with_device(output)
    samples = [
        paste_device(np.random.default_rng(seed), BACKGROUND_SAMPLE, source, source.device_paths[0])
        for seed in range(16)
    ]
    negatives = [sample for sample in samples if not sample.device_paths]
    assert 0 < len(negatives) < 8
    assert all(sample.pixels.max() == 100 for sample in negatives)
    assert all(sample_intensities_along_path(sample).min() > 125 for sample in samples if sample.device_paths)
