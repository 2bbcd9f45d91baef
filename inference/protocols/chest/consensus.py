"""The consensus of several chest reads: a majority vote of masks, a mean centreline and median points."""

from collections.abc import Sequence
from statistics import median, median_high
from typing import Any, get_args

import cv2
import numpy as np

from inference.common.errors import UserError
from inference.imaging.types import ImageMetadata
from inference.protocols.base import Label
from inference.protocols.chest.anatomy import Anatomy, Device, Landmark
from inference.protocols.voting import compute_median_point, vote_answers
from inference.shapes.geometry import (
    DEFAULT_LINE_WIDTH,
    Box,
    Polyline,
    compute_bounds,
    compute_centreline_distance,
    compute_dice,
    compute_distance,
    compute_distances_to_path,
    rasterise_shape,
    resample_path,
)
from inference.shapes.masks import Rle
from inference.shapes.shape import VISIBILITIES_WITHOUT_POINT, Point, Shape, Visibility

# Fractions of the image's long side, so that they need no spacing: 20 mm and 8 mm on a 400 mm radiograph.
SAME_DEVICE_TOLERANCE = 0.05
SAME_PATH_TOLERANCE = 0.02
PATH_SAMPLE_COUNT = 400
MAX_UNCOVERED_FRACTION = 0.01
VISIBILITIES = get_args(Visibility)


def compute_median_landmark(landmarks: Sequence[Landmark]) -> Landmark:
    """Return the median point and visibility of `landmarks`. A tie takes the lower visibility."""
    visibility = VISIBILITIES[median_high(VISIBILITIES.index(landmark.visibility) for landmark in landmarks)]
    points = [
        landmark.point
        for landmark in landmarks
        if landmark.point and (landmark.is_seen or visibility != "seen")
    ]
    if not points or visibility in VISIBILITIES_WITHOUT_POINT:
        return Landmark(None, visibility)
    return Landmark(compute_median_point(points), visibility)


def vote_masks(masks: Sequence[Rle]) -> Rle:
    """Return the pixels in a majority of `masks`. In a tie, the boundary runs halfway between theirs."""
    patches = [mask.crop_to_bounds() for mask in masks]
    left, top = min(x for _, x, _ in patches), min(y for _, _, y in patches)
    rows = max(y + patch.shape[0] for patch, _, y in patches) - top
    columns = max(x + patch.shape[1] for patch, x, _ in patches) - left
    votes, signed_distance = np.zeros((2, rows + 2, columns + 2), np.float32)
    for patch, x, y in patches:
        foreground = np.zeros(votes.shape, np.uint8)
        foreground[y - top + 1 :, x - left + 1 :][: patch.shape[0], : patch.shape[1]] = patch
        votes += foreground
        if len(masks) % 2 == 0:
            signed_distance += cv2.distanceTransform(foreground, cv2.DIST_L2, 5)
            signed_distance -= cv2.distanceTransform(1 - foreground, cv2.DIST_L2, 5)
    majority = (2 * votes > len(masks)) | ((2 * votes == len(masks)) & (signed_distance >= 0))
    return Rle.from_patch(majority[1:-1, 1:-1], left=left, top=top, size=masks[0].size)


def compute_mean_centreline(paths: Sequence[Polyline], *, tip: Point, tolerance_px: float) -> Polyline:
    """Return the medoid of `paths`, moved to the mean of those within `tolerance_px` and ending at `tip`.

    Averaging by arc length instead would cut corners when readers start at different points.
    """

    def compute_medoid_cost(path: Polyline) -> float:
        tip_distance = float(compute_distances_to_path(np.array([tip]), path)[0])
        return tip_distance + sum(compute_centreline_distance(path, other, None) for other in paths)

    medoid = resample_path(min(paths, key=compute_medoid_cost), PATH_SAMPLE_COUNT)
    offsets = np.array(
        [_compute_offsets(medoid, resample_path(path, 2 * PATH_SAMPLE_COUNT), tolerance_px) for path in paths]
    )
    mean_path = medoid + cv2.blur(np.nanmean(offsets, axis=0), (1, 9), borderType=cv2.BORDER_REPLICATE)
    # Only the final section may be truncated, as a loop can pass the tip's position earlier.
    step = max(compute_distance(medoid[0], medoid[1], None), 1e-6)
    search_start = max(PATH_SAMPLE_COUNT - 2 - int(2 * compute_distance(medoid[-1], tip, None) / step), 1)
    end_index = search_start + int(np.argmin(np.hypot(*(mean_path[search_start:] - tip).T)))
    vertices = cv2.approxPolyDP(mean_path[:end_index].astype(np.float32), 0.25, closed=False)[:, 0]
    return np.vstack([vertices, tip]).round(2)


