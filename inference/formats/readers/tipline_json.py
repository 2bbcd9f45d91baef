"""The reader of Tipline JSON exports, and of the output of `tipline predict --json`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from inference.common.errors import UserError
from inference.formats.readers.annotation import AnnotationResults, ImportedAnnotation, read_or_report
from inference.shapes.shape import AnnotationSet, Shape

TITLE = "Tipline JSON"
VERSION = 1


def matches_format(record: dict[str, Any]) -> bool:
    return ("tipline" in record and "reads" in record) or ("file" in record and "shapes" in record)


def drop_tracked_shapes(read: Any) -> Any:
    """Return `read` without tracked outlines, which are recomputed, unless it has no keyframe."""
    if not (isinstance(read, dict) and isinstance(shapes := read.get("shapes"), list)):
        return read
    untracked_shapes = [
        shape for shape in shapes if not (isinstance(shape, dict) and shape.get("source") == "followed")
    ]
    has_keyframe = any(
        isinstance(shape, dict) and shape.get("type") in ("outline", "box") for shape in untracked_shapes
    )
    return read | {"shapes": untracked_shapes} if has_keyframe else read


def read_annotations(record: Any) -> AnnotationResults:
    if "tipline" not in record:
        annotations = AnnotationSet.parse(drop_tracked_shapes(record))
        predicted = "measurements" in record and all(shape.source == "model" for shape in annotations.shapes)
        absent = frozenset({"tube", "catheter"} if annotations.answers.get("device") == "absent" else ())
        yield ImportedAnnotation(
            (record["file"],),
            annotations.shapes,
            directed=True,
            answers=annotations.answers,
            predicted=predicted,
            absent=absent,
            names_frames=True,
        )
    elif record["tipline"] != VERSION:
        raise UserError("it was written by a newer Tipline")
    else:
        for read_number, entry in enumerate(record["reads"], 1):
            yield from read_or_report(f"Read {read_number}", TITLE, _read_entry, entry, record["protocol"])


def _read_entry(entry: Any, protocol: str) -> ImportedAnnotation:
    return replace(build_annotation(entry, AnnotationSet.parse(entry).shapes, protocol), names_frames=True)


def build_annotation(entry: Mapping[str, Any], shapes: list[Shape], protocol: str) -> ImportedAnnotation:
    """Return an annotation of `shapes` with the fields of the manifest `entry`."""
    name = str(entry["name"])
    return ImportedAnnotation(
        (str(entry["film_uid"]), name, f"{name}_0000"),
        shapes,
        (int(entry["rows"]), int(entry["columns"])),
        directed=True,
        exact=True,
        protocol=str(protocol),
        answers=AnnotationSet.parse({"answers": entry["answers"]}).answers,
        provenance=str(entry["provenance"]),
    )
