"""Import of annotations from other tools as reads or suggestions."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from django.db import transaction
from django.template.defaultfilters import pluralize

from annotate.accounts.models import User
from annotate.common.batching import split_into_batches
from annotate.exchange.imports.result import ImportIssue, ImportResult
from annotate.exchange.lookup import (
    ImageNotFoundError,
    find_images,
    find_renamed_images,
    is_stored_in_voxel_order,
)
from annotate.images.models import Image
from annotate.jobs.runner import ProgressCallback
from annotate.projects.models import Project
from annotate.reading.annotation.imported_reads import ImportStatus, import_read
from annotate.reading.annotation.tracking import track_annotations
from annotate.reading.cases import CaseErasedError
from annotate.reading.models import Case, Read
from inference.common.errors import UserError
from inference.formats.importing.clip_conversion import convert_clip_annotation
from inference.formats.importing.conversion import (
    ConvertedAnnotation,
    convert_annotation,
    expand_crop,
    merge_annotations,
)
from inference.formats.importing.detection import read_annotations
from inference.formats.readers.annotation import ImportedAnnotation, format_as_clause
from inference.formats.readers.label_mapping import LabelMapping, format_labels, map_labels
from inference.imaging.renaming import split_file_name
from inference.imaging.types import MediaType
from inference.protocols import require_chest_protocol

IMPORT_STATUSES: dict[ImportStatus, str] = {
    "unreviewed": "Reads that wait for review",
    "suggestions": "Suggestions that readers start from",
    "approved": "Approved reads, used for training and scoring at once",
}
COUNT_MESSAGES = {
    "approved": "{n:,} annotation{s} imported as approved.",
    "unreviewed": "{n:,} annotation{s} imported, waiting for review.",
    "suggestions": "{n:,} annotation{s} imported for readers to start from.",
    "incomplete": "{n:,} annotation{s} imported only for readers to start from, being a prediction, "
    "or not settling which devices the film has.",
    "blind": "{n:,} annotation{s} imported only as a suggestion that readers do not see, as the film is in "
    "a blind gold set and still needs its readers.",
    "branched": "{n:,} annotation{s} imported only for readers to start from, as a catheter's mask branches "
    "and may hold two catheters.",
    "contested": "{n:,} annotation{s} sent to review instead of approved, as the film has several.",
    "already": "{n:,} annotation{s} already in the project.",
    "renamed": "{n:,} annotation{s} matched to a film after undoing another tool's change to the file name.",
    "empty": "{n:,} film{s} with no marks, left unlabelled: no marks does not mean no device.",
    "unmatched": "{n:,} annotation{s} with no film in this project.",
}
DEFAULT_PROVENANCE = "imported"
MAX_PROVENANCE_LENGTH = 200
IMAGE_BATCH_SIZE = 20


@dataclass(frozen=True)
class AnnotationImportOptions:
    """Options of an annotation import. Field names are stored as keys in `Job.arguments`."""

    standing: ImportStatus = "unreviewed"
    labels: Mapping[str, str] = field(default_factory=dict)
    """Maps the file's labels to protocol labels. A label that maps to "" is ignored."""
    provenance: str = ""
    empty_as_absent: bool = False


@dataclass
class AnnotationImportResult(ImportResult):
    label_mappings: dict[str, LabelMapping | None] = field(default_factory=dict)

    @property
    def failed(self) -> bool:
        return super().failed or set(+self.counts) == {"unmatched"}

    def format_summary(self) -> list[str]:
        counts = self.counts
        messages = [
            text.replace("film", self.noun).format(n=counts[key], s=pluralize(counts[key]))
            for key, text in COUNT_MESSAGES.items()
            if counts[key]
        ]
        if ignored_labels := [
            label for label, mapping in self.label_mappings.items() if mapping and not mapping.label
        ]:
            messages.append(f"Left out, as no part of this project: {format_labels(ignored_labels)}.")
        return messages or ["No annotation was imported."]


