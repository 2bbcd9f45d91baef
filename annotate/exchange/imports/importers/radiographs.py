"""The radiograph importer, which is also the base class. It uses no database, so it runs on any thread."""

from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass

from pydicom import Dataset

from annotate.exchange.imports.result import ImportResult
from annotate.exchange.lookup import build_study_keys, compute_image_digests
from annotate.exchange.privacy.reidentification import encrypt_identifiers
from annotate.images.models import QuarantineReason, TextCheck
from annotate.images.storage.radiographs import build_radiograph_image, compute_pixel_checksum, write_pixels
from annotate.images.storage.rows import PendingImage
from annotate.projects.models import Project
from annotate.reading.annotation.imported_reads import ImportStatus
from inference.common.errors import UserError
from inference.imaging.decoding import DecodedFile, decode_image
from inference.imaging.dicom.burned_in import (
    Box,
    declares_burned_in_text,
    is_ultrasound,
    may_show_identity,
    redact_regions,
)
from inference.imaging.dicom.deidentification import (
    MODALITIES,
    Identity,
    read_identity,
    read_retained_attributes,
)
from inference.imaging.dicom.header import read_text
from inference.imaging.signatures import looks_like_video
from inference.imaging.sources import Source
from inference.imaging.video.numbered_frames import NumberedFrames
from inference.procedure.io.grouping import RecordingFiles

SourceGroup = Source | NumberedFrames | RecordingFiles

_OTHER_MODALITIES = {
    "CT": "a CT series",
    "MR": "an MR series",
    "MG": "a mammogram",
    "NM": "a nuclear medicine scan",
    "PT": "a PET series",
}


@dataclass(frozen=True)
class ImportedImage:
    """The result of importing one source, with its lookup digests and encrypted identifiers."""

    image: PendingImage | int
    """A new image, or the id of one that the project already has."""
    digests: list[int]
    link: str


@dataclass(frozen=True)
class Importer:
    """Decodes, de-identifies and stores radiographs. Subclasses handle the other media types."""

    existing_ids: Mapping[str, int]
    """The ids of the project's images, by instance UID."""
    masks: Mapping[tuple[str, int, int, str], list[Box]]
    """Redaction boxes by (scanner, rows, columns, quarantine reason)."""
    keep_link: bool
    cohort: Set[int] | None
    """The lookup digests of the images to import, or None to import all."""
    checked: bool = False
    """True if a person has checked that the pixels show no identifying text."""

    def group_sources(self, files: Sequence[Source]) -> Sequence[SourceGroup]:
        """Group `files` so that each group is one image."""
        return files

    def import_source(self, source: SourceGroup) -> ImportedImage | None:
        """Store the pixels of `source` and return its unsaved rows, or None if it is outside the cohort."""
        if not isinstance(source, Source) or looks_like_video(data := source.read()):
            raise UserError("it is a video, and this project takes chest radiographs")
        decoded = decode_image(data)
        del data
        _check_is_radiograph(decoded)
        identity = read_identity(decoded.header)
        pending_image = build_radiograph_image(
            decoded.image, identity, read_retained_attributes(decoded.header, identity)
        )
        imported_image = self.build_imported_image(source.name, decoded.header, identity, pending_image)
        if not (imported_image and imported_image.image is pending_image):
            return imported_image
        image, pixels = pending_image.image, decoded.image.pixels
        reason = QuarantineReason.PENDING
        if may_show_identity(decoded.header):
            reason = (
                QuarantineReason.MARKED
                if declares_burned_in_text(decoded.header)
                else QuarantineReason.CAPTURE
            )
            boxes = self.masks.get((image.scanner, image.rows, image.columns, reason))
            if boxes is not None:
                pixels = redact_regions(pixels, boxes)
                image.checksum, reason = compute_pixel_checksum(pixels), QuarantineReason.PENDING
        if self.checked:
            image.text_check = TextCheck.MANUAL
        else:
            image.held, image.hold_reason = True, reason
        with translate_storage_errors():
            image.file = write_pixels(pixels)
        return imported_image

    def import_labels(
        self, project: Project, result: ImportResult, import_status: ImportStatus, provenance: str
    ) -> None:
        """Create reads from any labels among the imported files. Called after the cases are created."""

    def build_imported_image(
        self, name: str, header: Dataset, identity: Identity, pending_image: PendingImage
    ) -> ImportedImage | None:
        """Return `pending_image` or its existing id with lookup digests, or None outside the cohort."""
        digests = compute_image_digests(name, identity.instance_uid)
        digests += [key.digest for key in build_study_keys(identity.study_uid, identity.accession)]
        link = (
            encrypt_identifiers(accession=identity.accession, patient=read_text(header, "PatientID"))
            if self.keep_link
            else ""
        )
        # A file that this project exported carries the pseudonymous UID already.
        if existing_id := self.existing_ids.get(pending_image.image.instance_uid) or self.existing_ids.get(
            identity.instance_uid
        ):
            return ImportedImage(existing_id, digests, link)
        if self.cohort is not None and self.cohort.isdisjoint(digests):
            return None
        return ImportedImage(pending_image, digests, link)


@contextmanager
def translate_storage_errors() -> Iterator[None]:
    """Convert an `OSError` to a `UserError` that names no path."""
    try:
        yield
    except OSError as error:
        raise UserError(f"it could not be stored: {(error.strerror or 'unknown cause').lower()}") from None


def get_scan_type(header: Dataset) -> str:
    """Return a description of the modality in `header`, or "" if it may be a radiograph."""
    modality = read_text(header, "Modality").upper()
    if is_ultrasound(header):
        return "an ultrasound"
    if not modality or modality in MODALITIES:
        return ""
    return _OTHER_MODALITIES.get(modality, "another kind of scan")


def _check_is_radiograph(decoded: DecodedFile) -> None:
    frame_count = decoded.image.metadata.frames
    kind = get_scan_type(decoded.header)
    if not kind and frame_count > 1:
        kind = f"a series of {frame_count} frames"
    if kind:
        raise UserError(f"it is {kind}, and this project takes chest radiographs")
