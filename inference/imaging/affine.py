"""Mapping a voxel array onto an image's pixel grid with its affine, for NIfTI and NRRD images and masks."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from inference.common.errors import UserError

MAX_OBLIQUITY_DEGREES = 1.0
LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""Left-multiply an ITK, DICOM or NRRD affine by this to get a NIfTI affine."""


class PixelGrid(NamedTuple):
    pixels: NDArray[Any]
    """Shape (rows, columns)."""
    axes: tuple[int, int]
    """The voxel axes that became the row index and the column index."""


def find_plane_axes(shape: tuple[int, ...]) -> tuple[int, int]:
    """Return the two spatial axes of `shape` that are longer than one voxel."""
    axes = [axis for axis, length in enumerate(shape) if length != 1]
    if len(axes) != 2 or axes[1] > 2:
        raise UserError(f"it is a volume of shape {shape}, and only a single 2D image can be read")
    return axes[0], axes[1]


def map_to_pixel_grid(voxels: NDArray[Any], affine: NDArray[np.float64] | None) -> PixelGrid:
    """Flip and transpose the single slice in `voxels` into display order.

    `affine` is 4 x 4 and maps (i, j, k) to RAS coordinates. Columns run towards the patient's left
    (posterior in a sagittal plane) and rows run inferior (posterior in an axial plane), which is also how
    ITK stores a 2D image with no orientation. With `affine=None`, the first axis runs right and the second
    down. Raises `Refused` for a volume and for an oblique or singular affine.
    """
    column_axis, row_axis = find_plane_axes(voxels.shape)
    pixels = np.squeeze(voxels).T
    if affine is None:
        return PixelGrid(pixels, (row_axis, column_axis))
    column_world_axis, column_step = _find_world_axis(affine, column_axis)
    row_world_axis, row_step = _find_world_axis(affine, row_axis)
    if column_world_axis == row_world_axis:
        raise UserError(f"its affine is singular: axes {column_axis} and {row_axis} are parallel")
    pixels = pixels[::row_step, ::column_step]
    if column_world_axis > row_world_axis:
        return PixelGrid(pixels.T, (column_axis, row_axis))
    return PixelGrid(pixels, (row_axis, column_axis))


def _find_world_axis(affine: NDArray[np.float64], voxel_axis: int) -> tuple[int, int]:
    """Return the RAS axis that `voxel_axis` follows, and the slice step (1 or -1) into display order."""
    direction = affine[:3, voxel_axis]
    length = float(np.linalg.norm(direction))
    if not 0 < length < np.inf:
        raise UserError(f"its affine is singular: axis {voxel_axis} has a step of {length:g}")
    world_axis = int(np.abs(direction).argmax())
    obliquity = np.degrees(np.arccos(min(abs(direction[world_axis]) / length, 1.0)))
    if obliquity > MAX_OBLIQUITY_DEGREES:
        raise UserError(
            f"its grid is oblique: axis {voxel_axis} is {obliquity:.1f} degrees from the nearest patient "
            "axis. Resample it to an axis-aligned grid"
        )
    return world_axis, 1 if direction[world_axis] < 0 else -1
