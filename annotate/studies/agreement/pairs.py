"""Loading of the stored comparisons between independent reads, without their shapes."""

from collections.abc import Iterator
from typing import NamedTuple

from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast

from annotate.projects.models import Project
from annotate.reading.models import Case, Read, ReadPair
from inference.metrics.panel import ReaderPair
from inference.procedure.timeline import TASK, TOOL
from inference.protocols.base import Protocol
from inference.protocols.comparison import ComparisonRecord, DevicePair

_COMMON_COLUMNS = (
    *("case", "patient", "first_reader", "second_reader", "first_saw_model", "second_saw_model"),
    *("first_saw_report", "second_saw_report"),
)
RECORDINGS_HEADER = (*_COMMON_COLUMNS, "tool_dice", "task_dice", "transition", "first_s", "second_s")
TABLE_HEADER = (
    *_COMMON_COLUMNS,
    *("first_devices", "second_devices", "first_mm", "second_mm"),
    *("first_position", "second_position", "unit", "carina_distance"),
    *("device", "tip_distance", "centreline_distance", "dice", "box_iou"),
    *("first_collapsibility", "second_collapsibility"),
)


class Author(NamedTuple):
    name: str
    saw_model: bool
    saw_report: bool


class StoredPairs:
    """The read pairs of `cases`. Readers are indexed in the order of their names."""

    def __init__(self, cases: QuerySet[Case], *, unaided_only: bool = False) -> None:
        self.cases = cases
        reads = Read.objects.filter(case__in=cases, origin__in=Read.READERS, practice=False)
        author_rows = reads.values_list("pk", "author__username", "provenance", "model_shown", "report_shown")
        read_pairs = ReadPair.objects.filter(case__in=cases, independent=True).order_by("pk")
        text = Cast("comparison", TextField())
        rows = list(
            read_pairs.values_list("case_id", "case__image__subject_id", "first_id", "second_id", text)
        )
        self.authors = {
            pk: Author(username or f"{provenance or 'Unknown'} (imported)", model, report)
            for pk, username, provenance, model, report in author_rows
        }
        self.names = dict(enumerate(sorted({author.name for author in self.authors.values()})))
        index_by_name = {name: index for index, name in self.names.items()}
        self.reader_index_by_read = {pk: index_by_name[author.name] for pk, author in self.authors.items()}
        aided = {pk for pk, author in self.authors.items() if author.saw_model or author.saw_report}
        self.aided_pairs = sum(row[2] in aided or row[3] in aided for row in rows)
        if unaided_only:
            rows = [row for row in rows if row[2] not in aided and row[3] not in aided]
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    def iterate_pairs(self, protocol: Protocol) -> Iterator[ReaderPair]:
        for case, patient, first, second, text in self._rows:
            comparison = protocol.comparison_type.model_validate_json(text)
            yield ReaderPair(
                case, patient, self.reader_index_by_read[first], self.reader_index_by_read[second], comparison
            )

    def iterate_answers(self, project: Project) -> Iterator[tuple[str, list[tuple[int, int, int]]]]:
        """Yield each custom question's title with its (case, reader index, choice index) rows."""
        if not project.own_questions:
            return
        compared = {pk for row in self._rows for pk in row[2:4]}
        reads = Read.objects.filter(case__in=self.cases, origin__in=Read.READERS)
        answer_rows = [row for row in reads.values_list("pk", "case_id", "answers") if row[0] in compared]
        titled_questions = [(f"“{question.title}”", question) for question in project.questions]
        titled_questions += [
            (f"“{question.title}”, no longer asked", question) for question in project.retired_questions
        ]
        for title, question in titled_questions:
            index_by_choice = {value: index for index, value in enumerate(question.choices)}
            choices = (
                (pk, case, index_by_choice.get(answers.get(question.name)))
                for pk, case, answers in answer_rows
            )
            yield (
                title,
                [
                    (case, self.reader_index_by_read[pk], choice_index)
                    for pk, case, choice_index in choices
                    if choice_index is not None
                ],
            )

    def iterate_table_rows(self, *, of_recordings: bool = False) -> Iterator[list[object]]:
        """Yield a CSV row for each matched device or marked transition point, at least one a pair."""
        pseudonyms = dict(self.cases.values_list("pk", "image__subject__pseudonym"))
        for case, _, first, second, text in self._rows:
            comparison = ComparisonRecord.model_validate_json(text)
            cells: list[object] = [case, pseudonyms.get(case)]
            cells += [
                value
                for values in zip(self.authors[first], self.authors[second], strict=True)
                for value in values
            ]
            if of_recordings:
                cells += [comparison.area_dice.get(lane) for lane in (TOOL, TASK)]
                points = comparison.transitions or {"": (None, None)}
                yield from ([*cells, name, *times] for name, times in points.items())
                continue
            cells += [
                *comparison.devices,
                *comparison.value_mm,
                *comparison.position,
                comparison.unit,
                comparison.carina_error,
            ]
            for device_number, device in enumerate(comparison.pairs or [DevicePair()], 1):
                measured = [device.tip_error, device.centreline_distance, device.dice, device.box_iou]
                yield [*cells, device_number if comparison.pairs else None, *measured, *comparison.index]
