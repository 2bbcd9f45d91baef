"""Builders of export records, and helpers that import the exported files again."""

from io import BytesIO

import numpy as np
import pydicom

from inference.formats.exporting.base import Attribution, ExportRecord, write_export
from inference.formats.exporting.registry import WRITERS
from inference.formats.importing.conversion import convert_annotation
from inference.formats.importing.detection import read_annotations
from inference.formats.readers.annotation import ImportedAnnotation
from inference.formats.readers.label_mapping import map_labels
from inference.imaging.types import GrayscaleImage, ImageMetadata, Spacing
from inference.protocols import get_protocol
from inference.shapes.masks import Rle
from tests.support.factories.image_files import encode_radiograph

ATTRIBUTION = Attribution("reader", "person", approved_by="reviewer", approved_at="2026-01-02T10:00:00+00:00")
SPACING = Spacing(0.1, 0.2)
REQUIRED = ("PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyDate", "StudyTime")


def build_letter_f():
    """Return a mask with no rotational or mirror symmetry."""
    mask = np.zeros((37, 53), np.uint8)
    mask[4:31, 6:10] = mask[4:8, 6:40] = mask[15:19, 6:25] = 1
    return mask


def build_mask(label, array, **more):
    return {"label": label, "type": "mask", "rle": Rle.encode(array).model_dump(), **more}


def build_record(
    marks, *, protocol="cvc", size=(37, 53), name="one", split="train", credit=ATTRIBUTION, spacing=SPACING
):
    metadata, rules = ImageMetadata(*size, spacing), get_protocol(protocol)
    marks = rules.validate_annotations(marks, metadata)
    pixels = np.arange(size[0] * size[1], dtype=np.uint16).reshape(size)
    uid = f"2.25.{int.from_bytes(name.encode())}"

    def dicom():
        dataset = pydicom.dcmread(BytesIO(encode_radiograph(pixels, SOPInstanceUID=uid, PatientName="P1^")))
        dataset.update(dict.fromkeys(REQUIRED, ""))
        dataset.update({"PatientID": "P1", "StudyInstanceUID": "2.25.1", "SeriesInstanceUID": "2.25.2"})
        return dataset

    image = GrayscaleImage(pixels, (0, pixels.size), metadata)
    measured = rules.measure(marks, metadata)
    return ExportRecord(
        name, uid, "0" * 64, "P1", split, False, metadata, marks, measured, credit, lambda: image, dicom
    )


def export_records(format_name, out, *records, protocol="cvc", include_images=True):
    return write_export(WRITERS[format_name]("icu", get_protocol(protocol), include_images), records, out)


def load_annotations(path):
    imported_annotations = list(read_annotations(path))
    assert all(isinstance(annotation, ImportedAnnotation) for annotation in imported_annotations), (
        imported_annotations
    )
    return imported_annotations


def convert_for_protocol(annotation, *, protocol="cvc", size=(37, 53), labels=None, **options):
    rules = get_protocol(protocol)
    meanings = map_labels({shape.label for shape in annotation.shapes}, rules, labels)
    return convert_annotation(
        annotation, protocol=rules, metadata=ImageMetadata(*size), label_mappings=meanings, **options
    )


def write_file(directory, name, content):
    (path := directory / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path
