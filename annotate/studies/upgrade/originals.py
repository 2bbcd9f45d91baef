"""Comparing stored images with their source files, which hold attributes that were not stored."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from django.db.models import QuerySet

from annotate.images.models import IS_RADIOGRAPH, Image
from annotate.images.storage.radiographs import build_radiograph_image, compute_pixel_checksum
from annotate.images.storage.rows import build_image
from annotate.studies.models.upgrade import UpgradeFinding
from inference.common.errors import UserError
from inference.imaging import rasters
from inference.imaging.decoding import DecodedFile, decode_image, translate_decoder_errors
from inference.imaging.dicom.deidentification import Identity, RetainedAttributes, read_identity
from inference.imaging.intensities import to_unsigned
from inference.imaging.signatures import looks_like_video
from inference.imaging.sources import find_sources
from inference.imaging.types import ImageMetadata
from inference.imaging.video.clips import Frame
from inference.imaging.video.containers import Video

CALIBRATION_FIELDS = (
    *("row_mm", "column_mm", "at_detector", "scale_doubtful"),
    *("spacing_correction", "magnification_factor", "stated_aspect_ratio"),
)
Kind = UpgradeFinding.Kind


def audit_originals(path: Path) -> list[tuple[str, str]]:
    """Store a finding for each case whose source file under `path` is now read differently.

    Returns the name and the cause of each file that could not be read.
    """
    failures = []
    with ExitStack() as archives:
        for source in find_sources(path, archives):
            try:
                with translate_decoder_errors():
                    data = source.read()
                    stale_uids = list(_compute_stale_uids(data))
                    decoded = None if looks_like_video(data) else decode_image(data)
            except UserError as error:
                if not source.is_document:
                    failures.append((source.name, str(error)))
                continue
            _store_findings(Image.objects.filter(instance_uid__in=stale_uids), Kind.GEOMETRY, {})
            if decoded:
                _compare_header(decoded)
    return failures


def _compare_header(decoded: DecodedFile) -> None:
    current = build_radiograph_image(decoded.image, read_identity(decoded.header), RetainedAttributes()).image
    images = Image.objects.filter(IS_RADIOGRAPH, instance_uid=current.instance_uid)
    if not (stored := images.first()):
        return
    fields = ["view"] if current.view else []
    if "spacing" not in stored.from_metadata:
        fields += CALIBRATION_FIELDS
    values = {field: [getattr(stored, field), getattr(current, field)] for field in fields}
    changes = {field: pair for field, pair in values.items() if pair[0] != pair[1]}
    # These two alone change no measurement, and a table's age may have cleared the doubt.
    if changes.keys() - {"spacing_correction", "scale_doubtful"}:
        _store_findings(images, Kind.HEADER, changes)


def _compute_stale_uids(data: bytes) -> Iterator[str]:
    """Yield the instance UIDs of `data` as stored without its affine, mirroring or sample aspect ratio."""
    if looks_like_video(data):
        geometry = Video(data).geometry
        # A plain rotation was always applied.
        is_mirrored = geometry.flip_rows ^ geometry.flip_columns ^ geometry.transpose
        if not is_mirrored and geometry.sample_aspect_ratio == 1:
            return
        video = Video(data, apply_geometry=False)
        digests = [hashlib.sha256() for _ in range(4)]
        for pixels in video.iterate_frames():
            for turn_count, digest in enumerate(digests):
                digest.update(np.rot90(Frame(0, 0, pixels).grayscale, turn_count).tobytes())
        for turn_count, digest in enumerate(digests):
            rows = video.columns if turn_count % 2 else video.rows
            yield _compute_uid(rows, digest.hexdigest())
    elif rasters.looks_like_nifti(data):
        unoriented = rasters.read_nifti_slice(data, apply_affine=False).values
        if not np.array_equal(unoriented, rasters.read_nifti_slice(data).values):
            yield _compute_uid(len(unoriented), compute_pixel_checksum(to_unsigned(unoriented)))


def _compute_uid(rows: int, pixel_checksum: str) -> str:
    return build_image(
        ImageMetadata(rows, columns=1), pixel_checksum, Identity(), RetainedAttributes()
    ).image.instance_uid


def _store_findings(images: QuerySet[Image], kind: str, changes: dict[str, list[object]]) -> None:
    for image in images:
        for case in image.cases.filter(excluded=False):
            UpgradeFinding.objects.update_or_create(case=case, kind=kind, defaults={"changes": changes})
