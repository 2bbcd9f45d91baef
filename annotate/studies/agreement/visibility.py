"""Blinding for statistics: a reviewer's metrics cover only cases that they can no longer read."""

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from annotate.accounts.audit import record_audit_event
from annotate.accounts.models import User
from annotate.projects.models import Project
from annotate.reading import blinding
from annotate.reading.models import Case, Read, Recusal


def _is_recused(user: User) -> Exists:
    return Exists(Recusal.objects.filter(case=OuterRef("pk"), user=user))


def _get_drafts(user: User) -> QuerySet[Read]:
    return Read.objects.filter_in_progress().filter(author=user)


def get_visible_cases(project: Project, user: User) -> QuerySet[Case]:
    cases = project.cases.filter(Q(state=Case.State.APPROVED) | Q(_is_recused(user)), excluded=False)
    return cases.exclude(pk__in=_get_drafts(user).filter(practice=True).values("case_id"))


def get_blinded_cases(project: Project, user: User) -> QuerySet[Case]:
    """Return the fully read cases that `user` could still revise or be asked to read."""
    cases_in_review = project.cases.filter(
        ~_is_recused(user), state=Case.State.IN_REVIEW, readers_wanted__gt=1
    )
    return cases_in_review.exclude(pk__in=_get_drafts(user).values("case_id"))


@transaction.atomic
def recuse_from_cases(*, project: Project, cases: QuerySet[Case], user: User, action: str) -> None:
    """Bar `user` from reading `cases`. Call this before showing them other readers' results."""
    # Take the lock that draft creation takes, so that no draft starts on these cases concurrently.
    User.objects.select_for_update(no_key=True).filter(pk=user.pk).exists()
    count = blinding.recuse_user(cases=cases, user=user)
    record_audit_event(action, user=user, project_id=project.pk, detail=f"{count:,} cases")
