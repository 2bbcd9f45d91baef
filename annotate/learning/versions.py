"""Queries of model versions, storage of their weights, and the predictor cache."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO, TYPE_CHECKING
from uuid import uuid4

from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Q, QuerySet

from annotate.common.temporary_directories import create_temporary_directory
from annotate.images.models import Image
from annotate.learning.models import Lesson, ModelVersion, Round
from annotate.projects.models import Project
from annotate.projects.services import lock_project
from inference.common.errors import UserError
from inference.imaging.types import MediaType
from inference.models.registry import PRETRAINED_MODELS, get_predictor_class, get_recipes

if TYPE_CHECKING:
    from inference.models.ivc.predictor import VeinPredictor
    from inference.models.predictor import Predictor
    from inference.models.procedure.predictor import RecordingPredictor

    AnyPredictor = Predictor | VeinPredictor | RecordingPredictor

PREDICTOR_CACHE_SIZE = 3
NO_MODEL_MESSAGE = "This project has no model yet. The first is trained from its own approved reads."


def get_current_round(project: Project) -> Round:
    """Return the latest round of `project`, creating round 1 and version 0 on first use."""
    rounds = project.rounds.select_related("version").order_by("number")
    if current_round := rounds.last():
        return current_round
    if not project.protocol.has_model:
        raise UserError(
            f"A project of the {project.protocol_name} protocol has no model to pre-annotate or retrain."
        )
    recipe = get_recipes(project.protocol_name)[0].name if project.protocol_name in PRETRAINED_MODELS else ""
    with transaction.atomic():
        lock_project(project)
        initial_version, _ = project.model_versions.get_or_create(number=0, defaults={"recipe": recipe})
        return rounds.last() or project.rounds.create(number=1, version=initial_version)


def get_active_version(project: Project) -> ModelVersion:
    return get_current_round(project).version


def get_ready_versions(project: Project) -> QuerySet[ModelVersion]:
    get_current_round(project)
    return project.model_versions.filter(Q(number=0) | ~Q(weights="")).exclude(recipe="").order_by("-number")


def find_version(project: Project, number: int) -> ModelVersion:
    versions_by_number = {version.number: version for version in get_ready_versions(project)}
    if number not in versions_by_number:
        if not versions_by_number:
            raise UserError(NO_MODEL_MESSAGE)
        valid_numbers = ", ".join(map(str, sorted(versions_by_number)))
        raise UserError(
            f"{project.name} has no trained version {number}. It has {valid_numbers}; 0 is the starter model."
        )
    return versions_by_number[number]


def get_lineage(version: ModelVersion) -> list[ModelVersion]:
    """Return `version` followed by its ancestors, nearest first."""
    versions_by_id = (
        ModelVersion.objects.filter(project=version.project_id).defer("curve", "sample_curve").in_bulk()
    )
    lineage = [version]
    while parent_id := lineage[-1].parent_id:
        lineage.append(versions_by_id[parent_id])
    return lineage


def get_seen_images(versions: Iterable[ModelVersion]) -> QuerySet[Image]:
    """Return the images of every patient that `versions` or their ancestors were trained on.

    This includes a training image that has moved to another patient or was imported under another name.
    """
    examples = Lesson.objects.filter(
        version__in=[ancestor for version in versions for ancestor in get_lineage(version)]
    )
    identical_images = Image.objects.filter(checksum__in=examples.values("read__case__image__checksum"))
    return Image.objects.filter(
        Q(subject__pseudonym__in=examples.values("patient"))
        | Q(subject__in=identical_images.values("subject"))
    )


def store_weights(*, version: ModelVersion, path: Path) -> None:
    with path.open("rb") as stream:
        version.checksum = hashlib.file_digest(stream, "sha256").hexdigest()
        version.weights = default_storage.save(f"models/{uuid4().hex}.safetensors", File(stream))
    version.save(update_fields=["weights", "checksum"])


def open_weights(protocol: str, name: str) -> IO[bytes]:
    """Open the stored weights `name`, or the pretrained weights of `protocol` if `name` is empty."""
    try:
        return default_storage.open(name) if name else PRETRAINED_MODELS[protocol].weights.open("rb")
    except OSError:
        raise UserError("The model's file is missing from storage. Activate another version.") from None


@contextmanager
def fetch_weights_file(protocol: str, name: str) -> Iterator[Path]:
    """Yield a local path to the weights `name`, copying them from storage if necessary."""
    if not name:
        yield PRETRAINED_MODELS[protocol].weights
        return
    with create_temporary_directory() as directory:
        path = Path(directory, "weights.safetensors")
        with open_weights(protocol, name) as source, path.open("wb") as destination:
            shutil.copyfileobj(source, destination)
        yield path


def can_predict(version: ModelVersion) -> bool:
    """Return whether `version` can predict. The tracking rules for recordings need no weights."""
    return not version.is_none or version.project.protocol.media_type is MediaType.RECORDING


def get_predictor(version: ModelVersion) -> AnyPredictor:
    """Return the cached predictor of `version`. Never call this in the web process."""
    if not can_predict(version):
        raise UserError(NO_MODEL_MESSAGE)
    if version.is_none:
        return get_predictor_class(version.project.protocol_name)(version.project.protocol_name)
    return _load_predictor(version.project.protocol_name, version.weights.name or "")


@lru_cache(PREDICTOR_CACHE_SIZE)
def _load_predictor(protocol: str, name: str) -> AnyPredictor:
    with fetch_weights_file(protocol, name) as path:
        return get_predictor_class(protocol)(protocol, path)
