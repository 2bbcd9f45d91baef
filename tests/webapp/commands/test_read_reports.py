import json

from click.testing import CliRunner

from webapp.cli import main


def run_read_reports(*arguments):
    return CliRunner().invoke(main, ["read-reports", *map(str, arguments)])


def test_read_reports_prints_json_per_report_and_continues_after_error(tmp_path):
    (table := tmp_path / "r.csv").write_text("id,text\nr0,\nr1,ETT 4.5 cm above the carina.\n")
    result = run_read_reports(table, tmp_path / "missing.csv", "--json")
    empty_line, valid_line, missing_file_line = result.stdout.splitlines()
    assert json.loads(empty_line) == {"id": "r0", "error": "Row 2 has no report text."}
    assert (
        valid_line == '{"id": "r1", "ett": "present", "ett_carina_mm": 45, "ett_position": null, "lines": []}'
    )
    assert "No such file" in json.loads(missing_file_line)["error"]
    assert result.exit_code == 1


def test_read_reports_formats_text_file_as_one_report(tmp_path):
    (report := tmp_path / "A17.txt").write_text("Extubated.\nLeft PICC in the SVC.")
    result = run_read_reports(report)
    assert result.stdout == "A17: Endotracheal tube: removed. PICC from the left, tip: superior vena cava.\n"
    assert result.exit_code == 0
