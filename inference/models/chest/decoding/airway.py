"""Decoding of the endotracheal tube, the trachea and the carina from probability maps."""

import cv2
import numpy as np
from numpy.typing import NDArray

from inference.common.arrays import FloatImage
from inference.models.chest.channels import OutputChannel
from inference.models.chest.decoding.catheters import DeviceCandidate
from inference.models.chest.preprocessing import find_peaks
from inference.protocols.chest.base import NOMINAL_IMAGE_SIZE_MM
from inference.shapes.geometry import Polyline

MIN_TUBE_LENGTH_MM, EVIDENCE_LENGTH_MM = 30.0, 85.0
MIN_MARGIN_BELOW_CARINA_MM = 25.0


def find_carina(maps: FloatImage, image: FloatImage) -> tuple[Polyline, float]:
    """Return the carina's (x, y) in `maps`, which are half the size of `image`, and its confidence."""
    px_per_mm = max(maps.shape[1:]) / NOMINAL_IMAGE_SIZE_MM
    carina, peak_score = find_peaks(maps[OutputChannel.CARINA], 9 * px_per_mm, 1)[0]
    # If the image ends above the carina, the network predicts one at the end of the visible trachea.
    row = round(2 * (carina[1] + MIN_MARGIN_BELOW_CARINA_MM * px_per_mm))
    return carina, peak_score if row < len(image) and np.ptp(image[row]) > 0.02 else 0.0


def find_tube(maps: FloatImage, carina: Polyline) -> list[DeviceCandidate]:
    """Return the most probable tube, or an empty list. Evidence of a tracheostomy lowers its confidence."""
    px_per_mm = max(maps.shape[1:]) / NOMINAL_IMAGE_SIZE_MM
    y, x = np.ogrid[: maps.shape[1], : maps.shape[2]]
    # This excludes hoses and drains away from the airway. The region widens to allow for a turned head.
    airway_region = (np.abs(x - carina[0]) < 35 * px_per_mm + 0.4 * np.abs(y - carina[1])) & (
        y < carina[1] + 70 * px_per_mm
    )
    tube, tracheostomy = (
        maps[OutputChannel.TUBE] * airway_region,
        maps[OutputChannel.TRACHEOSTOMY] * airway_region,
    )
    combined = np.maximum(tube, tracheostomy)
    mask = cv2.dilate(
        (combined > 0.15).astype(np.uint8), np.ones((2 * round(8 * px_per_mm) + 1, 3), np.uint8)
    )
    component_count, component_labels = cv2.connectedComponents(mask)
    if component_count == 1:
        return []
    component_mask = (
        component_labels == 1 + np.bincount(component_labels.ravel().astype(int), tube.ravel())[1:].argmax()
    )
    tube_profile, tracheostomy_profile = (tube * component_mask).max(axis=1), tracheostomy.max(axis=1)
    if tube_profile.max() < 0.1:
        return []
    tube_fraction = tube_profile.sum() / (tube_profile.sum() + tracheostomy_profile.sum())

    component = combined * component_mask
    rows = np.flatnonzero(component.max(axis=1) > 0.4 * component.max())
    path = np.column_stack(
        [component[rows] ** 2 @ np.arange(component.shape[1]) / (component[rows] ** 2).sum(axis=1), rows]
    )
    # The tip heatmap is more precise, and the end of the tube's map selects among its peaks.
    tip_prior = np.exp(
        -0.5 * (((x - path[-1, 0]) / (12 * px_per_mm)) ** 2 + ((y - path[-1, 1]) / (22 * px_per_mm)) ** 2)
    )
    tip, peak_score = find_peaks(
        (maps[OutputChannel.AIRWAY_TIP] * tip_prior).astype(np.float32), 6 * px_per_mm, 1
    )[0]
    if peak_score < 0.03:
        tip = path[-1]
    # A tube enters through the mouth, so it must be visible above its tip, up to the image's edge.
    bottom_row = max(int(min(tip[1], path[-1, 1])), round(MIN_TUBE_LENGTH_MM * px_per_mm))
    upper_profile = tube_profile[max(bottom_row - round(EVIDENCE_LENGTH_MM * px_per_mm), 0) : bottom_row]
    evidence = np.sort(upper_profile)[len(upper_profile) // 3 :].mean()
    # The exponent puts 0.5 slightly above the scores of the validation images that have no tube.
    confidence = float((evidence * min(1.25 * tube_fraction, 1) * min(0.75 + peak_score / 2, 1)) ** 0.6)
    upper_path = path[path[:, 1] < tip[1] - 1]
    return [
        DeviceCandidate(
            np.vstack([upper_path if len(upper_path) else tip - (0, 2 * px_per_mm), tip]),
            confidence,
            peak_score,
        )
    ]


def build_trachea_mask(trachea: FloatImage, size: tuple[int, int]) -> NDArray[np.uint8] | None:
    """Return the largest connected component of the probability map `trachea`, as a mask of `size`."""
    component_count, component_labels, stats, _ = cv2.connectedComponentsWithStats(
        (trachea > 0.4).astype(np.uint8)
    )
    if component_count == 1:
        return None
    largest_component = (component_labels == 1 + stats[1:, cv2.CC_STAT_AREA].argmax()).astype(np.uint8)
    probabilities = (trachea * cv2.dilate(largest_component, np.ones((3, 3), np.uint8)) * 255).astype(
        np.uint8
    )
    return np.asarray(cv2.resize(probabilities, size[::-1], interpolation=cv2.INTER_LINEAR) > 102).view(
        np.uint8
    )
