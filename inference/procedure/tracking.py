"""Tool transforms over time, named by the PLUS convention, such as `ProbeToTracker`."""

import re
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
REFERENCE = "Reference"
_NAME = re.compile(r"([A-Za-z0-9_]{1,40}?)To([A-Z][A-Za-z0-9_]{0,40})")


def parse_transform_name(name: str) -> tuple[str, str] | None:
    """Return the source and target coordinate frames in `name`, or None if it is not a transform name."""
    match = _NAME.fullmatch(name)
    return (match[1], match[2]) if match else None


def invert_transforms(matrices: Floats) -> Floats:
    """Return the inverse of a 4x4 matrix or a stack of them, with NaN for singular ones."""
    with np.errstate(invalid="ignore"):
        is_invertible = (np.abs(np.linalg.det(matrices)) > 1e-12)[..., None, None]
    return np.where(is_invertible, np.linalg.inv(np.where(is_invertible, matrices, np.eye(4))), np.nan)


def chain_transforms(transforms: Mapping[str, ArrayLike], start: str, end: str = REFERENCE) -> Floats | None:
    """Return the transform from `start` to `end` along the shortest chain, or None if there is no chain.

    Each transform is a 4x4 matrix or a stack of them. NaN in any link propagates.
    """
    links = [(name, frames) for name in transforms if (frames := parse_transform_name(name))]
    routes: dict[str, list[tuple[str, bool]]] = {start: []}
    queue = deque([start])
    while queue and end not in routes:
        current_frame = queue.popleft()
        for name, (source, target) in links:
            next_frame = target if source == current_frame else source
            if current_frame in (source, target) and next_frame not in routes:
                routes[next_frame] = [*routes[current_frame], (name, source == current_frame)]
                queue.append(next_frame)
    if end not in routes:
        return None
    result: Floats = np.eye(4)
    for name, is_forward in routes[end]:
        link = np.asarray(transforms[name], np.float64)
        result = (link if is_forward else invert_transforms(link)) @ result
    return result


@dataclass(frozen=True, eq=False)
class Tracking:
    times_s: Floats
    """Sample times in ascending order."""
    transforms: Mapping[str, Floats]
    """Arrays of shape (samples, 4, 4) by name. A sample in which the tool was lost is all NaN."""

    def __len__(self) -> int:
        return len(self.times_s)

    @classmethod
    def from_samples(cls, samples: Sequence[tuple[float, Mapping[str, ArrayLike]]]) -> Tracking:
        """Build tracking from (time_s, valid transforms) pairs."""
        names = dict.fromkeys(name for _, valid in samples for name in valid)
        transforms = {name: np.full((len(samples), 4, 4), np.nan) for name in names}
        for index, (_, valid) in enumerate(samples):
            for name, matrix in valid.items():
                transforms[name][index] = matrix
        return cls(np.array([time_s for time_s, _ in samples], np.float64), transforms)

    def get_validity(self, name: str) -> NDArray[np.bool_]:
        return np.asarray(np.isfinite(self.transforms[name]).all(axis=(1, 2)))

    def get_sample(self, index: int) -> dict[str, Floats]:
        """Return the valid transforms of sample `index`."""
        return {
            name: stack[index] for name, stack in self.transforms.items() if np.isfinite(stack[index]).all()
        }

    def get_transform(self, start: str, end: str = REFERENCE) -> Floats | None:
        """Return a chained transform, such as `ProbeToReference` via `ProbeToTracker` and
        `ReferenceToTracker`.
        """
        return chain_transforms(self.transforms, start, end)

    def shift_times(self, offset_s: float) -> Tracking:
        return Tracking(self.times_s + offset_s, self.transforms)
