"""Converts device paths and landmarks to the shapes of a chest protocol."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from inference.imaging.types import ImageMetadata
from inference.protocols.chest.base import ChestProtocol
from inference.shapes.geometry import Box, Polyline, smooth_path
from inference.shapes.masks import Rle
from inference.shapes.shape import AnnotationSet, Point

CARINA_BOX_FRACTION = 0.05
"""The side of a carina box, as a fraction of the mean image side. The published tube study uses it."""


@dataclass(frozen=True)
class DevicePath:
    """The centreline and width of one device, in pixels."""

    path: Polyline
    """The points from entry to tip."""
    width: float
    attributes: Mapping[str, Any]


def build_annotations(
    protocol: ChestProtocol,
    metadata: ImageMetadata,
    device_paths: list[DevicePath],
    carina: Point,
    trachea: NDArray[np.uint8] | None,
) -> AnnotationSet:
    """Return the annotations of `device_paths`, `carina` and `trachea`, each with its label's first tool."""
    tools = {label.name: label.tools[0] for label in protocol.labels}
    max_coordinates = np.array([metadata.columns, metadata.rows]) - 1
    shapes: list[dict[str, Any]] = []

    def add_shape(label: str, points: Any, **fields: Any) -> None:
        clipped_points = np.clip(np.asarray(points, float), 0, max_coordinates).round(1).tolist()
        shapes.append({"label": label, "type": tools[label], "points": clipped_points, **fields})

    for object_id, device in enumerate(device_paths, 1):
        device_fields = {"object": object_id, "attributes": dict(device.attributes)}
        if tools[protocol.device_label] == "box":
            box = Box.from_points(device.path)
            corners = [
                (box.left - device.width / 2, box.top),
                (box.right + device.width / 2, device.path[-1, 1]),
            ]
            add_shape(protocol.device_label, corners, **device_fields)
        else:
            path = cv2.approxPolyDP(
                device.path.astype(np.float32), max(max_coordinates) / 1500, closed=False
            )[:, 0]
            points = [*path[: max(len(path) - 1, 1)], device.path[-1]]
            add_shape(protocol.device_label, points, width=round(max(device.width, 1.0), 1), **device_fields)
        add_shape("tip", device.path[-1:], object=object_id)
    # The box shrinks at the image border, because its centre is the measured point.
    half_size = min(
        CARINA_BOX_FRACTION * (metadata.rows + metadata.columns) / 4, *carina, *(max_coordinates - carina)
    )
    add_shape("carina", np.add(carina, [[-half_size], [half_size]]) if tools["carina"] == "box" else [carina])
    if "trachea" in tools and trachea is not None and trachea.any():
        left, top, width, height = cv2.boundingRect(trachea)
        patch = trachea[top : top + height, left : left + width]
        rle = Rle.from_patch(patch, left=left, top=top, size=(metadata.rows, metadata.columns))
        shapes.append({"label": "trachea", "type": "mask", "rle": rle})
    answers = {"device": "present" if device_paths else "absent"}
    return protocol.assign_object_ids(AnnotationSet.parse({"shapes": shapes, "answers": answers}))


def rasterise_trachea(centreline: Polyline, mm_per_px: float, size: tuple[int, ...]) -> NDArray[np.uint8]:
    """Return a mask of a normal-width trachea and main bronchi. `centreline` ends at the carina."""
    mask = np.zeros(size, np.uint8)
    carina = centreline[-1]
    bifurcation = carina + np.array([0, -11]) / mm_per_px
    trunk = smooth_path(
        np.vstack([centreline[centreline[:, 1] < bifurcation[1] - 8 / mm_per_px], bifurcation])
    )
    bronchi = [np.array([bifurcation, carina + np.array(end) / mm_per_px]) for end in ((-19, 13), (27, 14))]
    for path, width_mm in ((trunk, 17), (bronchi[0], 13), (bronchi[1], 12)):
        cv2.polylines(mask, [path.round().astype(np.int32)], False, 255, max(round(width_mm / mm_per_px), 1))
    return mask
