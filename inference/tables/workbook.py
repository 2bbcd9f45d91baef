"""Reading of Excel and OpenDocument workbook cells as text."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, BinaryIO

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from inference.common.errors import UserError
from inference.tables.values import format_cell

MAX_UNPACKED_MB = 512
MAX_SHEET_CELLS = 30_000_000
FILLED_CELL = re.compile(rb"""\sr=["']([A-Z]{1,3})(\d{1,9})["'][^<>/]{0,200}>""")
ZIP_MAGIC, OLE_MAGIC = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def is_workbook(data: bytes) -> bool:
    return data.startswith((ZIP_MAGIC, OLE_MAGIC))


def iterate_sheets(stream: BinaryIO) -> Iterator[Iterator[list[str]]]:
    """Yield a row iterator for each visible sheet, starting at row 1."""
    try:
        if zipfile.is_zipfile(stream):
            _check_size(zipfile.ZipFile(stream))
        stream.seek(0)
        workbook = CalamineWorkbook.from_filelike(stream)
        for sheet_metadata in workbook.sheets_metadata:
            if (
                sheet_metadata.typ == SheetTypeEnum.WorkSheet
                and sheet_metadata.visible == SheetVisibleEnum.Visible
            ):
                sheet = workbook.get_sheet_by_name(sheet_metadata.name, load_merged_cells=False)
                if sheet.start is not None:
                    yield ([format_cell(cell) for cell in row] for row in sheet.iter_rows())
    except CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError:
        raise UserError(
            "The workbook cannot be read: it is damaged, protected by a password, or not a spreadsheet."
        ) from None


def _check_size(archive: zipfile.ZipFile) -> None:
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_MB * 2**20:
        raise UserError(
            f"The workbook unpacks to more than {MAX_UNPACKED_MB} MB. Split it into several files."
        )
    for member in archive.infolist():
        if "worksheets/" in member.filename:
            with archive.open(member) as sheet:
                _check_extent(sheet)


def _check_extent(sheet: IO[bytes]) -> None:
    """Reject a `sheet` whose filled cells span more than `MAX_SHEET_CELLS`.

    A sheet is loaded as a dense array, so one distant cell can allocate gigabytes, whatever size is declared.
    """
    last_column, row_count, block = b"A", 0, b""
    while chunk := sheet.read(2**20):
        block = block[-256:] + chunk
        if cells := FILLED_CELL.findall(block):
            last_column = max({last_column, *(cell[0] for cell in cells)}, key=lambda name: (len(name), name))
            row_count = max(row_count, *(int(cell[1]) for cell in cells))
        column_count = sum(
            (letter - ord("@")) * 26**power for power, letter in enumerate(reversed(last_column))
        )
        if column_count * row_count > MAX_SHEET_CELLS:
            raise UserError(
                f"A sheet reaches to {last_column.decode()}{row_count}, past {MAX_SHEET_CELLS:,} cells. "
                "Delete the stray cells, or save it as CSV."
            )
