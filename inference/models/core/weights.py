"""Weights files: one safetensors file holds a recipe's networks and names the recipe and its protocols."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, cast

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import nn

from inference.common.errors import UserError
from inference.models.core.config import TrainingConfig
from inference.models.core.recipe import Recipe, RecipeTable, find_recipe

FORMAT_VERSION = 1


def save_weights(path: Path, networks: nn.ModuleDict, recipe: Recipe, protocols: Iterable[str]) -> None:
    """Write `networks` to `path` atomically. Tensors of two or more dimensions are stored as float16."""
    tensors = {
        name: (tensor.half() if tensor.ndim > 1 else tensor).cpu().contiguous()
        for name, tensor in networks.state_dict().items()
    }
    metadata = {"format": FORMAT_VERSION, "recipe": recipe.name, "protocols": list(protocols)}
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f"{path.name}.partial")
    save_file(tensors, temporary_path, metadata={"tipline": json.dumps(metadata)})
    temporary_path.replace(path)


def load_weights[R: Recipe](
    path: Path, protocol: str, recipes: RecipeTable[R], build_networks: Callable[[R], nn.ModuleDict]
) -> tuple[nn.ModuleDict, R]:
    """Return the networks in `path` that `protocol` needs, in evaluation mode, and their recipe."""
    try:
        with safe_open(path, "pt") as file:
            metadata = json.loads((file.metadata() or {})["tipline"])
            # Without a copy the tensors are memory-mapped, and would change if the file were overwritten.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        format_version, recipe_name = metadata["format"], metadata["recipe"]
        protocols = list(map(str, metadata["protocols"]))
    except OSError:
        raise UserError("The model file is missing or cannot be read.") from None
    except SafetensorError, ValueError, KeyError, TypeError:
        raise UserError("The model file is not one that Tipline saved, or it is damaged.") from None
    if format_version != FORMAT_VERSION:
        raise UserError(
            f"The model file has format={format_version}, and this version of Tipline reads "
            f"format={FORMAT_VERSION}. Use the version that saved it."
        )
    if protocol not in protocols:
        raise UserError(f"The model was trained for {' and '.join(protocols)}, not for {protocol}.")
    recipe = find_recipe(recipes, protocol, recipe_name)
    with torch.device("meta"):
        networks = build_networks(recipe)
    required_tensors = {name: tensors[name] for name in tensors if name.partition(".")[0] in networks}
    try:
        networks.load_state_dict(required_tensors, assign=True)
    except RuntimeError:
        raise UserError(f"The model file does not hold the networks of the {recipe.name} recipe.") from None
    return networks.float().eval(), recipe


def load_initial_networks[R: Recipe](
    config: TrainingConfig[Any], recipes: RecipeTable[R], build_networks: Callable[[R], nn.ModuleDict]
) -> tuple[nn.ModuleDict, R]:
    """Seed torch, and return the networks that the run `config` starts from, with the run's recipe."""
    if isinstance(config.recipe, Recipe):
        recipe = cast("R", config.recipe)
    else:
        recipe = find_recipe(recipes, config.protocol, config.recipe)
    torch.manual_seed(config.seed)
    if config.initial_weights is None:
        return build_networks(recipe), recipe
    networks, saved_recipe = load_weights(config.initial_weights, config.protocol, recipes, build_networks)
    if saved_recipe.name != recipe.name:
        raise UserError(
            f"The {recipe.name} recipe cannot start from a {saved_recipe.name} model. Train it afresh."
        )
    return networks, recipe
