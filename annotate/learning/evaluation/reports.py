"""An evaluation as rows, caveats, text and JSON, for pages and commands."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from django.template.defaultfilters import pluralize

from annotate.images.models import Split
from annotate.learning.evaluation.advice import build_activation_advice
from annotate.learning.evaluation.metrics import HEADLINE_METRICS
from annotate.learning.models import Evaluation, ModelVersion
from annotate.learning.reasons import format_exclusion_counts
from annotate.studies.gold_sets.selectors import format_erasure_note
from inference.metrics.estimate import Score
from inference.metrics.scores import ScoreDifference, Scores
from inference.models.chest.config import CHEST_RECIPES

SIMULATION_CAVEAT = "These films are simulated or part of a demo, so the scores are no evidence."
TUNING_CAVEAT = "Validation patients help to choose the weights, so report scores on test patients instead."
SMALL_SAMPLE_PATIENT_COUNT = 20
MALPOSITIONED_METRIC_PREFIX = "malpositioned_"


class ScoreRow(NamedTuple):
    name: str
    group: str
    title: str
    score: Score | None
    baseline: Score | None
    change: ScoreDifference | None


def build_score_rows(evaluation: Evaluation) -> list[ScoreRow]:
    """Return a row for each metric that either model has, ordered by group.

    A model that detects nothing has no error metrics, and their absence must be visible.
    """
    scores, comparison = evaluation.scores, evaluation.comparison
    baseline_scores = Scores.model_validate(evaluation.figures["baseline"]) if comparison else None
    changes = {change.name: change for change in comparison.changes} if comparison else {}
    scores_by_name = {score.name: score for score in scores.scores}
    if baseline_scores:
        scores_by_name |= {score.name: score for score in baseline_scores.scores}
    groups = list(dict.fromkeys(score.group for score in scores_by_name.values()))
    return [
        ScoreRow(
            score.name,
            score.group,
            score.title,
            scores.get(score.name),
            baseline_scores.get(score.name) if baseline_scores else None,
            changes.get(score.name),
        )
        for score in sorted(scores_by_name.values(), key=lambda score: groups.index(score.group))
    ]


def build_headline_rows(evaluation: Evaluation) -> list[ScoreRow]:
    return [row for row in build_score_rows(evaluation) if row.name in HEADLINE_METRICS]


def is_tuned_on_validation(version: ModelVersion) -> bool:
    """Return whether validation images influenced the weights of `version`.

    They only select how far a fine-tuned radiograph model moves from its parent.
    """
    return version.parent_id is not None and version.project.protocol_name in CHEST_RECIPES


def build_caveats(evaluation: Evaluation) -> list[str]:
    """Return the sentences that qualify the scores of `evaluation`."""
    scores, gold_set = evaluation.scores, evaluation.gold_set
    protocol = evaluation.version.project.protocol
    caveats = []
    if evaluation.simulated:
        caveats.append(SIMULATION_CAVEAT)
    if scores.patients < SMALL_SAMPLE_PATIENT_COUNT:
        caveats.append(
            f"With only {scores.patients} patient{pluralize(scores.patients)}, these scores are rough."
        )
    for message, count in format_exclusion_counts(evaluation.left_out).items():
        caveats.append(f"Films left out ({message}): {count:,}.")
    if scores.films_without_scale:
        caveats.append(f"Films with no scale, scored in pixels: {scores.films_without_scale:,}.")
    if scores.films_without_class and protocol.positions:
        caveats.append(f"Films with a device but no class: {scores.films_without_class:,}.")
    versions = evaluation.version, evaluation.baseline
    for version, count in zip(versions, evaluation.figures["failed"], strict=True):
        if count:
            caveats.append(f"{version} gave no answer on some films, which count as errors: {count:,}.")
    is_validation = (
        gold_set.split != Split.TEST if gold_set else evaluation.kind == Evaluation.Kind.VALIDATION
    )
    if is_validation and is_tuned_on_validation(evaluation.version):
        caveats.append(TUNING_CAVEAT)
    if assisted_count := evaluation.results.filter(truth__model_shown=True).count():
        caveats.append(
            f"Reads that began from a model's marks, and so flatter that model: {assisted_count:,}."
        )
    if gold_set and (erasure_note := format_erasure_note(gold_set)):
        caveats.append(erasure_note)
    return [protocol.substitute_noun(caveat) for caveat in caveats]


def serialize_evaluation(evaluation: Evaluation) -> dict[str, Any]:
    comparison = evaluation.comparison
    return {
        "version": evaluation.version.number,
        "baseline_version": evaluation.baseline.number if evaluation.baseline else None,
        "scored_on": evaluation.dataset_title,
        "simulated": evaluation.simulated,
        "verdict": comparison.verdict if comparison else None,
        "left_out": format_exclusion_counts(evaluation.left_out),
        "notes": build_caveats(evaluation),
        **evaluation.figures,
    }


def format_evaluation(evaluation: Evaluation) -> Iterator[str]:
    """Yield the lines of a plain-text report that is also valid Markdown."""
    scores, comparison = evaluation.scores, evaluation.comparison
    protocol = evaluation.version.project.protocol
    sample_sizes = protocol.substitute_noun(f"Films: {scores.films:,}. Patients: {scores.patients:,}.")
    yield f"{evaluation.dataset_title}. {sample_sizes}"
    if comparison and evaluation.baseline:
        yield build_activation_advice(comparison, evaluation.baseline).text
    yield from build_caveats(evaluation)
    yield ""
    yield from _format_score_table(evaluation)
    for test in evaluation.figures["against_readers"]:
        excess = Score.model_validate(test["excess"])
        outcome = "shown" if test["shown"] else "not shown"
        interval = excess.interval_text or "no interval"
        yield f"\nNon-inferiority to the readers is {outcome}: {excess.text} ({interval}). {excess.title}."


def _format_score_table(evaluation: Evaluation) -> list[str]:
    header = ["Figure", str(evaluation.version), "95% interval"]
    if evaluation.baseline:
        header += [str(evaluation.baseline), "Change"]
    table = [header]
    for row in build_score_rows(evaluation):
        is_malpositioned_only = row.name.startswith(MALPOSITIONED_METRIC_PREFIX)
        cells = [f"Malpositioned only: {row.title}" if is_malpositioned_only else row.title]
        cells += [row.score.text, row.score.interval_text] if row.score else ["none", ""]
        if evaluation.baseline:
            cells.append(row.baseline.text if row.baseline else "none")
            cells.append(row.change.verdict if row.change and row.change.verdict != "unclear" else "")
        table.append(cells)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    table.insert(1, ["-" * width for width in widths])
    return [f"| {' | '.join(map(str.ljust, cells, widths, strict=True))} |" for cells in table]
