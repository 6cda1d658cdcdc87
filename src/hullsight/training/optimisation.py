"""Optimisers, the learning-rate schedule and the moving average of the weights."""

import copy
import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from hullsight.networks.network import Network
from hullsight.recipes import Recipe

_BETAS = (0.9, 0.99)
# These layers' rows are separate predictions of very different size, so they stay with AdamW.
_PREDICTION_LAYERS = (".outputs.", ".offsets.")
# Full-size steps would wipe out what a pretrained backbone knows within an epoch.
_PRETRAINED_RATE_FACTOR = 0.2


class Muon(torch.optim.Optimizer):
    """Momentum with orthogonalised steps (Jordan et al.), for the groups marked `matrices`.

    PyTorch's own takes no convolution weights. Other groups get AdamW. Steps are scaled to
    AdamW's size (Liu et al.), so that one learning rate serves both.
    """

    def __init__(self, groups: Iterable[dict[str, Any]], momentum: float, fast_bf16: bool) -> None:
        super().__init__(groups, {"momentum": momentum})
        self._dtype = torch.bfloat16 if fast_bf16 else torch.float32

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                state = self.state[weight]
                if group["matrices"]:
                    update = self._orthogonal_update(weight.grad, state, group["momentum"])
                else:
                    update = _adam_update(weight.grad, state)
                weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=group["lr"])

    def _orthogonal_update(
        self, gradient: Tensor, state: dict[str, Tensor], momentum: float
    ) -> Tensor:
        if not state:
            state["velocity"] = torch.zeros_like(gradient)
        state["velocity"].lerp_(gradient, 1 - momentum)
        ahead = gradient.lerp(state["velocity"], momentum).contiguous().flatten(1)
        tall = ahead.shape[0] > ahead.shape[1]
        x = (ahead / (ahead.norm() + 1e-12)).to(self._dtype)
        x = x.T if tall else x
        for _ in range(5):  # Newton-Schulz, with the quintic of the Muon paper
            gram = x @ x.T
            polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
            x = torch.addmm(x, polynomial, x, beta=3.4445)
        update: Tensor = (x.T if tall else x).reshape(gradient.shape)
        return update * (0.2 * math.sqrt(max(x.shape)))


def _adam_update(gradient: Tensor, state: dict[str, Tensor]) -> Tensor:
    if not state:
        state.update(
            step=torch.zeros(()), mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient)
        )
    step = float(state["step"].add_(1))
    mean = state["mean"].lerp_(gradient, 1 - _BETAS[0]) / (1 - _BETAS[0] ** step)
    square = state["square"].lerp_(gradient.square(), 1 - _BETAS[1]) / (1 - _BETAS[1] ** step)
    update: Tensor = mean / (square.sqrt() + 1e-8)
    return update


def build_optimiser(network: Network, recipe: Recipe, fast_bf16: bool) -> torch.optim.Optimizer:
    grouped: dict[tuple[bool, bool, bool], list[nn.Parameter]] = {}
    for name, weight in network.named_parameters():
        decays = weight.ndim > 1
        pretrained = name.startswith("backbone.body.")
        predicts = any(layer in name for layer in _PREDICTION_LAYERS)
        dense = decays and weight.shape[1] > 1 and not predicts and not pretrained
        grouped.setdefault((decays, dense, pretrained), []).append(weight)
    groups = [
        {
            "params": weights,
            "lr": 0.0,
            "peak_lr": recipe.learning_rate * (_PRETRAINED_RATE_FACTOR if pretrained else 1),
            "weight_decay": recipe.weight_decay * decays,
            "matrices": dense,
        }
        for (decays, dense, pretrained), weights in grouped.items()
    ]
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(groups, momentum=recipe.momentum, nesterov=recipe.momentum > 0)
    if recipe.optimiser == "adamw":
        return torch.optim.AdamW(groups, betas=(recipe.momentum, _BETAS[1]))
    return Muon(groups, recipe.momentum, fast_bf16)


def rate_factor(step: int, steps_per_epoch: int, recipe: Recipe) -> float:
    """A linear warm-up, times a fall to `final_rate_factor` at the last step."""
    total = steps_per_epoch * recipe.epochs
    warm_up = max(min(recipe.warmup_epochs * steps_per_epoch, total / 4), 1)
    elapsed = step / max(total - 1, 1)
    left = 1 - elapsed if recipe.schedule == "linear" else (1 + math.cos(math.pi * elapsed)) / 2
    final = recipe.final_rate_factor
    return min((step + 1) / warm_up, 1) * (final + (1 - final) * left)


class MovingAverage:
    """An exponential moving average of a network. It is what gets validated and shipped."""

    def __init__(self, network: Network, decay: float) -> None:
        self.network = copy.deepcopy(network).eval().requires_grad_(False)
        self._pairs = list(
            zip(self.network.state_dict().values(), network.state_dict().values(), strict=True)
        )
        self._decay = decay

    def update(self, step: int) -> None:
        # It looks back over about a twentieth of the steps so far, so short runs gain too.
        decay = min(self._decay, step / (step + 20))
        for average, current in self._pairs:
            if average.is_floating_point():
                average.lerp_(current, 1 - decay)
            else:
                average.copy_(current)
