"""Builders of shapes in the API's format."""

from inference.shapes.shape import AnnotationSet


def build_point(label, x, y, **attributes):
    return {"label": label, "type": "point", "points": [[x, y]], "attributes": attributes}


def build_box(label, left, top, right, bottom):
    return {"label": label, "type": "box", "points": [[left, top], [right, bottom]]}


def build_line(*points, **attributes):
    return {"label": "catheter", "type": "line", "points": list(points), "width": 4, "attributes": attributes}


def build_annotations(*shapes, **answers):
    return AnnotationSet.parse({"shapes": list(shapes), "answers": answers})
