"""The pre-annotation task, which stores the active model's prediction for each case."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import cv2
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Exists, F, ManyToOneRel, OuterRef, Q, QuerySet

from annotate.common.locks import storage_write_lock
from annotate.jobs.models import Job, Queue
from annotate.jobs.runner import JobRun, ProgressCallback, task
from annotate.learning.models import MAX_PROBLEM_LENGTH, ModelVersion, Prediction, Round
from annotate.learning.preannotation.prediction import predict_samples
from annotate.learning.reasons import FailureReason, PredictionError, get_failure_reason
from annotate.learning.selection.ranking import rank_cases
from annotate.learning.versions import can_predict, get_current_round, get_predictor
from annotate.projects.models import Project
from annotate.projects.services import lock_project
from annotate.reading.annotation.imported_reads import save_suggestion
from annotate.reading.annotation.orientation import store_detected_orientation
from annotate.reading.cases import lock_case
from annotate.reading.models import Case, Read
from inference.common.errors import UserError
from inference.imaging.orientation import Orientation, OrientationSource
from inference.imaging.types import MediaType

if TYPE_CHECKING:
    from annotate.learning.versions import AnyPredictor
    from inference.models.core.prediction import Prediction as ModelOutput

BATCH_SIZE = 200
"""Cases per job. Between jobs the queue is ranked, and other projects' jobs can run."""


def get_unpredicted_cases(project: Project, version: ModelVersion) -> QuerySet[Case]:
    """Return the cases that have no prediction, a changed image, or are open and predate `version`."""
    if not can_predict(version):
        return project.cases.none()
    is_changed = ~Q(prediction__image_version=F("image__version"))
    is_changed |= ~Q(prediction__image_view=F("image__view"))
    is_outdated = ~Q(prediction__version=version) & ~Q(state__in=Case.CLOSED)
    cases = project.cases.filter(image__held=False, excluded=False)
    if project.protocol.media_type is MediaType.RECORDING:
        # Recordings are not monitored, and predicting one takes a large fraction of its duration.
        cases = cases.exclude(state__in=Case.CLOSED)
        is_changed |= ~Q(prediction__phantom=_compute_phantom_digest(project))
    return cases.filter(Q(prediction=None) | is_changed | is_outdated)


def _compute_phantom_digest(project: Project) -> str:
    phantom = project.phantom
    return hashlib.sha256(phantom.model_dump_json().encode()).hexdigest()[:16] if phantom else ""


def preannotate_cases(
    *,
    project: Project,
    progress: ProgressCallback | None = None,
    max_count: int | None = None,
    isolate_crashes: bool = False,
) -> int:
    """Predict up to `max_count` pending cases, rank the queue, and return the number of cases processed.

    With `isolate_crashes`, a case that kills the process is recorded as failed and is not retried.
    """
    current_round = get_current_round(project)
    # A case that a reader has open has `wants_reader=False`, but its prediction is the most urgent.
    open_drafts = Read.objects.filter(
        case=OuterRef("pk"), state=Read.State.DRAFT, revision=0, model_shown=False
    )
    pending_cases = get_unpredicted_cases(project, current_round.version).order_by(
        Exists(open_drafts).desc(), "-wants_reader", "-priority", "id"
    )
    case_ids = list(pending_cases.values_list("pk", flat=True)[:max_count])
    completed_count = 0
    for offset in range(0, len(case_ids), BATCH_SIZE):
        batch_ids = case_ids[offset : offset + BATCH_SIZE]
        cases = list(pending_cases.filter(pk__in=batch_ids).select_related("image"))
        predictor = get_predictor(current_round.version)
        if isolate_crashes:
            results = _predict_individually(predictor, cases, current_round)
        else:
            samples = [(case.image, case.metadata) for case in cases]
            results = predict_samples(predictor, samples, project.phantom)
        try:
            for case, result in zip(cases, results, strict=True):
                if not store_prediction(case, result, current_round):
                    break
                completed_count += 1
                if progress:
                    progress(completed_count, len(case_ids))
        finally:
            _delete_superseded_reads(cases)
    rank_cases(project=project)
    return completed_count


def _predict_individually(
    predictor: AnyPredictor, cases: Sequence[Case], current_round: Round
) -> Iterator[ModelOutput | UserError]:
    """Yield the result of each case after first storing a failure, which remains if the worker dies."""
    for case in cases:
        store_prediction(case, PredictionError(FailureReason.WORKER_STOPPED), current_round)
        yield from predict_samples(predictor, [(case.image, case.metadata)], case.project.phantom)


@task(name="learning.preannotate_batch", title="Pre-annotating and ranking", queue=Queue.PREDICT)
def preannotate_batch(run: JobRun, *, project_id: int) -> dict[str, int]:
    project = Project.objects.get(pk=project_id)
    case_count = preannotate_cases(
        project=project,
        progress=run.report_progress,
        max_count=BATCH_SIZE,
        isolate_crashes=run.job.stalls > 0,
    )
    if case_count == BATCH_SIZE:
        request_preannotation(project=project)
    return {"films": case_count}