def _compute_offsets(points: Polyline, path: Polyline, tolerance_px: float) -> Polyline:
    """Return the offset from each of `points` to `path`; NaN past its ends or beyond `tolerance_px`."""
    nearest = np.linalg.norm(points[:, None] - path, axis=2).argmin(axis=1)
    offsets = path[nearest] - points
    step = np.hypot(*np.diff(path, axis=0).T).max()
    distances = np.hypot(*offsets.T)
    is_past_end = np.isin(nearest, (0, len(path) - 1)) & (distances > step)
    offsets[is_past_end | (distances > max(tolerance_px, step))] = np.nan
    return np.asarray(offsets)


def group_majority_devices(
    reads: Sequence[Anatomy], label: Label, metadata: ImageMetadata
) -> list[list[Device]]:
    """Return each device that a majority of `reads` has, as the list of its annotations.

    Raises `UserError` on a tie, or if there is a majority neither for any device nor for none.
    """
    max_distance = SAME_DEVICE_TOLERANCE * max(metadata.rows, metadata.columns) if label.many else np.inf
    groups: list[list[Device]] = []
    for read in reads:
        candidates = [
            (min(_compute_partial_distance(device, member) for member in group), device_index, group_index)
            for device_index, device in enumerate(read.devices)
            for group_index, group in enumerate(groups)
        ]
        matches: dict[int, int] = {}
        for distance, device_index, group_index in sorted(candidates):
            if (
                distance <= max_distance
                and device_index not in matches
                and group_index not in matches.values()
            ):
                matches[device_index] = group_index
        for device_index, device in enumerate(read.devices):
            if device_index in matches:
                groups[matches[device_index]].append(device)
            else:
                groups.append([device])
    majority_groups = [group for group in groups if 2 * len(group) > len(reads)]
    is_majority_negative = 2 * sum(not read.devices for read in reads) > len(reads)
    if any(2 * len(group) == len(reads) for group in groups) or not (majority_groups or is_majority_negative):
        raise UserError(
            f"There is no consensus: no majority agrees on which {label.name} is there, if any. "
            "Approve or correct one read, or ask for one more reader."
        )
    return majority_groups


def _compute_partial_distance(first: Device, second: Device) -> float:
    """Return a distance in pixels that stays small if one device's path is only a part of the other's."""

    def get_path(device: Device) -> Polyline:
        return np.array([device.tip.point or (0, 0)] * 2) if device.path is None else device.path

    first_path, second_path = get_path(first), get_path(second)
    directed_distances = (
        compute_distances_to_path(resample_path(source, 50), target).mean()
        for source, target in ((first_path, second_path), (second_path, first_path))
    )
    # The symmetric term separates lines that share a vein for most of their length.
    return float(min(directed_distances)) + compute_centreline_distance(first_path, second_path, None) / 100


