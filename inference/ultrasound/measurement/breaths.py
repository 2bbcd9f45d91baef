"""Detection of breaths in a vein's size curve."""

from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from inference.ultrasound.measurement.calipers import Floats

SMOOTHING_SIGMA_S = 0.25
"""Gaussian sigma that removes cardiac pulsation and preserves breathing."""
MIN_SWING_FRACTION = 0.35
"""The reversal that counts as a breath, as a fraction of the curve's range."""
RESAMPLING_RATE_HZ = 30
MIN_FRAMES_TO_FILTER = 12


class Breath(NamedTuple):
    widest: int
    narrowest: int
    """Both fields are row indices in the curve."""


def suppress_spikes(frames: NDArray[np.int64], sizes: Floats) -> Floats:
    """Return `sizes` with each value clipped to its 3-frame median, plus a tolerance from the local slope.

    A plain median filter would also remove single-frame outliers, but it attenuates a sniff.
    """
    if len(sizes) < MIN_FRAMES_TO_FILTER:
        return sizes
    centre_indices = np.clip(np.arange(len(sizes)), 1, len(sizes) - 2)
    medians = np.median([sizes[centre_indices - 1], sizes[centre_indices], sizes[centre_indices + 1]], axis=0)
    steps = np.pad(np.abs(np.diff(sizes)), 2, mode="reflect")
    tolerances = 0.6 * np.minimum(steps[:-3], steps[3:])
    clipped_sizes = np.clip(sizes, medians - tolerances, medians + tolerances)
    return np.where(frames[centre_indices + 1] - frames[centre_indices - 1] <= 4, clipped_sizes, sizes)


def find_breaths(times: Floats, sizes: Floats) -> list[Breath]:
    """Return each complete narrowing of `sizes`, paired with the adjacent maximum."""
    if len(sizes) < 3:
        return []
    grid = np.linspace(
        times[0], times[-1], int(np.clip((times[-1] - times[0]) * RESAMPLING_RATE_HZ, 3, 100_000))
    )
    resampled = np.interp(grid, times, sizes)[None]
    smoothed = cv2.GaussianBlur(
        resampled, (0, 0), SMOOTHING_SIGMA_S * RESAMPLING_RATE_HZ, borderType=cv2.BORDER_REFLECT
    )[0]
    extrema = _find_extrema(smoothed.tolist(), MIN_SWING_FRACTION * float(np.ptp(smoothed)))
    extremum_rows = np.searchsorted(times, grid[extrema]).clip(max=len(times) - 1)
    breaths = []
    for (before, trough), (_, after) in pairwise(pairwise(range(len(extrema)))):
        if smoothed[extrema[trough]] > smoothed[extrema[before]]:
            continue
        start_row, trough_row, end_row = extremum_rows[before], extremum_rows[trough], extremum_rows[after]
        narrowest = start_row + int(sizes[start_row : end_row + 1].argmin())
        # The true maximum may lie slightly beyond the smoothed curve's peak.
        start, stop = (
            max(start_row - (trough_row - start_row) // 2, 0),
            end_row + (end_row - trough_row) // 2 + 1,
        )
        breaths.append(Breath(int(start + sizes[start:stop].argmax()), int(narrowest)))
    return breaths


def _find_extrema(curve: list[float], min_swing: float) -> list[int]:
    """Return the indices of alternating peaks and troughs that differ by at least `min_swing`."""
    extrema: list[int] = []
    peak_index = trough_index = direction = 0
    for index, value in enumerate(curve):
        if value > curve[peak_index]:
            peak_index = index
        if value < curve[trough_index]:
            trough_index = index
        if direction >= 0 and value < curve[peak_index] - min_swing:
            extrema.append(peak_index)
            direction, trough_index = -1, index
        elif direction <= 0 and value > curve[trough_index] + min_swing:
            extrema.append(trough_index)
            direction, peak_index = 1, index
    if extrema:
        extrema.append(peak_index if direction > 0 else trough_index)
    return extrema
