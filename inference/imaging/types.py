"""Decoded images, and the metadata that measurements depend on."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from inference.imaging.orientation import Orientation, OrientationSource


class MediaType(StrEnum):
    """The kind of image that a protocol annotates. It selects the storage, importer, writers and model."""

    RADIOGRAPH = "radiograph"
    """One grayscale frame."""
    CLIP = "clip"
    """An ultrasound cine: a sequence of grayscale frames."""
    RECORDING = "recording"
    """Video and tracking streams on one clock, annotated along a timeline."""


@dataclass(frozen=True)
class Spacing:
    """Millimetres between pixel centres."""

    row_mm: float
    column_mm: float


class SpacingCorrection(StrEnum):
    """How a spacing was corrected for the magnification of a projection."""

    NONE = ""
    MAGNIFICATION_FACTOR = "magnification_factor"
    """ImagerPixelSpacing divided by EstimatedRadiographicMagnificationFactor."""
    GEOMETRY = "geometry"
    FIDUCIAL = "fiducial"
    UNSPECIFIED = "unspecified"
    """PixelSpacing differs from ImagerPixelSpacing, and the header names no method."""


@dataclass(frozen=True)
class Region:
    """A part of an ultrasound frame that has its own scale. The bounds are inclusive."""

    left: int
    top: int
    right: int
    bottom: int
    spacing: Spacing | None


@dataclass(frozen=True)
class ImageMetadata:
    rows: int
    columns: int
    spacing: Spacing | None = None
    at_detector: bool = False
    """Whether `spacing` is measured at the detector, where anatomy is magnified."""
    scale_doubtful: bool = False
    """Whether `spacing` gives an implausible chest width and has not been confirmed."""
    age_years: float | None = None
    view: str = ""
    body_part: str = ""
    frames: int = 1
    times_s: tuple[float, ...] = ()
    """Frame times relative to the first frame. Empty if the file has none."""
    regions: tuple[Region, ...] = ()
    """Ultrasound calibration regions. If there are any, they replace `spacing`."""
    orientation: Orientation = Orientation.UPRIGHT
    """How the patient lies in the stored pixels. `rows`, `columns` and `spacing` describe those pixels."""
    orientation_source: OrientationSource = OrientationSource.ASSUMED
    spacing_correction: SpacingCorrection = SpacingCorrection.NONE
    magnification_factor: float | None = None
    """The factor that `spacing` has already been divided by."""
    stated_aspect_ratio: float = 1.0
    """A pixel's height divided by its width, for a file that gives no spacing."""

    @property
    def pixel_aspect_ratio(self) -> float:
        """A pixel's height divided by its width."""
        return self.spacing.row_mm / self.spacing.column_mm if self.spacing else self.stated_aspect_ratio

    def with_spacing(self, spacing: Spacing) -> ImageMetadata:
        """Return a copy in which a user's `spacing` replaces the file's calibration."""
        return replace(
            self,
            spacing=spacing,
            regions=(),
            at_detector=False,
            spacing_correction=SpacingCorrection.NONE,
            magnification_factor=None,
        )

    def to_upright(self) -> ImageMetadata:
        """Return the metadata of the upright view."""
        if self.orientation is Orientation.UPRIGHT:
            return self
        upright = replace(self, orientation=Orientation.UPRIGHT)
        if not self.orientation.transposes:
            return upright
        spacing = self.spacing and Spacing(self.spacing.column_mm, self.spacing.row_mm)
        ratio = 1 / self.stated_aspect_ratio
        return replace(
            upright, rows=self.columns, columns=self.rows, spacing=spacing, stated_aspect_ratio=ratio
        )

    @property
    def has_scale(self) -> bool:
        """Whether any part of the image has a known spacing."""
        return any(region.spacing for region in self.regions) if self.regions else self.spacing is not None


@dataclass(frozen=True)
class GrayscaleImage:
    """An image with lookup tables and inversion applied, so that dense matter is bright."""

    pixels: NDArray[np.unsignedinteger[Any]]
    """Shape (rows, columns), as uint8 or uint16."""
    window: tuple[float, float]
    """The default window: the pixel values displayed as black and white."""
    metadata: ImageMetadata
    uncleaned_pixels: NDArray[np.unsignedinteger[Any]] | None = None
    """The pixels before padding and overlays were removed, if any were. They identify the source file."""

    def to_upright(self) -> GrayscaleImage:
        """Return the upright view, with `metadata.orientation` applied to the pixels."""
        if self.metadata.orientation is Orientation.UPRIGHT:
            return self
        pixels = self.metadata.orientation.transform_pixels(self.pixels)
        return replace(self, pixels=pixels, metadata=self.metadata.to_upright())

    def apply_window(self) -> NDArray[np.uint8]:
        """Return the pixels mapped to 8 bits through the default window."""
        low, high = self.window
        gain = 255 / max(high - low, 1e-6)
        windowed = cv2.addWeighted(self.pixels, gain, self.pixels, 0, -low * gain, dtype=cv2.CV_8U)
        return np.asarray(windowed, np.uint8)
