"""The importer of ultrasound clips. It holds one frame in memory at a time."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from django.core.files.storage import default_storage

from annotate.exchange.imports.importers.radiographs import (
    ImportedImage,
    Importer,
    SourceGroup,
    get_scan_type,
    translate_storage_errors,
)
from annotate.images.models import QuarantineReason
from annotate.images.storage.clips import GrayscaleFrame, write_frames
from annotate.images.storage.rows import build_image
from inference.common.errors import UserError
from inference.imaging.dicom.burned_in import is_ultrasound, redact_regions
from inference.imaging.dicom.deidentification import read_identity, read_retained_attributes
from inference.imaging.dicom.header import read_text
from inference.imaging.sources import Source
from inference.imaging.types import MediaType
from inference.imaging.video.clips import Clip, open_clip
from inference.imaging.video.numbered_frames import NumberedFrames, group_frames

_CAPTURE_MODALITIES = ("", "OT", "SC")


@dataclass(frozen=True)
class ClipImporter(Importer):
    def group_sources(self, files: Sequence[Source]) -> Sequence[Source | NumberedFrames]:
        return group_frames(files)

    def import_source(self, source: SourceGroup) -> ImportedImage | None:
        assert isinstance(source, Source | NumberedFrames)
        clip = open_clip(source)
        _check_is_ultrasound(clip)
        identity = read_identity(clip.header)
        retained_attributes = read_retained_attributes(clip.header, identity)
        boxes = self.masks.get(
            (
                retained_attributes.scanner,
                clip.metadata.rows,
                clip.metadata.columns,
                QuarantineReason.ULTRASOUND,
            )
        )
        # Hashed before redaction, so that a re-imported clip is recognised under any scanner mask.
        source_digest = hashlib.sha256()

        def iterate_redacted_frames() -> Iterator[GrayscaleFrame]:
            for frame in clip.iterate_frames():
                pixels = frame.grayscale
                source_digest.update(pixels.tobytes())
                yield redact_regions(pixels, boxes or ())

        with translate_storage_errors():
            stored_file = write_frames(iterate_redacted_frames())
        pending_image = build_image(clip.metadata, source_digest.hexdigest(), identity, retained_attributes)
        image = pending_image.image
        image.file, image.checksum, image.media_type = stored_file.name, stored_file.checksum, MediaType.CLIP
        if boxes is None and not self.checked:
            image.held, image.hold_reason = True, QuarantineReason.ULTRASOUND
        imported_image = self.build_imported_image(source.name, clip.header, identity, pending_image)
        if not (imported_image and imported_image.image is pending_image):
            default_storage.delete(stored_file.name)
        return imported_image


def _check_is_ultrasound(clip: Clip) -> None:
    """Raise `UserError` if `clip` is another modality or a single frame. Video files have no modality."""
    if is_ultrasound(clip.header):
        return
    if read_text(clip.header, "Modality").upper() not in _CAPTURE_MODALITIES:
        kind = get_scan_type(clip.header) or "a radiograph"
    elif clip.metadata.frames == 1:
        kind = "a single picture"
    else:
        return
    raise UserError(f"it is {kind}, and this project takes ultrasound clips")
