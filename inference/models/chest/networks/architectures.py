"""Construction of the networks of each chest recipe."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from inference.models.chest.channels import OutputChannel
from inference.models.chest.config import POSITION_CLASSES, ChestRecipe
from inference.models.chest.networks.unet import RadiographNetwork, SmallUNet


def build_networks(recipe: ChestRecipe) -> nn.ModuleDict:
    """Return the untrained networks of `recipe`, by their names in a weights file."""
    networks = nn.ModuleDict({"film": _build_first_stage(recipe.name)})
    if recipe.has_refinement_stages:
        networks["refiner"] = SmallUNet(3, 2, (16, 32, 48))
        networks["joiner"] = SmallUNet(1, 1, (16, 24, 32, 48))
    if recipe.has_position_classifier:
        from inference.models.core.monai_networks import EfficientNetBN

        norm = ("batch", {"eps": 1e-3, "momentum": 0.1})
        networks["classifier"] = EfficientNetBN(
            "efficientnet-b4", False, num_classes=len(POSITION_CLASSES), norm=norm
        )
    return networks


def _build_first_stage(name: str) -> nn.Module:
    out_channels = len(OutputChannel)
    if name == "fast":
        return RadiographNetwork(out_channels)
    if name == "fc-densenet":
        return _HalfResolutionOutput(FcDenseNet(2, out_channels))
    from inference.models.core.monai_networks import AttentionUnet, BasicUNet, BasicUNetPlusPlus

    if name == "attention-unet":
        return _HalfResolutionOutput(AttentionUnet(2, 2, out_channels, (32, 64, 128, 256, 512), (2, 2, 2, 2)))
    unet = {"unet": BasicUNet, "unet++": BasicUNetPlusPlus}[name]
    return _HalfResolutionOutput(unet(2, 2, out_channels, norm="batch"))


class _HalfResolutionOutput(nn.Module):
    """Adapts a full-resolution network to the default's half-resolution logits and negative initial bias."""

    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, x: Tensor) -> Tensor:
        logits = self.inner(x)
        return functional.avg_pool2d(logits[0] if isinstance(logits, list) else logits, 2) - 4


def _build_preactivation_layer(in_channels: int, out_channels: int, kernel_size: int) -> nn.Sequential:
    return nn.Sequential(
        nn.BatchNorm2d(in_channels),
        nn.ReLU(),
        nn.Conv2d(in_channels, out_channels, kernel_size, padding=kernel_size // 2),
    )


class _DenseBlock(nn.Module):
    def __init__(self, in_channels: int, growth_rate: int, depth: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            _build_preactivation_layer(in_channels + growth_rate * index, growth_rate, 3)
            for index in range(depth)
        )

    def forward(self, x: Tensor) -> Tensor:
        """Return the concatenated outputs of the layers, without the input `x`."""
        new_features: list[Tensor] = []
        for layer in self.layers:
            new_features.append(layer(torch.cat([x, *new_features], 1)))
        return torch.cat(new_features, 1)


class FcDenseNet(nn.Module):
    """FC-DenseNet-56 (Jégou et al. 2017), which MONAI lacks."""

    def __init__(
        self, in_channels: int, out_channels: int, growth_rate: int = 12, depth: int = 4, level_count: int = 5
    ) -> None:
        super().__init__()
        block_channels = growth_rate * depth
        widths = [48 + block_channels * level for level in range(level_count + 1)]
        self.stem = nn.Conv2d(in_channels, widths[0], 3, padding=1)
        self.down = nn.ModuleList(_DenseBlock(width, growth_rate, depth) for width in widths[:-1])
        self.shrink = nn.ModuleList(_build_preactivation_layer(width, width, 1) for width in widths[1:])
        self.bottom = _DenseBlock(widths[-1], growth_rate, depth)
        self.grow = nn.ModuleList(
            nn.ConvTranspose2d(block_channels, block_channels, 3, 2, 1, 1) for _ in range(level_count)
        )
        self.up = nn.ModuleList(
            _DenseBlock(width + block_channels, growth_rate, depth) for width in widths[:0:-1]
        )
        self.head = nn.Conv2d(widths[1] + 2 * block_channels, out_channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        x, skips = self.stem(x), []
        for block, shrink in zip(self.down, self.shrink, strict=True):
            skips.append(torch.cat([x, block(x)], 1))
            x = functional.max_pool2d(shrink(skips[-1]), 2)
        new_features = self.bottom(x)
        for grow, block in zip(self.grow, self.up, strict=True):
            x = torch.cat([grow(new_features), skips.pop()], 1)
            new_features = block(x)
        logits: Tensor = self.head(torch.cat([x, new_features], 1))
        return logits
