"""The recipes and pretrained weights of the chest radiograph models. It does not import torch."""

from dataclasses import dataclass, replace

from inference.models.core.pretrained import WEIGHTS_DIRECTORY, PretrainedModel
from inference.models.core.recipe import Recipe

BatchShape = tuple[int, int, int]
"""The number of crops in a batch, and their height and width in pixels."""

POSITION_CLASSES = ("above", "within", "below")
"""The classes of the tip position classifier, in output order."""


@dataclass(frozen=True, kw_only=True)
class ChestRecipe(Recipe):
    input_size: int = 1024
    """The length in pixels of the radiograph's longer side after resizing."""
    roi_input_size: int | None = None
    """The same for a second pass on the region that may contain the device. None disables that pass."""
    batch_shapes: tuple[BatchShape, ...] = ((2, 384, 384),)
    """Each training step uses one of these at random."""
    uses_clahe: bool = False
    stages: tuple[int, ...] = (1,)
    """The stages that run by default: 1 segments, 2 refines in patches, 3 joins fragments."""
    has_refinement_stages: bool = False
    """Whether the weights include the networks of stages 2 and 3."""
    has_position_classifier: bool = False


FAST = ChestRecipe(
    name="fast",
    title="Fast (recommended)",
    is_default=True,
    input_size=704,
    roi_input_size=896,
    batch_shapes=((4, 352, 352),),
)
_THREE_STAGE_UNET = ChestRecipe(
    name="unet", title="U-Net in three stages", uses_clahe=True, stages=(1, 2, 3), has_refinement_stages=True
)
CHEST_RECIPES: dict[str, tuple[ChestRecipe, ...]] = {
    "picc": (
        replace(FAST, has_refinement_stages=True),
        replace(
            _THREE_STAGE_UNET,
            name="fc-densenet",
            title="FC-DenseNet in three stages",
            batch_shapes=((2, 256, 256),),
        ),
        _THREE_STAGE_UNET,
        replace(_THREE_STAGE_UNET, name="attention-unet", title="Attention U-Net in three stages"),
    ),
    "cvc": (
        FAST,
        ChestRecipe(
            name="unet++",
            title="U-Net++ with an EfficientNet-B4 classifier",
            input_size=512,
            has_position_classifier=True,
        ),
    ),
    "ett": (FAST,),
}

PRETRAINED_WEIGHTS = WEIGHTS_DIRECTORY / "chest.safetensors"
PRETRAINED_CHEST_MODEL = PretrainedModel(
    PRETRAINED_WEIGHTS,
    WEIGHTS_DIRECTORY / "MODEL_CARD.md",
    "Public, model-labelled films and simulated devices",
)
