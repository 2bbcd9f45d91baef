"""The Tipline JSON writer, which is lossless."""

from inference.formats.exporting.base import ExportRecord, OutputDirectory, RenderedRecord, Writer
from inference.formats.exporting.rasters import encode_display_png
from inference.formats.readers.tipline_json import TITLE, VERSION


class JsonWriter(Writer):
    title = TITLE
    description = "Everything: shapes, answers and measurements."

    def render(self, record: ExportRecord, record_number: int) -> RenderedRecord:
        entry = (
            record.to_manifest_entry() | record.annotations.to_json() | {"measurements": record.measurements}
        )
        files = {f"images/{record.name}.png": encode_display_png(record)} if self.include_images else {}
        return RenderedRecord(files, [("reads", entry)])

    def finish(self, directory: OutputDirectory) -> None:
        header = {"tipline": VERSION, "project": self.project, "protocol": self.protocol.name}
        directory.write_json("reads.json", header, reads="reads")
