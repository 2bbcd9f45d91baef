"""An evaluation's per-case results as a table, for CSV export."""

from collections.abc import Iterator

from annotate.learning.models import Evaluation
from inference.imaging.types import MediaType
from inference.metrics.transitions import get_task_transition_times, get_tool_transition_times
from inference.protocols.comparison import ComparisonRecord, RecordingComparison

CASE_COLUMNS = ("case", "patient", "view", "age_years", "sex", "scanner", "simulated", "unit")
IMAGE_FIELDS = ("subject__pseudonym", "view", "age_years", "sex", "scanner", "simulated")
REFERENCE_COLUMNS = ("true_devices", "true_mm", "true_position")
MODEL_COLUMNS = ("devices", "mm", "position", "tip_error", "carina_error", "centreline_distance", "dice")
REFERENCE, MODEL = 0, 1
"""Indices into the paired fields of a `Comparison`."""


def build_case_table(evaluation: Evaluation) -> tuple[list[str], Iterator[list[object]]]:
    """Return a header and one row per image. Errors are those of the worst device, in the row's unit."""
    protocol = evaluation.version.project.protocol
    if protocol.media_type is MediaType.RECORDING:
        return _build_transition_table(evaluation)
    prefixes = ("model", "baseline") if evaluation.baseline_id else ("model",)
    header = [*CASE_COLUMNS, *REFERENCE_COLUMNS]
    header += [f"{prefix}_{column}" for prefix in prefixes for column in MODEL_COLUMNS]
    has_index = protocol.main_unit == "share"
    if has_index:
        header += [f"{prefix}_{protocol.main_measurement}" for prefix in ("true", *prefixes)]
    results = evaluation.results.order_by("truth__case").values_list(
        "truth__case",
        *(f"truth__case__image__{field_name}" for field_name in IMAGE_FIELDS),
        "comparison",
        "baseline_comparison",
    )

    def iterate_rows() -> Iterator[list[object]]:
        for *cells, comparison_json, baseline_json in results:
            comparisons = [
                ComparisonRecord.model_validate(data) for data in (comparison_json, baseline_json) if data
            ]
            primary = comparisons[0]
            cells += [
                primary.unit,
                primary.devices[REFERENCE],
                primary.value_mm[REFERENCE],
                primary.position[REFERENCE],
            ]
            for comparison in comparisons:
                cells += _build_model_cells(comparison)
            if has_index:
                cells += [primary.index[REFERENCE], *(comparison.index[MODEL] for comparison in comparisons)]
            yield cells

    return header, iterate_rows()


def _build_model_cells(comparison: ComparisonRecord) -> list[object]:
    """Return the values of `MODEL_COLUMNS`."""

    def get_pair_values(field_name: str) -> list[float]:
        values = (getattr(pair, field_name) for pair in comparison.pairs)
        return [value for value in values if value is not None]

    errors = [
        max(get_pair_values("tip_error"), default=None),
        comparison.carina_error,
        max(get_pair_values("centreline_distance"), default=None),
        min(get_pair_values("dice"), default=None),
    ]
    predicted = [comparison.devices[MODEL], comparison.value_mm[MODEL], comparison.position[MODEL]]
    return [*predicted, *(None if error is None else round(error, 3) for error in errors)]


def _build_transition_table(evaluation: Evaluation) -> tuple[list[str], Iterator[list[object]]]:
    """Return a header and one row per transition point of each recording."""
    header = ["case", "trainee", "simulated", "point", "true_s", "model_s", "without_lstms_s"]
    if evaluation.baseline_id:
        header.append("baseline_s")
    results = evaluation.results.order_by("truth__case").values_list(
        "truth__case",
        "truth__case__image__subject__pseudonym",
        "truth__case__image__simulated",
        "comparison",
        "baseline_comparison",
    )

    def iterate_rows() -> Iterator[list[object]]:
        for *cells, comparison_json, baseline_json in results:
            comparison = RecordingComparison.model_validate(comparison_json)
            task_times = get_task_transition_times(comparison)
            columns = [task_times, get_tool_transition_times(comparison)]
            if baseline_json:
                columns.append(get_task_transition_times(RecordingComparison.model_validate(baseline_json)))
            for name, times in task_times.items():
                yield [*cells, name, times[REFERENCE], *(column[name][MODEL] for column in columns)]

    return header, iterate_rows()
