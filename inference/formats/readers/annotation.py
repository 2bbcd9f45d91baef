"""The result types of all readers, and shared parsing helpers."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from inference.common.errors import UserError, get_validation_message
from inference.formats.coordinates import Size
from inference.imaging.types import Spacing
from inference.shapes.shape import Shape

UNNAMED = "unnamed"
"""The label of a shape that has none in its file."""


@dataclass(frozen=True)
class ImportedAnnotation:
    """One author's shapes on one image, with the source file's labels."""

    names: tuple[str, ...]
    """Candidate file names or UIDs of the image, in priority order. They may identify a patient."""
    shapes: list[Shape]
    size: Size | None = None
    """The (rows, columns) of the annotated image, if the file declares them."""
    in_fractions: bool = False
    """True if points are normalised by the image's width and height."""
    directed: bool = False
    """True if line points are ordered from entry to tip."""
    exact: bool = False
    """True if the shapes are unchanged since `protocol` stored them."""
    protocol: str = ""
    """The name of the protocol that `answers` belong to."""
    answers: Mapping[str, Any] = field(default_factory=dict)
    absent: frozenset[str] = frozenset()
    """Labels that the file declares absent from the image."""
    unsure: frozenset[str] = frozenset()
    """Labels that may be incompletely annotated."""
    predicted: bool = False
    """True if the file declares this to be an unreviewed model prediction."""
    provenance: str = ""
    part: bool = False
    """True if other annotations, such as one mask file per label, may belong to the same image."""
    origin: str = ""
    """The source file's path, relative to the imported directory or archive."""
    names_frames: bool = False
    """True if the format stores a frame index for each shape."""
    gaps: tuple[tuple[int, int, int], ...] = ()
    """(object ID, first frame, last frame) ranges in which an object is absent. -1 is the final frame."""
    document: str = ""
    """The path of the multi-image file that contains this annotation, if any."""
    spacing: Spacing | None = None
    """The pixel spacing of a mask, if its file declares one."""
    is_cropped: bool = False
    """The masks start at the image's top-left pixel, but may end before its right and bottom edges."""
    in_voxel_order: ImportedAnnotation | None = None
    """The same NIfTI mask with its affine ignored, if that differs, for an image that was stored so."""


@dataclass(frozen=True)
class AnnotationIssue:
    """A file or record that could not be read."""

    name: str
    cause: str
    """The error message, as a clause that follows `name`."""


AnnotationResults = Iterator[ImportedAnnotation | AnnotationIssue]


def read_or_report(
    name: str, format_title: str, read: Callable[..., Any], *arguments: Any
) -> AnnotationResults:
    """Yield the annotations from `read(*arguments)`, or an `AnnotationIssue` if it raises."""
    try:
        result = read(*arguments)
        yield from [result] if isinstance(result, ImportedAnnotation) else result
    except UserError as error:
        yield AnnotationIssue(name, format_as_clause(str(error)))
    except ValidationError as error:
        message = get_validation_message(error.errors()[0])
        yield AnnotationIssue(name, f"a shape is not valid: {format_as_clause(message)}")
    except Exception:
        # Malformed input can raise any exception, and a parser's message may quote patient data.
        yield AnnotationIssue(name, f"it is damaged, or is not laid out as {format_title} requires")


def format_as_clause(sentence: str) -> str:
    return (sentence[:1].lower() + sentence[1:] if sentence[1:2].islower() else sentence).rstrip(".")


def normalize_label(name: object) -> str:
    words = " ".join(str("" if name is None else name).split())
    return "".join(filter(str.isprintable, words))[:64] or UNNAMED


def parse_json_records(text: str) -> list[Any]:
    """Parse `text` as a JSON array, one object or JSON Lines. An invalid line gives None."""
    if (document := _try_parse_json(text)) is not None:
        return document if isinstance(document, list) else [document]
    lines = [_try_parse_json(line) for line in text.split("\n") if line.strip()]
    if not isinstance(lines[0], dict):
        raise UserError("it is damaged or cut short: it is not complete JSON")
    return lines


def _try_parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError, RecursionError:
        return None
