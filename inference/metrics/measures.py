"""The `Measure` type, and the measures and helpers that several media types share."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from inference.metrics.bootstrap import MEAN, MEDIAN, RMSE, Statistic
from inference.metrics.estimate import Unit
from inference.metrics.proportions import PROPORTION
from inference.protocols.comparison import ClipComparison, Comparison, RadiographComparison

TOLERANCE_MM = 10.0
PRESENCE_GROUP = "Finding the device"
OVERLAP_GROUP = "Overlap"

type Observer[ComparisonT] = Callable[[ComparisonT], Iterable[float | tuple[float, ...] | None]]
"""Returns the observations that one comparison contributes to a measure. None is skipped."""
type BinaryOutcome[ComparisonT] = Callable[[ComparisonT], tuple[bool, bool] | None]
"""Returns the reference label and the predicted label of one image, or None if the reference is unknown."""

# The name suffix and title of each measure of a diagnostic test, and the label that it is conditional on.
_DIAGNOSTIC_MEASURES: tuple[tuple[str, str, Literal["reference", "prediction"], bool], ...] = (
    ("sensitivity", "sensitivity", "reference", True),
    ("specificity", "specificity", "reference", False),
    ("ppv", "positive predictive value", "prediction", True),
    ("npv", "negative predictive value", "prediction", False),
)


@dataclass(frozen=True)
class Measure[ComparisonT: Comparison = Any]:
    """A metric: a `statistic` of the observations from comparisons that have the reference read first."""

    name: str
    title: str
    group: str
    unit: Unit
    statistic: Statistic
    get_observations: Observer[ComparisonT]
    lower_is_better: bool | None = False


def build_presence_measures() -> Iterator[Measure[Comparison]]:
    """Yield the detection rate and the false positive rate."""

    def get_false_positives(comparison: Comparison) -> list[bool]:
        reference_count, predicted_count = comparison.devices
        return [] if reference_count or comparison.abstained else [predicted_count > 0]

    get_detections = _build_accuracy_observer(_get_presence_outcome, "reference", True)
    yield Measure(
        "found", "Found, of films with a device", PRESENCE_GROUP, "share", PROPORTION, get_detections
    )
    yield Measure(
        "falsely_found",
        "Falsely found, of films with none",
        PRESENCE_GROUP,
        "share",
        PROPORTION,
        get_false_positives,
        lower_is_better=True,
    )


def build_presence_diagnostic_measures() -> list[Measure[Comparison]]:
    """Return the specificity and predictive values of presence. Its sensitivity is the "found" measure."""
    measures = build_diagnostic_measures("presence", "Presence", PRESENCE_GROUP, _get_presence_outcome)
    return [measure for measure in measures if measure.name != "presence_sensitivity"]


def _get_presence_outcome(comparison: Comparison) -> tuple[bool, bool]:
    return comparison.devices[0] > 0, comparison.devices[1] > 0


def _build_accuracy_observer[ComparisonT: Comparison](
    get_outcome: BinaryOutcome[ComparisonT], condition: Literal["reference", "prediction"], label: bool
) -> Observer[ComparisonT]:
    """Return an observer of whether the prediction is correct, on images whose `condition` has `label`."""

    def get_observations(comparison: ComparisonT) -> list[bool]:
        outcome = get_outcome(comparison)
        if outcome is None:
            return []
        reference = outcome[0]
        prediction = None if comparison.abstained else outcome[1]
        conditioning_label = reference if condition == "reference" else prediction
        return [reference == prediction] if conditioning_label == label else []

    return get_observations


def build_diagnostic_measures[ComparisonT: Comparison](
    name: str, title: str, group: str, get_outcome: BinaryOutcome[ComparisonT]
) -> Iterator[Measure[ComparisonT]]:
    """Yield the sensitivity, specificity and predictive values of the labels from `get_outcome`."""
    for suffix, suffix_title, condition, label in _DIAGNOSTIC_MEASURES:
        observer = _build_accuracy_observer(get_outcome, condition, label)
        yield Measure(f"{name}_{suffix}", f"{title}, {suffix_title}", group, "share", PROPORTION, observer)


def build_error_measures[ComparisonT: Comparison](
    name: str, title: str, group: str, unit: Unit, get_errors: Observer[ComparisonT]
) -> Iterator[Measure[ComparisonT]]:
    """Yield the mean, median and RMSE of the absolute errors from `get_errors`."""
    for statistic_title, statistic in (("mean", MEAN), ("median", MEDIAN), ("RMSE", RMSE)):
        key = f"{name}_{statistic_title.lower()}_{unit}"
        yield Measure(
            key, f"{title}, {statistic_title}", group, unit, statistic, get_errors, lower_is_better=True
        )


def build_overlap_measures() -> Iterator[Measure[RadiographComparison | ClipComparison]]:
    """Yield the mean Dice and box IoU of matched objects."""

    def get_dice_values(comparison: RadiographComparison | ClipComparison) -> list[float | None]:
        return [pair.dice for pair in comparison.pairs]

    def get_box_ious(comparison: RadiographComparison | ClipComparison) -> list[float | None]:
        return [pair.box_iou for pair in comparison.pairs]

    yield Measure("dice", "Dice, mean", OVERLAP_GROUP, "", MEAN, get_dice_values)
    yield Measure("box_iou", "Box IoU, mean", OVERLAP_GROUP, "", MEAN, get_box_ious)


def compute_distance_error_mm(comparison: Comparison) -> float | None:
    """Return the absolute error of the tip-to-carina distance, or None unless both reads measure it."""
    if not isinstance(comparison, RadiographComparison):
        return None
    reference_mm, predicted_mm = comparison.value_mm
    return None if reference_mm is None or predicted_mm is None else abs(predicted_mm - reference_mm)


def is_landmark_missing(comparison: Comparison) -> bool:
    """Return whether the second read omits, or only estimates, a tip or carina that the first has as seen."""
    if not isinstance(comparison, RadiographComparison):
        return False
    scored_tip_count = sum(pair.tip_error is not None for pair in comparison.pairs)
    reference_mm, predicted_mm = comparison.value_mm
    return scored_tip_count < comparison.seen_tips[0] or (reference_mm is not None and predicted_mm is None)


def is_within_tolerance(comparison: Comparison) -> bool:
    """Return whether every difference is under `TOLERANCE_MM` and no landmark is missing."""
    return comparison.size < TOLERANCE_MM and not is_landmark_missing(comparison)
