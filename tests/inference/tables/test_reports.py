import json
import re
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from inference.common.errors import UserError
from inference.tables import rows, text
from inference.tables.reports import parse_reports, read_report_table
from tests.support.factories.image_files import build_zip

FIRST, SECOND = "ETT 6–7 cm above the carina, “high”; café.", "FINDINGS: No tube.\nIMPRESSION: Clear."
CSV = f'accession,text\n00123,"{FIRST}"\nA2,"{SECOND}"\n'
EXPECTED = [("00123", FIRST), ("A2", SECOND)]
RECORDS = [{"Accession Number": key, "Report": report} for key, report in EXPECTED]


def read_reports(tmp_path, data, name="reports.csv"):
    (path := tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return list(read_report_table(path))


def build_workbook(tmp_path, *sheets):
    book = Workbook()
    for cells in sheets:
        sheet = book.create_sheet()
        for row in cells:
            sheet.append(row)
    book.save(path := tmp_path / "made.xlsx")
    return path.read_bytes()


@pytest.mark.parametrize(
    "data",
    [
        CSV,
        *(CSV.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        *(CSV.replace(',"', f'{separator}"').replace(",text", f"{separator}text") for separator in ";\t|"),
        CSV.replace("accession,text", "Reports\n\n ACCESSION NO. , Report Text"),
        CSV.replace("\nA2", "\n,\n\naccession,text\nA2"),
        CSV.replace("00123", "'00123"),
        "\n".join(map(json.dumps, RECORDS)),
        "# exported\n" + ",\n\n".join(map(json.dumps, RECORDS)),
        json.dumps(RECORDS, indent=2),
    ],
)
@pytest.mark.parametrize("name", ["reports.csv", "reports.txt"])
def test_report_table_is_identical_across_encodings_and_delimiters(tmp_path, data, name):
    assert [(row.accession, row.text) for row in read_reports(tmp_path, data, name)] == EXPECTED


def test_workbook_reads_every_sheet_with_header_and_preserves_integers(tmp_path):
    header = ["Accession", "Text"]
    data = build_workbook(
        tmp_path, [["About"]], [[], ["Title"], header, [123, FIRST]], [header, [], ["A2", SECOND]]
    )
    actual = [(row.row, row.accession, row.text) for row in read_reports(tmp_path, data, "r.xlsx")]
    assert actual == [(4, "123", FIRST), (3, "A2", SECOND)]


def test_sections_in_columns_become_one_report(tmp_path):
    [row] = read_reports(tmp_path, "uid,indication,findings,impression\n7,ETT check,Clear.,Normal.")
    assert (row.name, row.text) == ("7", "INDICATION: ETT check\nFINDINGS: Clear.\nIMPRESSION: Normal.")


def test_directory_gives_one_report_per_text_file(tmp_path):
    (tmp_path / "ward").mkdir()
    (tmp_path / "ward/A2.TXT").write_text("Report\nETT, in place.")
    (tmp_path / "empty.txt").touch()
    (tmp_path / "film.png").touch()
    empty, report = read_report_table(tmp_path)
    assert (report.id, report.file, report.text) == ("A2", "ward/A2", "Report\nETT, in place.")
    assert empty.problem == "It is empty."


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("id,text\n1,ETT 4, 5 cm\n2,Fine", "Row 2 has more cells than the header"),
        ("id,text\n1,\n2,Fine", "Row 2 has no report text"),
        ("id,text\n1.23E+15,ETT\n2,Fine", "Row 2: “id” was rounded by a spreadsheet"),
        ("id,text,text\n1,ETT,PICC\n2,Fine,", "Row 2 differs between two columns"),
        (f"id,text\n1,{'x' * 100_001}\n2,Fine", "Row 2 has more than 100,000 characters"),
        ('{"id": 1, "text": "ET\n{"id": 2, "text": "Fine"}', "Row 1 is not a complete JSON object"),
        ('id,text\n1,"ETT\n2,Fine', "Row 2 opens a quotation mark"),
        ('id,text\n1,"ETT\n2,"Fine"\n', "Row 2 opens a quotation mark"),
        ("id,line,text\n1,1,ETT\n1,x,PICC\n2,1,Fine", "Row 3: “line” must be a whole number"),
        ("id,line,text\n1,1,ETT\n1,1,PICC\n2,1,Fine", "Rows 2 and 3 are both line 1"),
    ],
    ids=range(10),
)
def test_invalid_row_is_reported_and_other_rows_are_parsed(tmp_path, data, cause):
    invalid, valid = read_reports(tmp_path, data)
    assert invalid.problem.startswith(cause)
    assert (valid.text, valid.problem) == ("Fine", None)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("", "empty"),
        ("id,colour\n1,red", "needs a column named “text”"),
        ('{"id": 1}', "needs a column named “text”"),
        (bytes(range(256)), "not readable text"),
        (b"PK\x03\x04 cut short", "workbook cannot be read"),
    ],
)
def test_invalid_table_raises_user_error_with_cause(tmp_path, data, cause):
    with pytest.raises(UserError, match=cause):
        read_reports(tmp_path, data)


def test_table_over_size_or_row_limit_is_rejected(tmp_path, monkeypatch):
    with (huge := tmp_path / "huge.csv").open("wb") as stream:
        stream.truncate(text.MAX_FILE_MB * 2**20 + 1)
    with pytest.raises(UserError, match="larger than 256 MB"):
        list(read_report_table(huge))
    monkeypatch.setattr(rows, "MAX_ROWS", 1)
    with pytest.raises(UserError, match="more than 1 rows"):
        read_reports(tmp_path, CSV)


