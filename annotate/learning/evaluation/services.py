"""Evaluation of a model version on approved reads of patients that it was not trained on."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import TYPE_CHECKING

from django.db import transaction
from django.db.models import QuerySet

from annotate.accounts.audit import record_audit_event
from annotate.accounts.models import User
from annotate.images.models import QuarantineReason, Split
from annotate.jobs.models import Job, Queue
from annotate.jobs.runner import JobRun, ProgressCallback, task
from annotate.learning.evaluation.metrics import EvaluatedSample, compute_metrics
from annotate.learning.models import Evaluation, ModelVersion, Result
from annotate.learning.preannotation.prediction import predict_samples
from annotate.learning.reasons import ExclusionReason, format_exclusion_counts
from annotate.learning.versions import get_predictor, get_seen_images
from annotate.projects.models import Project
from annotate.reading.models import Case, Read
from annotate.studies.gold_sets.selectors import ReferenceSample, iterate_frozen_samples
from annotate.studies.models.gold import GoldSet
from inference.common.errors import UserError
from inference.protocols.base import Protocol, Thresholds
from inference.shapes.shape import AnnotationSet
from inference.shapes.tracks import ClipAnnotationSet, pack_tracks

if TYPE_CHECKING:
    from annotate.learning.versions import AnyPredictor

NO_VALIDATION_MESSAGE = (
    "No validation patient has an approved read yet, so there is nothing to score on. "
    "Each patient's split is fixed at import: approve more cases, and some will be theirs."
)


class NoEvaluationSamplesError(UserError):
    pass


def get_approved_cases(project: Project, split: Split) -> QuerySet[Case]:
    return project.cases.filter(state=Case.State.APPROVED, image__subject__split=split, image__held=False)


def build_reference_samples(reads: Iterable[Read]) -> list[ReferenceSample]:
    return [ReferenceSample(read.case, read, read.case.metadata, []) for read in reads]


def select_related_images(reads: QuerySet[Read]) -> QuerySet[Read]:
    return reads.select_related("case__image__subject").order_by("case_id")


def get_held_out_samples(
    versions: Sequence[ModelVersion], gold_set: GoldSet | None = None
) -> tuple[list[ReferenceSample], Counter[str]]:
    """Return the samples that can test `versions`, and counts of the others by `ExclusionReason`.

    Samples come from `gold_set` or, without one, from the validation patients.
    """
    if gold_set:
        candidates = list(iterate_frozen_samples(gold_set))
    else:
        read_ids = get_approved_cases(versions[0].project, Split.VALIDATION).values("gold")
        candidates = build_reference_samples(select_related_images(Read.objects.filter(pk__in=read_ids)))
    seen_image_ids = set(get_seen_images(versions).values_list("pk", flat=True))
    # The automatic text check must not change what a frozen set scores. Scoring shows no pixels.
    ignored_quarantines = (QuarantineReason.TEXT, QuarantineReason.FAILED) if gold_set else ()
    samples = []
    exclusion_counts = Counter[str]()
    for sample in candidates:
        image = sample.case.image
        if image.pk in seen_image_ids:
            exclusion_counts[ExclusionReason.SEEN_IN_TRAINING] += 1
        elif image.held and image.hold_reason not in ignored_quarantines:
            exclusion_counts[ExclusionReason.QUARANTINED] += 1
        else:
            samples.append(sample)
    return samples, exclusion_counts


def evaluate_samples(
    predictor: AnyPredictor,
    references: Sequence[ReferenceSample],
    thresholds: Thresholds,
    exclusion_counts: Counter[str],
    on_progress: Callable[[], None],
) -> list[EvaluatedSample]:
    """Compare a prediction with each of `references`, calling `on_progress` after each.

    A failed prediction counts as an error. A skipped image, such as a lateral view, is omitted and is
    counted in `exclusion_counts` by its `SkipReason`.
    """
    protocol: Protocol = predictor.protocol
    phantom = references[0].case.project.phantom if references else None
    inputs = [(reference.case.image, reference.metadata) for reference in references]
    samples = []
    for reference, result in zip(references, predict_samples(predictor, inputs, phantom), strict=True):
        if not isinstance(result, UserError) and result.skip_reason:
            exclusion_counts[result.skip_reason] += 1
        else:
            annotations = AnnotationSet() if isinstance(result, UserError) else result.marks
            blind_annotations = [read.annotations for read in reference.blind_reads]
            comparison = protocol.score_prediction(
                reference.read.annotations, blind_annotations, annotations, reference.metadata, thresholds
            )
            comparison.abstained = isinstance(result, UserError) or result.is_inconclusive
            samples.append(EvaluatedSample(reference, annotations, comparison, failed=comparison.abstained))
        on_progress()
    return samples


def evaluate_version(
    *,
    version: ModelVersion,
    baseline: ModelVersion | None = None,
    gold_set: GoldSet | None = None,
    user: User | None = None,
    progress: ProgressCallback = lambda *_: None,
) -> Evaluation:
    """Evaluate `version`, and `baseline` on the same images, in this process."""
    project = version.project
    if baseline and (baseline == version or baseline.is_none):
        baseline = None
    versions = [version, baseline] if baseline else [version]
    references, exclusion_counts = get_held_out_samples(versions, gold_set)
    thresholds = (gold_set or project).thresholds
    counter = count(1)

    def on_progress() -> None:
        progress(next(counter), len(references) * len(versions))

    samples = []
    if references:
        samples = evaluate_samples(
            get_predictor(version), references, thresholds, exclusion_counts, on_progress
        )
    if not samples:
        message = NO_VALIDATION_MESSAGE
        if exclusion_counts or gold_set:
            message = f"No film can be scored: {'; '.join(format_exclusion_counts(exclusion_counts))}."
        raise NoEvaluationSamplesError(project.protocol.substitute_noun(message))
    baseline_samples = []
    if baseline:
        scored_references = [sample.reference for sample in samples]
        baseline_samples = evaluate_samples(
            get_predictor(baseline), scored_references, thresholds, Counter(), on_progress
        )
    evaluation = Evaluation(
        version=version,
        baseline=baseline,
        kind=Evaluation.Kind.GOLD if gold_set else Evaluation.Kind.VALIDATION,
        gold_set=gold_set,
        left_out=exclusion_counts,
        figures=compute_metrics(project.protocol, samples, baseline_samples),
        created_by=user,
    )
    is_test_set = gold_set is not None and gold_set.split == Split.TEST
    with transaction.atomic():
        save_evaluation(evaluation=evaluation, samples=samples, baseline_samples=baseline_samples)
        action = "scored a model on test patients" if is_test_set else "scored a model"
        detail = f"{' and '.join(map(str, versions))}: {evaluation.dataset_title}"
        record_audit_event(action, user=user, project_id=project.pk, detail=detail)
    return evaluation


@transaction.atomic
def save_evaluation(
    *,
    evaluation: Evaluation,
    samples: Sequence[EvaluatedSample],
    baseline_samples: Sequence[EvaluatedSample] = (),
) -> None:
    """Save `evaluation` with a `Result` for each of `samples`."""
    has_simulated_images = any(sample.reference.case.image.simulated for sample in samples)
    evaluation.simulated = has_simulated_images or evaluation.version.project.demo
    evaluation.save()
    baseline_comparisons = {
        sample.reference.read.pk: sample.comparison.model_dump(mode="json") for sample in baseline_samples
    }
    # A patient may have been erased while the model ran.
    read_ids = [sample.reference.read.pk for sample in samples]
    existing_reads = Read.objects.only("pk").select_for_update(no_key=True).in_bulk(read_ids)
    Result.objects.bulk_create(
        Result(
            evaluation=evaluation,
            truth=reference.read,
            marks=annotations.to_json(),
            tracks=pack_tracks(annotations.tracks) if isinstance(annotations, ClipAnnotationSet) else b"",
            comparison=comparison.model_dump(mode="json"),
            baseline_comparison=baseline_comparisons.get(reference.read.pk),
            size=comparison.size,
        )
        for reference, annotations, comparison, _ in samples
        if reference.read.pk in existing_reads
    )


@task(name="learning.evaluate_version", title="Scoring a model", queue=Queue.TRAIN)
def run_evaluation(
    run: JobRun, *, version_id: int, baseline_id: int | None, gold_set_id: int | None
) -> dict[str, int]:
    evaluation = evaluate_version(
        version=ModelVersion.objects.get(pk=version_id),
        baseline=ModelVersion.objects.get(pk=baseline_id) if baseline_id else None,
        gold_set=GoldSet.objects.get(pk=gold_set_id) if gold_set_id else None,
        user=run.job.created_by,
        progress=run.report_progress,
    )
    return {"evaluation": evaluation.pk}


def request_evaluation(
    *, version: ModelVersion, baseline: ModelVersion | None, gold_set: GoldSet | None, user: User
) -> Job:
    return run_evaluation.enqueue(
        project=version.project,
        user=user,
        version_id=version.pk,
        baseline_id=baseline and baseline.pk,
        gold_set_id=gold_set and gold_set.pk,
    )