@dataclass
class AnnotationMatches:
    annotations_by_image: dict[int, list[ImportedAnnotation]]
    label_counts: Counter[str]
    """The number of shapes with each of the file's labels."""
    result: AnnotationImportResult


def match_annotations(
    *, project: Project, path: Path, name: str | None = None, progress: ProgressCallback | None = None
) -> AnnotationMatches:
    """Read the annotations at `path` and match them to images, without writing to the database."""
    result, annotations = AnnotationImportResult(noun=project.noun), []
    for entry in read_annotations(path, name):
        if isinstance(entry, ImportedAnnotation):
            annotations.append(entry)
        else:
            result.problems.append(ImportIssue(entry.name, entry.cause))
        if progress:
            progress(0, len(annotations) + 1)
    by_image = defaultdict(list)
    for annotation, (image, is_renamed) in zip(annotations, _match_images(project, annotations), strict=True):
        if isinstance(image, Image):
            by_image[image.pk].append(annotation)
            if is_renamed:
                result.counts["renamed"] += 1
        else:
            cause = str(image or f"import its {project.noun} first")
            result.problems.append(ImportIssue(_format_title(annotation), cause, "waiting"))
            result.counts["unmatched"] += 1
    labels = Counter(shape.label for annotation in annotations for shape in annotation.shapes)
    return AnnotationMatches(by_image, labels, result)


class _ImageMatch(NamedTuple):
    image: Image | UserError | None
    is_renamed: bool


def _match_images(project: Project, annotations: list[ImportedAnnotation]) -> list[_ImageMatch]:
    """Match each annotation by its exact names or, if no image has one, by undoing a renaming."""
    images = find_images(project, (name for annotation in annotations for name in annotation.names))
    images = {name: image for name, image in images.items() if not isinstance(image, ImageNotFoundError)}
    unmatched = [annotation for annotation in annotations if images.keys().isdisjoint(annotation.names)]
    renamed = find_renamed_images(project, {name for annotation in unmatched for name in annotation.names})
    matches = []
    stems: defaultdict[tuple[str, object], set[str]] = defaultdict(set)
    for annotation in annotations:
        is_renamed = images.keys().isdisjoint(annotation.names)
        lookup = renamed if is_renamed else images
        candidates = [lookup[name] for name in annotation.names if name in lookup]
        image = min(candidates, key=lambda candidate: isinstance(candidate, UserError), default=None)
        matches.append(_ImageMatch(image, is_renamed))
        stems[annotation.document, image].add(split_file_name(annotation.names[0])[0])
    for index, (annotation, (image, is_renamed)) in enumerate(zip(annotations, matches, strict=True)):
        # They may be augmented copies, or different images that had the same name.
        if is_renamed and isinstance(image, Image) and (count := len(stems[annotation.document, image])) > 1:
            cause = f"its file was renamed, and {count} annotated files could be the same {project.noun}"
            matches[index] = _ImageMatch(UserError(cause), is_renamed)
    return matches


def import_annotations(
    *,
    project: Project,
    path: Path,
    options: AnnotationImportOptions,
    name: str | None = None,
    user: User | None = None,
    progress: ProgressCallback | None = None,
) -> AnnotationImportResult:
    """Import the annotations at `path`, and return the counts and issues. Idempotent."""
    if not project.media.has_annotation_import:
        raise UserError("A recording's labels are imported with it, as files beside its own.")
    map_labels((), project.protocol, options.labels)
    matches = match_annotations(project=project, path=path, name=name, progress=progress)
    result, done_count = matches.result, 0
    result.label_mappings = map_labels(matches.label_counts, project.protocol, options.labels)
    batch_size = 1 if project.protocol.media_type is MediaType.CLIP else IMAGE_BATCH_SIZE
    for chunk in split_into_batches(matches.annotations_by_image, batch_size):
        cases = project.cases.filter(image__in=chunk).select_related("image").order_by("pk")
        # Contour tracking is too slow to run inside the transaction.
        conversions = {
            case: list(
                _convert_annotations(case, matches.annotations_by_image[case.image_id], options, result)
            )
            for case in cases
        }
        with transaction.atomic():
            for case, case_conversions in conversions.items():
                _import_case(case, case_conversions, options, user, result)
        done_count += len(chunk)
        if progress:
            progress(done_count, len(matches.annotations_by_image))
    return result


