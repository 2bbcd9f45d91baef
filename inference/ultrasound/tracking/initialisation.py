"""Initialisation of a contour from a detection box, and a check that it can be a vessel."""

import cv2
import numpy as np

from inference.imaging.video.clips import FrameArray
from inference.shapes.geometry import Box
from inference.shapes.tracks import resample_contour
from inference.ultrasound.measurement.calipers import Floats, compute_normals
from inference.ultrasound.tracking.deformation import DeformationModel
from inference.ultrasound.tracking.ray_profiles import (
    CENTRE_INDEX,
    EDGE_WINDOW,
    compute_ray_step,
    sample_profiles,
)

PATCH_SIZE = 128
MIN_WALL_CONTRAST, MIN_TISSUE_CHANGE = 6, 0.5
"""In grey levels: the minimum contrast of a wall, and the change between frames that static text lacks."""


def segment_box(pixels: FrameArray, box: Box) -> Floats:
    """Return the contour of the dark region that best fills `box`, or else its inscribed ellipse."""
    size = np.maximum([box.right - box.left, box.bottom - box.top], 2.0)
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    best_contour, best_score = box.centre + np.column_stack([np.cos(angles), np.sin(angles)]) * size / 2, 0.0
    # The open ends of a long view are cut at the box. Above and below, the box may be a little tight.
    margin, scale = np.array([0.02 if size[0] > 2 * size[1] else 0.12, 0.12]) * size, PATCH_SIZE / size.max()
    corner = np.array(box[:2]) - margin - 6 / scale
    to_patch = np.column_stack([np.eye(2) * scale, -corner * scale])
    blurred = cv2.GaussianBlur(pixels, (0, 0), max(min(pixels.shape) / 300, 0.8 / scale))
    shape = np.maximum((size + 2 * margin) * scale + 12, 13).astype(int).tolist()
    patch = cv2.warpAffine(blurred, to_patch, shape, borderMode=cv2.BORDER_REPLICATE)
    target = Box.from_points((np.reshape(box, (2, 2)) - corner) * scale)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (int(np.clip(size.min() * scale / 7, 3, 9)) | 1,) * 2)
    for level in np.unique(np.percentile(patch[6:-6, 6:-6], np.arange(8, 72, 4))):
        dark_mask = np.pad(patch[6:-6, 6:-6] <= level, 6).astype(np.uint8)
        dark_mask = np.asarray(cv2.morphologyEx(dark_mask, cv2.MORPH_OPEN, disc), np.uint8)
        for contour in cv2.findContours(dark_mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
            if (iou := Box.from_points(contour[:, 0], 0.5).compute_iou(target)) < 0.2:
                continue
            region_mask = cv2.drawContours(np.zeros_like(dark_mask), [contour], 0, 1, -1)
            outer_band = cv2.dilate(region_mask, disc) - region_mask
            inner_band = region_mask - cv2.erode(region_mask, disc)
            edge_contrast = cv2.mean(patch, outer_band)[0] - cv2.mean(patch, inner_band)[0]
            solidity = cv2.contourArea(contour) / max(cv2.contourArea(cv2.convexHull(contour)), 1)
            if (
                score := iou * solidity * edge_contrast / (cv2.mean(patch, region_mask)[0] + 40)
            ) > best_score:
                best_contour, best_score = contour[:, 0] / scale + corner, score
    outline = resample_contour(best_contour)
    return resample_contour((np.roll(outline, 1, axis=0) + 2 * outline + np.roll(outline, -1, axis=0)) / 4)


def has_tissue_on_both_sides(pixels: FrameArray, other_pixels: FrameArray, contour: Floats) -> bool:
    """Return whether `contour` has moving tissue on both sides, comparing `pixels` with `other_pixels`.

    This rejects the edge of a large dark area, and the gap between the scan and a caption.
    """
    model, normals = DeformationModel(contour), compute_normals(contour)
    profiles, other_profiles = (
        sample_profiles(frame, contour, normals, compute_ray_step(model.width, pixels))
        for frame in (pixels, other_pixels)
    )
    wall_contrast = profiles[:, CENTRE_INDEX : CENTRE_INDEX + 2 * EDGE_WINDOW].max(axis=1) - np.percentile(
        profiles[:, CENTRE_INDEX - EDGE_WINDOW], 30
    )
    change = np.abs(profiles - other_profiles)[:, CENTRE_INDEX:].mean(axis=1)
    is_frozen, alignment = (
        cv2.absdiff(pixels, other_pixels).mean() < MIN_TISSUE_CHANGE / 5,
        normals @ model.cross_axis,
    )
    return all(
        is_on_wall.any()
        and np.median(wall_contrast[is_on_wall]) > MIN_WALL_CONTRAST
        and (is_frozen or np.median(change[is_on_wall]) > MIN_TISSUE_CHANGE)
        for is_on_wall in (alignment > 0.7, alignment < -0.7)
    )
