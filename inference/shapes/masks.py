"""Masks in COCO run-length encoding (RLE): column-major, starting with a run of background."""

from functools import lru_cache
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco
from pydantic import BaseModel, ConfigDict, Field, model_validator

MAX_DIMENSION = 30_000
MAX_COUNTS_LENGTH = 2_000_000

Dimension = Annotated[int, Field(gt=0, le=MAX_DIMENSION)]


class Rle(BaseModel):
    """A binary mask. `counts` may be given as a list of run lengths, and is stored as a COCO string."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    size: tuple[Dimension, Dimension]
    counts: Annotated[str, Field(min_length=1, max_length=MAX_COUNTS_LENGTH, pattern=r"^[0-o]*[0-O]$")]

    @model_validator(mode="before")
    @classmethod
    def _compress_counts(cls, data: Any) -> Any:
        if isinstance(data, dict) and isinstance(counts := data.get("counts"), list):
            if not counts or not all(type(run) is int and 0 <= run <= MAX_DIMENSION**2 for run in counts):
                raise ValueError("a mask's counts are whole numbers of pixels")
            return {**data, "counts": _encode_counts(counts)}
        return data

    @model_validator(mode="after")
    def _validate_total_length(self) -> Self:
        runs = self.get_run_lengths()
        if runs.min() < 0 or runs.max() > MAX_DIMENSION**2 or runs.sum() != self.size[0] * self.size[1]:
            raise ValueError("a mask's counts must add up to rows x columns")
        return self

    @classmethod
    def encode(cls, mask: NDArray[Any]) -> Self:
        """Encode a full-size `mask`, in which nonzero pixels are foreground."""
        return cls.from_patch(mask, left=0, top=0, size=(mask.shape[0], mask.shape[1]))

    @classmethod
    def from_patch(cls, patch: NDArray[Any], *, left: int, top: int, size: tuple[int, int]) -> Self:
        """Encode `patch` at (`left`, `top`) in an image of `size`, in time proportional to the patch."""
        x, y = np.nonzero(patch.T)
        flat_indices = (x + left) * size[0] + y + top
        starts = flat_indices[np.diff(flat_indices, prepend=-2) > 1]
        ends = flat_indices[np.diff(flat_indices, append=size[0] * size[1] + 1) > 1] + 1
        edges = np.column_stack([starts, ends]).ravel()
        runs = np.diff(edges, prepend=0, append=size[0] * size[1]).tolist()
        return cls(size=size, counts=_encode_counts(runs if runs[-1] else runs[:-1]))

    def get_run_lengths(self) -> NDArray[np.int64]:
        """Return the run lengths. pycocotools neither exposes them nor validates `counts`."""
        return _decode_counts(self.counts)

    def compute_area(self) -> int:
        return int(self.get_run_lengths()[1::2].sum())

    def union(self, *others: Rle) -> Rle:
        merged = coco.merge([mask.model_dump() for mask in (self, *others)])
        return Rle(size=self.size, counts=merged["counts"].decode())

    def get_pixel_coordinates(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return the x and y coordinates of every foreground pixel."""
        runs = self.get_run_lengths()
        lengths = runs[1::2]
        background_counts = np.cumsum(runs[0::2])[: len(lengths)]
        return np.divmod(np.arange(lengths.sum()) + np.repeat(background_counts, lengths), self.size[0])

    def crop_to_bounds(self) -> tuple[NDArray[np.uint8], int, int]:
        """Return the mask cropped to its bounding box, with the box's left and top. It must not be empty."""
        x, y = self.get_pixel_coordinates()
        left, top = int(x.min()), int(y.min())
        patch = np.zeros((int(y.max()) - top + 1, int(x.max()) - left + 1), np.uint8)
        patch[y - top, x - left] = 1
        return patch, left, top

    def decode(self) -> NDArray[np.uint8]:
        """Return the full-size mask, with 1 for foreground and 0 for background."""
        mask = np.zeros(self.size, np.uint8)
        x, y = self.get_pixel_coordinates()
        mask[y, x] = 1
        return mask


@lru_cache(maxsize=8)
def _decode_counts(counts: str) -> NDArray[np.int64]:
    """Decode a COCO `counts` string. It is cached, as one save decodes the same mask about a dozen times."""
    codes = np.frombuffer(counts.encode(), np.uint8).astype(np.int64) - 48
    ends = np.flatnonzero(codes < 32)
    starts = np.concatenate([[0], ends[:-1] + 1])
    lengths = ends - starts + 1
    if lengths.max() > 7:
        raise ValueError("a mask's counts hold a run longer than any image")
    shifts = 5 * (np.arange(len(codes)) - np.repeat(starts, lengths))
    runs: NDArray[np.int64] = np.add.reduceat((codes & 31) << shifts, starts)
    runs -= np.where(codes[ends] & 16, 1 << (5 * lengths), 0)
    # From the fourth run on, each is stored as its difference from the run two before.
    runs[1::2] = np.cumsum(runs[1::2])
    runs[2::2] = np.cumsum(runs[2::2])
    runs.flags.writeable = False
    return runs


def _encode_counts(runs: list[int]) -> str:
    # The encoding does not depend on the size, which is validated against the runs afterwards.
    return str(coco.frPyObjects({"size": [1, 1], "counts": runs}, 1, 1)["counts"].decode())
