"""The base class of each model family's config, and lookup by protocol and name. It does not import torch."""

from collections.abc import Mapping
from dataclasses import dataclass

from inference.common.errors import UserError


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A named network architecture with its training settings. Each model family has a subclass."""

    name: str
    """Stored in weights files and in `ModelVersion.recipe`."""
    title: str
    is_default: bool = False
    """Only the default recipe can start from the pretrained weights."""


type RecipeTable[R: Recipe] = Mapping[str, tuple[R, ...]]
"""Recipes by protocol name, with the default first."""


def find_recipes[R: Recipe](table: RecipeTable[R], protocol: str) -> tuple[R, ...]:
    """Return the recipes of `protocol` in `table`, or raise `UserError` if it has none."""
    if protocol not in table:
        raise UserError(f"The {protocol} protocol has no model. Choose one of {', '.join(table)}.")
    return table[protocol]


def find_recipe[R: Recipe](table: RecipeTable[R], protocol: str, name: str | None = None) -> R:
    """Return the recipe of `protocol` that is called `name`, or the default one if `name` is None."""
    recipes = find_recipes(table, protocol)
    for recipe in recipes:
        if name is None or recipe.name == name:
            return recipe
    valid_names = ", ".join(recipe.name for recipe in recipes)
    raise UserError(f"The {protocol} protocol has no recipe “{name}”. Choose one of {valid_names}.")
