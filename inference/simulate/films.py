"""Simulated devices on a real radiograph, with exact annotations, for the demo, tests and evaluation."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from inference.imaging.types import GrayscaleImage
from inference.protocols import get_protocol, require_chest_protocol
from inference.protocols.chest.annotations import DevicePath, build_annotations, rasterise_trachea
from inference.protocols.chest.base import NOMINAL_IMAGE_SIZE_MM
from inference.shapes.geometry import Polyline, transform_points
from inference.shapes.shape import AnnotationSet, Point
from inference.simulate.chest import devices
from inference.simulate.chest.distractors import simulate_distractors
from inference.simulate.chest.rendering import apply_attenuation, render_strokes


@dataclass(frozen=True)
class SimulatedRadiograph:
    film: GrayscaleImage
    marks: AnnotationSet


def simulate(
    film: GrayscaleImage,
    protocol: str,
    *,
    carina: Point,
    seed: int | Generator,
    present: bool = True,
    depth_mm: float | None = None,
    kind: devices.LineKind | None = None,
    side: devices.Side | None = None,
    strength: float = 1.5,
    lookalikes: float = 0.5,
) -> SimulatedRadiograph:
    """Return `film`, which has no device, with the protocol's device rendered on it, and its annotations.

    `depth_mm` is the tip's distance below the carina, about -40 for a well-placed tube, and is random if
    omitted. `strength` scales the device's contrast: 1 is realistic, and 0.4 is hard to see. `lookalikes`
    scales the probability of each distractor. Without pixel spacing, the image's longer side is assumed to be
    400 mm.
    """
    rng, metadata = np.random.default_rng(seed), film.metadata
    chest_protocol = require_chest_protocol(get_protocol(protocol))
    size = (metadata.rows, metadata.columns)
    x_px_per_mm = y_px_per_mm = max(size) / NOMINAL_IMAGE_SIZE_MM
    if metadata.spacing:
        x_px_per_mm, y_px_per_mm = 1 / metadata.spacing.column_mm, 1 / metadata.spacing.row_mm
    to_pixels = np.array([[x_px_per_mm, 0, carina[0]], [0, y_px_per_mm, carina[1]]])
    anatomy = devices.Anatomy()
    strokes, device_paths = simulate_distractors(rng, anatomy, lookalikes), []
    if present:
        device, attributes = _simulate_device(
            rng, chest_protocol.device_label, depth_mm, kind, side, strength
        )
        strokes += device.strokes
        path = _clip_to_image(transform_points(device.path, to_pixels), size)
        if len(path) > 1:
            device_paths.append(DevicePath(path, device.width_mm * x_px_per_mm, attributes))

    low, high = film.window
    intensities = (film.pixels.astype(np.float32) - np.float32(low)) / np.float32(high - low)
    intensities = apply_attenuation(
        intensities, render_strokes(strokes, to_pixels, size), max(0.25 * x_px_per_mm, 0.4)
    )
    pixels = np.clip((intensities * (high - low) + low).round(), 0, np.iinfo(film.pixels.dtype).max)
    trachea = rasterise_trachea(
        transform_points(anatomy.trachea_centreline, to_pixels), 1 / x_px_per_mm, size
    )
    annotations = build_annotations(chest_protocol, metadata, device_paths, carina, trachea)
    return SimulatedRadiograph(replace(film, pixels=pixels.astype(film.pixels.dtype)), annotations)


def _simulate_device(
    rng: Generator,
    label: str,
    depth_mm: float | None,
    kind: devices.LineKind | None,
    side: devices.Side | None,
    strength: float,
) -> tuple[devices.Device, dict[str, str]]:
    anatomy = devices.Anatomy()
    if label == "tube":
        height = None if depth_mm is None else -depth_mm
        tube = devices.simulate_endotracheal_tube(rng, anatomy, tip_above_carina_mm=height, strength=strength)
        return tube, {}
    kind = kind or ("picc" if rng.random() < 0.5 else "cvc")
    side = side or ("right" if rng.random() < 0.5 else "left")
    line = devices.simulate_central_line(
        rng, anatomy, kind, side, tip_below_carina_mm=depth_mm, strength=strength
    )
    return line, {"kind": kind, "side": side}


def _clip_to_image(path: Polyline, size: tuple[int, int]) -> Polyline:
    """Return the last contiguous section of `path` that is inside an image of `size`."""
    inside = ((path >= 0) & (path <= np.array(size[::-1]) - 1)).all(axis=1)
    segment_ids = np.cumsum(~inside)
    return np.asarray(path[inside & (segment_ids == segment_ids[inside].max(initial=0))])
