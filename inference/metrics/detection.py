"""Mean average precision of detected boxes that have been matched to reference boxes."""

import numpy as np

from inference.metrics.bootstrap import Floats, Sample, Statistic

MIN_CONFIDENCE = 0.3
"""The minimum confidence at which a box is displayed and counts towards precision and recall."""
RESAMPLE_BATCH_COUNT = 20


def _compute_mean_average_precision(boxes: Floats, weights: Floats) -> Floats:
    """Return the area under the interpolated precision-recall curve, averaged over the reference views.

    `boxes` has one `EvaluatedBox` in each row. `weights` has shape (boxes, resamples) and gives the number of
    times that each box counts. The result has shape (resamples,).
    """
    views, is_truth, confidences, ious = boxes.T
    precision_sums, view_counts = np.zeros((2, weights.shape[1]))
    for view in np.unique(views[is_truth > 0]):
        reference_counts = weights[(views == view) & (is_truth > 0)].sum(axis=0)
        rows = np.flatnonzero((views == view) & (is_truth == 0))
        # False positives sort first among equal confidences, so that a tie cannot raise the score.
        rows = rows[np.lexsort((ious[rows] > 0, -confidences[rows]))]
        hits = weights[rows] * (ious[rows] > 0)[:, None]
        precision = hits.cumsum(axis=0) / np.maximum(weights[rows].cumsum(axis=0), 1)
        interpolated_precision = np.maximum.accumulate(precision[::-1], axis=0)[::-1]
        precision_sums += (hits * interpolated_precision).sum(axis=0) / np.maximum(reference_counts, 1)
        view_counts += reference_counts > 0
    return np.asarray(np.where(view_counts > 0, precision_sums / np.maximum(view_counts, 1), np.nan))


def _compute_map(boxes: Floats) -> float:
    return float(_compute_mean_average_precision(boxes, np.ones((len(boxes), 1)))[0])


def _compute_resampled_map(sample: Sample) -> Floats:
    batches = np.array_split(sample.draw_counts, RESAMPLE_BATCH_COUNT, axis=1)
    weights = (batch[sample.patient_indices].astype(float) for batch in batches)
    return np.concatenate([_compute_mean_average_precision(sample.values, batch) for batch in weights])


MEAN_AVERAGE_PRECISION = Statistic(_compute_map, _compute_resampled_map)
