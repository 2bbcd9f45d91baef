"""The recipes and pretrained weights of the inferior vena cava detector. It does not import torch."""

from dataclasses import dataclass

from inference.models.core.pretrained import WEIGHTS_DIRECTORY, PretrainedModel
from inference.models.core.recipe import Recipe


@dataclass(frozen=True, kw_only=True)
class IvcRecipe(Recipe):
    input_size: int = 192
    """The height and width in pixels to which frames are resized."""
    motion_weight: int = 0
    """The input is `abs(motion_weight * frame - earlier_frame)`, or the frame itself if this is 0."""


IVC_RECIPES: dict[str, tuple[IvcRecipe, ...]] = {
    "ivc": (
        IvcRecipe(
            name="d3", title="Anatomy and movement, D3 (recommended)", is_default=True, motion_weight=2
        ),
        IvcRecipe(name="d2", title="Movement alone, D2", motion_weight=1),
        IvcRecipe(name="d1", title="Single frames, D1"),
    )
}

PRETRAINED_IVC_MODEL = PretrainedModel(
    WEIGHTS_DIRECTORY / "vein.safetensors", WEIGHTS_DIRECTORY / "VEIN_CARD.md", "Simulated clips"
)
