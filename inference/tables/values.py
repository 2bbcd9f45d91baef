"""Parsers for the numbers, dates and identifiers in table cells."""

import json
import re
import unicodedata
from collections.abc import Mapping
from datetime import datetime, timedelta

from dateutil import parser

from inference.common.errors import UserError

MISSING_VALUES = {"", "-", "--", "–", "—", "?", "na", "n/a", "#n/a", "nan", "null", "none", "unknown", "\\n"}
SPREADSHEET_EPOCH = datetime(1899, 12, 30)
NUMBER = re.compile(r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d{1,2})?", re.IGNORECASE)
SPREADSHEET_ERROR = re.compile(r"#(?:N/A|NV|[A-Z/0]{3,12}[!?]|#+)|Err:\d{3}", re.IGNORECASE)
SCIENTIFIC_NOTATION = re.compile(r"\d(?:[.,]\d+)?e\+\d+", re.IGNORECASE)


def format_cell(value: object) -> str:
    """Return a typed cell `value` as CSV text."""
    if value is None:
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    if isinstance(value, float) and abs(value) >= 1e15:
        return f"{value:e}"
    if isinstance(value, list | dict):
        return json.dumps(value)
    # JSON can encode a lone surrogate, which databases cannot store.
    return str(value).replace("\0", " ").encode(errors="replace").decode()


def normalize_missing_value(cell: str | None) -> str | None:
    """Return None if `cell` is one of `MISSING_VALUES`, and `cell` otherwise."""
    return None if cell is None or cell.casefold() in MISSING_VALUES else cell


def parse_number(cell: str) -> float:
    """Parse `cell` with a decimal point or comma. Thousands separators are not supported."""
    cell = unicodedata.normalize("NFKC", cell[:100]).strip().lstrip("'").replace("−", "-")
    if len(cell) > 40 or not NUMBER.fullmatch(cell):
        raise UserError("is not a number")
    return float(cell.replace(",", "."))


def parse_identifier(cell: str) -> str:
    """Return `cell` without a spreadsheet's text markers: a leading apostrophe, or `="…"`."""
    if SPREADSHEET_ERROR.fullmatch(cell):
        raise UserError("holds a spreadsheet error. Correct the formula and export it again")
    if SCIENTIFIC_NOTATION.fullmatch(cell):
        raise UserError("was rounded by a spreadsheet. Format the column as text and export it again")
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell.removeprefix("'")


def parse_dates(cells: Mapping[int, str]) -> dict[int, datetime | UserError]:
    """Return each row's date or error. The whole column determines whether the day or the month is first."""
    candidates_by_cell = {
        cell: (_parse_date(cell, True), _parse_date(cell, False)) for cell in set(cells.values())
    }
    orders = {
        0 if day_first else 1
        for day_first, month_first in candidates_by_cell.values()
        if bool(day_first) != bool(month_first)
    }
    dates: dict[str, datetime | UserError] = {}
    for cell, candidates in candidates_by_cell.items():
        distinct = set(filter(None, candidates))
        if len(distinct) > 1 and len(orders) == 1:
            distinct &= {candidates[min(orders)]}
        cause = "could be day first or month first" if distinct else "cannot be read"
        dates[cell] = (
            distinct.pop() if len(distinct) == 1 else UserError(f"{cause}. Write dates as 2024-01-31")
        )
    return {row: dates[cell] for row, cell in cells.items()}


def _parse_date(cell: str, day_first: bool) -> datetime | None:
    if len(cell) > 60:
        return None
    if re.fullmatch(r"[2-5]\d{4}(?:\.\d+)?", cell):
        return SPREADSHEET_EPOCH + timedelta(seconds=round(float(cell) * 86_400))
    numeric = re.match(r"(\d\d?)([./-])\d\d?\2\d\d", cell)
    day_first = bool(numeric) and (day_first or bool(numeric and numeric[2] == "."))
    try:
        # The parser fills what is missing from its default, so two defaults expose a partial date.
        date, control_date = (
            parser.parse(cell, dayfirst=day_first, default=default, ignoretz=True)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        )
    except ValueError, ArithmeticError:
        return None
    is_swapped = numeric and int(numeric[1]) != (date.day if day_first else date.month)
    return None if date != control_date or is_swapped else date
