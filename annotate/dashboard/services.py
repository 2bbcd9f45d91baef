"""Admin changes to a running project: settings, questions, members and case assignment."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils.text import slugify

from annotate.accounts.audit import record_audit_event
from annotate.accounts.models import User
from annotate.accounts.services import build_password_link
from annotate.jobs.runner import JobRun, task
from annotate.projects.models import Membership, Project, Role
from annotate.projects.permissions import get_user_projects
from annotate.projects.services import lock_project, set_role
from annotate.reading.annotation.measurements import remeasure_project
from annotate.reading.annotation.queue import release_leases
from annotate.reading.cases import CaseErasedError, lock_case, update_case_state
from annotate.reading.models import Case, Read, Review
from inference.common.errors import UserError

MAX_QUESTIONS = 40


@transaction.atomic
def change_settings(*, project: Project, actor: User, **fields: Any) -> None:
    stored_project = lock_project(project)
    changed = {name: value for name, value in fields.items() if value != getattr(stored_project, name)}
    if not changed:
        return
    Project.objects.filter(pk=project.pk).update(**changed)
    detail = "; ".join(f"{name.replace('_', ' ')}: {value}" for name, value in changed.items())
    record_audit_event("changed settings", user=actor, project_id=project.pk, detail=detail)
    if "thresholds" in changed:
        remeasure_project.enqueue(project=project, user=actor)
    if reader_count := changed.get("readers_per_case"):
        unread_cases = _filter_default_reader_count(project.cases.all())
        unread_cases.filter(reads=None).update(readers_wanted=reader_count)
        if unread_cases.exclude(readers_wanted=reader_count).exists():
            apply_readers_per_case.enqueue(project=project, user=actor)


def _filter_default_reader_count(cases: QuerySet[Case]) -> QuerySet[Case]:
    """Return the unread `cases` whose reader count was not set by a gold set or a reviewer."""
    unread_cases = cases.filter(state=Case.State.TO_READ)
    return unread_cases.exclude(gold_members__left_out="").exclude(reviews__verdict=Review.Verdict.REREAD)


@task(name="projects.apply_readers_per_case", title="Changing the readers of waiting cases")
def apply_readers_per_case(run: JobRun) -> None:
    unread_cases = _filter_default_reader_count(Case.objects.filter(project=run.job.project))
    ids = list(unread_cases.values_list("pk", flat=True))
    for done_count, case_id in enumerate(ids, 1):
        with suppress(CaseErasedError), transaction.atomic():
            case = lock_case(case_id)
            if case.state == Case.State.TO_READ:
                case.readers_wanted = case.project.readers_per_case
                update_case_state(case)
        run.report_progress(done_count, len(ids))


@transaction.atomic
def add_question(
    *, project: Project, actor: User, title: str, choices: Sequence[str], required: bool
) -> None:
    project = lock_project(project)
    if len(project.own_questions) >= MAX_QUESTIONS:
        raise UserError(f"A project has at most {MAX_QUESTIONS} questions, retired ones included.")
    existing_names = {question["name"] for question in project.own_questions} | {
        question.name for question in project.protocol.questions
    }
    stem = slugify(title).replace("-", "_")[:50] or "question"
    name = next(
        name
        for name in (stem, *(f"{stem}_{suffix}" for suffix in range(2, 99)))
        if name not in existing_names
    )
    project.own_questions.append(
        {"name": name, "title": title, "choices": list(choices), "required": required}
    )
    project.save(update_fields=["own_questions"])
    record_audit_event("added a question", user=actor, project_id=project.pk, detail=title)


@transaction.atomic
def retire_question(*, project: Project, actor: User, name: str) -> None:
    """Remove the question `name` from new reads. Existing answers are retained."""
    project = lock_project(project)
    for question in project.own_questions:
        if question["name"] == name:
            question["retired"] = True
            record_audit_event(
                "retired a question", user=actor, project_id=project.pk, detail=question["title"]
            )
    project.save(update_fields=["own_questions"])


def _release_cases(project: Project, user: User, *, reading: bool) -> None:
    if reading:
        release_leases(Read.objects.filter(author=user, case__project=project))
        project.cases.filter(assigned_to=user).update(assigned_to=None)
    project.cases.filter(reviewer=user).update(reviewer=None, review_lease_until=None)


@transaction.atomic
def change_role(*, project: Project, user: User, role: Role, actor: User | None = None) -> None:
    """Set `user`'s role, and release the cases that the new role cannot read or review."""
    set_role(project=project, user=user, role=role, actor=actor)
    if role < Role.REVIEWER and not user.is_superuser:
        _release_cases(project, user, reading=role < Role.READER)


@transaction.atomic
def deactivate_member(*, membership: Membership, actor: User) -> None:
    """Revoke a member's access and release their cases. A user with no remaining project cannot sign in."""
    user, project = membership.user, membership.project
    if user == actor:
        raise PermissionDenied("Nobody changes their own role. Ask another admin.")
    membership.active = False
    membership.save(update_fields=["active"])
    _release_cases(project, user, reading=True)
    if not get_user_projects(user, Role.TRAINEE).exists():
        User.objects.filter(pk=user.pk).update(is_active=False)
    record_audit_event("deactivated someone", user=actor, project_id=project.pk, detail=user.username)


def create_password_reset_link(*, membership: Membership, actor: User) -> str:
    """Return a password link. It grants the account, so `actor` must administer all the user's projects."""
    user = membership.user
    other_memberships = user.memberships.filter(active=True).exclude(
        project__in=get_user_projects(actor, Role.ADMIN)
    )
    if not actor.is_superuser and (user.is_superuser or other_memberships.exists()):
        raise PermissionDenied(
            f"{user.username} is also in projects that you do not run. Ask the site's admin."
        )
    record_audit_event(
        "made a password link", user=actor, project_id=membership.project_id, detail=user.username
    )
    return build_password_link(user)


@transaction.atomic
def assign_cases(*, case_ids: Iterable[int], project: Project, assignee: User | None, actor: User) -> int:
    """Put open cases first in `assignee`'s queue, or unassign them if it is None. Return the count.

    Cases that `assignee` has read or seen are not assigned, because they could never be served. A skipped
    draft is reopened.
    """
    cases = project.cases.filter(pk__in=list(case_ids)).exclude(state__in=Case.CLOSED)
    detail = assignee.username if assignee else "anyone"
    if assignee:
        assignee_reads = Read.objects.filter(author=assignee, case__in=cases)
        cases = cases.exclude(
            pk__in=assignee_reads.filter(Q(state__in=Read.FINISHED) | Q(practice=True)).values("case")
        )
        cases = cases.exclude(recusals__user=assignee)
        skipped = assignee_reads.filter(case__in=cases, state=Read.State.SKIPPED)
        skipped.update(state=Read.State.DRAFT)
    for case_id in cases.values_list("pk", flat=True):
        record_audit_event(
            "assigned a case", user=actor, project_id=project.pk, case_id=case_id, detail=detail
        )
    return cases.update(assigned_to=assignee)
