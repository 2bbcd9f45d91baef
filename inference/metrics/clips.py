"""The measures of clip reads: presence, detector boxes, the collapsibility index and overlap."""

from collections.abc import Iterator, Sequence

from inference.metrics.bootstrap import MEAN
from inference.metrics.detection import MEAN_AVERAGE_PRECISION, MIN_CONFIDENCE
from inference.metrics.measures import (
    Measure,
    build_error_measures,
    build_overlap_measures,
    build_presence_diagnostic_measures,
    build_presence_measures,
)
from inference.metrics.proportions import PROPORTION
from inference.protocols.base import Protocol
from inference.protocols.comparison import ClipComparison


def build_clip_measures(protocol: Protocol, _comparisons: Sequence[ClipComparison]) -> list[Measure]:
    """Return the measures of clips, in display order."""
    title = protocol.main_title
    return [
        *build_presence_measures(),
        *build_presence_diagnostic_measures(),
        *_build_detector_measures(),
        *build_error_measures("index_error", f"{title}: error", title, "share", _get_index_errors),
        *build_overlap_measures(),
    ]


def _get_index_errors(comparison: ClipComparison) -> list[float]:
    reference, prediction = comparison.index
    return [] if reference is None or prediction is None else [abs(prediction - reference)]


def _build_detector_measures() -> Iterator[Measure[ClipComparison]]:
    def get_ious(comparison: ClipComparison) -> list[float]:
        return [box.iou for box in comparison.boxes if not box.is_truth and box.confidence >= MIN_CONFIDENCE]

    def get_precision_outcomes(comparison: ClipComparison) -> list[bool]:
        return [iou > 0 for iou in get_ious(comparison)]

    def get_recall_outcomes(comparison: ClipComparison) -> list[bool]:
        hit_count = sum(get_precision_outcomes(comparison))
        reference_count = sum(box.is_truth for box in comparison.boxes)
        return [True] * hit_count + [False] * (reference_count - hit_count)

    group = "The detector, on drawn frames"
    yield Measure(
        "map", "mAP at IoU 0.5", group, "share", MEAN_AVERAGE_PRECISION, lambda comparison: comparison.boxes
    )
    yield Measure("precision", "Precision", group, "share", PROPORTION, get_precision_outcomes)
    yield Measure("recall", "Recall", group, "share", PROPORTION, get_recall_outcomes)
    yield Measure("detector_iou", "IoU, mean, with a false box as 0", group, "", MEAN, get_ious)
