"""The recipes of the procedure recogniser, which has no pretrained weights. It does not import torch."""

from dataclasses import dataclass

from inference.models.core.recipe import Recipe


@dataclass(frozen=True, kw_only=True)
class ProcedureRecipe(Recipe):
    batch_size: int
    """The number of frames in a training batch of the tool classifier."""
    frame_size: tuple[int, int]
    """The height and width in pixels to which frames are resized."""
    imagenet_model: str = ""
    """The Hugging Face name of the weights that initialise the encoder, or "" for random weights."""
    freezes_encoder: bool = False
    """Whether only the classifier's head is trained."""
    lstm_count: int = 1


PROCEDURE_RECIPES: dict[str, tuple[ProcedureRecipe, ...]] = {
    "procedure": (
        ProcedureRecipe(
            name="resnet18",
            title="Frozen ResNet-18 and one LSTM (recommended)",
            is_default=True,
            batch_size=32,
            frame_size=(192, 256),
            imagenet_model="timm/resnet18.a1_in1k",
            freezes_encoder=True,
        ),
        ProcedureRecipe(
            name="resnet50",
            title="ResNet-50 and 8 LSTMs, as published; for a GPU",
            batch_size=16,
            frame_size=(224, 224),
            imagenet_model="timm/resnet50.a1_in1k",
            lstm_count=8,
        ),
        ProcedureRecipe(
            name="small", title="Small network that needs no download", batch_size=16, frame_size=(96, 128)
        ),
    )
}
