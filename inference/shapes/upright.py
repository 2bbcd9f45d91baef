"""Maps annotations between stored pixel coordinates and the upright view."""

from inference.imaging.orientation import Orientation
from inference.imaging.types import ImageMetadata
from inference.shapes.masks import Rle
from inference.shapes.shape import AnnotationSet, Point, Shape


def annotations_to_upright(annotations: AnnotationSet, metadata: ImageMetadata) -> AnnotationSet:
    """Return `annotations`, given in the stored pixels that `metadata` describes, in the upright view."""
    return _transform_annotations(annotations, metadata.orientation, metadata)


def annotations_to_stored(annotations: AnnotationSet, metadata: ImageMetadata) -> AnnotationSet:
    """Return `annotations`, given in the upright view, in the stored pixels that `metadata` describes."""
    return _transform_annotations(annotations, metadata.orientation.inverse, metadata.to_upright())


def point_to_stored(point: Point, metadata: ImageMetadata) -> Point:
    """Return `point`, given in the upright view, in the stored pixels that `metadata` describes."""
    upright = metadata.to_upright()
    return metadata.orientation.inverse.transform_point(point, upright.rows, upright.columns)


def _transform_annotations(
    annotations: AnnotationSet, orientation: Orientation, metadata: ImageMetadata
) -> AnnotationSet:
    if orientation is Orientation.UPRIGHT:
        return annotations
    shapes = [_transform_shape(shape, orientation, metadata) for shape in annotations.shapes]
    return annotations.model_copy(update={"shapes": shapes})


def _transform_shape(shape: Shape, orientation: Orientation, metadata: ImageMetadata) -> Shape:
    if shape.rle:
        return shape.model_copy(update={"rle": Rle.encode(orientation.transform_pixels(shape.rle.decode()))})
    points = [orientation.transform_point(point, metadata.rows, metadata.columns) for point in shape.points]
    if shape.type == "box":
        points = list(zip(*map(sorted, zip(*points, strict=True)), strict=True))
    return shape.model_copy(update={"points": points})
