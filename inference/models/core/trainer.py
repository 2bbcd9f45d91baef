"""The training loop of every model family, and its checkpoints.

Each batch depends only on the seed and the step index, so a resumed run gives identical weights.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR
from torch.optim.swa_utils import AveragedModel

from inference.common.errors import UserError
from inference.models.core.config import StepCallback
from inference.models.core.device import enable_autocast, select_device
from inference.models.core.optimizers import OptimizerGroup

BatchLoss = Callable[[nn.Module, Generator], Tensor]
"""Samples one batch with the generator, and returns the network's loss on it."""

CHECKPOINT_EVERY_S = 30.0
MIN_AVERAGING_WEIGHT = 0.006
"""The weight of the newest parameters in the moving average, which starts at 1 and decays to this."""


@dataclass(frozen=True)
class Schedule:
    """The length, seed and learning rate of a run: linear warm-up, a plateau, then linear decay to zero."""

    step_count: int
    learning_rate: float
    seed: int = 0
    warmup_fraction: float = 0.05
    decay_fraction: float = 0.7
    deferred_steps: int = 0
    """The number of steps at the end of the decay that are left to a later run."""
    uses_muon: bool = False
    """Whether Muon updates the convolutions. It needs fewer steps than AdamW, each slightly slower."""

    def compute_rate_factor(self, step: int) -> float:
        """Return the multiplier of `learning_rate` at the zero-based `step`."""
        planned_steps = self.step_count + self.deferred_steps
        warmup_factor = (step + 1) / max(self.warmup_fraction * planned_steps, 1)
        decay_factor = (planned_steps - step) / max(self.decay_fraction * planned_steps, 1)
        return min(warmup_factor, decay_factor, 1.0)


def fit_network(
    network: nn.Module,
    batch_loss: BatchLoss,
    schedule: Schedule,
    *,
    on_progress: StepCallback | None = None,
    checkpoint_path: Path | None = None,
    freeze_batch_norm: bool = False,
) -> None:
    """Train `network` in place, and leave it in evaluation mode with the moving average of its weights.

    Training resumes from `checkpoint_path` if that file exists. With `freeze_batch_norm`, the running
    statistics of 2D batch normalisation layers are not updated.
    """
    network.to(select_device(), memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    for module in network.modules():
        if freeze_batch_norm and isinstance(module, nn.BatchNorm2d):
            module.eval()
    average = AveragedModel(network, multi_avg_fn=_update_average, use_buffers=True)
    group = OptimizerGroup(network, schedule.learning_rate, uses_muon=schedule.uses_muon)
    first_step = 0
    if checkpoint_path and checkpoint_path.exists():
        first_step = _load_checkpoint(checkpoint_path, network, average, group.optimizers)
    schedulers = [
        LambdaLR(optimizer, lambda offset: schedule.compute_rate_factor(first_step + offset))
        for optimizer in group.optimizers
    ]
    last_save_time = time.monotonic()
    for step in range(first_step, schedule.step_count):
        rng = np.random.default_rng([schedule.seed, step])
        torch.manual_seed(int(rng.integers(2**31)))
        with enable_autocast():
            loss = batch_loss(network, rng)
        if not loss.isfinite():
            raise UserError(
                f"Training diverged: loss={loss.item()} at step={step} with seed={schedule.seed}. "
                "Try again with another seed."
            )
        loss.backward()
        group.apply_gradients()
        for scheduler in schedulers:
            scheduler.step()
        average.update_parameters(network)
        is_last_step = step + 1 == schedule.step_count
        if checkpoint_path and (is_last_step or time.monotonic() - last_save_time > CHECKPOINT_EVERY_S):
            _save_checkpoint(checkpoint_path, step + 1, network, average, group.optimizers)
            last_save_time = time.monotonic()
        if on_progress:
            on_progress(step + 1, schedule.step_count, {"loss": loss.item()})
    network.load_state_dict(average.module.state_dict())
    network.eval()


def _update_average(averages: Sequence[Tensor], tensors: Sequence[Tensor], step: Tensor | int) -> None:
    """Move `averages` towards `tensors` in place. Integer tensors are counters, and are copied."""
    weight = max(1 / (1 + int(step) / 8), MIN_AVERAGING_WEIGHT)
    for average, tensor in zip(averages, tensors, strict=True):
        if tensor.is_floating_point():
            average.lerp_(tensor, weight)
        else:
            average.copy_(tensor)


def _save_checkpoint(
    path: Path, completed_steps: int, network: nn.Module, average: AveragedModel, optimizers: list[Optimizer]
) -> None:
    tensors = {"step": torch.tensor(completed_steps)}
    tensors |= {f"network/{name}": tensor for name, tensor in network.state_dict().items()}
    tensors |= {f"average/{name}": tensor for name, tensor in average.module.state_dict().items()}
    for optimizer_index, optimizer in enumerate(optimizers):
        for parameter_index, state in optimizer.state_dict()["state"].items():
            prefix = f"optimiser{optimizer_index}/{parameter_index}"
            tensors |= {f"{prefix}/{name}": tensor for name, tensor in state.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_suffix(".partial")
    save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, temporary_path)
    temporary_path.replace(path)


def _load_checkpoint(
    path: Path, network: nn.Module, average: AveragedModel, optimizers: list[Optimizer]
) -> int:
    """Restore `network`, `average` and `optimizers` from `path`, and return the completed step count."""
    tensors = load_file(path)
    names = list(network.state_dict())
    network.load_state_dict({name: tensors[f"network/{name}"] for name in names})
    average_state = {f"module.{name}": tensors[f"average/{name}"] for name in names}
    average.load_state_dict(average_state | {"n_averaged": tensors["step"]})
    for optimizer_index, optimizer in enumerate(optimizers):
        state_dict = optimizer.state_dict()
        for key, tensor in tensors.items():
            if key.startswith(f"optimiser{optimizer_index}/"):
                _, parameter_index, name = key.split("/")
                state_dict["state"].setdefault(int(parameter_index), {})[name] = tensor
        optimizer.load_state_dict(state_dict)
    return int(tensors["step"])
