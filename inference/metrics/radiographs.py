"""The measures of radiograph reads: presence, distances, overlap and position classes."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from inference.metrics.bootstrap import MEAN, Floats, Statistic, build_sum_statistic
from inference.metrics.measures import (
    OVERLAP_GROUP,
    PRESENCE_GROUP,
    TOLERANCE_MM,
    Measure,
    Observer,
    build_diagnostic_measures,
    build_error_measures,
    build_overlap_measures,
    build_presence_diagnostic_measures,
    build_presence_measures,
    compute_distance_error_mm,
)
from inference.metrics.proportions import PROPORTION
from inference.protocols.base import Protocol
from inference.protocols.comparison import LengthUnit, RadiographComparison

type RadiographMeasure = Measure[RadiographComparison]
type RadiographObserver = Observer[RadiographComparison]


def _compute_f1(outcomes: Floats) -> float:
    from sklearn.metrics import f1_score

    return float(f1_score(*outcomes.T))


_F1_FROM_SUMS = build_sum_statistic(
    lambda outcomes: [outcomes.prod(axis=1), outcomes.sum(axis=1)],
    lambda _, true_positives, positive_labels: 2 * true_positives / positive_labels,
)
F1 = Statistic(_compute_f1, _F1_FROM_SUMS.compute_resampled)
"""Each row holds a reference label and a predicted label, as 1 or 0."""


def build_radiograph_measures(
    protocol: Protocol, comparisons: Sequence[RadiographComparison]
) -> list[Measure]:
    """Return the measures for `comparisons`, in display order."""
    malpositions = {name for name, (_, severity) in protocol.positions.items() if severity in ("warn", "bad")}
    area_labels = sorted({label for comparison in comparisons for label in comparison.area_dice})
    reference_positions = {comparison.position[0] for comparison in comparisons}
    distance_measures = list(_build_distance_measures("mm"))
    tip_measures = [measure for measure in distance_measures if measure.name.startswith("tip_")]
    return [
        *build_presence_measures(),
        _build_extra_tip_measure(),
        *build_presence_diagnostic_measures(),
        *distance_measures,
        *_build_main_distance_measures(protocol),
        *build_overlap_measures(),
        *_build_mask_measures(area_labels),
        *_build_position_measures(protocol, reference_positions, malpositions),
        *(_restrict_to_malpositions(measure, malpositions) for measure in tip_measures),
        *_build_distance_measures("px"),
    ]


def _build_extra_tip_measure() -> RadiographMeasure:
    def get_extra_tips(comparison: RadiographComparison) -> list[bool]:
        reference_count, predicted_count = comparison.devices
        return [predicted_count > reference_count] if reference_count else []

    title = "A tip too many, of films with a device"
    return Measure(
        "tip_too_many", title, PRESENCE_GROUP, "share", PROPORTION, get_extra_tips, lower_is_better=True
    )


def _get_tolerance_outcomes(errors: Iterable[float | None], reference_count: int) -> list[bool]:
    """Return, for each of `reference_count` points, whether it was predicted within `TOLERANCE_MM`."""
    hit_count = sum(error is not None and error < TOLERANCE_MM for error in errors)
    return [True] * hit_count + [False] * (reference_count - hit_count)


def _build_distance_measures(unit: LengthUnit) -> Iterator[RadiographMeasure]:
    """Yield the tip, carina and centreline errors of the comparisons that are in `unit`."""

    def restrict_to_unit(observer: RadiographObserver) -> RadiographObserver:
        return lambda comparison: observer(comparison) if comparison.unit == unit else []

    def get_tip_errors(comparison: RadiographComparison) -> list[float | None]:
        return [pair.tip_error for pair in comparison.pairs]

    group = "Distances" if unit == "mm" else "Films with no scale, in pixels"
    if unit == "mm":
        get_hits = restrict_to_unit(
            lambda comparison: _get_tolerance_outcomes(get_tip_errors(comparison), comparison.seen_tips[0])
        )
        title = f"Tips within {TOLERANCE_MM:.0f} mm, counting missed ones"
        yield Measure("tip_within_10mm", title, group, "share", PROPORTION, get_hits)
    yield from build_error_measures("tip_error", "Tip error", group, unit, restrict_to_unit(get_tip_errors))
    get_carina_errors = restrict_to_unit(lambda comparison: [comparison.carina_error])
    yield from build_error_measures("carina_error", "Carina error", group, unit, get_carina_errors)
    yield Measure(
        f"centreline_mean_{unit}",
        "Centreline distance, mean",
        group,
        unit,
        MEAN,
        restrict_to_unit(lambda comparison: [pair.centreline_distance for pair in comparison.pairs]),
        lower_is_better=True,
    )


def _build_main_distance_measures(protocol: Protocol) -> Iterator[RadiographMeasure]:
    def get_errors(comparison: RadiographComparison) -> list[float | None]:
        return [compute_distance_error_mm(comparison)]

    def get_hits(comparison: RadiographComparison) -> list[bool]:
        return _get_tolerance_outcomes(get_errors(comparison), int(comparison.value_mm[0] is not None))

    group = "Distances"
    yield from build_error_measures(
        "distance_error", f"{protocol.main_title}: error", group, "mm", get_errors
    )
    title = f"{protocol.main_title}: within {TOLERANCE_MM:.0f} mm, counting missed ones"
    yield Measure("distance_within_10mm", title, group, "share", PROPORTION, get_hits)


def _build_mask_measures(area_labels: Iterable[str]) -> Iterator[RadiographMeasure]:
    def get_area_dice(label: str, comparison: RadiographComparison) -> list[float | None]:
        return [comparison.area_dice.get(label)]

    def get_connectivity(comparison: RadiographComparison) -> list[bool | None]:
        return [pair.second_unbroken for pair in comparison.pairs]

    for label in area_labels:
        title = f"Dice of the {label}, mean"
        yield Measure(f"{label}_dice", title, OVERLAP_GROUP, "", MEAN, partial(get_area_dice, label))
    yield Measure(
        "unbroken", "Masks in one unbroken piece", OVERLAP_GROUP, "share", PROPORTION, get_connectivity
    )


def _get_position_outcome(
    positive_classes: Collection[str], comparison: RadiographComparison
) -> tuple[bool, bool] | None:
    """Return whether each read's position is in `positive_classes`. No predicted class is a negative."""
    reference, prediction = comparison.position
    return (reference in positive_classes, prediction in positive_classes) if reference else None


