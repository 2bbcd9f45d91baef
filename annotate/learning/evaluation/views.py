"""The list of evaluations, and each evaluation's page and CSV export."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Count
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_GET, require_http_methods

from annotate.accounts.audit import record_audit_event
from annotate.accounts.requests import get_request_user
from annotate.common.csv_responses import build_csv_response
from annotate.common.http import get_form_data
from annotate.common.pagination import FilterForm
from annotate.images.models import Split
from annotate.jobs.models import Job
from annotate.learning.evaluation import reports
from annotate.learning.evaluation.advice import build_activation_advice
from annotate.learning.evaluation.case_tables import build_case_table
from annotate.learning.evaluation.forms import EvaluationForm
from annotate.learning.evaluation.gallery import get_worst_errors
from annotate.learning.evaluation.model_card import build_file_name
from annotate.learning.evaluation.services import request_evaluation, run_evaluation
from annotate.learning.models import Evaluation
from annotate.projects.models import Project, Role
from annotate.projects.permissions import project_view
from annotate.reading.blinding import recuse_user
from annotate.reading.models import Case
from inference.metrics.estimate import Score
from inference.metrics.scores import Scores

PAGE_SIZE = 50
GALLERY_SIZE = 12


def _get_evaluation(project: Project, pk: int) -> Evaluation:
    evaluations = Evaluation.objects.exclude(kind=Evaluation.Kind.SAMPLES)
    return get_object_or_404(evaluations, version__project=project, pk=pk)


@require_http_methods(["GET", "POST"])
@project_view(Role.ADMIN)
def list_evaluations(request: HttpRequest, project: Project) -> HttpResponse:
    form = EvaluationForm(project, get_form_data(request))
    if form.is_valid():
        request_evaluation(user=get_request_user(request), **form.cleaned_data)
        return redirect("scorings", project.slug)
    evaluations = Evaluation.objects.filter(version__project=project).exclude(kind=Evaluation.Kind.SAMPLES)
    rows = evaluations.select_related("version", "baseline", "gold_set", "created_by").defer("figures")
    page = FilterForm(request.GET).get_page(rows, size=PAGE_SIZE, newest_first=True)
    jobs = run_evaluation.get_jobs().filter(project=project).order_by("id")
    visible_jobs = list(jobs.filter(state__in=Job.OPEN))
    last_job = jobs.last()
    if last_job and last_job.error:
        visible_jobs.append(last_job)
    context = {
        "project": project,
        "form": form,
        "jobs": visible_jobs,
        "evaluations": page.rows,
        "after": page.after,
        "test_set_counts": evaluations.filter(gold_set__split=Split.TEST)
        .values_list("gold_set__name")
        .annotate(Count("pk")),
    }
    return render(request, "learning/evaluation_list.html", context)


@require_GET
@project_view(Role.ADMIN)
def show_evaluation(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    evaluation = _get_evaluation(project, pk)
    record_audit_event(
        "viewed a model's errors",
        user=get_request_user(request),
        project_id=project.pk,
        detail=str(evaluation.version),
    )
    comparison, baseline = evaluation.comparison, evaluation.baseline
    context = {
        "project": project,
        "evaluation": evaluation,
        "scores": evaluation.scores,
        "advice": build_activation_advice(comparison, baseline) if comparison and baseline else None,
        "caveats": reports.build_caveats(evaluation),
        "rows": reports.build_score_rows(evaluation),
        "gallery": get_worst_errors(evaluation, GALLERY_SIZE),
        "noninferiority_tests": [
            test | {"excess": Score.model_validate(test["excess"])}
            for test in evaluation.figures["against_readers"]
        ],
        "class_titles": [*(title for title, _ in project.protocol.positions.values()), "No class"],
        "confusion": list(_iterate_confusion_rows(project, evaluation.scores)),
    }
    return render(request, "learning/evaluation.html", context | _build_subgroup_context(evaluation))


def _iterate_confusion_rows(project: Project, scores: Scores) -> Iterator[tuple[str, list[int]]]:
    positions = project.protocol.positions
    for name, (title, _) in positions.items():
        if row := scores.confusion.get(name):
            yield title, [row.get(predicted, 0) for predicted in (*positions, "")]


def _build_subgroup_context(evaluation: Evaluation) -> dict[str, Any]:
    groups = [
        row | {"scores": Scores.model_validate(row["scores"])} for row in evaluation.figures["subgroups"]
    ]
    columns = {score.name: score.title for row in groups for score in row["scores"].scores}
    return {
        "columns": columns.values(),
        "subgroups": [row | {"cells": [row["scores"].get(name) for name in columns]} for row in groups],
    }


@require_GET
@project_view(Role.ADMIN)
def download_case_table(request: HttpRequest, project: Project, pk: int) -> StreamingHttpResponse:
    evaluation = _get_evaluation(project, pk)
    record_audit_event(
        "exported a model's results",
        user=get_request_user(request),
        project_id=project.pk,
        detail=str(evaluation.version),
    )
    scored_cases = project.cases.filter(
        pk__in=evaluation.results.values("truth__case"), state__in=Case.CLOSED
    )
    recuse_user(cases=scored_cases, user=get_request_user(request))
    return build_csv_response(build_file_name(evaluation.version, "csv"), *build_case_table(evaluation))