def build_device_shapes(
    group: Sequence[Device], label: Label, metadata: ImageMetadata, object_id: int
) -> list[Shape]:
    """Return the consensus shape and tip of `group`, which holds the annotations of one device."""
    shapes = [device.shape for device in group if device.shape]
    attributes = vote_answers(device.attributes for device in group)
    fields = {"label": label.name, "object": object_id, "attributes": attributes}
    tip = _build_point_shape("tip", compute_median_landmark([device.tip for device in group]), object_id)
    annotated_tips = [] if all(device.tip.is_derived for device in group) else [tip]
    if shapes and "box" in label.tools and any(shape.type != "line" for shape in shapes):
        return [_build_median_box([compute_bounds(shape) for shape in shapes], **fields), *annotated_tips]
    tolerance_px = SAME_PATH_TOLERANCE * max(metadata.rows, metadata.columns)
    paths = [
        device.path
        for device in group
        if device.path is not None and _is_covered_by_path(device.shape, device.path, tolerance_px)
    ]
    if paths:
        endpoint = compute_median_point([device.path[-1] for device in group if device.path is not None])
        path = compute_mean_centreline(paths, tip=endpoint, tolerance_px=tolerance_px)
        width = median(shape.width or DEFAULT_LINE_WIDTH for shape in shapes)
        return [Shape(type="line", points=path.tolist(), width=width, **fields), *annotated_tips]
    # No reader's centreline covers their mask, so the medoid mask is used.
    masks = [shape.rle for shape in shapes if shape.rle]
    medoid = max(masks, key=lambda mask: sum(compute_dice(mask, other) for other in masks), default=None)
    return [Shape(type="mask", rle=medoid, **fields), tip] if medoid else [tip]


def _is_covered_by_path(shape: Shape | None, path: Polyline, tolerance_px: float) -> bool:
    """Return whether `shape` lies within `tolerance_px` of `path`. A coiled or doubled-back mask may not."""
    if not (shape and shape.rle):
        return True
    pixels = np.column_stack(shape.rle.get_pixel_coordinates())
    sample = pixels[:: max(len(pixels) // PATH_SAMPLE_COUNT, 1)].astype(float)
    distances = compute_distances_to_path(sample, resample_path(path, PATH_SAMPLE_COUNT))
    return bool(np.mean(distances > tolerance_px) < MAX_UNCOVERED_FRACTION)


def build_carina_shapes(reads: Sequence[Anatomy], carina_shapes: Sequence[Shape]) -> list[Shape]:
    """Return the carina if at least half of `reads` have one: a box if all drew a box, or else a point."""
    landmarks = [read.carina for read in reads if read.carina]
    if 2 * len(landmarks) < len(reads):
        return []
    carina = compute_median_landmark(landmarks)
    boxes = [compute_bounds(shape) for shape in carina_shapes if shape.type != "point"]
    if not carina.point or len(boxes) != len(carina_shapes) or len(boxes) < len(landmarks):
        return [_build_point_shape("carina", carina)]
    # The centre is the measured point, so the box has the median size about the median centre.
    half_size = np.median([(box.right - box.left, box.bottom - box.top) for box in boxes], axis=0) / 2
    box = Box.from_points([carina.point - half_size, carina.point + half_size])
    return [_build_median_box([box], label="carina", attributes={"visibility": carina.visibility})]


def build_trachea_shapes(reads: Sequence[Anatomy], metadata: ImageMetadata) -> list[Shape]:
    """Return the majority mask of the trachea if at least half of `reads` have one."""
    size = (metadata.rows, metadata.columns)
    masks = [rasterise_shape(read.trachea, size) for read in reads if read.trachea]
    masks = [mask for mask in masks if mask.compute_area()]
    if 2 * len(masks) < len(reads):
        return []
    majority = vote_masks(masks)
    return [Shape(label="trachea", type="mask", rle=majority)] if majority.compute_area() else []


def _build_median_box(boxes: Sequence[Box], **fields: Any) -> Shape:
    top_left = compute_median_point([(box.left, box.top) for box in boxes])
    bottom_right = compute_median_point([(box.right, box.bottom) for box in boxes])
    return Shape(type="box", points=[top_left, bottom_right], **fields)


def _build_point_shape(label: str, landmark: Landmark, object_id: int | None = None) -> Shape:
    points = [landmark.point] if landmark.point else []
    return Shape(
        label=label,
        type="point",
        points=points,
        object=object_id,
        attributes={"visibility": landmark.visibility},
    )
