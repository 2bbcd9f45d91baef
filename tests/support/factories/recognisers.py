"""A small recogniser trained on simulated attempts."""

import tempfile
from functools import cache, partial
from pathlib import Path

from inference.simulate.attempts import simulate_attempt

TRAINING_USERS = range(8)
"""Any other user is new to it."""
MISTAKES = ({}, {"skip": "cut_skin"}, {"swap": "cut_skin"}, {"repeat": "insert_dilator"}, {"artery": True})
_directory = tempfile.TemporaryDirectory()


def build_example(user, seed=None, **options):
    options = {"seconds": 20, "size": (96, 128)} | options
    recording = simulate_attempt(user if seed is None else seed, user=user, **options).recording
    return recording, recording.labels.to_annotations()


@cache
def train_small_recogniser():
    """Return the path of the weights, training them once in each process."""
    from inference.models.training import train

    examples = [
        partial(build_example, user, seconds=20 + 6 * (user % 3), **MISTAKES[user % len(MISTAKES)])
        for user in TRAINING_USERS
    ]
    out = Path(_directory.name, "small.safetensors")
    return train(protocol="procedure", examples=examples, out=out, recipe="small", steps=200)


def activate_small_recogniser(project):
    """Activate the small recogniser in `project`."""
    from annotate.learning.training.activation import activate_version
    from annotate.learning.versions import get_current_round, store_weights

    get_current_round(project)
    version = project.model_versions.create(
        number=project.model_versions.count(), recipe="small", simulated=True
    )
    store_weights(version=version, path=train_small_recogniser())
    activate_version(version=version, user=None)
    return version
