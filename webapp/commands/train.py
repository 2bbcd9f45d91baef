"""The `tipline train` command."""

import json

import click

from annotate.learning.evaluation.model_card import build_version_summary
from annotate.learning.evaluation.reports import (
    format_evaluation,
    serialize_evaluation,
)
from annotate.learning.evaluation.services import NO_VALIDATION_MESSAGE
from annotate.learning.subsets import SUBSETS
from annotate.learning.training.activation import activate_version
from annotate.learning.training.services import (
    MAX_FOLDS,
    MAX_SEED,
    MAX_STEPS,
    TrainingPlan,
    train_inline,
)
from annotate.projects.services import find_project
from inference.common.errors import UserError
from webapp.commands.output.progress import ProgressPrinter


@click.command()
@click.option("--project", "slug", required=True)
@click.option("--steps", type=click.IntRange(1, MAX_STEPS), help="The default suits the number of reads.")
@click.option("--recipe", help="The active model's by default. Any other is trained afresh.")
@click.option("--afresh", "from_scratch", is_flag=True, help="Start from nothing, not from the active model.")
@click.option(
    "--subset", type=click.Choice(list(SUBSETS)), default="all", help="Which approved reads to learn from."
)
@click.option(
    "--folds", type=click.IntRange(2, MAX_FOLDS), help="Also cross-validate on the training patients."
)
@click.option("--seed", type=click.IntRange(0, MAX_SEED), default=0)
@click.option("--resume", is_flag=True, help="Carry on with the run that was stopped, as it was asked for.")
@click.option(
    "--activate", "should_activate", is_flag=True, help="Activate the new version, unless it scores worse."
)
@click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
def command(
    slug: str,
    steps: int | None,
    recipe: str | None,
    from_scratch: bool,
    subset: str,
    folds: int | None,
    seed: int,
    resume: bool,
    should_activate: bool,
    as_json: bool,
) -> None:
    """Train a new version on the training patients' approved reads, and score it beside the active one."""
    plan = TrainingPlan(
        recipe=recipe, from_scratch=from_scratch, subset=subset, steps=steps, folds=folds, seed=seed
    )
    if resume and plan != TrainingPlan():
        raise click.UsageError("--resume carries on with the options that the run began with.")
    with ProgressPrinter() as progress:
        version = train_inline(
            project=find_project(slug),
            plan=None if resume else plan,
            listener=lambda job: progress(job.done, job.total, job.message),
        )
    activation_error = None
    try:
        is_active = should_activate and bool(activate_version(version=version, user=None))
    except UserError as error:
        is_active, activation_error = False, error
    evaluations = list(version.evaluations.order_by("id"))
    if as_json:
        summary = {
            "version": version.number,
            "active": is_active,
            "reads": version.lessons.count(),
            "steps": version.steps,
            "evaluations": [serialize_evaluation(evaluation) for evaluation in evaluations],
        }
        click.echo(json.dumps(summary))
    else:
        click.echo(f"Trained {str(version).lower()} of {version.project.name}.")
        click.echo("\n".join(f"  {title}: {text}" for title, text in build_version_summary(version)))
        reports = ["\n".join(format_evaluation(evaluation)) for evaluation in evaluations]
        click.echo("\n" + "\n\n".join(reports or [NO_VALIDATION_MESSAGE]))
        click.echo(
            "\nIt is active. The server, or `tipline preannotate`, will pre-annotate the open cases with it."
            if is_active
            else "\nIt is not active. Activate it on the Models page."
        )
    if activation_error:
        raise activation_error
