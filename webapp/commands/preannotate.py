"""The `tipline preannotate` command."""

import click

from annotate.learning.preannotation.tasks import preannotate_cases
from annotate.learning.versions import can_predict, get_active_version
from annotate.projects.services import find_project
from webapp.commands.output.progress import ProgressPrinter

MAX_LISTED_CASES = 10


@click.command()
@click.option("--project", "slug", required=True)
def command(slug: str) -> None:
    """Pre-annotate the waiting cases and order the queue. A running server does this by itself."""
    project = find_project(slug)
    with ProgressPrinter() as progress:
        image_count = preannotate_cases(project=project, progress=progress)
    version = get_active_version(project)
    author = version.author if can_predict(version) else version
    noun = project.noun if image_count == 1 else f"{project.noun}s"
    click.echo(f"{author} looked at {image_count:,} {noun}.")
    if failure_count := project.cases.filter(prediction__failed=True).count():
        click.echo(f"Films it failed on: {failure_count:,}. The Queue page says why, and can try them again.")
    queue = project.cases.filter(wants_reader=True, blind=False, image__held=False).order_by(
        "-priority", "id"
    )
    for case in queue[:MAX_LISTED_CASES]:
        click.echo(f"  Case {case.pk}: {case.reason}")
