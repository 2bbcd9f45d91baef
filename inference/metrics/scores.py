"""Scores a model or a reader against reference reads, and compares two models."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from inference.common.errors import UserError
from inference.imaging.types import MediaType
from inference.metrics.bootstrap import Bootstrap, Sample
from inference.metrics.clips import build_clip_measures
from inference.metrics.estimate import Score, is_defined
from inference.metrics.measures import Measure
from inference.metrics.radiographs import build_radiograph_measures
from inference.metrics.transitions import build_recording_measures
from inference.protocols.base import Protocol
from inference.protocols.comparison import ClipComparison, Comparison, RadiographComparison

PatientComparison = Sequence[tuple[int | str, Comparison]]
"""The patient of each image, with its comparison, in which the reference read is first."""

MEASURE_BUILDERS: dict[MediaType, Callable[[Protocol, Sequence[Any]], list[Measure]]] = {
    MediaType.RADIOGRAPH: build_radiograph_measures,
    MediaType.CLIP: build_clip_measures,
    MediaType.RECORDING: build_recording_measures,
}

# The list is short to limit multiple testing: among dozens of intervals, one would exclude zero by chance.
DECISIVE_METRICS = (
    "found",
    "map",
    "falsely_found",
    "tip_too_many",
    "tip_within_10mm",
    "distance_within_10mm",
    "tip_error_mean_mm",
    "tip_error_mean_px",
    "distance_error_mean_mm",
    "points_near",
    "points_invented",
)


class Scores(BaseModel):
    films: int
    patients: int
    films_without_scale: int
    films_without_class: int
    """The number of images with a device whose reference read has no position class."""
    scores: list[Score]
    """In display order. Undefined scores are omitted."""
    confusion: dict[str, dict[str, int]]
    """Image counts by reference class, then by predicted class, which is "" for none."""

    def get(self, name: str) -> Score | None:
        return next((score for score in self.scores if score.name == name), None)


class ScoreDifference(Score):
    """The candidate's score minus the baseline's."""

    @property
    def verdict(self) -> Literal["better", "worse", "unclear"]:
        if (
            self.lower_is_better is None
            or self.low is None
            or self.high is None
            or self.low <= 0 <= self.high
        ):
            return "unclear"
        return "worse" if (self.low > 0) == self.lower_is_better else "better"


class ModelComparison(BaseModel):
    changes: list[ScoreDifference]

    @property
    def regressions(self) -> list[ScoreDifference]:
        """The `DECISIVE_METRICS` whose whole confidence interval is worse than zero."""
        return [
            change for change in self.changes if change.name in DECISIVE_METRICS and change.verdict == "worse"
        ]

    @property
    def verdict(self) -> Literal["better", "worse", "unclear"]:
        if self.regressions:
            return "worse"
        has_improvement = any(
            change.name in DECISIVE_METRICS and change.verdict == "better" for change in self.changes
        )
        return "better" if has_improvement else "unclear"


def score_films(protocol: Protocol, films: PatientComparison) -> Scores:
    """Return the scores of `films`, which may also be clips or recordings, with intervals over patients."""
    comparisons = [comparison for _, comparison in films]
    bootstrap = Bootstrap([patient for patient, _ in films])
    scores = []
    for measure in MEASURE_BUILDERS[protocol.media_type](protocol, comparisons):
        estimate = measure.statistic.estimate(_collect_sample(measure, films, bootstrap))
        if is_defined(estimate):
            scores.append(Score.from_estimate(estimate, **_get_score_fields(protocol, measure)))
    confusion: dict[str, dict[str, int]] = {}
    unscaled_count = unclassified_count = 0
    for comparison in comparisons:
        if isinstance(comparison, RadiographComparison | ClipComparison) and comparison.unit == "px":
            unscaled_count += 1
        if isinstance(comparison, RadiographComparison) and comparison.position[0]:
            row = confusion.setdefault(comparison.position[0], {})
            predicted_class = comparison.position[1] or ""
            row[predicted_class] = row.get(predicted_class, 0) + 1
        elif comparison.devices[0] > 0:
            unclassified_count += 1
    return Scores(
        films=len(films),
        patients=len({patient for patient, _ in films}),
        films_without_scale=unscaled_count,
        films_without_class=unclassified_count,
        scores=scores,
        confusion=confusion,
    )


def compare_models(
    protocol: Protocol, candidate: PatientComparison, baseline: PatientComparison
) -> ModelComparison:
    """Return the paired differences of `candidate` from `baseline`, which have the same images in order."""
    patients = [patient for patient, _ in candidate]
    if patients != [patient for patient, _ in baseline]:
        raise UserError(
            f"candidate ({len(candidate)} comparisons) and baseline ({len(baseline)}) have different patient "
            "lists. Score both models on the same films, in the same order."
        )
    bootstrap = Bootstrap(patients)
    changes = []
    for measure in MEASURE_BUILDERS[protocol.media_type](
        protocol, [comparison for _, comparison in candidate]
    ):
        estimate = measure.statistic.estimate_difference(
            _collect_sample(measure, candidate, bootstrap), _collect_sample(measure, baseline, bootstrap)
        )
        if is_defined(estimate):
            changes.append(ScoreDifference.from_estimate(estimate, **_get_score_fields(protocol, measure)))
    return ModelComparison(changes=changes)


def _collect_sample(measure: Measure, comparisons: PatientComparison, bootstrap: Bootstrap) -> Sample:
    patients, values = [], []
    for patient, comparison in comparisons:
        for value in measure.get_observations(comparison):
            if value is not None:
                patients.append(patient)
                values.append(value)
    return bootstrap.build_sample(patients, np.array(values))


def _get_score_fields(protocol: Protocol, measure: Measure) -> dict[str, object]:
    return {
        "name": measure.name,
        "title": protocol.substitute_noun(measure.title),
        "group": protocol.substitute_noun(measure.group),
        "unit": measure.unit,
        "lower_is_better": measure.lower_is_better,
    }