def _format_title(annotation: ImportedAnnotation) -> str:
    return f"The annotation of {annotation.names[0]}"


def _align_to_case(annotation: ImportedAnnotation, case: Case) -> ImportedAnnotation:
    """Return `annotation` on the pixel grid that the case's image was stored with."""
    if annotation.in_voxel_order and is_stored_in_voxel_order(case.project, case.image, annotation.names):
        annotation = annotation.in_voxel_order
    if case.manual_mm_per_px:
        # A reader has replaced the spacing that the mask copied from the image's file.
        annotation = replace(annotation, spacing=None)
    return expand_crop(annotation, (case.image.rows, case.image.columns))


def _merge_parts(annotations: list[ImportedAnnotation]) -> list[ImportedAnnotation]:
    parts = [annotation for annotation in annotations if annotation.part]
    merged = [annotation for annotation in annotations if not annotation.part]
    if parts:
        merged.append(merge_annotations(parts))
    return merged


def _convert_annotations(
    case: Case,
    annotations: list[ImportedAnnotation],
    options: AnnotationImportOptions,
    result: AnnotationImportResult,
) -> Iterator[tuple[ImportedAnnotation, ConvertedAnnotation]]:
    protocol = case.project.protocol
    convert = (
        partial(convert_clip_annotation, protocol=protocol)
        if case.image.media_type is MediaType.CLIP
        else partial(convert_annotation, protocol=require_chest_protocol(protocol))
    )
    for annotation in _merge_parts([_align_to_case(annotation, case) for annotation in annotations]):
        try:
            converted = convert(
                annotation,
                metadata=case.metadata,
                label_mappings=result.label_mappings,
                empty_as_absent=options.empty_as_absent,
            )
            yield annotation, converted._replace(annotations=track_annotations(case, converted.annotations))
        except UserError as error:
            result.problems.append(ImportIssue(_format_title(annotation), format_as_clause(str(error))))


def _import_case(
    case: Case,
    conversions: list[tuple[ImportedAnnotation, ConvertedAnnotation]],
    options: AnnotationImportOptions,
    user: User | None,
    result: AnnotationImportResult,
) -> None:
    distinct_annotations = {
        converted.annotations.model_dump_json() for _, converted in conversions if converted.complete
    }
    for annotation, (annotations, is_complete, is_branched) in conversions:
        import_status, count_key = options.standing, str(options.standing)
        if not is_complete and not annotations.shapes:
            result.counts["empty"] += 1
            continue
        if not is_complete and import_status != "suggestions":
            import_status, count_key = "suggestions", "branched" if is_branched else "incomplete"
        elif import_status == "approved" and len(distinct_annotations) > 1:
            import_status, count_key = "unreviewed", "contested"
        provenance = options.provenance or annotation.provenance or DEFAULT_PROVENANCE
        printable = "".join(filter(str.isprintable, provenance))[:MAX_PROVENANCE_LENGTH]
        try:
            read = import_read(
                case=case,
                annotations=annotations,
                import_status=import_status,
                provenance=printable,
                user=user,
            )
            if read and read.origin == Read.Origin.MODEL and import_status != "suggestions":
                count_key = "blind"
            result.counts[count_key if read else "already"] += 1
        except CaseErasedError:
            result.problems.append(
                ImportIssue(_format_title(annotation), "its patient was erased during the import")
            )
        except UserError as error:
            result.problems.append(ImportIssue(_format_title(annotation), format_as_clause(str(error))))
