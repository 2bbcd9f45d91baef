"""NRRD label maps, and 3D Slicer's `.seg.nrrd` with its segment names, layers and cropped extent."""

import bz2
import gzip
import math
import re
from collections.abc import Mapping
from io import BytesIO
from typing import Any, NamedTuple

import nrrd
import numpy as np
from numpy.typing import NDArray

from inference.common.errors import UserError
from inference.formats.readers.annotation import normalize_label
from inference.imaging import limits
from inference.imaging.affine import find_plane_axes, map_to_pixel_grid
from inference.imaging.types import Spacing

SIGNATURE = b"NRRD"
MAX_LAYERS = 32
GRID_TOLERANCE_VOXELS = 0.1

Header = Mapping[str, Any]

_SIGNS_TO_RAS = {
    "right-anterior-superior": (1, 1, 1),
    "ras": (1, 1, 1),
    "left-anterior-superior": (-1, 1, 1),
    "las": (-1, 1, 1),
    "left-posterior-superior": (-1, -1, 1),
    "lps": (-1, -1, 1),
}
_REFERENCE_GEOMETRY = re.compile(r"Reference image geometry\|([^|&]+)")
_SEGMENT_NAME = re.compile(r"Segment(\d+)_Name")


class Segment(NamedTuple):
    label: str
    layer: int
    value: int


class LabelLayers(NamedTuple):
    layers: list[NDArray[Any]]
    """Each with shape (rows, columns), on the grid of the image that was segmented."""
    segments: list[Segment]
    """Empty unless Slicer wrote the file."""
    spacing: Spacing | None
    is_cropped: bool
    """The file gives the crop's offset, but not the image's size."""


def read_layers(data: bytes) -> LabelLayers:
    """Decode an NRRD file and map its layers onto the pixel grid of its reference image."""
    stream = BytesIO(data)
    # Given bytes, pynrrd would drop the non-ASCII characters of segment names.
    header = nrrd.read_header(line.decode(errors="replace") for line in stream)
    voxels, directions = _read_voxels(header, stream)
    affine = _get_affine(header, directions)
    shape, offset, is_cropped = _locate_extent(header, affine, voxels.shape[1:])
    first_axis, second_axis = find_plane_axes(shape)
    limits.check_size(shape[second_axis], shape[first_axis], len(voxels), MAX_LAYERS)
    grids = [map_to_pixel_grid(_paste(layer, offset, shape), affine) for layer in voxels]
    if is_cropped and not _is_in_display_order(affine, shape):
        raise UserError("it is cropped and flipped, and has no reference image geometry; save it uncropped")
    spacing = None
    if affine is not None:
        steps = np.linalg.norm(affine[:3, list(grids[0].axes)], axis=0)
        # Writers put 1 x 1 where they know no spacing.
        spacing = None if np.allclose(steps, 1) else Spacing(*steps.tolist())
    return LabelLayers([grid.pixels for grid in grids], _parse_segments(header), spacing, is_cropped)


def _read_voxels(header: Header, stream: BytesIO) -> tuple[NDArray[Any], NDArray[np.float64] | None]:
    """Return voxels with shape (layers, i, j, k), and the direction of each spatial axis as a row."""
    if "data file" in header or "datafile" in header:
        raise UserError("its voxels are in a separate data file; save it as a single .nrrd file")
    voxel_count = math.prod(int(size) for size in header["sizes"])
    if voxel_count > limits.MAX_INFLATED_BYTES:
        raise UserError(f"it has {voxel_count:,} voxels, and the limit is {limits.MAX_INFLATED_BYTES:,}")
    _check_inflated_size(header["encoding"], stream.getvalue()[stream.tell() :])
    voxels = nrrd.read_data(dict(header), stream)
    directions = np.array(header["space directions"], float) if "space directions" in header else None
    is_layer_axis = np.array([kind == "list" for kind in header.get("kinds") or [""] * voxels.ndim])
    if directions is not None:
        is_layer_axis |= np.isnan(directions).all(axis=1)
        directions = directions[~is_layer_axis]
    voxels = np.moveaxis(voxels, int(is_layer_axis.argmax()), 0) if is_layer_axis.any() else voxels[None]
    if voxels.ndim not in (3, 4):
        raise UserError(f"it has dimension={header['dimension']}, and only a single 2D image can be read")
    return (voxels[..., None] if voxels.ndim == 3 else voxels), directions


