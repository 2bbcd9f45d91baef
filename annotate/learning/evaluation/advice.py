"""Advice on whether to activate a model version, from a paired comparison with another."""

from enum import StrEnum
from typing import NamedTuple

from annotate.learning.models import Evaluation, ModelVersion
from inference.metrics.scores import DECISIVE_METRICS, ModelComparison, ScoreDifference


class Severity(StrEnum):
    """The CSS class of the notice that shows the advice."""

    NEUTRAL = ""
    SUCCESS = "success"
    WARNING = "warning"
    ERROR = "error"


class Advice(NamedTuple):
    severity: Severity
    text: str

    @property
    def is_worse(self) -> bool:
        return self.severity is Severity.ERROR


def build_activation_advice(comparison: ModelComparison, baseline: ModelVersion) -> Advice:
    """Summarise `comparison`, which compares a version with `baseline`."""
    name = baseline.inline_name
    if comparison.regressions:
        return Advice(Severity.ERROR, f"Worse than {name} at: {_format_titles(comparison.regressions)}.")
    changes = [change for change in comparison.changes if change.name in DECISIVE_METRICS]
    if improvements := [change for change in changes if change.verdict == "better"]:
        return Advice(Severity.SUCCESS, f"Better than {name} at: {_format_titles(improvements)}.")
    nonzero_changes = [change for change in changes if change.value]
    regressions = [change for change in nonzero_changes if (change.value > 0) == change.lower_is_better]
    if 2 * len(regressions) > len(nonzero_changes):
        text = f"It may be worse than {name}, though that could be chance: {_format_titles(regressions)}."
        return Advice(Severity.WARNING, text)
    return Advice(Severity.NEUTRAL, f"No clear difference from {name} on these films.")


def get_activation_advice(version: ModelVersion, active_version: ModelVersion) -> Advice:
    """Return advice from the latest evaluation of both versions, whichever of them was its baseline."""
    if active_version.is_none:
        return Advice(Severity.NEUTRAL, "No model is active yet, so there is none to compare it with.")
    versions = [version, active_version]
    evaluation = Evaluation.objects.filter(version__in=versions, baseline__in=versions).order_by("id").last()
    comparison = evaluation.comparison if evaluation else None
    if not (evaluation and comparison):
        text = f"It has not been compared with {active_version.inline_name} on held-out patients."
        return Advice(Severity.WARNING, text)
    if evaluation.version_id != version.pk:
        comparison = ModelComparison(changes=[_negate_difference(change) for change in comparison.changes])
    return build_activation_advice(comparison, active_version)


def _negate_difference(change: ScoreDifference) -> ScoreDifference:
    low, high = (None if bound is None else -bound for bound in (change.high, change.low))
    return change.model_copy(update={"value": -change.value, "low": low, "high": high})


def _format_titles(changes: list[ScoreDifference]) -> str:
    """Join the distinct titles of `changes`. A metric has the same title in millimetres and in pixels."""
    return "; ".join(dict.fromkeys(change.title[0].lower() + change.title[1:] for change in changes))
