"""Selection of reads and their conversion to `ExportRecord`s."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from django.db.models import F, Q, QuerySet
from django.template.defaultfilters import pluralize

from annotate.common.batching import split_into_batches
from annotate.images.models import Image, QuarantineReason
from annotate.images.storage.integrity import CorruptFileError
from annotate.images.storage.recordings import load_recording
from annotate.images.text_check import check_images, skip_check
from annotate.jobs.runner import ProgressCallback
from annotate.projects.models import Project
from annotate.reading.models import Case, Read, Review
from annotate.studies.gold_sets.selectors import METADATA_ADAPTER, find_frozen_set, format_erasure_note
from annotate.studies.models.gold import GoldSet
from inference.common.errors import UserError
from inference.formats.exporting.base import BLIND_READS_DIRECTORY, Attribution, ExportRecord, write_export
from inference.formats.exporting.registry import FORMATS, get_writers
from inference.imaging.types import GrayscaleImage, ImageMetadata

if TYPE_CHECKING:
    from pydicom import Dataset


APPROVED, SUBMITTED, GOLD = "approved", "submitted", "gold:"
IMPORTED_AS_APPROVED = "imported as approved"
READ_BATCH_SIZE = 100


@dataclass(frozen=True)
class Selection:
    project: Project
    title: str
    read_ids: list[int]
    quarantined_count: int
    """The number of reads that are omitted because their image is quarantined."""
    has_multiple_reads_per_image: bool = False
    gold_set: GoldSet | None = None
    blind_reads: Selection | None = None
    """The independent reads that were frozen with `gold_set`."""


def select_reads(
    project: Project,
    selection_name: str = APPROVED,
    *,
    checked: bool = False,
    progress: ProgressCallback | None = None,
) -> Selection:
    """Return the reads to export, without those of quarantined images.

    `selection_name` is `APPROVED`, `SUBMITTED`, or `GOLD` followed by a gold set's name. Unchecked
    radiographs get the text check first. With `checked`, they are instead recorded as checked by a person.
    """
    title, reads, gold_set = _query_reads(project, selection_name)
    images = Image.objects.filter(pk__in=reads.values("case__image"))
    if checked:
        skip_check(images=images)
    else:
        check_images(images=images, progress=progress)
    selection = _build_selection(
        project, title, reads, has_multiple_reads_per_image=not gold_set and selection_name != APPROVED
    )
    if not gold_set:
        return selection
    selection = replace(selection, gold_set=gold_set)
    return replace(selection, blind_reads=_select_blind_reads(selection, gold_set))


def validate_selection(project: Project, selection_name: str) -> str:
    """Return the selection's title, or raise `UserError` if it is empty. Does not run the text check."""
    title, reads, _ = _query_reads(project, selection_name)
    if not reads.filter(case__image__hold_reason=QuarantineReason.PENDING).exists():
        _build_selection(project, title, reads)
    return title


def _query_reads(project: Project, selection_name: str) -> tuple[str, QuerySet[Read], GoldSet | None]:
    if selection_name.startswith(GOLD):
        gold_set = find_frozen_set(project, selection_name.removeprefix(GOLD))
        title = (
            f"Gold set {gold_set.name}, checksum {gold_set.checksum}. {format_erasure_note(gold_set)}".strip()
        )
        return title, Read.objects.filter(pk__in=gold_set.members.values("read")), gold_set
    reads = Read.objects.filter(case__project=project, case__excluded=False)
    is_gold = Q(case__gold=F("pk"))
    if selection_name == APPROVED:
        return "Approved reads", reads.filter(is_gold), None
    submitted_reads = reads.filter(is_gold | Q(pk__in=reads.filter_current().values("pk")))
    return "All submitted reads", submitted_reads, None


