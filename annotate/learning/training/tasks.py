"""The training task. A retried job resumes from its checkpoints."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from annotate.jobs.models import Queue
from annotate.jobs.runner import JobRun, task
from annotate.learning.evaluation.metrics import compute_metrics
from annotate.learning.evaluation.services import (
    NoEvaluationSamplesError,
    build_reference_samples,
    evaluate_samples,
    evaluate_version,
    get_held_out_samples,
    save_evaluation,
    select_related_images,
)
from annotate.learning.models import Evaluation, ModelVersion
from annotate.learning.preannotation.prediction import load_model_input
from annotate.learning.training.checkpoints import Checkpoints
from annotate.learning.training.progress import TrainingMonitor
from annotate.learning.versions import fetch_weights_file, get_active_version, get_lineage, store_weights
from annotate.reading.models import Read
from annotate.studies.gold_sets.selectors import ReferenceSample
from inference.common.errors import UserError
from inference.imaging.types import GrayscaleImage, MediaType
from inference.imaging.video.clips import Clip
from inference.metrics.folds import assign_balanced_folds
from inference.models import training
from inference.models.registry import get_predictor_class
from inference.procedure.recording import Recording
from inference.shapes.shape import AnnotationSet


@task(name="learning.train_version", title="Training a model", queue=Queue.TRAIN)
def train_version(run: JobRun, *, version_id: int) -> dict[str, int]:
    version = ModelVersion.objects.select_related("project", "parent").get(pk=version_id)
    version.job = run.job
    version.save(update_fields=["job"])
    if not version.is_ready:
        _train_and_store_weights(run, version)
    progress_message = version.project.protocol.substitute_noun("Scoring on the validation patients.")
    with suppress(NoEvaluationSamplesError):
        evaluate_version(
            version=version,
            baseline=get_active_version(version.project),
            user=run.job.created_by,
            progress=lambda done, total: run.report_progress(done, total, progress_message),
        )
    version.evaluations.filter(kind=Evaluation.Kind.SAMPLES).delete()
    return {"version": version.number}


def _train_and_store_weights(run: JobRun, version: ModelVersion) -> None:
    reads = Read.objects.filter(pk__in=version.lessons.values("read"), case__image__held=False)
    samples = build_reference_samples(select_related_images(reads))
    validation_samples, _ = get_held_out_samples([version])
    checkpoints = Checkpoints(version)
    checkpoints.download()
    monitor = TrainingMonitor(run, version, validation_samples, checkpoints)
    run.report_progress(0, None, "Loading the model and the cases.")
    if version.folds and not version.evaluations.filter(kind=Evaluation.Kind.FOLDS).exists():
        _cross_validate(version, version.folds, samples, checkpoints.directory, monitor)
    monitor.run_index = monitor.run_count - 1
    weights = _fit_model(version, version.parent, samples, validation_samples, checkpoints.directory, monitor)
    store_weights(version=version, path=weights)
    checkpoints.delete()


def _cross_validate(
    version: ModelVersion,
    fold_count: int,
    samples: list[ReferenceSample],
    directory: Path,
    monitor: TrainingMonitor,
) -> None:
    """Evaluate each of `samples` with a model that was trained without its patient, and save the metrics."""
    project = version.project
    # A trained parent has seen these patients, so each fold starts from the root of the lineage.
    root_version = get_lineage(version)[-1]
    initial_version = root_version if root_version.number == 0 else None
    frame_counts = Counter[int]()
    for sample in samples:
        frame_counts[sample.case.image.subject_id] += sample.metadata.frames
    if project.protocol.media_type is MediaType.RECORDING:
        # Trainees have equal weight, so that half as many folds as trainees leaves two out each time.
        folds_by_patient = assign_balanced_folds(Counter(sorted(frame_counts)), fold_count)
    else:
        folds_by_patient = assign_balanced_folds(frame_counts, fold_count)
    results = []
    exclusion_counts = Counter[str]()
    for fold_index in range(fold_count):
        monitor.run_index = fold_index
        test_samples = [
            sample for sample in samples if folds_by_patient[sample.case.image.subject_id] == fold_index
        ]
        test_checksums = {sample.case.image.checksum for sample in test_samples}
        train_samples = [sample for sample in samples if sample.case.image.checksum not in test_checksums]
        fold_directory = directory / f"fold-{fold_index}"
        weights = _fit_model(version, initial_version, train_samples, [], fold_directory, monitor)
        predictor = get_predictor_class(project.protocol_name)(project.protocol_name, weights)
        results += evaluate_samples(
            predictor, test_samples, project.thresholds, exclusion_counts, monitor.send_heartbeat
        )
    if results:
        metrics = compute_metrics(project.protocol, results)
        evaluation = Evaluation(
            version=version, kind=Evaluation.Kind.FOLDS, figures=metrics, left_out=exclusion_counts
        )
        save_evaluation(evaluation=evaluation, samples=results)


def _fit_model(
    version: ModelVersion,
    initial_version: ModelVersion | None,
    samples: Sequence[ReferenceSample],
    validation_samples: Sequence[ReferenceSample],
    directory: Path,
    monitor: TrainingMonitor,
) -> Path:
    """Train from the weights of `initial_version`, or from scratch, and return the new weights' path."""
    protocol = version.project.protocol_name
    with ExitStack() as stack:
        initial_weights = None
        if initial_version:
            weights_name = initial_version.weights.name or ""
            initial_weights = stack.enter_context(fetch_weights_file(protocol, weights_name))
        return training.train(
            protocol=protocol,
            examples=[partial(_load_example, sample) for sample in samples],
            validation=[partial(_load_example, sample) for sample in validation_samples],
            out=directory / "weights.safetensors",
            recipe=version.recipe,
            start=initial_weights,
            seed=version.seed,
            steps=version.steps,
            progress=monitor.record_step,
            checkpoints=directory,
            preview=monitor.save_previews if monitor.is_final else None,
        )


def _load_example(sample: ReferenceSample) -> tuple[GrayscaleImage | Clip | Recording, AnnotationSet]:
    try:
        return load_model_input((sample.case.image, sample.metadata)), sample.read.annotations
    except UserError:
        raise UserError(
            f"The film of case {sample.case.pk} was erased or changed, or cannot be read. Resume to carry on."
        ) from None
