"""Fitting of a roughly drawn contour to the vein's walls, from which the tracker learns."""

import numpy as np
from numpy.typing import NDArray

from inference.imaging.video.clips import FrameArray
from inference.ultrasound.measurement.calipers import Floats, compute_normals
from inference.ultrasound.tracking.deformation import DeformationModel
from inference.ultrasound.tracking.ray_profiles import (
    CENTRE_INDEX,
    DISPLACEMENTS,
    EDGE_BLUR_STEPS,
    OFFSETS,
    build_circular_blur,
    compute_edge_strength,
    compute_ray_step,
    compute_wall_contrast,
    sample_profiles,
)

DISPLACEMENT_PENALTY, ROUGHNESS_PENALTY = 0.0012, 0.02
"""Quadratic penalties on a point's displacement, and on its difference from its neighbour's."""


def snap_to_walls(pixels: FrameArray, contour: Floats) -> Floats:
    """Return `contour` with each point moved along its normal to the nearest wall, if there is one."""
    model, normals, wide_blur = (
        DeformationModel(contour),
        compute_normals(contour),
        build_circular_blur(len(contour), 1.5),
    )
    step = compute_ray_step(model.width, pixels)
    profiles, midline_distances = (
        sample_profiles(pixels, contour, normals, step),
        model.compute_midline_distances(normals, step),
    )
    is_inside = (np.minimum(-1.3 * midline_distances, -1)[:, None] <= OFFSETS) & (OFFSETS <= 0)
    sorted_intensities = np.sort(np.where(is_inside, wide_blur @ profiles, np.inf), axis=1)
    lumen = wide_blur @ sorted_intensities[np.arange(len(contour)), is_inside.sum(axis=1) // 5]
    lumen = np.minimum(lumen, np.percentile(lumen, 70))
    tissue = np.percentile(profiles[:, CENTRE_INDEX + 1 :], 60, axis=1)
    contrast = 0.9 * compute_wall_contrast(tissue - lumen, model.midline_offsets)
    normalized_profiles = np.clip((profiles - lumen[:, None]) / contrast[:, None], -0.1, 1.1)
    scores = (
        build_circular_blur(len(contour), 0.7) @ compute_edge_strength(normalized_profiles, midline_distances)
        - DISPLACEMENT_PENALTY * DISPLACEMENTS**2
    )
    displacements = build_circular_blur(len(contour), 0.8) @ DISPLACEMENTS[_find_optimal_closed_path(scores)]
    # Bright tissue blurs into the lumen, so the wall lies at the edge or a little outside it.
    displacements -= np.clip(displacements, -EDGE_BLUR_STEPS, 0)
    displacements *= np.clip(np.abs(displacements) - 0.5, 0, 1)
    return np.asarray(contour + (step * displacements)[:, None] * normals)


def _find_optimal_closed_path(scores: Floats) -> NDArray[np.int64]:
    """Return each point's index in `DISPLACEMENTS` that maximises the total of `scores` minus roughness.

    Viterbi decoding runs twice around the contour, so that the path closes.
    """
    costs, totals, backpointers = (
        ROUGHNESS_PENALTY * (DISPLACEMENTS[:, None] - DISPLACEMENTS) ** 2,
        np.zeros(len(DISPLACEMENTS)),
        [],
    )
    for point_scores in np.vstack([scores, scores]):
        candidate_totals = totals - costs
        backpointers.append(candidate_totals.argmax(axis=1))
        totals = candidate_totals.max(axis=1) + point_scores
    path = [int(totals.argmax())]
    for backpointer in backpointers[:0:-1]:
        path.append(int(backpointer[path[-1]]))
    half = len(scores) // 2
    return np.roll(path[::-1][half : half + len(scores)], half)