def _select_blind_reads(selection: Selection, gold_set: GoldSet) -> Selection | None:
    members = gold_set.members.filter(case__image__held=False, blind_reads__isnull=False)
    read_ids = list(members.order_by("case", "blind_reads").values_list("blind_reads", flat=True))
    return replace(selection, read_ids=read_ids, has_multiple_reads_per_image=True) if read_ids else None


def _build_selection(
    project: Project, title: str, reads: QuerySet[Read], has_multiple_reads_per_image: bool = False
) -> Selection:
    rows = list(reads.order_by("case_id", "pk").values_list("pk", "case__image__held"))
    visible_ids = [pk for pk, is_quarantined in rows if not is_quarantined]
    if not visible_ids:
        in_review_count = project.cases.filter(state=Case.State.IN_REVIEW, image__held=False).count()
        message = f"There is nothing to export: “{title}” has no read of a visible {project.noun}."
        if rows:
            message += f" Hidden until an admin checks them on the Held {project.noun}s page: {len(rows):,}."
        if in_review_count:
            message += f" Cases waiting for review: {in_review_count:,}."
            message += " Approve them, or export all submitted reads."
        raise UserError(message)
    return Selection(project, title, visible_ids, len(rows) - len(visible_ids), has_multiple_reads_per_image)


def iterate_records(selection: Selection, progress: ProgressCallback | None = None) -> Iterator[ExportRecord]:
    """Yield a record for each read of `selection`, loading `READ_BATCH_SIZE` reads at a time."""
    done_count = 0
    for chunk in split_into_batches(selection.read_ids, READ_BATCH_SIZE):
        for record in _iterate_batch_records(selection, chunk):
            yield record
            done_count += 1
            if progress:
                progress(done_count, len(selection.read_ids))


def _iterate_batch_records(selection: Selection, read_ids: Sequence[int]) -> Iterator[ExportRecord]:
    """Yield the records of `read_ids`. Their rows are freed before the caller loads the next batch."""
    visible_reads = Read.objects.filter(case__image__held=False)
    reads = visible_reads.select_related("author", "case__image__subject").in_bulk(read_ids)
    parent_provenances = dict(
        visible_reads.filter(pk__in=read_ids).exclude(parent=None).values_list("pk", "parent__provenance")
    )
    approvals = Review.objects.filter(read__in=read_ids, verdict=Review.Verdict.APPROVED)
    approvals_by_read = {
        review.read_id: review for review in approvals.select_related("reviewer").order_by("pk")
    }
    gold_set = selection.gold_set
    case_ids = {read.case_id for read in reads.values()}
    frozen_metadata = (
        dict(gold_set.members.filter(case__in=case_ids).values_list("case", "facts")) if gold_set else {}
    )
    for read in (reads[pk] for pk in read_ids if pk in reads):
        approval = approvals_by_read.get(read.pk) if gold_set or read.case.gold_id == read.pk else None
        record = _build_record(
            read, _build_attribution(read, approval, parent_provenances.get(read.pk)), selection
        )
        if gold_set:
            metadata = METADATA_ADAPTER.validate_python(frozen_metadata[read.case_id])
            measurements = selection.project.protocol.measure(
                record.annotations, metadata, gold_set.thresholds
            )
            record = replace(record, metadata=metadata, measurements=measurements)
        yield record


def _build_record(read: Read, attribution: Attribution, selection: Selection) -> ExportRecord:
    image, with_case_in_errors = read.case.image, _name_case_in_errors(read.case)
    name = f"{image.subject.pseudonym}_{image.instance_uid[-10:]}"
    return ExportRecord(
        name=f"{name}_r{read.pk}" if selection.has_multiple_reads_per_image else name,
        image_uid=image.instance_uid,
        image_sha256=image.checksum,
        subject=image.subject.pseudonym,
        split=image.subject.split,
        simulated=image.simulated,
        metadata=read.case.metadata,
        annotations=read.annotations,
        measurements=read.measurements,
        attribution=attribution,
        load_image=with_case_in_errors(partial(_load_radiograph, image)),
        load_dicom=with_case_in_errors(partial(_build_dicom, image)),
        load_frame=with_case_in_errors(partial(_load_frame, image, image.metadata)),
        load_recording=with_case_in_errors(partial(load_recording, image)),
        phantom=selection.project.phantom,
    )


