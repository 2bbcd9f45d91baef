"""Rendering of annotations on a radiograph."""

import textwrap

import cv2
import numpy as np
from numpy.typing import NDArray

from inference.imaging.types import GrayscaleImage
from inference.models.chest.preprocessing import build_scale_matrix, compute_input_size, resize_image
from inference.protocols.base import Protocol
from inference.shapes.geometry import has_geometry, transform_points
from inference.shapes.shape import AnnotationSet
from inference.shapes.upright import annotations_to_upright

DEFAULT_OVERLAY_SIZE = 1200


def render_overlay(
    radiograph: GrayscaleImage,
    annotations: AnnotationSet,
    protocol: Protocol,
    caption: str = "",
    image_size: int = DEFAULT_OVERLAY_SIZE,
) -> NDArray[np.uint8]:
    """Return an upright RGB image with square pixels, a longer side of `image_size`, and `caption` below.

    Lines are thin and points are circles, so that they occlude little.
    """
    radiograph, annotations = (
        radiograph.to_upright(),
        annotations_to_upright(annotations, radiograph.metadata),
    )
    size = compute_input_size(radiograph.metadata, image_size)
    canvas = cv2.cvtColor(resize_image(radiograph.apply_window(), size), cv2.COLOR_GRAY2RGB)
    to_canvas = build_scale_matrix(size[1] / radiograph.metadata.columns, size[0] / radiograph.metadata.rows)
    for shape in filter(has_geometry, annotations.shapes):
        colour = tuple(bytes.fromhex(protocol.get_label(shape.label).colour[1:]))
        if shape.rle:
            mask = resize_image(shape.rle.decode() * np.uint8(255), size) > 127
            contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
            cv2.polylines(canvas, contours, True, colour, 1, cv2.LINE_AA)
            continue
        points = transform_points(shape.points, to_canvas).round().astype(np.int32)
        if shape.type == "point":
            cv2.circle(canvas, points[0].tolist(), 9, colour, 2, cv2.LINE_AA)
        elif shape.type == "box":
            cv2.rectangle(canvas, points[0].tolist(), points[1].tolist(), colour, 2)
        else:
            cv2.polylines(canvas, [points], shape.type == "outline", colour, 1, cv2.LINE_AA)
    for line in textwrap.wrap(caption, max((size[1] - 20) // 9, 1))[:6]:
        caption_row = np.zeros((36, size[1], 3), np.uint8)
        cv2.putText(
            caption_row, line, (10, 25), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (235, 235, 235), 1, cv2.LINE_AA
        )
        canvas = np.vstack([canvas, caption_row])
    return np.asarray(canvas, np.uint8)
