"""CVAT's "Segmentation mask 1.1", which has Pascal VOC's layout and a `labelmap.txt` of colours."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath

import numpy as np
from numpy.typing import NDArray

from inference.common.errors import UserError
from inference.formats.readers import masks
from inference.formats.readers.annotation import ImportedAnnotation, normalize_label
from inference.shapes.masks import Rle
from inference.shapes.shape import MAX_SHAPES, Shape

TITLE = "a CVAT segmentation mask"
LABEL_MAP = "labelmap.txt"
CLASS_DIRECTORY, INSTANCE_DIRECTORY = "SegmentationClass", "SegmentationObject"

_LABEL_MAP_LINE = re.compile(r"(.+?):\s*(\d{1,3})\s*,\s*(\d{1,3})\s*,\s*(\d{1,3})\s*(:.*)?")


def parse_label_map(text: str) -> dict[int, str]:
    """Return label names by colour, packed as 0xRRGGBB."""
    names: dict[int, str] = {}
    for line_number, line in enumerate(text.splitlines(), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        if not (match := _LABEL_MAP_LINE.fullmatch(line.strip())):
            raise UserError(f"line {line_number} is not name:red,green,blue")
        colour = int.from_bytes(bytes(int(channel) for channel in match.group(2, 3, 4)))
        if colour in names:
            raise UserError(f"line {line_number} gives a second label the colour #{colour:06x}")
        names[colour] = normalize_label(match[1])
    return names


def is_instance_mask(path: str) -> bool:
    return INSTANCE_DIRECTORY in PurePosixPath(path).parts[:-1]


def get_instance_path(class_path: str) -> str:
    return class_path.replace(f"{CLASS_DIRECTORY}/", f"{INSTANCE_DIRECTORY}/", 1)


def read_annotation(
    path: str, class_png: bytes, instance_png: bytes | None, names: Mapping[int, str]
) -> ImportedAnnotation:
    """Return one mask for each instance of each class, so that touching catheters stay apart."""
    classes = _read_colours(class_png)
    instances = _read_colours(instance_png) if instance_png else np.zeros_like(classes)
    if instances.shape != classes.shape:
        raise UserError(f"its size differs from that of its mask in {INSTANCE_DIRECTORY}")
    background = next((colour for colour, name in names.items() if name.casefold() == "background"), 0)
    is_foreground = classes != background
    colour_pairs = np.unique(classes[is_foreground].astype(np.int64) << 24 | instances[is_foreground])
    if len(colour_pairs) > MAX_SHAPES:
        raise UserError(f"it has {len(colour_pairs):,} colours, so it is a picture and not a mask")
    shapes = []
    for colour, instance in (divmod(pair, 1 << 24) for pair in colour_pairs.tolist()):
        rle = Rle.encode((classes == colour) & (instances == instance))
        shapes.append(Shape(label=names.get(colour, f"#{colour:06x}"), type="mask", rle=rle))
    name = str(PurePosixPath(path.rpartition(f"{CLASS_DIRECTORY}/")[2]).with_suffix(""))
    return ImportedAnnotation((name,), shapes, (classes.shape[0], classes.shape[1]), origin=path)


def _read_colours(data: bytes) -> NDArray[np.int32]:
    return masks.pack_colours(*np.moveaxis(np.asarray(masks.open_mask_image(data).convert("RGB")), 2, 0))
