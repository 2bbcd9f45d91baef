"""The `tipline worker` command."""

import os
import warnings

import click
from celery.exceptions import SecurityWarning

from annotate.jobs.models import Queue
from annotate.jobs.recovery import recover_local_jobs
from webapp.celery import app
from webapp.server.processes import exit_with_parent

NICENESS = {Queue.IMPORT: 3, Queue.PREDICT: 6, Queue.TRAIN: 15}
"""Web processes have the highest CPU priority, and training has the lowest."""


@click.command("worker")
@click.argument("queue", type=click.Choice(Queue, case_sensitive=False))
@click.option("--tied", is_flag=True, hidden=True, help="Stop when standard input closes.")
def command(queue: Queue, tied: bool) -> None:
    """Run the Celery worker of one queue. `tipline serve` starts one for each."""
    if tied:
        exit_with_parent()
    recover_local_jobs()
    os.nice(NICENESS[queue])
    quiet_options = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    # Celery warns root about pickled messages, which this app does not accept.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    node_name = f"{queue.value}-{os.getpid()}@%h"
    app.worker_main(
        [
            "--quiet",
            "worker",
            "--pool=solo",
            f"--queues={queue.value}",
            f"--hostname={node_name}",
            *quiet_options,
        ]
    )
