"""Rendering of tracked contours on a grid of frames."""

import cv2
import numpy as np

from inference.imaging.types import GrayscaleImage
from inference.imaging.video.clips import Clip, FrameArray
from inference.models.chest.overlay import render_overlay
from inference.protocols.ivc import IVC
from inference.shapes.shape import AnnotationSet

TILE_COUNT, TILES_PER_ROW = 12, 4


def render_contact_sheet(clip: Clip, annotations: AnnotationSet) -> FrameArray:
    """Return an RGB grid of up to `TILE_COUNT` evenly spaced frames of `clip`, with their contours."""
    frames, shapes, tiles = clip.as_frame_sequence(), IVC.get_all_shapes(annotations, clip.metadata), []
    for frame_index in np.unique(np.linspace(0, len(frames) - 1, TILE_COUNT, dtype=int)).tolist():
        frame_shapes = [shape for shape in shapes if shape.frame == frame_index]
        tile = render_overlay(
            GrayscaleImage(frames[frame_index], (0, 255), clip.metadata),
            AnnotationSet(shapes=frame_shapes),
            IVC,
            image_size=520,
        )
        caption = f"Frame {frame_index}"
        if any(shape.attributes.get("unsure") for shape in frame_shapes):
            caption += ", unsure"
        tiles.append(cv2.putText(tile, caption, (8, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (235, 235, 235)))
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % min(TILES_PER_ROW, len(tiles)))
    rows = [np.hstack(tiles[start : start + TILES_PER_ROW]) for start in range(0, len(tiles), TILES_PER_ROW)]
    return np.asarray(np.vstack(rows), np.uint8)
