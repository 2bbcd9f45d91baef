"""Pages that show one case with the predicted annotations over the approved ones."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_GET

from annotate.accounts.requests import get_request_user
from annotate.learning.evaluation.gallery import format_error
from annotate.learning.evaluation.timelines import build_timeline_comparison
from annotate.learning.models import ModelVersion, Result
from annotate.learning.monitoring.metrics import RESEARCH_USE_NOTICE
from annotate.learning.monitoring.worklist import format_prediction, get_predicted_cases
from annotate.projects.models import Project, Role
from annotate.projects.permissions import project_view
from annotate.reading.annotation.measurements import measure_annotations
from annotate.reading.annotation.serializers import serialize_read_overlay
from annotate.reading.blinding import unblind_case
from annotate.reading.models import Case, Read
from inference.imaging.types import MediaType
from inference.shapes.shape import AnnotationSet


@require_GET
@project_view(Role.ADMIN)
def show_prediction(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    case = get_object_or_404(get_predicted_cases(project), pk=pk)
    prediction = case.prediction
    context = {}
    if prediction.problem_code:
        context["caption"] = f"Not pre-annotated: {prediction.problem}."
    if prediction.read and project.protocol.media_type is MediaType.RADIOGRAPH:
        context["sentence"] = format_prediction(project.protocol, prediction.read, case.metadata)
    annotations = prediction.read.annotations if prediction.read else AnnotationSet()
    return _render_overlay(request, project, case, case.gold, prediction.version, annotations, context)


@require_GET
@project_view(Role.ADMIN)
def show_result(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    result = get_object_or_404(Result, pk=pk, truth__case__project=project, truth__case__image__held=False)
    comparison = project.protocol.comparison_type.model_validate(result.comparison)
    context = {"caption": f"{format_error(comparison)}."}
    reference, version = result.truth, result.evaluation.version
    return _render_overlay(
        request, project, reference.case, reference, version, result.model_annotations, context
    )


def _render_overlay(
    request: HttpRequest,
    project: Project,
    case: Case,
    reference: Read | None,
    version: ModelVersion,
    annotations: AnnotationSet,
    extra_context: dict[str, str],
) -> HttpResponse:
    unblind_case(case=case, user=get_request_user(request))
    protocol = project.protocol
    context: dict[str, object] = {
        "project": project,
        "case": case,
        "research_notice": RESEARCH_USE_NOTICE,
        "reference_rows": protocol.summarise_measurements(reference.measurements) if reference else [],
        "model_rows": protocol.summarise_measurements(measure_annotations(case, annotations)),
        "model_name": version.author,
        **extra_context,
    }
    reference_annotations = reference.annotations if reference else AnnotationSet()
    if case.image.media_type is MediaType.RECORDING:
        context["timeline"] = build_timeline_comparison(reference_annotations, annotations, case.metadata)
        return render(request, "learning/recording_overlay.html", context)
    context["overlay"] = serialize_read_overlay(case, reference_annotations, annotations)
    return render(request, "learning/image_overlay.html", context)