def _build_position_measures(
    protocol: Protocol, reference_positions: Collection[str | None], malpositions: Collection[str]
) -> Iterator[RadiographMeasure]:
    group = "Position class"
    class_names = [name for name in protocol.positions if name in reference_positions]

    def get_correctness(comparison: RadiographComparison) -> list[bool]:
        reference, prediction = comparison.position
        return [reference == prediction] if reference else []

    def get_one_vs_rest_accuracy(comparison: RadiographComparison) -> list[float]:
        reference, prediction = comparison.position
        if not reference:
            return []
        return [float(np.mean([(reference == name) == (prediction == name) for name in class_names]))]

    def get_class_outcomes(name: str, comparison: RadiographComparison) -> list[tuple[bool, bool] | None]:
        return [_get_position_outcome([name], comparison)]

    yield Measure(
        "class_accuracy", "Accuracy, counting missed ones", group, "share", PROPORTION, get_correctness
    )
    title = "Mean one-against-rest accuracy"
    yield Measure("class_one_against_rest", title, group, "share", MEAN, get_one_vs_rest_accuracy)
    for name in class_names:
        title = f"F1 for “{protocol.positions[name][0]}”"
        yield Measure(f"f1_{name}", title, group, "", F1, partial(get_class_outcomes, name))
    get_outcome = partial(_get_position_outcome, malpositions)
    yield from build_diagnostic_measures("malposition", "Malposition", group, get_outcome)
    severe_classes = {name for name in malpositions if protocol.positions[name][1] == "bad"}
    if severe_classes.intersection(class_names):
        get_outcome = partial(_get_position_outcome, severe_classes)
        yield from build_diagnostic_measures("severe", "Severe malposition", group, get_outcome)


def _restrict_to_malpositions(measure: RadiographMeasure, malpositions: Collection[str]) -> RadiographMeasure:
    return replace(
        measure,
        name=f"malpositioned_{measure.name}",
        group="Malpositioned cases only",
        get_observations=lambda comparison: (
            measure.get_observations(comparison) if comparison.position[0] in malpositions else []
        ),
    )
