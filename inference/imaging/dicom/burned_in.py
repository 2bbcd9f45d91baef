"""Header-based prediction of burned-in text, and redaction of pixel regions."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.uid import SecondaryCaptureImageStorage

from inference.imaging.dicom.calibration import read_ultrasound_regions
from inference.imaging.dicom.header import read_numbers, read_text

Box = Sequence[int]
"""Left, top, right and bottom in pixels. Right and bottom are exclusive."""
BANNER_HEIGHT_FRACTION = 0.1


def is_ultrasound(header: Dataset) -> bool:
    sop_class_uids = tuple(f"1.2.840.10008.5.1.4.1.1.{suffix}" for suffix in ("3", "3.1", "6", "6.1", "6.2"))
    return read_text(header, "Modality") == "US" or read_text(header, "SOPClassUID") in sop_class_uids


def declares_burned_in_text(header: Dataset) -> bool:
    return read_text(header, "BurnedInAnnotation").upper() == "YES"


def may_show_identity(header: Dataset) -> bool:
    """Return whether the header indicates an image that an admin must review before readers see it."""
    return (
        is_ultrasound(header)
        or read_text(header, "SOPClassUID").startswith(SecondaryCaptureImageStorage)
        or declares_burned_in_text(header)
    )


def get_banner_boxes(header: Dataset) -> list[Box]:
    """Return the band above an ultrasound scan in which scanners print the patient's name."""
    if not is_ultrasound(header):
        return []
    regions = header.get("SequenceOfUltrasoundRegions") or []
    scan_top = int(
        min((top for item in regions for top in read_numbers(item, "RegionLocationMinY0")), default=0)
    )
    if not scan_top or not read_ultrasound_regions(header):
        # The regions of a cropped or resized frame are stale, so they may only enlarge the band.
        scan_top = min(max(scan_top, round(header.Rows * BANNER_HEIGHT_FRACTION)), header.Rows // 4)
    return [(0, 0, header.Columns, scan_top)]


def redact_regions[Grey: np.unsignedinteger[Any]](
    frame: NDArray[Grey], boxes: Iterable[Box]
) -> NDArray[Grey]:
    """Return `frame` with `boxes` set to 0. The input array is not modified."""
    for index, (left, top, right, bottom) in enumerate(boxes):
        frame = frame if index else frame.copy()
        frame[top:bottom, left:right] = 0
    return frame
