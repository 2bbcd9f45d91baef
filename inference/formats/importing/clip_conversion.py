"""Conversion of an imported annotation to a clip's keyframes. Other frames are tracked again."""

from collections.abc import Mapping

from inference.common.errors import UserError
from inference.formats.importing.conversion import (
    ConvertedAnnotation,
    apply_label_mapping,
    check_size,
    check_within_image,
)
from inference.formats.readers.annotation import ImportedAnnotation
from inference.formats.readers.label_mapping import LabelMapping
from inference.imaging.types import ImageMetadata
from inference.imaging.video.clips import get_frame_times
from inference.protocols.base import Protocol
from inference.shapes.shape import AnnotationSet, Shape
from inference.ultrasound.keyframes import NOT_VISIBLE, SITE, VEIN


def convert_clip_annotation(
    annotation: ImportedAnnotation,
    *,
    protocol: Protocol,
    metadata: ImageMetadata,
    label_mappings: Mapping[str, LabelMapping | None],
    empty_as_absent: bool = False,
) -> ConvertedAnnotation:
    """Convert `annotation` to `protocol`. A `UserError` message is a clause that follows the clip's name."""
    if not annotation.names_frames and metadata.frames > 1:
        raise UserError(
            "its format does not say which frame was drawn on; give Tipline JSON or CVAT for video"
        )
    last = max(
        [shape.frame for shape in annotation.shapes] + [max(gap[1:]) for gap in annotation.gaps], default=0
    )
    if last >= metadata.frames:
        raise UserError(
            f"it names frame {last:,}, and the clip has {metadata.frames:,} frames, counted from 0"
        )
    check_size(annotation, (metadata.rows, metadata.columns), protocol)
    shapes, times = apply_label_mapping(annotation.shapes, label_mappings), get_frame_times(metadata)
    for shape in shapes:
        check_within_image(shape, (metadata.rows, metadata.columns), protocol)
    vein_ids = {shape.object for shape in shapes if shape.label == VEIN}
    # A site that was drawn as a track of its own is assigned to the nearest vein.
    shapes = [
        shape.model_copy(update={"object": None})
        if shape.label == SITE and shape.object not in vein_ids
        else shape
        for shape in shapes
    ]
    shapes += [
        Shape(label=NOT_VISIBLE, type="interval", object=object_id, start_s=times[first], end_s=times[last])
        for object_id, first, last in annotation.gaps
        if object_id in vein_ids
    ]
    answers = dict(annotation.answers) if annotation.protocol in ("", protocol.name) else {}
    if empty_as_absent and not (shapes or annotation.predicted):
        answers["device"] = "absent"
    annotations = protocol.validate_annotations(
        AnnotationSet.parse({"shapes": shapes, "answers": answers}), metadata
    )
    return ConvertedAnnotation(
        annotations, not annotation.predicted and not protocol.get_submission_errors(annotations)
    )
