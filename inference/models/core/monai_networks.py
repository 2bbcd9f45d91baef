"""The networks that come from MONAI. MONAI is slow to import, so import this module only on demand."""

import torch

# Importing `monai.networks.nets` (1.6.2, in dints.py) applies this TorchScript decorator, which torch 2.16
# removed. Delete this line when a MONAI release no longer does so.
vars(torch.jit).setdefault("interface", lambda marked: marked)

from monai.networks.nets.attentionunet import AttentionUnet  # noqa: E402
from monai.networks.nets.basic_unet import BasicUNet  # noqa: E402
from monai.networks.nets.basic_unetplusplus import BasicUNetPlusPlus  # noqa: E402
from monai.networks.nets.efficientnet import EfficientNetBN  # noqa: E402
from monai.networks.nets.resnet import ResNet  # noqa: E402

__all__ = ["AttentionUnet", "BasicUNet", "BasicUNetPlusPlus", "EfficientNetBN", "ResNet"]
