"""Detection of imported reads that the current importer would have stored as suggestions."""

from collections.abc import Iterator

from django.db.models import Count, F, Q

from annotate.reading.models import Case, Read
from annotate.studies.models.gold import GoldMember
from inference.formats.importing.conversion import may_hold_several_lines
from inference.protocols.chest.base import ChestProtocol
from inference.shapes.shape import AnnotationSet


def describe_import_faults() -> Iterator[str]:
    """Yield a message for each affected case that is not frozen in a gold set."""
    yield from _describe_missing_blind_readers()
    yield from _describe_branched_masks()


def _describe_missing_blind_readers() -> Iterator[str]:
    is_submitted_import = Q(case__reads__origin=Read.Origin.IMPORT, case__reads__state=Read.State.SUBMITTED)
    members = GoldMember.objects.filter(
        left_out="",
        gold_set__blind_only=True,
        gold_set__frozen_at=None,
        case__frozen_in="",
        case__excluded=False,
    ).annotate(import_count=Count("case__reads", filter=is_submitted_import))
    lacks_slots = Q(case__gold=None, case__readers_wanted__lt=F("gold_set__readers") + F("import_count"))
    was_approved_by_import = Q(
        case__gold__origin=Read.Origin.IMPORT, case__gold__created_at__gt=F("gold_set__created_at")
    )
    affected = members.filter(lacks_slots | was_approved_by_import, import_count__gt=0)
    for member in affected.select_related("gold_set__project").order_by("case"):
        yield (
            f"In case {member.case_id} of {member.gold_set.project.slug}, an imported read replaces a reader "
            f"of the blind gold set “{member.gold_set.name}”. Withdraw any approval and add a reader."
        )


def _describe_branched_masks() -> Iterator[str]:
    reads = Read.objects.filter_current().filter(
        Q(case__gold=None) | Q(case__gold=F("pk")), origin=Read.Origin.IMPORT, case__frozen_in=""
    )
    reads = reads.exclude(case__state=Case.State.EXCLUDED).select_related("case__project").defer("tracks")
    for read in reads.order_by("case").iterator(chunk_size=100):
        project = read.case.project
        protocol = project.protocol
        if isinstance(protocol, ChestProtocol) and any(
            may_hold_several_lines(shape, protocol) for shape in AnnotationSet(shapes=read.shapes).shapes
        ):
            yield (
                f"In case {read.case_id} of {project.slug}, an imported catheter mask branches, and is "
                "measured as one catheter. Correct the read."
            )
