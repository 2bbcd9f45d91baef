"""The reader of DICOM Segmentation objects."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom.pixels.utils import iter_pixels

from inference.common.errors import UserError
from inference.formats.readers.annotation import ImportedAnnotation, normalize_label
from inference.imaging import limits
from inference.imaging.dicom import files
from inference.shapes.masks import Rle
from inference.shapes.shape import MAX_SHAPES, Shape

TITLE = "DICOM SEG"
_SEGMENTATION_CLASSES = (b"1.2.840.10008.5.1.4.1.1.66.4", b"1.2.840.10008.5.1.4.1.1.66.7")
_UPRIGHT_ORIENTATIONS = ((1, 0, 0, 0, 1, 0), (1, 0, 0, 0, 0, -1))
"""The identity that tools give an image with no orientation, and an upright coronal plane."""


def matches_format(data: bytes) -> bool:
    return files.looks_like_dicom(data) and any(uid in data[:1024] for uid in _SEGMENTATION_CLASSES)


def read_annotations(path: str, data: bytes) -> Iterator[ImportedAnnotation]:
    """Yield one annotation for each source image that the frames in `data` reference."""
    seg = files.parse_dicom(data)
    size, frame_count = (int(seg.Rows), int(seg.Columns)), files.read_frame_count(seg)
    limits.check_size(*size, frame_count)
    if frame_count > MAX_SHAPES:
        raise UserError(f"it has {frame_count:,} frames, so it does not segment a film")
    segments = {int(segment.SegmentNumber): segment for segment in seg.SegmentSequence}
    shared = next(iter(seg.get("SharedFunctionalGroupsSequence") or []), pydicom.Dataset())
    shapes_by_uid: dict[str, list[Shape]] = {}
    for groups, plane in zip(
        seg.PerFrameFunctionalGroupsSequence, _iterate_frames(seg, size, frame_count), strict=True
    ):
        shapes = shapes_by_uid.setdefault(_get_source_uid(groups, shared, seg), [])
        if seg.SegmentationType == "LABELMAP":
            masks = {int(value): plane == value for value in np.unique(plane) if value}
        else:
            [segment_reference] = (
                groups.get("SegmentIdentificationSequence") or shared.SegmentIdentificationSequence
            )
            threshold = int(seg.get("MaximumFractionalValue") or 1) // 2
            masks = {int(segment_reference.ReferencedSegmentNumber): plane > threshold}
        shapes += [
            Shape(
                label=normalize_label(segments[segment_number].SegmentLabel),
                type="mask",
                rle=Rle.encode(mask),
            )
            for segment_number, mask in masks.items()
            if mask.any()
        ]
    predicted = all(segment.get("SegmentAlgorithmType") == "AUTOMATIC" for segment in segments.values())
    for uid, shapes in shapes_by_uid.items():
        yield ImportedAnnotation((uid,), shapes, size, predicted=predicted, origin=path)


def _iterate_frames(seg: pydicom.Dataset, size: tuple[int, int], frame_count: int) -> Iterator[NDArray[Any]]:
    if seg.BitsAllocated != 1 or seg.file_meta.TransferSyntaxUID.is_compressed:
        yield from iter_pixels(seg)
        return
    # Frames follow one another with no padding, so one may start in the middle of a byte.
    packed, pixel_count = np.frombuffer(seg.PixelData, np.uint8), size[0] * size[1]
    for start in range(0, frame_count * pixel_count, pixel_count):
        bits = np.unpackbits(packed[start // 8 : (start + pixel_count + 7) // 8], bitorder="little")
        yield bits[start % 8 :][:pixel_count].reshape(size)


def _check_plane_orientation(groups: pydicom.Dataset, shared: pydicom.Dataset) -> None:
    """Reject a flipped, rotated or oblique plane, as a radiograph has no plane to map it onto."""
    planes = groups.get("PlaneOrientationSequence") or shared.get("PlaneOrientationSequence")
    if not (planes and (cosines := planes[0].get("ImageOrientationPatient"))):
        return
    orientation = [float(cosine) for cosine in cosines]
    if not any(np.allclose(orientation, upright, atol=0.02) for upright in _UPRIGHT_ORIENTATIONS):
        raise UserError(
            f"its ImageOrientationPatient={orientation} is flipped or rotated, and SpatialLocationsPreserved "
            "is not YES, so its pixels cannot be matched to those of its image"
        )


def _get_source_uid(groups: pydicom.Dataset, shared: pydicom.Dataset, seg: pydicom.Dataset) -> str:
    derived = groups.get("DerivationImageSequence") or shared.get("DerivationImageSequence") or [seg]
    sources = derived[0].get("SourceImageSequence") or [
        instance
        for series in seg.get("ReferencedSeriesSequence", [])
        for instance in series.ReferencedInstanceSequence
    ]
    if len(sources) != 1:
        raise UserError("it does not say which one image each frame was drawn on")
    if sources[0].get("SpatialLocationsPreserved") in ("NO", "REORIENTED_ONLY"):
        raise UserError("its pixels do not line up with those of its image")
    if sources[0].get("SpatialLocationsPreserved") != "YES":
        _check_plane_orientation(groups, shared)
    return str(sources[0].ReferencedSOPInstanceUID)
