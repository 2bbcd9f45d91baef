from dataclasses import replace
from datetime import datetime

import pytest

from inference.common.errors import UserError
from inference.imaging.types import Spacing
from inference.tables.metadata import MetadataRow, read_metadata


def read_metadata_text(tmp_path, text):
    (path := tmp_path / "films.csv").write_text(text, encoding="utf-8")
    return read_metadata(path)


@pytest.mark.parametrize(
    "text",
    [
        "file,patient,view,row_spacing_mm,column_spacing_mm,split,age,sex,date\n"
        "a/b.png,007,PA,0.125,0.25,validation,45,F,2024-01-31",
        "File Name;Patient ID;View Position;Row spacing (mm);Column spacing (mm);SET;Age;Gender;Study Date\n"
        "a\\b.png;007;p.a.;0,125;0,25 mm; Val ;045Y;female;31.01.2024",
        "path\tsubject\tview\tPixelSpacing\tsplit\tPatientAge\tPatientSex\tStudyDate\n"
        "./a/b.png\t007\tpa\t0.125\\0.25\tvalid\t540 months\tf\t20240131",
    ],
)
def test_metadata_parsing_accepts_header_and_value_variants(tmp_path, text):
    assert read_metadata_text(tmp_path, text) == [
        MetadataRow(
            row=2,
            file="a/b.png",
            patient="007",
            view="PA",
            spacing=Spacing(row_mm=0.125, column_mm=0.25),
            split="validation",
            age_years=45,
            sex="F",
            acquired_at=datetime(2024, 1, 31),
        )
    ]


@pytest.mark.parametrize("cells", [",", "0,0", "N/A,nan"])
def test_missing_spacing_parses_as_none(tmp_path, cells):
    assert (
        read_metadata_text(tmp_path, f"file,row_spacing_mm,column_spacing_mm\na,{cells}")[0].spacing is None
    )


@pytest.mark.parametrize(("other", "month"), [("25/12/2024", 2), ("12/25/2024", 1)])
def test_date_order_is_inferred_from_column(tmp_path, other, month):
    assert read_metadata_text(tmp_path, f"file,date\na,01/02/2024\nb,{other}")[0].acquired_at.month == month


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [
        ("date", "01/02/2024", "“date” could be day first or month first"),
        ("date", "March", "“date” cannot be read"),
        ("row_spacing_mm", "0.2", "“spacing_mm” is given in one direction only"),
        ("row_spacing_mm", "wide", "“row_spacing_mm” is not a number"),
        ("spacing", "143", "“spacing_mm” must be millimetres a pixel"),
        ("age", "1961", "“age” must be years"),
        ("sex", "Unbekannt", "“sex” must be M, F or O"),
        ("accession", "1.23E+15", "“accession” was rounded"),
    ],
)
def test_invalid_cell_is_reported_and_other_cells_are_parsed(tmp_path, column, cell, cause):
    invalid, valid = read_metadata_text(tmp_path, f"file,patient,split,{column}\na,7,test,{cell}\nb,8,train,")
    [error] = invalid.errors
    assert error.startswith(f"Row 2: {cause}")
    assert cell not in error
    assert replace(invalid, errors=()) == MetadataRow(row=2, file="a", patient="7", split="test")
    assert valid == MetadataRow(row=3, file="b", patient="8", split="train")


def test_mixed_date_orders_give_only_the_unambiguous_dates(tmp_path):
    rows = read_metadata_text(tmp_path, "file,date\na,25/12/2024\nb,12/25/2024\nc,01/02/2024")
    assert [row.acquired_at for row in rows] == [datetime(2024, 12, 25), datetime(2024, 12, 25), None]
    assert [len(row.errors) for row in rows] == [0, 0, 1]


@pytest.mark.parametrize("row", ["a,0,143,test", 'a,"0.143,test'])
def test_malformed_row_gives_no_values_and_no_default_split(tmp_path, row):
    malformed, valid = read_metadata_text(tmp_path, f'file,spacing,split\n{row}\n"b",0.5,train')
    assert (malformed.file, malformed.spacing, malformed.split) == ("a", None, "unassigned")
    assert malformed.errors[0].startswith("Row 2 ")
    assert valid == MetadataRow(row=3, file="b", spacing=Spacing(0.5, 0.5), split="train")


def test_table_without_a_key_column_is_rejected(tmp_path):
    with pytest.raises(UserError, match="needs a column named “file”"):
        read_metadata_text(tmp_path, "patient,view\n7,PA")
