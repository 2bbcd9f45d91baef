"""Radiograph storage as lossless HTJ2K."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import IO

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from annotate.images.models import Image
from annotate.images.reports import attach_report, build_report
from annotate.images.storage.base import StorageBackend, StoredFile
from annotate.images.storage.integrity import (
    CorruptFileError,
    generate_radiograph_name,
    has_crc,
    matches_crc,
    open_file,
)
from annotate.images.storage.rows import PendingImage, build_image, save_generated_image
from inference.imaging import htj2k
from inference.imaging.dicom.burned_in import Box, redact_regions
from inference.imaging.dicom.deidentification import (
    Identity,
    RetainedAttributes,
)
from inference.imaging.intensities import Pixels
from inference.imaging.types import GrayscaleImage, ImageMetadata


def load_radiograph(image: Image) -> GrayscaleImage:
    return GrayscaleImage(htj2k.decode(load_codestream(image)), image.window, image.metadata)


def load_codestream(image: Image) -> bytes:
    """Return the verified HTJ2K codestream of `image`, or raise `CorruptFileError`."""
    with open_file(image) as stream:
        codestream = bytes(stream.read())
    if not _is_intact_codestream(codestream, image):
        raise CorruptFileError
    return codestream


def _is_intact_codestream(codestream: bytes, image: Image) -> bool:
    if has_crc(name := str(image.file.name)):
        return matches_crc(name, codestream)
    with suppress(RuntimeError, ValueError):
        return compute_pixel_checksum(htj2k.decode(codestream)) == image.checksum
    return False


def compute_pixel_checksum(pixels: Pixels) -> str:
    return hashlib.sha256(pixels.data if pixels.flags.c_contiguous else pixels.tobytes()).hexdigest()


def write_pixels(pixels: Pixels) -> str:
    """Store `pixels` under a generated name, and return that name."""
    codestream = htj2k.encode(pixels)
    return default_storage.save(generate_radiograph_name(codestream), ContentFile(codestream))


def build_radiograph_image(
    radiograph: GrayscaleImage, identity: Identity, retained_attributes: RetainedAttributes
) -> PendingImage:
    """Return the de-identified, unsaved rows of `radiograph`. Uses no database, so it runs on any thread."""
    # The UID follows the source's pixels, so a file is recognised whatever cleaning has been applied to it.
    source_pixels = radiograph.pixels if radiograph.uncleaned_pixels is None else radiograph.uncleaned_pixels
    pending_image = build_image(
        radiograph.metadata, compute_pixel_checksum(source_pixels), identity, retained_attributes
    )
    if source_pixels is not radiograph.pixels:
        pending_image.image.checksum = compute_pixel_checksum(radiograph.pixels)
    pending_image.image.bits = 8 * radiograph.pixels.itemsize
    pending_image.image.window_low, pending_image.image.window_high = radiograph.window
    return pending_image


def store_radiograph(
    radiograph: GrayscaleImage,
    *,
    patient: str,
    report_text: str | None = None,
    simulated: bool = False,
    split: str | None = None,
    file_name: str | None = None,
) -> Image:
    """Store a generated `radiograph` and return its row. Identical pixels for one `patient` are stored once.

    Pass `file_name` if another thread has already called `write_pixels`.
    """
    pending_image = build_radiograph_image(
        radiograph, Identity(patient=patient, instance_uid=patient), RetainedAttributes()
    )
    pending_image.image.file = file_name or write_pixels(radiograph.pixels)
    image = save_generated_image(pending_image, simulated, split)
    if report_text is not None:
        attach_report(report=build_report(report_text), images=[image])
    return image


class RadiographStorage(StorageBackend[GrayscaleImage]):
    def load_content(self, image: Image, metadata: ImageMetadata) -> GrayscaleImage:
        return replace(load_radiograph(image), metadata=metadata)

    def is_intact(self, image: Image) -> bool:
        return compute_pixel_checksum(load_radiograph(image).pixels) == image.checksum

    def is_intact_copy(self, file: IO[bytes], image: Image) -> bool:
        return _is_intact_codestream(file.read(), image)

    def write_redacted(self, image: Image, boxes: Sequence[Box]) -> StoredFile:
        pixels = redact_regions(load_radiograph(image).pixels, boxes)
        return StoredFile(write_pixels(pixels), compute_pixel_checksum(pixels))