@transaction.atomic
def request_preannotation(*, project: Project) -> None:
    """Enqueue a pre-annotation job for `project`, unless one is already queued."""
    lock_project(project)
    if not preannotate_batch.get_jobs().filter(project=project, state=Job.State.QUEUED).exists():
        preannotate_batch.enqueue(project=project, project_id=project.pk)


def retry_failed_predictions(*, project: Project) -> None:
    # No image has version 0, so these images now count as changed.
    Prediction.objects.filter(case__project=project, failed=True).update(image_version=0)
    request_preannotation(project=project)


@storage_write_lock()
@transaction.atomic
def store_prediction(input_case: Case, result: ModelOutput | UserError, current_round: Round) -> bool:
    """Store `result`, and return False instead if `current_round` has ended.

    `input_case` is the case as it was loaded for the prediction, so later changes to its image are detected.
    """
    if Round.objects.filter(project=current_round.project_id, number__gt=current_round.number).exists():
        return False
    try:
        case = lock_case(input_case.pk)
    except Case.DoesNotExist:
        return True
    prediction = Prediction.objects.filter(case=case).first() or Prediction(case=case)
    imported_suggestion = _get_imported_suggestion(case, current_round)
    prediction.read = None
    prediction.uncertainty = 0
    prediction.failed = isinstance(result, UserError)
    if isinstance(result, UserError):
        prediction.problem_code = get_failure_reason(result)
        prediction.problem = str(result)[:MAX_PROBLEM_LENGTH]
    elif result.skip_reason:
        prediction.problem_code = result.skip_reason
        prediction.problem = result.skip_reason.message
    else:
        prediction.problem_code = prediction.problem = ""
        prediction.uncertainty = result.uncertainty
        if result.detected_orientation:
            store_detected_orientation(image=input_case.image, orientation=result.detected_orientation)
        prediction.read = _save_model_read(case, result, current_round)
        if not prediction.arrival_id or _should_replace_first_prediction(prediction, input_case, result):
            prediction.arrival = prediction.read
            prediction.arrival_version = current_round.version
    if imported_suggestion or not prediction.read:
        Case.objects.filter(pk=case.pk).update(suggestion=imported_suggestion)
    prediction.version = current_round.version
    prediction.ranked = False
    prediction.image_version = input_case.image.version
    prediction.image_view = input_case.image.view
    prediction.phantom = _compute_phantom_digest(input_case.project)
    prediction.save()
    return True


def _get_imported_suggestion(case: Case, current_round: Round) -> Read | None:
    """Return the suggestion of `case` if it was imported and no model has been activated since."""
    suggestions = case.reads.filter(pk=case.suggestion_id or 0, digest__gt="")
    if current_round.number > 1:
        suggestions = suggestions.filter(created_at__gt=current_round.started_at)
    return suggestions.first()


def _save_model_read(case: Case, result: ModelOutput, current_round: Round) -> Read:
    probability_map = None
    if result.line_map is not None:
        file_name = f"maps/{case.pk % 256:02x}/{case.pk}-{current_round.pk}.png"
        probability_map = ContentFile(cv2.imencode(".png", result.line_map)[1].tobytes(), file_name)
    return save_suggestion(
        case=case,
        annotations=result.marks,
        provenance=current_round.version.author,
        confidence=result.confidence,
        warning=result.warning_code or "",
        probability_map=probability_map or "",
    )


def _should_replace_first_prediction(prediction: Prediction, case: Case, result: ModelOutput) -> bool:
    """Return whether the first prediction may have used a wrong orientation or lost its warning."""
    metadata = case.metadata
    is_reoriented = (
        result.detected_orientation is not None
        or metadata.orientation is not Orientation.UPRIGHT
        or metadata.orientation_source is OrientationSource.READER
    )
    return prediction.image_version != case.image.version and (is_reoriented or result.is_inconclusive)


@transaction.atomic
def _delete_superseded_reads(cases: Sequence[Case]) -> None:
    """Delete the model reads of `cases` that no foreign key references, with their probability maps."""
    unused_reads = Read.objects.filter(case__in=cases, origin=Read.Origin.MODEL, digest="")
    for relation in Read._meta.get_fields(include_hidden=True):
        if isinstance(relation, ManyToOneRel):
            field_name = relation.field.name
            references = relation.field.model._base_manager.filter(**{f"{field_name}__case__in": cases})
            unused_reads = unused_reads.exclude(pk__in=references.values(field_name))
    file_names_by_read = dict(unused_reads.values_list("pk", "probability_map"))
    Read.objects.filter(pk__in=file_names_by_read).delete()
    for file_name in filter(None, file_names_by_read.values()):
        transaction.on_commit(partial(default_storage.delete, file_name))
