"""Loading of ImageNet weights from a configured directory or from the Hugging Face Hub."""

import os
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from inference.common.errors import UserError

WEIGHTS_DIRECTORY_VARIABLE = "TIPLINE_PRETRAINED"
WEIGHTS_FILENAME = "model.safetensors"


def load_imagenet_weights(encoder: nn.Module, name: str) -> None:
    """Load every tensor of `encoder` from the model `name`, such as "timm/resnet18.a1_in1k"."""
    path = fetch_imagenet_weights(name)
    try:
        state_dict = load_file(path)
        encoder.load_state_dict({key: state_dict[key] for key in encoder.state_dict()})
    except OSError, SafetensorError, KeyError, RuntimeError:
        raise UserError(f"{path} is damaged, or is not the {WEIGHTS_FILENAME} of {name}.") from None


def fetch_imagenet_weights(name: str) -> Path:
    """Return the weights file of the model `name`, downloading it unless a directory is configured."""
    remedy = (
        f"Download {WEIGHTS_FILENAME} from huggingface.co/{name} on any computer, and save it as "
        f"{name}/{WEIGHTS_FILENAME} in the folder that {WEIGHTS_DIRECTORY_VARIABLE} names. "
        "Or choose the small recipe, which needs no download."
    )
    if directory := os.environ.get(WEIGHTS_DIRECTORY_VARIABLE):
        if not (path := Path(directory, name, WEIGHTS_FILENAME)).is_file():
            raise UserError(
                f"This recipe starts from ImageNet weights, and there are none at {path}. {remedy}"
            )
        return path

    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, WEIGHTS_FILENAME))
    except Exception:  # The type of a proxy error depends on the HTTP library that the hub client uses.
        raise UserError(
            f"This recipe starts from ImageNet weights, which could not be fetched. {remedy}"
        ) from None
