"""The Models page, each version's page, and their actions."""

from typing import Any

from django.contrib import messages
from django.db.models import Count
from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from annotate.accounts.audit import record_audit_event
from annotate.accounts.requests import get_request_user
from annotate.common.http import get_form_data
from annotate.images.models import Split
from annotate.learning.evaluation import model_card, reports
from annotate.learning.evaluation.advice import get_activation_advice
from annotate.learning.evaluation.gallery import get_worst_errors
from annotate.learning.evaluation.services import get_approved_cases
from annotate.learning.models import Evaluation, LearningSettings, ModelVersion
from annotate.learning.training import activation, services
from annotate.learning.training.forms import AutomaticRetrainForm, RetrainForm
from annotate.learning.training.progress import PREVIEW_IMAGE_COUNT
from annotate.learning.versions import get_active_version, get_current_round, open_weights
from annotate.projects.models import Project, Role
from annotate.projects.permissions import NOT_FOUND_MESSAGE, project_view
from inference.common.errors import UserError
from inference.models.registry import PRETRAINED_MODELS


def get_version(project: Project, number: int) -> ModelVersion:
    get_current_round(project)
    return get_object_or_404(project.model_versions.select_related("job"), number=number)


@require_http_methods(["GET", "POST"])
@project_view(Role.ADMIN)
def list_versions(request: HttpRequest, project: Project) -> HttpResponse:
    form = RetrainForm(project, get_form_data(request))
    if form.is_valid():
        try:
            services.start_training(
                project=project, plan=form.get_training_plan(), user=get_request_user(request)
            )
        except UserError as error:
            messages.error(request, str(error))
        return redirect("models", project.slug)
    current_round = get_current_round(project)
    latest = services.get_latest_version(project)
    rollback_target = activation.get_rollback_target(project)
    read_count = services.get_training_cases(project).count()
    # A version that has already been active is not offered as a candidate.
    candidate = latest if latest and not latest.rounds.exists() else None
    versions = project.model_versions.select_related("job").defer("curve", "sample_curve")
    context = {
        "project": project,
        "round": current_round,
        "rollback_target": rollback_target,
        "rollback_advice": rollback_target and get_activation_advice(rollback_target, current_round.version),
        "form": form,
        "read_count": read_count,
        "new_read_count": max(read_count - latest.approvals, 0) if latest else None,
        "validation_read_count": get_approved_cases(project, Split.VALIDATION).count(),
        "missing_reads_message": project.protocol.substitute_noun(
            services.format_missing_read_count(read_count)
        ),
        "version_in_training": services.get_version_in_training(project),
        "automatic_form": AutomaticRetrainForm(
            instance=LearningSettings.get_for_project(project), label_suffix=""
        ),
        "versions": versions.annotate(read_count=Count("lessons")).order_by("-number"),
    }
    return render(
        request, "learning/models.html", context | (_build_status_context(candidate) if candidate else {})
    )


def _build_status_context(version: ModelVersion) -> dict[str, Any]:
    """Return the training state of `version` and its comparison with the active version."""
    active_version = get_active_version(version.project)
    evaluations = version.evaluations.filter(kind__in=(Evaluation.Kind.VALIDATION, Evaluation.Kind.GOLD))
    latest = (
        evaluations.filter(baseline=active_version).order_by("id").last() or evaluations.order_by("id").last()
    )
    return {
        "version": version,
        "is_active": version == active_version,
        "advice": get_activation_advice(version, active_version) if version != active_version else None,
        "can_resume": services.can_resume(version),
        "evaluation": latest,
        "rows": latest and reports.build_headline_rows(latest),
        "caveats": latest and reports.build_caveats(latest),
    }


@require_POST
@project_view(Role.ADMIN)
def configure_automatic_retraining(request: HttpRequest, project: Project) -> HttpResponse:
    get_current_round(project)
    form = AutomaticRetrainForm(request.POST, instance=LearningSettings.get_for_project(project))
    if form.is_valid():
        form.save()
        record_audit_event(
            "changed automatic retraining", user=get_request_user(request), project_id=project.pk
        )
        messages.success(
            request, "Saved. A model that is trained this way still waits for you to activate it."
        )
    for name, errors in form.errors.items():
        messages.error(request, f"Not saved. {form[name].label}: {errors[0]!s}")
    return redirect("models", project.slug)


@require_GET
@project_view(Role.ADMIN)
def show_version(request: HttpRequest, project: Project, number: int) -> HttpResponse:
    version = get_version(project, number)
    evaluations = version.evaluations.exclude(kind=Evaluation.Kind.SAMPLES).order_by("-id")
    context = {
        "project": project,
        "summary_rows": model_card.build_version_summary(version),
        "file_name": model_card.build_file_name(version, "safetensors"),
        "evaluations": evaluations.select_related("version", "baseline", "gold_set", "created_by").defer(
            "figures"
        ),
    }
    return render(request, "learning/version.html", context | _build_status_context(version))


@require_GET
@project_view(Role.ADMIN)
def show_training_samples(request: HttpRequest, project: Project, number: int) -> HttpResponse:
    """Render the polled fragment with preview predictions, or respond 204 if it is unchanged."""
    version = get_version(project, number)
    preview = version.evaluations.filter(kind=Evaluation.Kind.SAMPLES).last()
    state = (
        f"{preview.pk if preview else 0}-{version.resumed_from}-{version.job.stalls if version.job else 0}"
    )
    if request.GET.get("seen") == state:
        return HttpResponse(status=204)
    gallery = preview and get_worst_errors(preview, PREVIEW_IMAGE_COUNT)
    context = {"project": project, "version": version, "preview": preview, "gallery": gallery, "state": state}
    return render(request, "learning/samples.html", context)


@require_POST
@project_view(Role.ADMIN)
def submit_activation(request: HttpRequest, project: Project, number: int) -> HttpResponse:
    version = get_version(project, number)
    try:
        new_round = activation.activate_version(
            version=version, user=get_request_user(request), allow_regression="warned" in request.POST
        )
    except UserError as error:
        messages.error(request, str(error))
    else:
        messages.success(
            request,
            f"{version} is active, in round {new_round.number}. "
            "Open cases are being pre-annotated and reordered.",
        )
    return redirect("models", project.slug)


@require_POST
@project_view(Role.ADMIN)
def submit_resume(request: HttpRequest, project: Project, number: int) -> HttpResponse:
    services.resume_training(version=get_version(project, number), user=get_request_user(request))
    return redirect("models", project.slug)


@require_GET
@project_view(Role.ADMIN)
def download_weights(request: HttpRequest, project: Project, number: int) -> FileResponse:
    version = get_version(project, number)
    if not version.is_ready:
        raise Http404(NOT_FOUND_MESSAGE)
    record_audit_event(
        "downloaded a model", user=get_request_user(request), project_id=project.pk, detail=str(version)
    )
    name = model_card.build_file_name(version, "safetensors")
    weights = open_weights(project.protocol_name, version.weights.name or "")
    return FileResponse(weights, as_attachment=True, filename=name)


@require_GET
@project_view(Role.ADMIN)
def download_model_card(request: HttpRequest, project: Project, number: int) -> HttpResponse:
    version = get_version(project, number)
    text = model_card.render_model_card(version)
    if not version.number and not version.is_none:
        text += f"\n{PRETRAINED_MODELS[project.protocol_name].card.read_text(encoding='utf-8')}"
    disposition = content_disposition_header(True, model_card.build_file_name(version, "md"))
    return HttpResponse(text, "text/markdown; charset=utf-8", headers={"Content-Disposition": disposition})
