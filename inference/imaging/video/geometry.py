"""A video's sample aspect ratio and display matrix, applied as a player applies them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from inference.common.errors import UserError
from inference.imaging.dicom.calibration import MAX_ASPECT_RATIO

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream

MAX_OFF_AXIS_FRACTION = 0.02
SQUARE_TOLERANCE = 0.01
"""Encoders record the rounding of a frame size to even numbers as a ratio such as 615:614."""


def get_sample_aspect_ratio(stream: VideoStream) -> float:
    """Return a pixel's width divided by its height. The container's value overrides the codec's."""
    ratio = float(stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio or 1)
    return 1.0 if abs(ratio - 1) < SQUARE_TOLERANCE else ratio


@dataclass(frozen=True)
class DisplayGeometry:
    """Maps coded pixels to displayed ones: resampling, then flips, then the transposition."""

    sample_aspect_ratio: float = 1.0
    flip_rows: bool = False
    flip_columns: bool = False
    transpose: bool = False

    @classmethod
    def from_frame(cls, frame: VideoFrame, sample_aspect_ratio: float) -> Self:
        if not 1 / MAX_ASPECT_RATIO <= sample_aspect_ratio <= MAX_ASPECT_RATIO:
            raise UserError(
                f"its sample aspect ratio is {sample_aspect_ratio:g}, outside the limits of "
                f"{1 / MAX_ASPECT_RATIO:g} to {MAX_ASPECT_RATIO:g}; export it with square pixels"
            )
        side_data = frame.side_data.get("DISPLAYMATRIX")
        if side_data is None:
            return cls(sample_aspect_ratio)
        # ISO 14496-12: (x', y') = (x, y) @ matrix. FFmpeg has moved any scaling into the aspect ratio.
        matrix = np.frombuffer(bytes(side_data), np.int32).reshape(3, 3)[:2, :2].astype(float)
        if not matrix.any():
            return cls(sample_aspect_ratio)
        transpose = bool(abs(matrix[0, 1]) > abs(matrix[0, 0]))
        (x_scale, x_shear), (y_shear, y_scale) = matrix[:, ::-1] if transpose else matrix
        if max(abs(x_shear), abs(y_shear)) >= MAX_OFF_AXIS_FRACTION * min(abs(x_scale), abs(y_scale)):
            raise UserError(
                f"its display matrix rotates by {frame.rotation} degrees or shears, and only quarter turns "
                "and mirroring can be applied; export it again"
            )
        return cls(sample_aspect_ratio, bool(y_scale < 0), bool(x_scale < 0), transpose)

    def transform_size(self, rows: int, columns: int) -> tuple[int, int]:
        rows, columns = self._get_square_pixel_size(rows, columns)
        return (columns, rows) if self.transpose else (rows, columns)

    def transform_pixels(self, pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
        rows, columns = self._get_square_pixel_size(*pixels.shape[:2])
        if (rows, columns) != pixels.shape[:2]:
            pixels = np.asarray(cv2.resize(pixels, (columns, rows), interpolation=cv2.INTER_LINEAR), np.uint8)
        pixels = pixels[:: -1 if self.flip_rows else 1, :: -1 if self.flip_columns else 1]
        return np.ascontiguousarray(pixels.swapaxes(0, 1) if self.transpose else pixels)

    def _get_square_pixel_size(self, rows: int, columns: int) -> tuple[int, int]:
        """One axis is enlarged, so that no resolution is lost."""
        ratio = self.sample_aspect_ratio
        return (rows, round(columns * ratio)) if ratio >= 1 else (round(rows / ratio), columns)
