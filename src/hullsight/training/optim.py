"""Optimisers, the learning-rate schedule and the moving average of the weights."""

import copy
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from hullsight.networks.network import Network
from hullsight.training.recipe import Recipe

_BETAS = (0.9, 0.99)
# These layers' rows are separate predictions of very different size, so they stay with AdamW.
_PREDICTION_LAYERS = (".outputs.", ".offsets.")
_State = dict[str, Tensor]


class Muon(torch.optim.Optimizer):
    """Momentum with orthogonalised steps (Jordan et al.), for the groups marked `matrices`.

    PyTorch's own takes no convolution weights. Other groups get AdamW. Steps are scaled to
    AdamW's size (Liu et al.), so that one learning rate serves both.

    A grouped convolution is one matrix for each of its groups, which `conv_groups` counts.
    """

    def __init__(
        self,
        groups: Iterable[dict[str, Any]],
        momentum: float,
        fast_bf16: bool,
        conv_groups: Mapping[Tensor, int] | None = None,
    ) -> None:
        super().__init__(groups, {"momentum": momentum})
        self._conv_groups = conv_groups or {}
        self._dtype = torch.bfloat16 if fast_bf16 else torch.float32

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        # Whole lists at a time: a GPU would wait for thousands of tiny launches.
        for group in self.param_groups:
            weights = [weight for weight in group["params"] if weight.grad is not None]
            if not weights:
                continue
            gradients, states = [one.grad for one in weights], [self.state[one] for one in weights]
            if group["matrices"]:
                updates = self._orthogonal_updates(weights, gradients, states, group["momentum"])
            else:
                updates = _adam_updates(gradients, states)
            torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
            torch._foreach_sub_(weights, list(updates), alpha=group["lr"])

    def _orthogonal_updates(
        self, weights: list[Tensor], gradients: list[Tensor], states: list[_State], momentum: float
    ) -> Sequence[Tensor]:
        velocities = _running(states, "velocity", gradients)
        torch._foreach_lerp_(velocities, gradients, 1 - momentum)
        updates = torch._foreach_lerp(gradients, velocities, momentum)
        by_shape: dict[tuple[torch.Size, int], list[Tensor]] = {}
        for weight, update in zip(weights, updates, strict=True):
            by_shape.setdefault((update.shape, self._conv_groups.get(weight, 1)), []).append(update)
        for (shape, groups), alike in by_shape.items():
            stacked = torch.stack(alike).reshape(len(alike) * groups, shape[0] // groups, -1)
            matrices = _orthogonalised(stacked, self._dtype)
            for update, matrix in zip(alike, matrices.reshape(-1, *shape), strict=True):
                update.copy_(matrix)
        return updates


def _orthogonalised(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    tall = matrices.shape[1] > matrices.shape[2]
    x = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(dtype)
    x = x.mT if tall else x
    for _ in range(5):  # Newton-Schulz, with the quintic of the Muon paper
        gram = torch.bmm(x, x.mT)
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        x = torch.baddbmm(x, polynomial, x, beta=3.4445)
    scaled: Tensor = (x.mT if tall else x) * (0.2 * math.sqrt(x.shape[2]))
    return scaled


def _adam_updates(gradients: list[Tensor], states: list[_State]) -> Sequence[Tensor]:
    means, squares = _running(states, "mean", gradients), _running(states, "square", gradients)
    steps = [float(state.get("step", 0)) + 1 for state in states]
    for state, step in zip(states, steps, strict=True):
        state["step"] = torch.scalar_tensor(step)
    torch._foreach_lerp_(means, gradients, 1 - _BETAS[0])
    torch._foreach_lerp_(squares, torch._foreach_mul(gradients, gradients), 1 - _BETAS[1])
    updates = torch._foreach_div(means, [1 - _BETAS[0] ** step for step in steps])
    spreads = torch._foreach_div(squares, [1 - _BETAS[1] ** step for step in steps])
    torch._foreach_sqrt_(spreads)
    torch._foreach_add_(spreads, 1e-8)
    torch._foreach_div_(updates, spreads)
    return updates


def _running(states: list[_State], name: str, gradients: list[Tensor]) -> list[Tensor]:
    """Each weight's running average of that name, which starts at zero."""
    for state, gradient in zip(states, gradients, strict=True):
        if name not in state:
            state[name] = torch.zeros_like(gradient)
    return [state[name] for state in states]


def build_optimiser(network: Network, recipe: Recipe, fast_bf16: bool) -> torch.optim.Optimizer:
    # A stopped run's state is stored in the order of these groups.
    grouped: dict[tuple[bool, bool, bool, float], list[nn.Parameter]] = {}
    for name, weight in network.named_parameters():
        decays = weight.ndim > 1
        pretrained = name.startswith("backbone.body.")
        predicts = any(layer in name for layer in _PREDICTION_LAYERS)
        # A depthwise filter is a single row, with nothing to be orthogonal to.
        matrix = decays and weight.shape[1] > 1 and not predicts and not pretrained
        rate = recipe.backbone_rate if pretrained else 1
        if name.startswith("classes."):
            rate = recipe.class_rate
        if ".offsets." in name and not pretrained:
            rate = network.architecture.d_lka_offset_rate
        grouped.setdefault((decays, matrix, pretrained, rate), []).append(weight)
    groups = [
        {
            "params": weights,
            "lr": 0.0,
            "peak_lr": recipe.learning_rate * rate,
            "weight_decay": recipe.weight_decay * decays,
            "matrices": matrix,
        }
        for (decays, matrix, _, rate), weights in grouped.items()
    ]
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(groups, momentum=recipe.momentum, nesterov=recipe.momentum > 0)
    if recipe.optimiser == "adamw":
        return torch.optim.AdamW(groups, betas=(recipe.momentum, _BETAS[1]))
    convolutions = [one for one in network.modules() if isinstance(one, nn.Conv2d)]
    per_group = network.architecture.muon_per_group
    conv_groups = {one.weight: one.groups for one in convolutions if per_group}
    return Muon(groups, recipe.momentum, fast_bf16, conv_groups)


def rate_factor(step: int, steps_per_epoch: int, recipe: Recipe) -> float:
    """A linear warm-up, times a fall to `final_rate_factor` at the last step."""
    total = steps_per_epoch * recipe.epochs
    warm_up = max(min(recipe.warmup_epochs * steps_per_epoch, total / 4), 1)
    elapsed = step / max(total - 1, 1)
    left = 1 - elapsed if recipe.schedule == "linear" else (1 + math.cos(math.pi * elapsed)) / 2
    final = recipe.final_rate_factor
    return min((step + 1) / warm_up, 1) * (final + (1 - final) * left)


class EMA:
    """An exponential moving average of a network. It is what gets validated and shipped."""

    def __init__(self, network: Network, decay: float) -> None:
        self.network = copy.deepcopy(network).eval().requires_grad_(False)
        self._averages, self._current = (
            [tensor for tensor in one.state_dict().values() if tensor.is_floating_point()]
            for one in (self.network, network)
        )
        self._decay = decay

    def update(self, step: int) -> None:
        # It looks back over about a twentieth of the steps so far, so short runs gain too.
        decay = min(self._decay, step / (step + 20))
        torch._foreach_lerp_(self._averages, self._current, 1 - decay)
