"""Fragmentation of catheter masks, to create training inputs for the joiner network."""

import cv2
import numpy as np
from numpy.random import Generator

from inference.common.arrays import FloatImage
from inference.shapes.geometry import Polyline

PAPER_RADII_PX = (10, 50)
PAPER_IMAGE_SIZE_PX = 1024


def fragment_mask(mask: FloatImage, path: Polyline, rng: Generator, breaks: int) -> FloatImage:
    """Return a copy of `mask` with up to `breaks` discs erased along `path`, but never at its tip.

    `path` runs from entry to tip. The discs have the paper's radii, scaled from 1024 px to the size of
    `mask`.
    """
    result = mask.copy()
    tip_distances = np.hypot(*(path - path[-1]).T)
    is_inside = ((path >= 0) & (path < mask.shape[::-1])).all(axis=1)
    for radius in rng.uniform(*PAPER_RADII_PX, breaks) * max(mask.shape) / PAPER_IMAGE_SIZE_PX:
        centres = path[is_inside & (tip_distances > 1.3 * radius + 3)]
        if len(centres):
            x, y = centres[rng.integers(len(centres))].round().astype(int)
            cv2.circle(result, (x, y), round(radius), 0, -1)
    return result
