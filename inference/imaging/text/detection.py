"""Locating identifying text in a radiograph's pixels. Only bounding boxes leave this module, never text."""

from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from inference.imaging.dicom.burned_in import Box
from inference.imaging.text.markers import is_initials, is_marker_text
from inference.imaging.text.regions import Gray8, TextRegion, find_text_regions
from inference.imaging.types import GrayscaleImage

DETECTOR_STRIDE_PX = 32
MIN_CONFIDENCE = 0.6
"""Below this mean character probability, a line is taken for a device or for anatomy."""
HIGH_CONFIDENCE = 0.93
"""Below this, a line is also recognised upside down and mirrored, and a short one is ignored."""
MAX_SHORT_LENGTH = 4
SINGLE_WORD_CONFIDENCE = 0.975
"""Lead markers are blurred and often misrecognised as one short word. Rendered text scores higher."""
MAX_LEAD_MARKER_LENGTH = 5
MIN_ASPECT_RATIO = 1.3
"""A shorter line has too few characters to identify anyone."""
UNREADABLE_ASPECT_RATIO = 3.5
BOX_PADDING = 0.2
"""As a fraction of the line's height."""


def find_identifying_text(film: GrayscaleImage) -> list[Box]:
    """Return a redaction box for each line of text in `film` that is not a marker."""
    recognized: list[Box] = []
    identifying: list[Box] = []
    for region in find_text_regions(_normalize_contrast(film)):
        initials: list[Box] = []
        for crop, corners in _detect_lines(region):
            bounds = _compute_box(corners, film.pixels.shape, padding=0)
            if any(_contains(outer, bounds) for outer in recognized):
                continue
            text, confidence = _recognize_line(crop)
            box = _compute_box(corners, film.pixels.shape, padding=BOX_PADDING)
            if _is_identifying(text, confidence, crop.shape[1] / crop.shape[0]):
                identifying.append(box)
            if confidence >= HIGH_CONFIDENCE:
                recognized.append(box)
                if is_initials(text):
                    initials.append(box)
        # Two sets of initials together may be a short name, such as LEE above ANN.
        if len(initials) > 1:
            identifying += initials
    return _merge_duplicates(identifying)


def _is_identifying(text: str, confidence: float, aspect_ratio: float) -> bool:
    character_count = sum(map(str.isalnum, text))
    # The recogniser returns little but spaces for a script that it does not know, such as Cyrillic.
    if aspect_ratio >= UNREADABLE_ASPECT_RATIO and character_count < aspect_ratio / 2:
        return confidence >= MIN_CONFIDENCE
    if text.isalpha() and text.isascii() and len(text) <= MAX_LEAD_MARKER_LENGTH:
        return confidence >= SINGLE_WORD_CONFIDENCE and not is_marker_text(text)
    min_confidence = HIGH_CONFIDENCE if character_count <= MAX_SHORT_LENGTH else MIN_CONFIDENCE
    return confidence >= min_confidence and not is_marker_text(text)


def _merge_duplicates(boxes: list[Box]) -> list[Box]:
    """Merge the boxes that different pyramid levels give for one line."""
    merged: list[Box] = []
    for box in sorted(boxes, key=lambda box: box[0] - box[2]):
        x, y = (box[0] + box[2]) // 2, (box[1] + box[3]) // 2
        for index, other in enumerate(merged):
            if _contains(other, (x, y, x, y)):
                merged[index] = [*np.minimum(box, other)[:2].tolist(), *np.maximum(box, other)[2:].tolist()]
                break
        else:
            merged.append(box)
    return merged


def _contains(outer: Box, inner: Box) -> bool:
    return outer[0] <= inner[0] and outer[1] <= inner[1] and inner[2] <= outer[2] and inner[3] <= outer[3]


def _normalize_contrast(film: GrayscaleImage) -> Gray8:
    """Blend the display window with the full range, because a reader can change the window."""
    low, high = float(film.pixels.min()), float(film.pixels.max())
    full_range = GrayscaleImage(film.pixels, (low, high), film.metadata).apply_window()
    return np.asarray(cv2.addWeighted(film.apply_window(), 0.5, full_range, 0.5, 0), np.uint8)


@cache
def _load_engine(*, detect: bool) -> Any:
    """Load the detector or the recogniser. Explicit model paths rule out a download."""
    from rapidocr import RapidOCR

    models = files("rapidocr") / "models"
    return RapidOCR(
        params={
            "Global.log_level": "critical",
            "Global.use_det": detect,
            "Global.use_cls": False,
            "Global.use_rec": not detect,
            "Global.use_preprocess_img": False,
            "Global.use_vertical_padding": False,
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,
            "Det.model_path": str(models / "PP-OCRv6_det_small.onnx"),
            "Det.limit_type": "max",
            "Det.limit_side_len": 4096,
            "Rec.model_path": str(models / "PP-OCRv6_rec_small.onnx"),
            "Rec.rec_img_shape": [3, 48, 48],
        }
    )


def _detect_lines(region: TextRegion) -> Iterator[tuple[Gray8, NDArray[np.float64]]]:
    """Yield each line's rectified pixels, and its four corners as (x, y) in image pixels."""
    stretched = cv2.normalize(region.pixels, region.pixels.copy(), 0, 255, cv2.NORM_MINMAX)
    padding = [(0, -length % DETECTOR_STRIDE_PX) for length in stretched.shape]
    pixels = np.pad(np.asarray(stretched, np.uint8), padding, mode="median")
    detected = _load_engine(detect=True)(pixels).boxes
    for corners in () if detected is None else detected:
        crop = _crop_line(pixels, corners)
        if crop.shape[1] >= MIN_ASPECT_RATIO * crop.shape[0]:
            yield crop, (corners + np.array(region.origin)) * region.scale


def _crop_line(pixels: Gray8, corners: NDArray[np.floating[Any]]) -> Gray8:
    """Rectify the quadrilateral `corners`, with its long side horizontal."""
    width, height = (max(round(float(np.linalg.norm(corners[i] - corners[0]))), 1) for i in (1, 3))
    target = np.array([[0, 0], [width, 0], [0, height]], np.float32)
    transform = cv2.getAffineTransform(corners[[0, 1, 3]].astype(np.float32), target)
    crop = cv2.warpAffine(pixels, transform, (width, height), borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(np.rot90(crop) if height > width else crop, np.uint8)


def _recognize_line(crop: Gray8) -> tuple[str, float]:
    """Return the text and confidence of the orientation that the recogniser is most confident of."""
    best = "", 0.0
    for oriented in (crop, crop[::-1, ::-1], crop[:, ::-1], crop[::-1]):
        result = _load_engine(detect=False)(np.ascontiguousarray(oriented))
        best = max(best, (result.txts[0], float(result.scores[0])), key=lambda candidate: candidate[1])
        if best[1] >= HIGH_CONFIDENCE:
            break
    return best


def _compute_box(corners: NDArray[np.float64], shape: tuple[int, ...], *, padding: float) -> Box:
    low, high = corners.min(axis=0), corners.max(axis=0)
    margin = padding * min(high - low)
    edges = np.clip([np.floor(low - margin), np.ceil(high + margin)], 0, shape[::-1])
    return [int(edge) for edge in edges.flat]
