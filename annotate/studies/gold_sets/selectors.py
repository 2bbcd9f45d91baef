"""Queries of frozen gold sets, for evaluation and export."""

from collections.abc import Iterator
from typing import NamedTuple

from django.db.models import QuerySet
from pydantic import TypeAdapter

from annotate.projects.models import Project
from annotate.reading.models import Case, Read
from annotate.studies.models.gold import GoldSet
from inference.common.errors import UserError
from inference.imaging.types import ImageMetadata

METADATA_ADAPTER = TypeAdapter(ImageMetadata)


class ReferenceSample(NamedTuple):
    case: Case
    read: Read
    """The approved read. Its stored measurements use the current calibration, so remeasure with `metadata`.
    """
    metadata: ImageMetadata
    blind_reads: list[Read]
    """Independent reads made without model or report. Includes `read` if it was approved unchanged."""


def get_frozen_sets(project: Project) -> QuerySet[GoldSet]:
    return project.gold_sets.filter(frozen_at__isnull=False).order_by("-frozen_at")


def find_frozen_set(project: Project, name: str) -> GoldSet:
    sets = {item.name: item for item in get_frozen_sets(project)}
    if name not in sets:
        available = f"It has {', '.join(f'“{item}”' for item in sets)}." if sets else "It has none yet."
        raise UserError(f"{project.name} has no frozen gold set called “{name}”. {available}")
    return sets[name]


def iterate_frozen_samples(gold_set: GoldSet) -> Iterator[ReferenceSample]:
    if not gold_set.frozen_at:
        raise UserError(f"The gold set “{gold_set.name}” is not frozen yet.")
    members = (
        gold_set.members.select_related("read__author", "case__image__subject")
        .prefetch_related("blind_reads")
        .order_by("case_id")
    )
    for member in members.iterator(chunk_size=100):
        if read := member.read:
            member.case.project, read.case = gold_set.project, member.case
            blind_reads = sorted(member.blind_reads.all(), key=lambda item: item.pk)
            yield ReferenceSample(
                member.case, read, METADATA_ADAPTER.validate_python(member.facts), blind_reads
            )


def format_erasure_note(gold_set: GoldSet) -> str:
    """Return the erasure caveat for the set's scores and exports, or "" if no member was erased."""
    if not (erased_count := gold_set.erased):
        return ""
    verb = "was" if erased_count == 1 else "were"
    total = f"{gold_set.frozen_size} {gold_set.project.noun}s"
    return f"{erased_count} of its {total} {verb} erased after it was frozen."
