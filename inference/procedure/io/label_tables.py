"""The Central Line Challenge's per-frame label table, and Tipline's table of transition points."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PureWindowsPath
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from inference.common.errors import UserError
from inference.procedure.recording import check_length
from inference.procedure.timeline import Timeline, build_intervals, get_names_at
from inference.procedure.vocabulary import MARKED_TOOLS, NOTHING, TASKS, TRANSITIONS
from inference.tables.header import normalize_name
from inference.tables.rows import Row, parse_rows
from inference.tables.values import normalize_missing_value, parse_number
from inference.tables.writing import format_csv_lines

FILE, TIME, TOOL, TASK, BOXES = HEADER = (
    "FileName",
    "Time Recorded",
    "Tool",
    "Overall Task",
    "Tool bounding box",
)
TRANSITION = "Transition"
_COLUMNS = {
    FILE: ("file", "image"),
    TIME: ("time recorded s", "timestamp", "time s", "time"),
    TOOL: (),
    TASK: ("task",),
    BOXES: (),
    TRANSITION: ("transition point",),
}
_REQUIRED_COLUMNS = [(TIME,), (FILE, TOOL, TASK, TRANSITION)]
_CHALLENGE_SPELLINGS = {"cross_section": "Cross-section", "long_axis": "Long-axis"}
"""Task names whose spelling in the challenge's files differs."""


def _build_name_lookup(titles: Mapping[str, str], *empty_names: str) -> dict[str, str]:
    name_by_spelling = {
        normalize_name(spelling): name for name, title in titles.items() for spelling in (name, title)
    }
    name_by_spelling |= {
        spelling.replace("anes", "anaes"): name for spelling, name in name_by_spelling.items()
    }
    return name_by_spelling | dict.fromkeys(map(normalize_name, empty_names), NOTHING)


_NAMES = {
    TOOL: _build_name_lookup(MARKED_TOOLS, NOTHING, "no tool"),
    TASK: _build_name_lookup(TASKS, NOTHING, "no task"),
    TRANSITION: _build_name_lookup({name: each.title for name, each in TRANSITIONS.items()}),
}


@dataclass(frozen=True)
class LabelTable:
    files: list[str] = field(default_factory=list)
    """Each frame's lower-case base name, or an empty string if the table has none."""
    times_s: list[float] = field(default_factory=list)
    """Frame times in ascending order."""
    labels: Timeline = field(default_factory=Timeline)
    has_boxes: bool = False


def normalize_file_name(name: str) -> str:
    return PureWindowsPath(name).name.casefold()


def detect_table_type(data: bytes) -> Literal["labels", "transitions"] | None:
    """Return the table's type from its first row. File and time columns alone could be image metadata."""
    for columns, required_columns in (
        (_COLUMNS, [(TIME,), (TOOL, TASK, TRANSITION)]),
        ({TIME: (), FILE: ()}, [(TIME,)]),
    ):
        with suppress(UserError):
            cells = next(parse_rows(data, columns, required_columns), Row(0, {})).cells
            return "transitions" if TRANSITION in cells and FILE not in cells else "labels"
    return None


def parse_labels(data: bytes) -> LabelTable:
    """Parse a label or transition table. Raises `MissingColumnsError` for any other table."""
    frames: dict[str | float, tuple[float, str, str, str]] = {}
    points: dict[str, float] = {}
    has_boxes = False
    for row in parse_rows(data, _COLUMNS, _REQUIRED_COLUMNS):
        if row.problem:
            raise UserError(row.problem)
        if TRANSITION in row.cells:
            if normalize_missing_value(row.cells.get(TIME)):
                name, time_s = _parse_name(row, TRANSITION), _parse_time(row)
                points[name] = min(time_s, points.get(name, time_s))
        elif row.cells and normalize_name(row.cells.get(FILE, "")) not in ("total", "sum"):
            file = normalize_file_name(row.cells.get(FILE, ""))
            frame = (_parse_time(row), file, _parse_name(row, TOOL), _parse_name(row, TASK))
            if frames.setdefault(file or frame[0], frame) != frame:
                raise UserError(
                    f"Row {row.number} is about the same frame as an earlier row, and differs from it."
                )
            has_boxes |= "{" in row.cells.get(BOXES, "")
            check_length(len(frames))
    if not frames:
        return LabelTable(labels=Timeline(transitions=points))
    times, files, tools, tasks = map(list, zip(*sorted(frames.values()), strict=True))
    if 2 * len(set(times)) < len(times):
        raise UserError(
            f"Most rows have the same “{TIME}” as another, as when a spreadsheet has rounded them. "
            "Save it with all its decimals."
        )
    return LabelTable(
        files,
        times,
        Timeline(build_intervals(tools, times), build_intervals(tasks, times), points),
        has_boxes,
    )


def _parse_time(row: Row) -> float:
    try:
        return parse_number(row.cells.get(TIME, ""))
    except UserError:
        raise UserError(f"Row {row.number}: “{TIME}” must be a number of seconds.") from None


def _parse_name(row: Row, column: str) -> str:
    if (cell := normalize_missing_value(row.cells.get(column))) is None and column != TRANSITION:
        return NOTHING
    if (name := _NAMES[column].get(normalize_name(cell or ""))) is None:
        valid_names = ", ".join(dict.fromkeys(_NAMES[column].values()))
        raise UserError(f"Row {row.number}: “{column}” must be one of {valid_names}.")
    return name


def format_label_table(files: Sequence[str], times_s: ArrayLike, labels: Timeline) -> Iterator[str]:
    tasks = [_CHALLENGE_SPELLINGS.get(name, name) for name in get_names_at(labels.tasks, times_s)]
    rows = zip(
        files, np.asarray(times_s).round(6).tolist(), get_names_at(labels.tools, times_s), tasks, strict=True
    )
    return format_csv_lines(HEADER, ([*row, "[]"] for row in rows))


def format_transition_table(labels: Timeline) -> Iterator[str]:
    return format_csv_lines(
        (TRANSITION, TIME), ((name, round(time_s, 6)) for name, time_s in labels.transitions.items())
    )
