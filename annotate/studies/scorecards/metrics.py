"""Reader metrics against approved reads, with and without model assistance."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from django.db.models import F, IntegerChoices
from django.db.models.functions import NullIf
from numpy.typing import NDArray

from annotate.accounts.models import User
from annotate.projects.models import Project
from annotate.reading.models import Review
from annotate.studies.agreement.visibility import get_visible_cases
from annotate.studies.models.quality import ReadScore
from inference.metrics.bootstrap import MEAN, MEDIAN, Bootstrap, Statistic
from inference.metrics.estimate import Score, Unit, is_defined
from inference.metrics.proportions import PROPORTION
from inference.metrics.scores import Scores, score_films


class ReadKind(IntegerChoices):
    WORK = 0, "Reviewed work"
    CHECKS = 1, "Unannounced checks"
    PRACTICE = 2, "Practice"


class Metric(NamedTuple):
    title: str
    unit: Unit
    statistic: Statistic
    field: str
    """The `ReadScore` field that holds the value."""


TIME = Metric("Time per case, median", "s", MEDIAN, "seconds")
CLOSE = Metric("Close to the answer", "share", PROPORTION, "close")
ERROR = Metric("Distance error, mean", "mm", MEAN, "distance_error_mm")
UNCHANGED = Metric("Model's marks left unchanged", "share", PROPORTION, "unchanged")
EFFORT = (
    TIME,
    CLOSE,
    ERROR,
    UNCHANGED,
    Metric("Model's tip moved by, mean", "mm", MEAN, "tip_moved_mm"),
    Metric("Model's errors left in", "share", PROPORTION, "error_left_in"),
)


class ScoredReads:
    """The scores of independent reads on approved cases visible to `viewer`, for one `reader` or all."""

    def __init__(self, project: Project, viewer: User, reader: User | None = None) -> None:
        self.project = project
        scores = ReadScore.objects.filter(
            independent=True, gold=F("read__case__gold"), read__case__in=get_visible_cases(project, viewer)
        )
        # A read submitted through the API has no duration, which must not count as zero.
        self._scores = (scores.filter(read__author=reader) if reader else scores).annotate(
            seconds=NullIf("read__seconds", 0.0), patient=F("read__case__image__subject_id")
        )
        fields = [
            "read__author_id",
            "patient",
            "read__practice",
            "read__unannounced",
            *(metric.field for metric in EFFORT),
        ]
        table = np.array(self._scores.values_list(*fields), float).reshape(-1, len(fields))
        self._readers, self._patients, practice, unannounced, *columns = table.T
        self._values = dict(zip(EFFORT, columns, strict=True))
        self._kinds = np.select(
            [unannounced > 0, practice > 0], [ReadKind.CHECKS, ReadKind.PRACTICE], ReadKind.WORK
        )
        self._bootstrap = Bootstrap(self._patients)

    def _compute_score(self, metric: Metric, selection: NDArray[np.bool]) -> Score | None:
        selection = selection & np.isfinite(values := self._values[metric])
        estimate = metric.statistic.estimate(
            self._bootstrap.build_sample(self._patients[selection], values[selection])
        )
        if is_defined(estimate):
            return Score.from_estimate(estimate, name=metric.field, title=metric.title, unit=metric.unit)
        return None

    def compute_effort(self) -> list[tuple[str, list[Score | None]]]:
        """Return each metric without and with the model.

        Announced practice is excluded, as it is read slowly.
        """
        aided, is_included = np.isfinite(self._values[UNCHANGED]), self._kinds != ReadKind.PRACTICE
        rows = [
            (metric.title, [self._compute_score(metric, is_included & group) for group in (~aided, aided)])
            for metric in EFFORT
        ]
        return [row for row in rows if any(row[1])]

    def score_reader(self, reader_id: int) -> list[Score | None]:
        """Return the scores in one reader's row of the readers table."""
        columns = (
            (TIME, ReadKind.WORK),
            (ERROR, ReadKind.WORK),
            (CLOSE, ReadKind.WORK),
            (CLOSE, ReadKind.CHECKS),
            (CLOSE, ReadKind.PRACTICE),
        )
        is_reader = self._readers == reader_id
        return [self._compute_score(metric, is_reader & (self._kinds == kind)) for metric, kind in columns]

    def score_by_kind(self) -> Iterator[tuple[str, Scores]]:
        for kind, practice, unannounced in (
            (ReadKind.CHECKS, True, True),
            (ReadKind.WORK, False, False),
            (ReadKind.PRACTICE, True, False),
        ):
            rows = self._scores.filter(read__practice=practice, read__unannounced=unannounced)
            if stored := rows.values_list("patient", "against_gold"):
                comparisons = [
                    (patient, self.project.protocol.comparison_type.model_validate(comparison))
                    for patient, comparison in stored
                ]
                yield kind.label, score_films(self.project.protocol, comparisons)


def count_verdicts(project: Project, reader: User) -> Counter[str]:
    reviews = Review.objects.filter(case__project=project, read__author=reader)
    return Counter(reviews.values_list("verdict", flat=True))
