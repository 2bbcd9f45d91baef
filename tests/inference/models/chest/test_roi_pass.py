import numpy as np
import pytest

from inference.models.chest.channels import OutputChannel
from inference.models.chest.data.targets import make_gaussian_heatmap
from inference.models.chest.preprocessing import find_peaks, pad_to_multiple, resize_image
from inference.models.chest.roi_pass import refine_roi


@pytest.mark.parametrize("seed", range(8))
def test_refine_roi_preserves_peak_position_and_pixels_outside_roi(seed):
    rng = np.random.default_rng(seed)
    size = rng.permutation([352, rng.integers(240, 352)])
    tip = rng.uniform(0.15, 0.5, 2) * size[::-1]
    maps = np.zeros((len(OutputChannel), *size), np.float32)
    maps[OutputChannel.CATHETER], maps[OutputChannel.CARINA] = (
        make_gaussian_heatmap(size, tip, 3),
        make_gaussian_heatmap(size, size[::-1] * 0.35, 3),
    )
    maps[OutputChannel.TUBE, -1, -1] = 1
    image = resize_image(maps[OutputChannel.CATHETER] / 2, tuple(2 * (size * 14 // 11)))

    def predict_maps(roi):
        assert roi.size < 0.6 * image.size
        padded = pad_to_multiple(roi, 32)
        return np.stack(
            [resize_image(padded, (padded.shape[0] // 2, padded.shape[1] // 2))] * len(OutputChannel)
        )

    refined_maps = refine_roi(maps, OutputChannel.CATHETER, image, predict_maps)
    ((peak_position, peak_value),) = find_peaks(refined_maps[OutputChannel.CATHETER_TIP], 6, 1)
    assert peak_position == pytest.approx(tip, abs=0.2)
    assert peak_value == pytest.approx(0.25, abs=0.02)
    assert refined_maps[OutputChannel.CATHETER].max() == pytest.approx(0.75, abs=0.04)
    assert refined_maps[OutputChannel.TUBE, -1, -1] == 1
