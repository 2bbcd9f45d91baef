"""The `tipline evaluate` command."""

import json
from pathlib import Path

import click

from annotate.learning.evaluation.case_tables import build_case_table
from annotate.learning.evaluation.reports import format_evaluation, serialize_evaluation
from annotate.learning.evaluation.services import evaluate_version
from annotate.learning.versions import find_version, get_active_version, get_ready_versions
from annotate.projects.services import find_project
from annotate.studies.gold_sets.selectors import find_frozen_set
from inference.common.errors import UserError
from inference.tables.writing import write_csv
from webapp.commands.output.progress import ProgressPrinter


@click.command()
@click.option("--project", "slug", required=True)
@click.option("--version", "version_number", type=int, help="The newest by default; 0 is the starter model.")
@click.option(
    "--against", "baseline_number", type=int, help="The version to compare with; the active one by default."
)
@click.option("--gold", metavar="NAME", help="Score on this frozen gold set, not on the validation patients.")
@click.option(
    "--csv",
    "csv_path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write each case's result here.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
def command(
    slug: str,
    version_number: int | None,
    baseline_number: int | None,
    gold: str | None,
    csv_path: Path | None,
    as_json: bool,
) -> None:
    """Score a model version on approved reads of patients that it never learned from."""
    project = find_project(slug)
    if csv_path and not csv_path.parent.is_dir():
        raise UserError("The directory for --csv does not exist.")
    if version_number is None:
        version = get_ready_versions(project).first() or find_version(project, 0)
    else:
        version = find_version(project, version_number)
    with ProgressPrinter() as progress:
        evaluation = evaluate_version(
            version=version,
            baseline=get_active_version(project)
            if baseline_number is None
            else find_version(project, baseline_number),
            gold_set=find_frozen_set(project, gold) if gold else None,
            progress=progress,
        )
    click.echo(
        json.dumps(serialize_evaluation(evaluation)) if as_json else "\n".join(format_evaluation(evaluation))
    )
    if csv_path:
        try:
            with csv_path.open("w", encoding="utf-8", newline="") as stream:
                write_csv(stream, *build_case_table(evaluation))
        except OSError as error:
            raise UserError(f"The --csv file was not written: {error.strerror}.") from None
