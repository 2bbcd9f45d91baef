"""Protection of held-out patients from the default split, when metadata is invalid or contradictory."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from annotate.common.batching import split_into_batches
from annotate.exchange.imports.result import ImportIssue, ImportResult
from annotate.exchange.imports.table_joins import JoinedRow, TableRow
from annotate.images.models import Image, Split, Subject
from annotate.reading.models import Read


def resolve_conflicts(joined_rows: list[JoinedRow], result: ImportResult) -> list[JoinedRow]:
    """Return `joined_rows` without the values on which they disagree, and add each conflict to `result`."""
    return _resolve_split_conflicts(_resolve_patient_conflicts(joined_rows, result), result)


def _replace_content(entry: JoinedRow, **content: Any) -> JoinedRow:
    return replace(entry, row=replace(entry.row, content=entry.row.content | content))


def _resolve_patient_conflicts(joined_rows: list[JoinedRow], result: ImportResult) -> list[JoinedRow]:
    """Clear the patient in rows that assign one image, or files with equal pixels, to two patients."""
    patients: dict[int, str] = {}
    conflicting_ids: set[int] = set()
    for entry in joined_rows:
        patient = "" if entry.row.pending_row_id else entry.row.patient
        if patient and any(patients.setdefault(pk, patient) != patient for pk in entry.image_ids):
            cause = "an earlier row gives the same film, or a copy of it, to another patient"
            result.problems.append(ImportIssue(entry.row.label, cause, "row"))
            conflicting_ids.update(entry.image_ids)
    return [
        entry
        if conflicting_ids.isdisjoint(entry.image_ids)
        else _replace_content(entry, patient="", has_invalid_patient=True, taken=None, link="")
        for entry in joined_rows
    ]


def _resolve_split_conflicts(joined_rows: list[JoinedRow], result: ImportResult) -> list[JoinedRow]:
    """Replace the split by `Split.UNASSIGNED` in all rows of a patient who is given more than one."""
    entries = {index: entry for index, entry in enumerate(joined_rows) if entry.row.content["split"]}
    images: dict[int, tuple[str, bool]] = {}
    for chunk in split_into_batches({entry.image_ids[0] for entry in entries.values()}):
        for image in Image.objects.filter(pk__in=chunk).values(
            "pk", "subject__pseudonym", "subject__unnamed", "from_metadata"
        ):
            is_from_header = not image["subject__unnamed"] and "patient" not in image["from_metadata"]
            images[image["pk"]] = (image["subject__pseudonym"], is_from_header)
    indices_by_patient = defaultdict(list)
    for index, entry in entries.items():
        pseudonym, is_from_header = images.get(entry.image_ids[0], ("", False))
        patient = pseudonym if is_from_header else entry.row.content["patient"] or pseudonym
        indices_by_patient[patient].append(index)
    resolved = list(joined_rows)
    for indices in indices_by_patient.values():
        splits = sorted({joined_rows[index].row.content["split"] for index in indices} - {Split.UNASSIGNED})
        if len(splits) > 1:
            cause = f"“split” differs between the rows of one patient: {' and '.join(splits)}"
            for index in indices:
                result.problems.append(ImportIssue(joined_rows[index].row.label, cause, "cell"))
                resolved[index] = _replace_content(joined_rows[index], split=Split.UNASSIGNED)
    return resolved


def unassign_unmatched_images(
    *,
    image_ids: Collection[int],
    rows: list[TableRow],
    joined_rows: list[JoinedRow],
    pending_rows: list[TableRow],
) -> None:
    """Withhold the default split from those of `image_ids` that an unmatched row of `rows` may describe.

    A row whose key is invalid or ambiguous may describe any image that has no row. One of `pending_rows`
    usually describes a future image, so it affects only images that have no patient.
    """
    joined_row_ids, pending_row_ids = {id(entry.row) for entry in joined_rows}, set(map(id, pending_rows))
    unmatched_rows = [row for row in rows if id(row) not in joined_row_ids and _may_be_held_out(row)]
    if not unmatched_rows:
        return
    subjects = Subject.objects.filter(split_given=False)
    if not any(row.content["split"] and id(row) not in pending_row_ids for row in unmatched_rows):
        subjects = subjects.filter(unnamed=True)
    reads = Read.objects.filter(origin__in=Read.READERS, submitted_at__isnull=False)
    for chunk in split_into_batches(set(image_ids).difference(*(entry.image_ids for entry in joined_rows))):
        subjects.filter(images__in=chunk).exclude(images__cases__in=reads.values("case")).update(
            split=Split.UNASSIGNED
        )


def count_unassigned_images(image_ids: Collection[int]) -> int:
    images = Image.objects.filter(subject__split=Split.UNASSIGNED)
    return sum(images.filter(pk__in=chunk).count() for chunk in split_into_batches(image_ids))


def _may_be_held_out(row: TableRow) -> bool:
    if split := row.content["split"]:
        return bool(split != Split.TRAIN)
    return bool(row.patient or row.content["has_invalid_patient"])
