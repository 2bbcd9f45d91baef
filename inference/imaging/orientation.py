"""The transform between an image's stored pixels and the upright frontal view."""

from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray


class OrientationSource(StrEnum):
    ASSUMED = "assumed"
    HEADER = "header"
    MODEL = "model"
    READER = "reader"


class Orientation(StrEnum):
    """The patient directions of the stored x and y axes, as in DICOM's PatientOrientation (0020,0020).

    The upright view has x towards the patient's left and y towards the feet. It is obtained by transposing
    the stored pixels if `transposes`, and then reversing the axes named by `flips_x` and `flips_y`.
    """

    UPRIGHT = "LF"
    MIRRORED = "RF"
    ROTATED_180 = "RH"
    MIRRORED_VERTICALLY = "LH"
    ROTATED_CLOCKWISE = "HL"
    ROTATED_ANTICLOCKWISE = "FR"
    TRANSPOSED = "FL"
    TRANSVERSED = "HR"

    @classmethod
    def parse(cls, patient_orientation: str) -> Orientation | None:
        """Return the orientation of a tag value such as `R\\F`, or None if it is not a frontal one."""
        code = "".join(part.strip()[:1] for part in patient_orientation.upper().split("\\"))
        return cls(code) if code in cls else None

    @property
    def patient_orientation(self) -> str:
        return "\\".join(self)

    @property
    def transposes(self) -> bool:
        return self[0] in "HF"

    @property
    def flips_x(self) -> bool:
        return "R" in self

    @property
    def flips_y(self) -> bool:
        return "H" in self

    @property
    def is_mirrored(self) -> bool:
        return self.transposes ^ self.flips_x ^ self.flips_y

    @property
    def mirror_image(self) -> Orientation:
        """The orientation with the patient's left and right exchanged."""
        return Orientation(self.translate(str.maketrans("LR", "RL")))

    @property
    def inverse(self) -> Orientation:
        """The orientation whose transform maps the upright view back to the stored pixels."""
        return _INVERSES.get(self, self)

    def transform_pixels[T: np.generic](self, pixels: NDArray[T]) -> NDArray[T]:
        """Return the upright view of `pixels`, with shape (rows, columns) or (rows, columns, channels)."""
        view: NDArray[Any] = pixels.swapaxes(0, 1) if self.transposes else pixels
        return np.ascontiguousarray(view[:: -1 if self.flips_y else 1, :: -1 if self.flips_x else 1])

    def transform_point(self, point: tuple[float, float], rows: int, columns: int) -> tuple[float, float]:
        """Return the upright position of `point` in a stored image of `rows` by `columns` pixels."""
        x, y = point
        if self.transposes:
            x, y, rows, columns = y, x, columns, rows
        return (columns - 1 - x if self.flips_x else x, rows - 1 - y if self.flips_y else y)


_INVERSES = {
    Orientation.ROTATED_CLOCKWISE: Orientation.ROTATED_ANTICLOCKWISE,
    Orientation.ROTATED_ANTICLOCKWISE: Orientation.ROTATED_CLOCKWISE,
}
