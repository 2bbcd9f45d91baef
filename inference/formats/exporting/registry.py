"""The registry of writers by format name."""

from inference.formats.exporting.base import ExportRecord, RenderedRecord, Writer
from inference.formats.exporting.clips import CLIP_WRITERS
from inference.formats.exporting.coco import CocoWriter
from inference.formats.exporting.measurements import CsvWriter
from inference.formats.exporting.nnunet import NiftiWriter, PngWriter
from inference.formats.exporting.recordings import RECORDING_WRITERS
from inference.formats.exporting.tipline_json import JsonWriter
from inference.formats.exporting.yolo import YoloWriter
from inference.imaging.types import MediaType
from inference.protocols import require_chest_protocol
from inference.protocols.base import Protocol


class DicomWriter(Writer):
    title = "DICOM SEG and SR"
    description = "A segmentation and a TID 1500 measurement report for each read."
    includes_images_by_default = True

    def render(self, record: ExportRecord, record_number: int) -> RenderedRecord:
        # highdicom takes half a second to import.
        from inference.formats.exporting.dicom_seg_sr import build_dicom_objects
        from inference.imaging.dicom.files import encode_part10

        objects = build_dicom_objects(record, require_chest_protocol(self.protocol))
        if not self.include_images:
            del objects["image"]
        rendered = RenderedRecord(
            {f"{record.name}/{kind}.dcm": encode_part10(dataset) for kind, dataset in objects.items()}
        )
        for shape in record.annotations.shapes:
            if shape.points and shape.type in ("point", "ruler"):
                rendered.notes.add("Points and rulers are in the report, not in the segmentation.")
            elif shape.type == "point":
                rendered.notes.add("Points that were not visible are left out.")
            elif shape.rle and shape.attributes.keys() - {"confidence"}:
                rendered.notes.add("A mask's attributes, such as a line's kind, are left out.")
        return rendered


WRITERS: dict[str, type[Writer]] = {
    "json": JsonWriter,
    "csv": CsvWriter,
    "png": PngWriter,
    "nifti": NiftiWriter,
    "coco": CocoWriter,
    "yolo": YoloWriter,
    "dicom": DicomWriter,
}
WRITERS_BY_MEDIA_TYPE = {
    MediaType.RADIOGRAPH: WRITERS,
    MediaType.CLIP: CLIP_WRITERS,
    MediaType.RECORDING: RECORDING_WRITERS,
}
FORMATS = RECORDING_WRITERS | WRITERS
"""The writers of all protocols, by format name."""


def get_writers(protocol: Protocol) -> dict[str, type[Writer]]:
    return WRITERS_BY_MEDIA_TYPE[protocol.media_type]
