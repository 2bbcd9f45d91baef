"""The `tipline read-reports` command."""

import json
from collections.abc import Iterator
from pathlib import Path

import click

from inference.common.errors import UserError
from inference.reports.findings import Findings
from inference.reports.formatting import format_findings
from inference.reports.reader import read_report
from inference.tables.reports import read_report_table


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
def command(files: tuple[Path, ...], as_json: bool) -> None:
    """Find tubes and lines in report text.

    FILE is a CSV, TSV, Excel or JSON Lines table with a column of report text, a text file of one report,
    or a folder or ZIP archive of those.
    """
    has_errors = False
    for file in files:
        for name, result in _extract_findings(file):
            has_errors = has_errors or isinstance(result, str)
            if as_json:
                click.echo(json.dumps({"id": name, **_serialize_result(result)}))
            elif isinstance(result, str):
                click.echo(f"{_replace_unprintable(name)} was not read. {result}", err=True)
            else:
                click.echo(f"{_replace_unprintable(name)}: {' '.join(format_findings(result))}")
    if has_errors:
        raise SystemExit(1)


def _extract_findings(file: Path) -> Iterator[tuple[str, Findings | str]]:
    """Yield the name of each report in `file`, with its findings or an error message."""
    report_count = 0
    try:
        for row in read_report_table(file):
            report_count += 1
            yield row.name, row.problem or read_report(row.text).findings
        if not report_count:
            raise UserError("The table has a header but no reports.")
    except UserError as error:
        yield str(file), str(error)


def _serialize_result(result: Findings | str) -> dict[str, object]:
    if isinstance(result, str):
        return {"error": result}
    fields = result.model_dump()
    if result.ett_carina_mm is not None and result.ett_carina_mm.is_integer():
        fields["ett_carina_mm"] = int(result.ett_carina_mm)
    return fields


def _replace_unprintable(name: str) -> str:
    return "".join(character if character.isprintable() else " " for character in name)