def _check_inflated_size(encoding: str, payload: bytes) -> None:
    """Limit the decompressed size of `payload`, as pynrrd ignores the size in the header."""
    if encoding in ("gzip", "gz"):
        size = len(gzip.GzipFile(fileobj=BytesIO(payload)).read(limits.MAX_INFLATED_BYTES + 1))
    elif encoding in ("bzip2", "bz2"):
        size = len(bz2.BZ2File(BytesIO(payload)).read(limits.MAX_INFLATED_BYTES + 1))
    else:
        return
    if size > limits.MAX_INFLATED_BYTES:
        raise UserError(f"it inflates to more than the limit of {limits.MAX_INFLATED_BYTES // 10**6} MB")


def _get_affine(header: Header, directions: NDArray[np.float64] | None) -> NDArray[np.float64] | None:
    """Return the 4 x 4 matrix from (i, j, k) to RAS. A file that names no space is in ITK's LPS."""
    if directions is None:
        return None
    space = str(header.get("space", "lps")).lower()
    if space not in _SIGNS_TO_RAS:
        raise UserError(f"space “{normalize_label(space)}” is not a patient coordinate system")
    axis_count, space_dimension = directions.shape
    affine = np.eye(4)
    affine[:space_dimension, :axis_count] = directions.T
    affine[:space_dimension, 3] = header.get("space origin", 0)
    return np.diag([*_SIGNS_TO_RAS[space], 1.0]) @ affine


def _locate_extent(
    header: Header, affine: NDArray[np.float64] | None, stored_shape: tuple[int, ...]
) -> tuple[tuple[int, ...], NDArray[np.int64], bool]:
    """Return the reference image's shape, the voxels' offset in it, and whether that shape is a crop."""
    geometry = _REFERENCE_GEOMETRY.search(header.get("Segmentation_ConversionParameters", ""))
    if geometry is None or affine is None:
        offset = np.array(header.get("Segmentation_ReferenceImageExtentOffset", "0 0 0").split(), np.int64)
        return tuple((offset + stored_shape).tolist()), offset, bool(offset.any())
    numbers = np.array(geometry[1].strip("; ").split(";"), float)
    reference_affine, extent = numbers[:16].reshape(4, 4), numbers[16:].astype(np.int64).reshape(3, 2)
    to_reference = np.linalg.solve(reference_affine, affine)[:3]
    offset = np.rint(to_reference[:, 3]).astype(np.int64)
    # The error at the far corner of the stored extent.
    error = np.abs(to_reference[:, :3] - np.eye(3)) @ (np.array(stored_shape) - 1)
    if (error + np.abs(to_reference[:, 3] - offset)).max() > GRID_TOLERANCE_VOXELS:
        raise UserError(
            "its grid is resampled or shifted from its reference image geometry; export it as a label map "
            "with the image as the reference volume"
        )
    return tuple((extent[:, 1] - extent[:, 0] + 1).tolist()), offset - extent[:, 0], False


def _paste(layer: NDArray[Any], offset: NDArray[np.int64], shape: tuple[int, ...]) -> NDArray[Any]:
    indices = np.argwhere(layer)
    targets = indices + offset
    if ((targets < 0) | (targets >= shape)).any():
        raise UserError("a segment reaches outside its reference image")
    voxels = np.zeros(shape, layer.dtype)
    voxels[tuple(targets.T)] = layer[tuple(indices.T)]
    return voxels


def _is_in_display_order(affine: NDArray[np.float64] | None, shape: tuple[int, ...]) -> bool:
    """Return whether `affine` keeps voxel (0, 0, 0) as the top-left pixel."""
    corners = np.arange(4).reshape([min(length, 2) for length in shape])
    return bool(map_to_pixel_grid(corners, affine).pixels[0, 0] == 0)


def _parse_segments(header: Header) -> list[Segment]:
    """Return the segments in `header`. Before Slicer 4.11, each had its own layer and the value 1."""
    segments = []
    for key, name in header.items():
        if match := _SEGMENT_NAME.fullmatch(key):
            value = header.get(f"Segment{match[1]}_LabelValue")
            layer = header.get(f"Segment{match[1]}_Layer", match[1] if value is None else 0)
            segments.append(Segment(normalize_label(name), int(layer), int(value or 1)))
    return segments
