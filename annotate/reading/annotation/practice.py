"""Selecting approved cases for practice and for unannounced quality checks."""

import random

from django.db.models import Exists, Max, Min, OuterRef, QuerySet

from annotate.accounts.models import User
from annotate.images.models import Split
from annotate.projects.models import Project
from annotate.reading.models import Case, Read, Recusal, Review


def get_practice_cases(project: Project, user: User) -> QuerySet[Case]:
    """Return the approved cases that `user` has not seen. Test and validation patients are excluded."""
    return project.cases.filter(
        ~Exists(Read.objects.filter(case=OuterRef("pk"), author=user)),
        ~Exists(Recusal.objects.filter(case=OuterRef("pk"), user=user)),
        ~Exists(Review.objects.filter(case=OuterRef("pk"), reviewer=user)),
        state=Case.State.APPROVED,
        image__held=False,
        image__subject__split=Split.TRAIN,
    )


def select_practice_case(project: Project, user: User) -> Case | None:
    """Return the first practice case from a random ID onwards, which avoids sorting all cases randomly."""
    id_range = project.cases.aggregate(first=Min("pk"), last=Max("pk"))
    start_id = random.randint(id_range["first"] or 0, id_range["last"] or 0)
    cases = get_practice_cases(project, user).order_by("pk")
    return cases.filter(pk__gte=start_id).first() or cases.first()


def is_quality_check_due(project: Project) -> bool:
    return random.random() * 100 < project.check_percent
