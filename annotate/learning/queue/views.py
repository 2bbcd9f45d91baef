"""The Queue page: the ranked cases, the rounds and the selection settings."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from annotate.accounts.audit import record_audit_event
from annotate.accounts.requests import get_request_user
from annotate.common.http import get_form_data
from annotate.jobs.models import Job
from annotate.learning.models import LearningSettings
from annotate.learning.preannotation.tasks import (
    get_unpredicted_cases,
    preannotate_batch,
    request_preannotation,
    retry_failed_predictions,
)
from annotate.learning.queue.forms import SelectionForm
from annotate.learning.versions import get_current_round
from annotate.projects.models import Project, Role
from annotate.projects.permissions import project_view
from annotate.reading.models import Case

PAGE_SIZE = 50


@require_http_methods(["GET", "POST"])
@project_view(Role.ADMIN)
def show_queue(request: HttpRequest, project: Project) -> HttpResponse:
    current_round = get_current_round(project)
    options = LearningSettings.get_for_project(project)
    form = SelectionForm(get_form_data(request), instance=options)
    if form.is_valid():
        form.save()
        record_audit_event(
            "changed how cases are picked", user=get_request_user(request), project_id=project.pk
        )
        request_preannotation(project=project)
        messages.success(request, "Saved. The queue is being reordered.")
        return redirect("queue", project.slug)
    pending_cases = project.cases.filter(wants_reader=True, image__held=False)
    ranked_cases = (
        pending_cases.filter(blind=False).select_related("image__subject").order_by("-priority", "id")
    )
    jobs = preannotate_batch.get_jobs().filter(project=project).order_by("id")
    job = jobs.filter(state__in=Job.OPEN).first()
    last_job = jobs.last()
    if not job and last_job and last_job.state != Job.State.DONE:
        job = last_job
    rounds = project.rounds.select_related("version", "started_by").annotate(
        pick_count=Count("picks"),
        random_pick_count=Count("picks", filter=Q(picks__at_random=True)),
        approved_count=Count("picks", filter=Q(picks__case__state=Case.State.APPROVED)),
    )
    context = {
        "project": project,
        "round": current_round,
        "form": form,
        "page": Paginator(ranked_cases, PAGE_SIZE).get_page(request.GET.get("page")),
        "has_unranked_cases": ranked_cases.filter(reason="").exists(),
        "blind_count": pending_cases.filter(blind=True).count(),
        "unpredicted_count": get_unpredicted_cases(project, current_round.version).count(),
        "failed_count": project.cases.filter(prediction__failed=True).count(),
        "job": job,
        "rounds": rounds.order_by("-number"),
    }
    return render(request, "learning/queue.html", context)


@require_POST
@project_view(Role.ADMIN)
def start_preannotation(request: HttpRequest, project: Project) -> HttpResponse:
    get_current_round(project)
    retry_failed_predictions(project=project)
    return redirect("queue", project.slug)
