"""The location and description of the pretrained weights that are bundled with Tipline."""

from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

WEIGHTS_DIRECTORY = Path(str(files("fixtures") / "weights"))


@dataclass(frozen=True)
class PretrainedModel:
    weights: Path
    card: Path
    """The model card, in Markdown."""
    learned_from: str
    """A description of the training data, for display."""
