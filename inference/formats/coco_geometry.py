"""COCO's geometry fields for a shape. The writer emits them, and the reader compares them to detect edits."""

from itertools import pairwise
from typing import Any

from pycocotools import mask as coco_mask

from inference.formats.coordinates import (
    Size,
    build_rectangle,
    to_corner,
)
from inference.shapes.geometry import Box, rasterise_shape
from inference.shapes.shape import Shape

VISIBLE, OCCLUDED = 2, 1
"""Keypoint visibility flags."""


def encode_geometry(shape: Shape, size: Size) -> dict[str, Any]:
    """Return the segmentation, bbox, area and keypoint fields of `shape` in an image of `size`."""
    if shape.type not in ("box", "outline", "point"):
        rle = rasterise_shape(shape, size)
        mask = {"size": list(rle.size), "counts": rle.counts}
        return {
            "segmentation": mask,
            "bbox": coco_mask.toBbox(mask).tolist(),
            "area": int(coco_mask.area(mask)),
        }
    # COCO tools require an area, so a point covers one pixel.
    points = to_corner(shape.points)
    box = Box.from_points(points, margin=0.5 if shape.type == "point" else 0.0)
    polygon = points if shape.type == "outline" else build_rectangle(box[:2], box[2:])
    geometry = {
        "segmentation": [[coordinate for point in polygon for coordinate in point]],
        "bbox": [box.left, box.top, box.right - box.left, box.bottom - box.top],
        "area": abs(sum(a[0] * b[1] - a[1] * b[0] for a, b in pairwise([*polygon, polygon[0]]))) / 2,
    }
    if shape.type == "point":
        visibility = VISIBLE if shape.visibility == "seen" else OCCLUDED
        return geometry | {"keypoints": [*shape.points[0], visibility], "num_keypoints": 1}
    return geometry
