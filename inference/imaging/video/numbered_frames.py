"""Grouping of sequentially numbered image files into clips."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from inference.common.errors import UserError
from inference.imaging.decoding import decode_image
from inference.imaging.sources import Source

MIN_FRAMES = 3
MIN_FRAMES_AMONG_RADIOGRAPHS = 8
_NUMBERED = re.compile(r"(.*?)(\d{1,18})(\)?\.(?:png|jpe?g|tiff?))", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class NumberedFrames:
    name: str
    """The common file name, with # in place of the number."""
    files: tuple[Source, ...]
    is_document: bool = False


def group_frames(
    sources: Sequence[Source], *, may_be_radiographs: bool = False
) -> list[Source | NumberedFrames]:
    """Replace each evenly numbered series of images in one directory with a `NumberedFrames`.

    Radiographs are often numbered too, so with `may_be_radiographs` adjacent images must also be similar.
    """
    series: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for index, source in enumerate(sources):
        if match := _NUMBERED.fullmatch(source.name):
            series[f"{match[1]}#{match[3]}"].append((int(match[2]), index))
    grouped: dict[int, Source | NumberedFrames] = dict(enumerate(sources))
    for name, members in series.items():
        numbers, indices = zip(*sorted(members), strict=True)
        files = tuple(sources[index] for index in indices)
        if _is_evenly_spaced(numbers) and (not may_be_radiographs or _are_frames_similar(files)):
            for index in indices:
                del grouped[index]
            grouped[min(indices)] = NumberedFrames(name, files)
    return [grouped[index] for index in sorted(grouped)]


def _is_evenly_spaced(numbers: Sequence[int]) -> bool:
    """Return whether `numbers` mostly has one step size, which allows a few missing frames."""
    steps = [later - earlier for earlier, later in pairwise(numbers)]
    return len(numbers) >= MIN_FRAMES and min(steps) > 0 and steps.count(min(steps)) >= 0.8 * len(steps)


def _are_frames_similar(files: Sequence[Source]) -> bool:
    if len(files) < MIN_FRAMES_AMONG_RADIOGRAPHS:
        return False
    try:
        images = [decode_image(file.read()).image for file in files[:4]]
    except UserError:
        return False
    if len({image.pixels.shape for image in images}) > 1:
        return False
    thumbnails = np.array(
        [cv2.resize(image.apply_window(), (24, 24), interpolation=cv2.INTER_AREA) for image in images], float
    )
    change = np.abs(np.diff(thumbnails, axis=0)).mean(axis=(1, 2)).max()
    return bool(0 < change < 0.2 * thumbnails[0].std())