@contextmanager
def _name_case_in_errors(case: Case) -> Iterator[None]:
    """Add the id of `case` to a `CorruptFileError`, so that an admin can exclude the case."""
    try:
        yield
    except CorruptFileError:
        raise CorruptFileError(f"The stored image of case {case.pk}") from None


def _load_radiograph(image: Image) -> GrayscaleImage:
    # The decoders are slow to import, and an export without images needs none.
    from annotate.images.storage.radiographs import load_radiograph

    return load_radiograph(image)


def _load_frame(image: Image, metadata: ImageMetadata, frame: int) -> GrayscaleImage:
    from annotate.images.storage.clips import load_frame

    return GrayscaleImage(load_frame(image, frame), image.window, metadata)


def _build_dicom(image: Image) -> Dataset:
    from annotate.images.delivery.dicom import build_dicom

    return build_dicom(image, compressed=False)


def _build_attribution(read: Read, approval: Review | None, parent_provenance: str | None) -> Attribution:
    reviewer = approval.reviewer if approval else None
    is_approved_on_import = approval is not None and approval.imported
    is_independently_reviewed = approval is not None and not approval.own_work and not is_approved_on_import
    if reviewer:
        approver_name = reviewer.username
    elif is_approved_on_import:
        approver_name = IMPORTED_AS_APPROVED
    else:
        approver_name = ""
    return Attribution(
        author=read.author_name,
        made_by=read.origin,
        provenance=read.provenance or (f"corrected from: {parent_provenance}" if parent_provenance else ""),
        submitted_at=read.submitted_at.isoformat(timespec="seconds") if read.submitted_at else "",
        approved_by=approver_name,
        approved_at=approval.created_at.isoformat(timespec="seconds") if approval else "",
        one_person=not is_independently_reviewed,
        saw_model=read.model_shown,
        saw_report=read.report_shown,
    )


def export_reads(
    *,
    selection: Selection,
    format_name: str,
    output_directory: Path,
    include_images: bool | None = None,
    progress: ProgressCallback | None = None,
) -> list[str]:
    """Write `selection` in `format_name`, and return summary messages, including the format's limitations."""
    project = selection.project
    writers = get_writers(project.protocol)
    if not (writer_class := writers.get(format_name)):
        title, valid_names = FORMATS[format_name].title, ", ".join(writers)
        raise UserError(f"A {project.noun} cannot be exported as {title}. Choose one of {valid_names}.")
    writer = writer_class(
        project.slug,
        project.protocol,
        writer_class.includes_images_by_default if include_images is None else include_images,
    )
    blind_reads = selection.blind_reads
    summary = write_export(
        writer,
        iterate_records(selection, progress),
        output_directory,
        selection=selection.title,
        blind_records=iterate_records(blind_reads, progress) if blind_reads else None,
    )
    preposition = "with" if writer.include_images else "without"
    count_text = f"{summary.reads:,} {writer_class.unit}{pluralize(summary.reads)}"
    messages = [f"{count_text} exported as {writer_class.title}, {preposition} the {project.noun}s."]
    if writer_class.limitations:
        messages.append(writer_class.limitations)
    if selection.gold_set:
        messages.append(selection.title)
    if blind_reads:
        messages.append(f"Blind reads in {BLIND_READS_DIRECTORY}/: {len(blind_reads.read_ids):,}.")
    if quarantined_count := selection.quarantined_count:
        messages.append(
            f"{quarantined_count:,} read{pluralize(quarantined_count)} left out, "
            f"as the {project.noun} is hidden until it is checked."
        )
    return messages + [
        f"{note} ({count:,} {writer_class.unit}{pluralize(count)})" for note, count in summary.notes.items()
    ]
