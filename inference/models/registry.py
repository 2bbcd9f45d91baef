"""Lookup of a protocol's recipes, pretrained weights and model family.

Importing this module does not import torch. `load_model_family` and `get_predictor_class` do.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from inference.imaging.types import MediaType
from inference.models.chest.config import CHEST_RECIPES, PRETRAINED_CHEST_MODEL
from inference.models.core.config import TrainingConfig
from inference.models.core.pretrained import PretrainedModel
from inference.models.core.recipe import Recipe, RecipeTable, find_recipe, find_recipes
from inference.models.ivc.config import IVC_RECIPES, PRETRAINED_IVC_MODEL
from inference.models.procedure.config import PROCEDURE_RECIPES
from inference.protocols import get_protocol

if TYPE_CHECKING:
    from inference.models.ivc.predictor import VeinPredictor
    from inference.models.predictor import Predictor
    from inference.models.procedure.predictor import RecordingPredictor

type PredictorClass = type[Predictor] | type[VeinPredictor] | type[RecordingPredictor]

MIN_TRAINING_CASES = 10
"""The minimum number of approved reads for a training run."""
ALL_RECIPES: RecipeTable[Recipe] = {**CHEST_RECIPES, **IVC_RECIPES, **PROCEDURE_RECIPES}
PRETRAINED_MODELS: dict[str, PretrainedModel] = {
    **dict.fromkeys(CHEST_RECIPES, PRETRAINED_CHEST_MODEL),
    **dict.fromkeys(IVC_RECIPES, PRETRAINED_IVC_MODEL),
}
"""By protocol name. For any other protocol, the first model is trained on a project's own reads."""


@dataclass(frozen=True)
class ModelFamily:
    """The inference and training code for one media type."""

    predictor_class: PredictorClass
    """Its constructor takes a protocol name and, optionally, a weights file."""
    train: Callable[[TrainingConfig[Any]], Path]
    """Runs the training and returns the weights file."""


def _load_chest_family() -> ModelFamily:
    from inference.models.chest.training import train_chest_model
    from inference.models.predictor import Predictor

    return ModelFamily(Predictor, train_chest_model)


def _load_ivc_family() -> ModelFamily:
    from inference.models.ivc.predictor import VeinPredictor
    from inference.models.ivc.training import train_detector

    return ModelFamily(VeinPredictor, train_detector)


def _load_procedure_family() -> ModelFamily:
    from inference.models.procedure.predictor import RecordingPredictor
    from inference.models.procedure.training import train_recogniser

    return ModelFamily(RecordingPredictor, train_recogniser)


_FAMILY_LOADERS: dict[MediaType, Callable[[], ModelFamily]] = {
    MediaType.RADIOGRAPH: _load_chest_family,
    MediaType.CLIP: _load_ivc_family,
    MediaType.RECORDING: _load_procedure_family,
}


def load_model_family(protocol: str) -> ModelFamily:
    """Import and return the model family for the media type of `protocol`."""
    return _FAMILY_LOADERS[get_protocol(protocol).media_type]()


def get_predictor_class(protocol: str) -> PredictorClass:
    """Return the predictor class of the model family of `protocol`."""
    return load_model_family(protocol).predictor_class


def get_recipes(protocol: str) -> tuple[Recipe, ...]:
    """Return the recipes of `protocol`, with the default first."""
    return find_recipes(ALL_RECIPES, get_protocol(protocol).name)


def get_recipe(protocol: str, name: str | None = None) -> Recipe:
    """Return the recipe of `protocol` that is called `name`, or the default one if `name` is None."""
    return find_recipe(ALL_RECIPES, get_protocol(protocol).name, name)
