"""Rules for the images that the chest models skip."""

import re
from dataclasses import replace

from inference.imaging.decoding import DecodedFile
from inference.imaging.dicom.burned_in import is_ultrasound
from inference.imaging.dicom.deidentification import MODALITIES
from inference.imaging.dicom.header import read_text
from inference.imaging.dicom.view_position import LATERAL_VIEWS, normalize_view
from inference.imaging.types import ImageMetadata
from inference.models.core.skip_reasons import SkipReason

MIN_IMAGE_SIZE = 32
_OTHER_MODALITY_BODY_PART = "ANOTHER KIND OF SCAN"
_CHEST_PATTERN = re.compile(
    r"CHEST|THORA|TORA|LUNG|PULM|RIB|HEART|MEDIASTIN|TRACHEA|BRONCH|TORSO|BODY|CXR|UNKNOWN"
)


def apply_modality_hint(decoded: DecodedFile) -> DecodedFile:
    """Return `decoded` with a non-chest body part if its modality is not radiography.

    Import rejects other modalities. For a file that is read directly, the body part is the only metadata
    field that can carry this.
    """
    modality = read_text(decoded.header, "Modality").upper()
    if not is_ultrasound(decoded.header) and (not modality or modality in MODALITIES):
        return decoded
    metadata = replace(decoded.image.metadata, body_part=_OTHER_MODALITY_BODY_PART)
    return replace(decoded, image=replace(decoded.image, metadata=metadata))


def get_skip_reason(metadata: ImageMetadata) -> SkipReason | None:
    """Return the reason that the chest models skip the image with `metadata`, or None."""
    if normalize_view(metadata.view) in LATERAL_VIEWS:
        return SkipReason.LATERAL_VIEW
    if metadata.frames > 1 or (metadata.body_part and not _CHEST_PATTERN.search(metadata.body_part.upper())):
        return SkipReason.NOT_CHEST
    return SkipReason.TOO_SMALL if min(metadata.rows, metadata.columns) < MIN_IMAGE_SIZE else None
