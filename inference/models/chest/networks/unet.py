"""The default network (three ResNet-18 stages, global attention, a light decoder) and a small U-Net."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def _build_conv_block(in_channels: int, out_channels: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(in_channels, out_channels, 3, stride, 1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(out_channels), nn.ReLU(inplace=True))


def _build_head(in_channels: int, out_channels: int) -> nn.Conv2d:
    """Return a layer with 4 logits per output channel, for a 2x pixel shuffle, biased towards background."""
    head = nn.Conv2d(in_channels, 4 * out_channels, 3, padding=1)
    head.bias = nn.Parameter(torch.full((4 * out_channels,), -5.0))
    return head


class _ResidualBlock(nn.Module):
    """A ResNet basic block. Attribute names match the ImageNet weights, so that they load strictly."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        stride = out_channels // in_channels
        self.conv1 = nn.Conv2d(in_channels, out_channels, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(out_channels)
        self.conv2 = nn.Conv2d(out_channels, out_channels, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(out_channels)
        self.downsample: nn.Module = nn.Identity()
        if stride > 1:
            shortcut = nn.Conv2d(in_channels, out_channels, 1, stride, bias=False)
            self.downsample = nn.Sequential(shortcut, nn.BatchNorm2d(out_channels))

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        return y.add_(self.downsample(x)).relu_()


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(2, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(_ResidualBlock(64, 64), _ResidualBlock(64, 64))
        self.layer2 = nn.Sequential(_ResidualBlock(64, 128), _ResidualBlock(128, 128))
        self.layer3 = nn.Sequential(_ResidualBlock(128, 256), _ResidualBlock(256, 256))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        # Pooling first leaves a quarter of the values to normalise.
        fine = self.layer1(self.bn1(functional.max_pool2d(self.conv1(x), 3, 2, 1)).relu_())
        middle = self.layer2(fine)
        return fine, middle, self.layer3(middle)


class _AttentionBlock(nn.Module):
    """Global self-attention, since only its whole course distinguishes a catheter from an ECG lead."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.place = _build_conv_block(width, width)
        self.attend = nn.TransformerEncoderLayer(width, 4, 2 * width, 0.0, batch_first=True, norm_first=True)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.place(x)
        tokens: Tensor = self.attend(x.flatten(2).transpose(1, 2))
        return tokens.transpose(1, 2).reshape(x.shape)


class RadiographNetwork(nn.Module):
    """Maps two input channels to `out_channels` logit maps at half resolution."""

    def __init__(self, out_channels: int) -> None:
        super().__init__()
        self.encoder = Encoder()
        self.context = nn.Sequential(
            _build_conv_block(256, 128, 2), _AttentionBlock(128), _AttentionBlock(128)
        )
        self.across = nn.ModuleList([nn.Conv2d(256, 128, 1), nn.Conv2d(128, 64, 1), nn.Conv2d(64, 32, 1)])
        self.narrow = nn.ModuleList([nn.Identity(), nn.Conv2d(128, 64, 1), nn.Conv2d(64, 32, 1)])
        self.merge = nn.ModuleList(
            [
                _build_conv_block(128, 128),
                nn.Sequential(_build_conv_block(64, 64), _build_conv_block(64, 64)),
                _build_conv_block(32, 32),
            ]
        )
        self.head = _build_head(32, out_channels)

    def forward(self, x: Tensor) -> Tensor:
        skips = self.encoder(x)
        y = self.context(skips[-1])
        for skip, across, narrow, merge in zip(
            skips[::-1], self.across, self.narrow, self.merge, strict=True
        ):
            y = merge(across(skip) + functional.interpolate(narrow(y), scale_factor=2.0))
        return functional.pixel_shuffle(self.head(y), 2)


class SmallUNet(nn.Module):
    """The network of stages 2 and 3. It computes at half resolution and returns full-resolution logits."""

    def __init__(self, in_channels: int, out_channels: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        channel_pairs = list(zip((in_channels, *widths), widths, strict=False))
        self.down = nn.ModuleList(
            nn.Sequential(
                _build_conv_block(block_input, block_output, 2), _build_conv_block(block_output, block_output)
            )
            for block_input, block_output in channel_pairs
        )
        self.narrow = nn.ModuleList(
            _build_conv_block(block_output, block_input) for block_input, block_output in channel_pairs[:0:-1]
        )
        self.merge = nn.ModuleList(
            _build_conv_block(block_input, block_input) for block_input, _ in channel_pairs[:0:-1]
        )
        self.head = _build_head(widths[0], out_channels)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for down in self.down:
            x = down(x)
            skips.append(x)
        for skip, narrow, merge in zip(skips[-2::-1], self.narrow, self.merge, strict=True):
            x = merge(skip + functional.interpolate(narrow(x), scale_factor=2.0))
        return functional.pixel_shuffle(self.head(x), 2)
