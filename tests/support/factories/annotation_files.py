"""Small annotation files in other tools' formats."""

import json
from itertools import groupby

import numpy as np

from tests.support.factories.exports import build_letter_f


def encode_brush(alpha):
    """Encode `alpha` as Label Studio's brush bit stream, with both repeated and literal runs."""
    values = np.repeat(alpha.ravel(), 4).reshape(-1, 4) * np.array([0, 1, 0, 1])
    bits = f"{values.size:032b}{7:05b}" + "".join(f"{size - 1:04b}" for size in (3, 4, 8, 16))
    for value, run in groupby(values.ravel().tolist()):
        length = len(list(run))
        bits += f"111{length - 1:016b}{value:08b}" if length > 1 else f"000000{value:08b}"
    bits += "0" * (-len(bits) % 8)
    return [int(bits[start : start + 8], 2) for start in range(0, len(bits), 8)]


def build_label_studio(*results, image="/data/upload/3/0a1b2c3d-a.png", **task):
    sized = [
        {"id": str(n), "original_height": 37, "original_width": 53, "value": v} for n, v in enumerate(results)
    ]
    return json.dumps([{"data": {"image": image}, "annotations": [{"result": sized}], **task}])


def build_cvat(*elements):
    image = f'<image id="0" name="a.png" width="53" height="37">{"".join(elements)}</image>'
    return f"<annotations>{image}</annotations>"


def build_cvat_mask(label, array):
    box = array[4:31, 6:40].ravel().tolist()
    runs = [0] * box[0] + [len(list(run)) for _, run in groupby(box)]
    return (
        f'<mask label="{label}" rle="{", ".join(map(str, runs))}" left="6" top="4" width="34" height="27"/>'
    )


def build_coco(*entries, names=("catheter", "tip", "carina", "tube")):
    return json.dumps(
        {
            "images": [{"id": 7, "file_name": "a.png", "height": 37, "width": 53}],
            "categories": [{"id": number, "name": name} for number, name in enumerate(names, 1)],
            "annotations": [{"id": number, "image_id": 7, **entry} for number, entry in enumerate(entries)],
        }
    )


def build_landmarks(file="a.png", **fields):
    default_fields = {
        "carina": [26, 20],
        "carina_seen": True,
        "airway": "none",
        "lines": [],
        "lines_complete": True,
    }
    return json.dumps({"file": file, **default_fields, **fields}) + "\n"


LINE = {"kind": "picc", "side": "right", "path": [[1, 12], [15, 8], [24, 22]], "tip_seen": False}
CLIP = """StudyInstanceUID,label,data
1.2.3,CVC - Normal,"[[24, 22], [15, 8], [1, 12]]"
1.2.3,NGT - Normal,"[[1, 1], [2, 30]]"
"""
TEXT_FILES = {
    "clip.csv": CLIP,
    "paths.jsonl": build_landmarks(lines=[LINE])
    + build_landmarks("b.png", airway="ett", airway_path=[[26, 0], [26, 9]]),
    "cvat.xml": build_cvat(
        build_cvat_mask("catheter", build_letter_f()), '<polygon label="trachea" points="1,2;30,4;16,25"/>'
    ),
    "studio.json": build_label_studio(
        {"format": "rle", "rle": encode_brush(build_letter_f() * 255), "brushlabels": ["catheter"]},
        {"x": 10, "y": 10, "width": 20, "height": 30, "rotation": 20, "rectanglelabels": ["trachea"]},
    ),
    "coco.json": build_coco(
        {"category_id": 1, "segmentation": [[1, 1, 30, 2, 20, 30]]}, {"category_id": 3, "bbox": [4, 4, 8, 8]}
    ),
    "a.txt": "0 0.5 0.5 0.2 0.2\n0 0.1 0.1 0.4 0.1 0.4 0.5\n",
}
