"""Target maps and per-pixel loss weights for the radiograph networks."""

import cv2
import numpy as np

from inference.common.arrays import FloatImage
from inference.models.chest.channels import OutputChannel
from inference.models.chest.data.samples import LabelledPath
from inference.shapes.geometry import Polyline

LINE_WIDTH_MM = {OutputChannel.CATHETER: 3.2, OutputChannel.TUBE: 8.0, OutputChannel.TRACHEOSTOMY: 8.0}
TIP_CHANNELS = {
    OutputChannel.CATHETER: OutputChannel.CATHETER_TIP,
    OutputChannel.TUBE: OutputChannel.AIRWAY_TIP,
    OutputChannel.TRACHEOSTOMY: OutputChannel.AIRWAY_TIP,
}
KEYPOINT_SIGMA_MM = {
    OutputChannel.CATHETER_TIP: 3.5,
    OutputChannel.AIRWAY_TIP: 4.0,
    OutputChannel.CARINA: 4.5,
}


def draw_path(image: FloatImage, path: Polyline, width_px: float, value: float = 1.0) -> None:
    """Draw `path` on `image` in place, with subpixel coordinates."""
    points = (path * 16).round().astype(np.int32)
    # OpenCV's lines come out one pixel wider than an even thickness.
    cv2.polylines(image, [points], False, value, max(2 * round((width_px - 1) / 2), 1), shift=4)


def make_gaussian_heatmap(size: tuple[int, ...], point: Polyline, sigma_px: float) -> FloatImage:
    """Return a heatmap with shape `size` and a Gaussian peak of 1 at `point` (x, y)."""
    row_profile, column_profile = (
        np.exp(-0.5 * ((np.arange(size[axis]) - point[1 - axis]) / sigma_px) ** 2) for axis in (0, 1)
    )
    heatmap = np.outer(row_profile, column_profile)
    return np.where(heatmap > 1e-3, heatmap, 0).astype(np.float32)


class Targets:
    """The target `maps` and loss `weights` of one crop, each with shape (channels, height, width)."""

    def __init__(
        self, size: tuple[int, int], mm_per_px: float, supervised_channels: frozenset[OutputChannel]
    ) -> None:
        self.mm_per_px = mm_per_px
        self.maps = np.zeros((len(OutputChannel), *size), np.float32)
        self.weights = np.zeros_like(self.maps)
        self.weights[list(supervised_channels)] = 1

    def add_paths(self, device_paths: list[LabelledPath]) -> None:
        # Ignore masks are drawn first, so that one line's mask never hides another line.
        for device_path in device_paths:
            self._ignore_uncertain_pixels(device_path)
        for device_path in device_paths:
            for array in (self.maps, self.weights):
                draw_path(
                    array[device_path.channel],
                    device_path.path,
                    LINE_WIDTH_MM[device_path.channel] / self.mm_per_px,
                )
            if device_path.is_tip_visible:
                self.add_keypoint(TIP_CHANNELS[device_path.channel], device_path.path[-1])
        # A truncated line has few wrong pixels but a wrong measurement, so the tip has a higher weight.
        for device_path in device_paths:
            if device_path.is_tip_visible:
                heatmap = make_gaussian_heatmap(
                    self.maps.shape[1:], device_path.path[-1], 14 / self.mm_per_px
                )
                self.weights[device_path.channel] *= 1 + 2 * heatmap

    def add_keypoint(self, channel: OutputChannel, point: Polyline) -> None:
        heatmap = make_gaussian_heatmap(
            self.maps.shape[1:], point, KEYPOINT_SIGMA_MM[channel] / self.mm_per_px
        )
        self.maps[channel] = np.maximum(self.maps[channel], heatmap)
        self.weights[channel][heatmap > 0] = 1

    def _ignore_uncertain_pixels(self, device_path: LabelledPath) -> None:
        """Set the loss weight to 0 beside an imprecise path, before its start and past an unseen tip."""
        weights, px_per_mm = self.weights[device_path.channel], 1 / self.mm_per_px
        if device_path.tolerance_mm:
            draw_path(
                weights,
                device_path.path,
                (LINE_WIDTH_MM[device_path.channel] + 2 * device_path.tolerance_mm) * px_per_mm,
                0,
            )
            draw_path(
                weights,
                extend_path(device_path.path[::-1], device_path.unlabelled_length_mm * px_per_mm),
                30 * px_per_mm,
                0,
            )
        if not device_path.is_tip_visible:
            for array in (weights, self.weights[TIP_CHANNELS[device_path.channel]]):
                draw_path(array, extend_path(device_path.path, 50 * px_per_mm), 36 * px_per_mm, 0)


def extend_path(path: Polyline, length: float) -> Polyline:
    """Return a straight segment of `length` that continues from the end of `path`."""
    heading = path[-1] - path[max(len(path) - 8, 0)]
    return np.array([path[-1], path[-1] + heading * length / (np.hypot(*heading) + 1e-6)])
