"""The review queue. A lease prevents two reviewers from being given the same case."""

from collections.abc import Collection

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from annotate.accounts.models import User
from annotate.projects.models import Project
from annotate.reading.models import LEASE_DURATION, Case, Read


def get_cases_to_review(project: Project, user: User) -> QuerySet[Case]:
    """Return the cases that `user` can decide and no other reviewer has leased, most disagreement first."""
    reads = Read.objects.filter(case=OuterRef("pk"))
    user_drafts = reads.filter_in_progress().filter(author=user, origin=Read.Origin.PERSON)
    is_available = Q(reviewer=None) | Q(reviewer=user) | Q(review_lease_until__lt=timezone.now())
    cases = project.cases.filter(
        is_available, ~Exists(user_drafts), state=Case.State.IN_REVIEW, image__held=False
    )
    if not project.one_person:
        candidate_reads = reads.filter_current() | reads.filter(
            state=Read.State.SUBMITTED, origin=Read.Origin.CORRECTION
        )
        cases = cases.filter(Exists(candidate_reads.exclude(author=user)) | ~Q(flag=""))
    return cases.select_related("image").order_by("-disagreement", "id")


@transaction.atomic
def claim_next_review(*, project: Project, user: User, deferred_ids: Collection[int] = ()) -> Case | None:
    """Release the review leases of `user`, and lease the first queued case that is not in `deferred_ids`."""
    project.cases.filter(reviewer=user).update(reviewer=None, review_lease_until=None)
    queue = get_cases_to_review(project, user).exclude(pk__in=deferred_ids)
    case = queue.select_for_update(of=["self"], no_key=True, skip_locked=True).first()
    if case:
        case.reviewer, case.review_lease_until = user, timezone.now() + LEASE_DURATION
        case.save(update_fields=["reviewer", "review_lease_until"])
    return case
