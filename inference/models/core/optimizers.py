"""The optimizers of a training run: AdamW, and optionally Muon for the large weight matrices."""

import math
from collections.abc import Iterable
from typing import Any, override

import torch
from torch import Tensor, nn

from inference.models.core import device

MAX_GRADIENT_NORM = 5.0
MIN_MUON_CHANNELS = 32
MUON_WEIGHT_DECAY = 0.03
MUON_MOMENTUM = 0.95
NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)
NEWTON_SCHULZ_STEPS = 5


class Float32Muon(torch.optim.Optimizer):
    """The update of `torch.optim.Muon` with `adjust_lr_fn="match_rms_adamw"`, computed in float32.

    torch's class always computes in bfloat16, which is many times slower where it is emulated. The two have
    the same state, so either resumes from the other's checkpoint.
    """

    def __init__(self, matrices: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})

    @override
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for matrix in group["params"]:
                if matrix.grad is not None:
                    self._update_matrix(matrix, matrix.grad, group["lr"], group["weight_decay"])

    @torch.no_grad()
    def _update_matrix(self, matrix: Tensor, gradient: Tensor, lr: float, weight_decay: float) -> None:
        momentum = self.state[matrix].setdefault("momentum_buffer", torch.zeros_like(gradient))
        momentum.lerp_(gradient, 1 - MUON_MOMENTUM)
        update = _orthogonalize_matrix(gradient.lerp(momentum, MUON_MOMENTUM))
        matrix.mul_(1 - lr * weight_decay)
        matrix.add_(update, alpha=-lr * (0.2 * math.sqrt(max(matrix.shape))))


def _orthogonalize_matrix(matrix: Tensor) -> Tensor:
    """Return an approximately orthogonal matrix with the singular vectors of `matrix`, by Newton-Schulz."""
    linear, cubic, quintic = NEWTON_SCHULZ_COEFFICIENTS
    is_tall = matrix.shape[0] > matrix.shape[1]
    result = matrix.T if is_tall else matrix
    result = result / result.norm().clamp(min=1e-7)
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = result @ result.T
        polynomial = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        result = torch.addmm(result, polynomial, result, beta=linear)
    return result.T if is_tall else result


class OptimizerGroup:
    """The optimizers that together update the trainable parameters of one network."""

    def __init__(self, network: nn.Module, learning_rate: float, *, uses_muon: bool) -> None:
        self.parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
        # Muon accepts only matrices, so it receives 2D views that share the parameters' memory.
        self.matrix_views = {
            parameter: _view_as_matrix(parameter.detach())
            for parameter in self.parameters
            if uses_muon and parameter.ndim in (2, 4) and min(parameter.shape[:2]) >= MIN_MUON_CHANNELS
        }
        adamw_parameters = [parameter for parameter in self.parameters if parameter not in self.matrix_views]
        self.optimizers: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(adamw_parameters, learning_rate, betas=(0.9, 0.99), weight_decay=0.01)
        ]
        if self.matrix_views:
            self.optimizers.append(_build_muon(list(self.matrix_views.values()), learning_rate))

    def apply_gradients(self) -> None:
        """Clip the gradients, step every optimizer and clear the gradients."""
        nn.utils.clip_grad_norm_(self.parameters, MAX_GRADIENT_NORM)
        for parameter, view in self.matrix_views.items():
            view.grad = None if parameter.grad is None else _view_as_matrix(parameter.grad)
        for optimizer in self.optimizers:
            optimizer.step()
        for parameter in self.parameters:
            parameter.grad = None


def _build_muon(matrices: list[Tensor], learning_rate: float) -> torch.optim.Optimizer:
    if device.has_bfloat16():
        return torch.optim.Muon(
            matrices, learning_rate, weight_decay=MUON_WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"
        )
    return Float32Muon(matrices, learning_rate, MUON_WEIGHT_DECAY)


def _view_as_matrix(weight: Tensor) -> Tensor:
    """Return a 2D view of a matrix or of a channels-last convolution kernel."""
    return weight.permute(0, 2, 3, 1).view(len(weight), -1) if weight.ndim == 4 else weight
