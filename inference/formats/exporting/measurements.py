"""The CSV writer, with one row of measurements for each device."""

import json
from itertools import pairwise
from typing import Any

from inference.formats.exporting.base import ExportRecord, OutputDirectory, RenderedRecord, Writer
from inference.formats.exporting.rasters import encode_display_png
from inference.protocols import require_chest_protocol
from inference.tables.writing import format_csv_lines

LEADING_COLUMNS = ("name", "subject", "split")


class CsvWriter(Writer):
    title = "Measurements (CSV)"
    description = "One row for each device, with its tip, the carina and the distance. No shapes."

    def render(self, record: ExportRecord, record_number: int) -> RenderedRecord:
        measurements = record.measurements
        device_tips, carina = require_chest_protocol(self.protocol).locate_landmarks(
            record.annotations, record.metadata
        )
        tips = dict(device_tips)
        rendered = RenderedRecord(notes={"A table holds no shapes."} if record.annotations.shapes else set())
        empty_measurements = {self.protocol.main_measurement: None, "position": None}
        for device_measurements in measurements.get("objects") or [empty_measurements]:
            row = {"present": measurements.get("present")} | device_measurements
            for name, landmark in (("tip", tips.get(device_measurements.get("object"))), ("carina", carina)):
                x, y = (landmark and landmark.point) or (None, None)
                row |= {
                    f"{name}_x": x,
                    f"{name}_y": y,
                    f"{name}_visibility": landmark and landmark.visibility,
                }
            rendered.entries.append(("rows", self.build_row(record, row)))
        if self.include_images:
            rendered.files[f"images/{record.name}.png"] = encode_display_png(record)
        return rendered

    def build_row(self, record: ExportRecord, object_cells: dict[str, Any]) -> dict[str, Any]:
        """Return a row with `object_cells` between the columns that all rows of `record` share."""
        manifest_entry = record.to_manifest_entry()
        row_mm, column_mm = manifest_entry.pop("spacing_mm") or (None, None)
        answers = {f"answer_{name}": value for name, value in manifest_entry.pop("answers").items()}
        row = {name: manifest_entry[name] for name in LEADING_COLUMNS} | object_cells
        for index, ruler in enumerate(record.measurements.get("rulers", []), 1):
            row |= {f"ruler_{index}_{unit}": length for unit, length in ruler.items()}
        return row | answers | {"row_spacing_mm": row_mm, "column_spacing_mm": column_mm} | manifest_entry

    def finish(self, directory: OutputDirectory) -> None:
        header = list(LEADING_COLUMNS)
        for row in map(json.loads, directory.iterate_entries("rows")):
            # Insert a column that earlier rows lacked after the column that precedes it in this row.
            for previous_name, name in pairwise(row):
                if name not in header:
                    header.insert(header.index(previous_name) + 1, name)
        rows = (
            [row.get(name) for name in header] for row in map(json.loads, directory.iterate_entries("rows"))
        )
        directory.write("measurements.csv", (line.encode() for line in format_csv_lines(header, rows)))
