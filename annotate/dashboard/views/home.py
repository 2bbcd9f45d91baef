"""The home page and the project overview."""

from datetime import timedelta
from typing import Any, NamedTuple

from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from annotate.accounts.models import User
from annotate.accounts.requests import get_request_user
from annotate.jobs.models import Job
from annotate.projects.models import Project, Role
from annotate.projects.permissions import can_create_projects, get_user_projects, project_view
from annotate.reading.annotation.queue import get_open_drafts, get_upcoming_case
from annotate.reading.annotation.serializers import get_start_of_today
from annotate.reading.models import Case, Read
from annotate.studies.upgrade.findings import count_affected_cases

DAYS_SHOWN = 14


class NextAction(NamedTuple):
    text: str
    route: str


@require_GET
def show_home(request: HttpRequest) -> HttpResponse:
    user = get_request_user(request)
    projects = list(get_user_projects(user, Role.TRAINEE).order_by("name"))
    counts = _count_cases_by_state(projects)
    cards = [_build_project_progress(project, user, counts[project.pk]) for project in projects]
    return render(request, "dashboard/home.html", {"cards": cards, "may_create": can_create_projects(user)})


@require_GET
@project_view(Role.READER)
def show_overview(request: HttpRequest, project: Project) -> HttpResponse:
    user, counts = get_request_user(request), _count_cases_by_state([project])[project.pk]
    context = _build_project_progress(project, user, counts) | {
        "states": [(state, title, counts.get(state, 0)) for state, title in Case.State.choices],
        "upgrade_case_count": count_affected_cases(project) if project.can_admin else 0,
        "jobs": project.jobs.filter(state__in=Job.OPEN).order_by("id")[:5] if project.can_admin else [],
    }
    return render(request, "dashboard/overview.html", context | _build_throughput(project, user))


def _count_cases_by_state(projects: list[Project]) -> dict[int, dict[str, int]]:
    counts: dict[int, dict[str, int]] = {project.pk: {} for project in projects}
    cases = Case.objects.filter(project__in=projects)
    for project_id, state, count in cases.values_list("project", "state").annotate(count=Count("*")):
        counts[project_id][state] = count
    return counts


def _build_project_progress(project: Project, user: User, counts: dict[str, int]) -> dict[str, Any]:
    """Return the project's progress and `user`'s next actions, in order of priority."""
    if not project.can_read:
        return {
            "project": project,
            "steps": [NextAction("Practise", "tutor"), NextAction("Your attempts", "attempts")],
        }
    steps = []
    if get_open_drafts(project, user).exists():
        steps.append(NextAction("Carry on reading", "read"))
    elif get_upcoming_case(project, user):
        steps.append(NextAction("Start reading", "read"))
    if project.can_review and (review_count := counts.get(Case.State.IN_REVIEW)):
        steps.insert(0, NextAction(f"Review {review_count:,} waiting", "review"))
    if project.can_admin and not counts:
        steps.append(NextAction(f"Import {project.noun}s", "import"))
    elif project.can_admin and not steps and project.cases.filter(image__held=True).exists():
        steps.append(NextAction(f"Check the held {project.noun}s", "film-checks"))
    total = sum(counts.values()) - counts.get(Case.State.EXCLUDED, 0)
    return {
        "project": project,
        "steps": steps,
        "total": total,
        "approved": counts.get(Case.State.APPROVED, 0),
    }


def _build_throughput(project: Project, user: User) -> dict[str, Any]:
    """Return recent read counts by day and by reader. Readers get only their own."""
    today = get_start_of_today()
    days = [today - timedelta(days=days_ago) for days_ago in range(DAYS_SHOWN)]
    reads = Read.objects.filter_current().filter(
        case__project=project, submitted_at__gte=days[-1], author__isnull=False
    )
    if not project.can_review:
        reads = reads.filter(author=user)
    # SQLite would call Python for the date of each read.
    spans = [Q(submitted_at__gte=day, submitted_at__lt=day + timedelta(days=1)) for day in days]
    counts_by_day = reads.aggregate(
        **{f"day{days_ago}": Count("pk", filter=span) for days_ago, span in enumerate(spans)}
    )
    counts_by_reader = reads.values_list("author__username").annotate(count=Count("*")).order_by("-count")
    return {
        "days": [
            (day.date(), count)
            for days_ago, day in enumerate(days)
            if (count := counts_by_day[f"day{days_ago}"])
        ],
        "busiest": max(counts_by_day.values()),
        "people": counts_by_reader if project.can_review else [],
    }
