"""Parsing of typed coordinates and matrices, and of 3D Slicer markups."""

import csv
import json
import re
from collections.abc import Sequence

from inference.common.errors import UserError
from inference.tables.text import decode_text
from inference.tables.values import parse_number

MAX_BYTES = 2_000_000
_SIGNS = {"RAS": (1, 1, 1), "0": (1, 1, 1), "LPS": (-1, -1, 1), "1": (-1, -1, 1)}
"""Slicer shows tracked tools in its RAS axes, so those are the axes of the phantom's sensor."""
_SETTING = re.compile(r"#\s*(\w+)\s*=\s*(.*?)[\s,]*")
_COLUMNS = "id,x,y,z"


def parse_number_rows(text: str, width: int) -> list[list[float]]:
    """Parse rows of `width` numbers separated by spaces, semicolons or commas; a line may have several."""
    rows = []
    for line_number, line in enumerate(text.splitlines(), 1):
        line = re.sub(r"[][(){}\"]", " ", line).strip(" \t,;")
        words = re.split(r",?[\s;]+", line) if line else []
        if len(words) % width:
            words = re.split(r"[\s;,]+", line)
        try:
            numbers = [parse_number(word) for word in words]
        except UserError:
            numbers = [0.0]
        if len(numbers) % width or (width == 3 and len(numbers) > width):
            raise UserError(f"Line {line_number} must be {width} numbers, with spaces between them.")
        rows += [numbers[start : start + width] for start in range(0, len(numbers), width)]
    return rows


def format_number_rows(rows: Sequence[Sequence[float]] | None) -> str:
    return "\n".join(" ".join(f"{value + 0:.10g}" for value in row) for row in rows or ())


def decode_small_file(data: bytes) -> str:
    if len(data) > MAX_BYTES:
        raise UserError(
            f"The file is larger than {MAX_BYTES // 10**6} MB, which is more than a phantom needs."
        )
    return decode_text(data)


def parse_slicer_points(data: bytes) -> list[list[float]]:
    """Return the points of a .fcsv or .mrk.json file in order, converted to RAS coordinates."""
    text = decode_small_file(data)
    axes, points = _parse_markups_json(text) if text.lstrip().startswith("{") else _parse_fcsv(text)
    if axes.upper() not in _SIGNS:
        raise UserError("The points must be saved in LPS or RAS coordinates.")
    if len(points) < 2:
        raise UserError("A centre line needs two points or more.")
    return [
        [value * sign for value, sign in zip(point, _SIGNS[axes.upper()], strict=True)] for point in points
    ]


def _parse_fcsv(text: str) -> tuple[str, list[list[float]]]:
    lines = text.splitlines()
    settings = {match[1].lower(): match[2] for line in lines if (match := _SETTING.fullmatch(line))}
    columns = [name.strip() for name in settings.get("columns", _COLUMNS).split(",")]
    if not settings or not {"x", "y", "z"} <= set(columns):
        raise UserError("This is not a list of points from 3D Slicer. Save it there as .fcsv or .mrk.json.")
    points = []
    for line_number, line in enumerate(lines, 1):
        if line.strip(" \t,") and not line.startswith("#"):
            cells = dict(zip(columns, next(csv.reader([line])), strict=False))
            try:
                points.append([parse_number(cells.get(axis, "")) for axis in "xyz"])
            except UserError:
                raise UserError(f"Line {line_number} has no x, y and z.") from None
    # Slicer versions that predate LPS output wrote RAS without declaring it.
    return settings.get("coordinatesystem", "RAS"), points


def _parse_markups_json(text: str) -> tuple[str, list[list[float]]]:
    try:
        (markup,) = json.loads(text)["markups"]
        defined_points = [
            control_point
            for control_point in markup["controlPoints"]
            if control_point.get("positionStatus", "defined") == "defined"
        ]
        points = [
            [float(x), float(y), float(z)]
            for x, y, z in (control_point["position"] for control_point in defined_points)
        ]
    except ValueError, KeyError, TypeError, AttributeError, RecursionError:
        raise UserError("This is not one curve or list of points from 3D Slicer.") from None
    if markup.get("coordinateUnits", "mm") != "mm":
        raise UserError("The points must be saved in millimetres.")
    return str(markup.get("coordinateSystem", "LPS")), points
