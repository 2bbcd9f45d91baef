"""Selection of the compute device and precision, and batched inference on that device."""

from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray


@cache
def select_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@cache
def has_bfloat16() -> bool:
    """Return whether the device has bfloat16 in hardware. Emulation is many times slower than float32."""
    if select_device().type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    uses_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return uses_avx512 and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def enable_autocast() -> torch.autocast:
    """Return a context that autocasts to bfloat16 if the device has it in hardware."""
    return torch.autocast(select_device().type, torch.bfloat16, enabled=has_bfloat16())


def to_batch(images: list[NDArray[Any]]) -> torch.Tensor:
    """Stack (height, width, channels) `images` into a (batch, channels, height, width) device tensor."""
    return torch.from_numpy(np.stack(images)).to(select_device()).permute(0, 3, 1, 2)


def predict_probabilities(network: torch.nn.Module, images: list[NDArray[Any]]) -> NDArray[np.float32]:
    """Return the sigmoid outputs of `network` for `images`, with shape (batch, channels, height, width)."""
    with torch.inference_mode(), enable_autocast():
        return np.asarray(network(to_batch(images)).float().sigmoid().contiguous().cpu().numpy())