def test_sparse_sheet_over_cell_limit_is_rejected_before_allocation(tmp_path):
    book = Workbook()
    book.active["A1"], book.active["XFD1048576"] = "text", "stray"
    book.save(path := tmp_path / "sparse.xlsx")
    assert zipfile.is_zipfile(path)
    with pytest.raises(UserError, match="cells"):
        list(read_report_table(path))


@pytest.fixture(scope="module")
def intact(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tables")
    return directory, [
        CSV.encode(),
        json.dumps(RECORDS).encode(),
        build_workbook(directory, [["id", "text"], [1, FIRST]]),
    ]


@settings(max_examples=200)
@given(
    file_index=st.integers(0, 2),
    fraction=st.floats(0, 1),
    noise=st.binary(max_size=4),
    truncate=st.booleans(),
)
def test_corrupt_table_gives_rows_or_user_error(intact, file_index, fraction, noise, truncate):
    directory, files = intact
    offset = int(fraction * len(files[file_index]))
    data = (
        files[file_index][:offset] + noise + (b"" if truncate else files[file_index][offset + len(noise) :])
    )
    try:
        messages = [row.text or row.problem for row in read_reports(directory, data)]
    except UserError as error:
        messages = [str(error)]
    assert all(messages)


def test_archive_gives_reports_and_truncated_archive_gives_error(tmp_path):
    files = {"ward/A1.txt": b"ETT in place.", "march.csv": CSV.encode(), "films.csv": b"file,patient\na,1"}
    actual = read_reports(tmp_path, data := build_zip(files), "reports.zip")
    assert [(row.name, row.text) for row in actual] == [("A1", "ETT in place."), *EXPECTED]
    [cut] = read_reports(tmp_path, data[:-30], "reports.zip")
    assert cut.problem == "It is a damaged or unfinished ZIP archive."


def test_sheet_limit_uses_filled_cells_not_declared_dimension(tmp_path):
    def build_sheet(dimension, **cells):
        book = Workbook()
        for cell_reference, value in {"A1": "text", "A2": "ETT", **cells}.items():
            book.active[cell_reference] = value
        book.save(path := tmp_path / "book.xlsx")
        with zipfile.ZipFile(path) as archive:
            files = {name: archive.read(name) for name in archive.namelist()}
        return build_zip(
            {name: re.sub(rb'(?<=dimension ref=")[^"]*', dimension, data) for name, data in files.items()}
        )

    assert [row.text for row in read_reports(tmp_path, build_sheet(b"A1:XFD1048576"), "book.xlsx")] == ["ETT"]
    with pytest.raises(UserError, match="reaches to XFD2000"):
        read_reports(tmp_path, build_sheet(b"A1:A2", XFD1="stray", A2000="stray"), "book.xlsx")


@pytest.mark.parametrize(
    "data",
    [
        "accession,line,text\nA,1,ETT 4 cm\nA,2,above the carina.\nB,1,Clear.",
        "Accession;Line No.;Text\nA;10;above the carina.\nB;1;Clear.\nA;9;ETT 4 cm\nA;11;",
        "id,accession,seq,text\n1,A,0,ETT 4 cm\n2,A,1,above the carina.\n3,B,0,Clear.",
        "accession,set id,text\nA,1,ETT 4 cm\n,2,above the carina.\nB,1,Clear.",
        "accession,line,text\nA,1,ETT 4 cm\nA,2.0,above the carina.\nA,1,ETT 4 cm\nB,,Clear.",
    ],
)
def test_numbered_lines_are_joined_in_order(tmp_path, data):
    assert [(row.accession, row.text, row.problem) for row in read_reports(tmp_path, data)] == [
        ("A", "ETT 4 cm\nabove the carina.", None),
        ("B", "Clear.", None),
    ]


@settings(max_examples=30, derandomize=True)
@given(st.permutations([(key, number) for key in "AB" for number in range(1, 13)]))
def test_row_order_does_not_change_joined_reports(lines):
    table = "id,line,text" + "".join(f"\n{key},{number},{key}{number}" for key, number in lines)
    assert {row.id: row.text.split() for row in parse_reports("reports.csv", table.encode())} == {
        key: [f"{key}{number}" for number in range(1, 13)] for key in "AB"
    }


def test_unnumbered_lines_are_reported_as_ambiguous(tmp_path):
    first, second, other = read_reports(
        tmp_path, "id,text\nA,Right PICC in the SVC.\nA,Left PICC in the SVC.\nB,Clear."
    )
    assert first.problem == second.problem
    assert first.problem.startswith("2 rows, from row 2 to row 3, could be lines of one report or different")
    assert other.problem is None


def test_unread_files_in_an_archive_are_reported(tmp_path):
    files = {"a.pdf": b"%PDF", "b.csv": b"accession,befund\n1,Tubus", "c.txt": b"id\ttext\n1\tETT\n2\tPICC"}
    document, table, *reports = read_reports(tmp_path, build_zip(files), "reports.zip")
    assert document.problem.startswith("This file type is not read")
    assert "needs a column named “text”" in table.problem
    assert [row.text for row in reports] == ["ETT", "PICC"]
