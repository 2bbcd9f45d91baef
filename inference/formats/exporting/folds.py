"""Cross-validation folds of an export's training and validation images, grouped by patient."""

import json
from collections import Counter
from typing import NamedTuple

from inference.formats.exporting.base import ExportRecord, OutputDirectory
from inference.metrics.folds import assign_balanced_folds

FOLD_COUNT = 5


class Fold(NamedTuple):
    """The record names in one fold's training and validation sets."""

    train: list[str]
    val: list[str]


def build_split_entry(record: ExportRecord) -> tuple[str, list[str]]:
    """Return the `RenderedRecord.entries` item that registers `record` for `build_folds`."""
    return record.split, [record.name, record.subject]


def build_folds(directory: OutputDirectory) -> list[Fold]:
    """Return `FOLD_COUNT` folds in which no patient is on both sides. Test patients are in none.

    The first fold validates on the project's validation patients, if there are any, and the others divide
    its training patients. Folds repeat if there are too few patients, because nnU-Net makes a missing fold
    by case. With one patient, `val` is empty.
    """
    training, validation = (
        dict(map(json.loads, directory.iterate_entries(split))) for split in ("train", "validation")
    )
    groups = [set(validation.values())] if training and validation else []
    image_counts = Counter((training or validation).values())
    fold_by_subject = assign_balanced_folds(image_counts, FOLD_COUNT - len(groups))
    for index in sorted(set(fold_by_subject.values())):
        groups.append({subject for subject, fold_index in fold_by_subject.items() if fold_index == index})
    if len(groups) < 2:
        groups = [set()]
    subject_by_name = training | validation
    folds = [
        Fold(
            train=[name for name, subject in subject_by_name.items() if subject not in group],
            val=[name for name, subject in subject_by_name.items() if subject in group],
        )
        for group in groups
    ]
    return [folds[index % len(folds)] for index in range(FOLD_COUNT)]
