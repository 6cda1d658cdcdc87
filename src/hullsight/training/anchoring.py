"""Keeping a fine-tuned network near the one that it started from, with no data but the user's."""

import copy
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from hullsight.core.classes import class_key, is_vessel
from hullsight.core.geometry import LENGTH
from hullsight.networks.checkpoints import load_weights
from hullsight.networks.network import Network, Predictions
from hullsight.training.assigner import anchors_in_boxes
from hullsight.training.data.loader import Targets

# An anchor at which the teacher is sure of a ship counts as this many of the background.
_SHIP_EMPHASIS = 50


def freeze_norm_statistics(network: Network) -> None:
    """The statistics of a few images of one scene would suit no other."""
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.eval()


@torch.no_grad()
def seed_new_types(network: Network, classes: Sequence[str], parent: Path) -> None:
    """A new type of vessel starts as the mean of the parent's: few images cannot teach it all."""
    weights, metadata = load_weights(parent)
    known = metadata.classes
    keys = set(map(class_key, known))
    new = [
        row for row, name in enumerate(classes) if is_vessel(name) and class_key(name) not in keys
    ]
    if vessels := [row for row, name in enumerate(known) if is_vessel(name)]:
        for name, ours in network.classes.outputs.named_parameters("classes.outputs"):
            if ours.shape[1:] == weights[name].shape[1:]:
                ours[new] = weights[name][vessels].to(ours.dtype).mean(0)


@torch.no_grad()
def blended(network: Network, start: Network, fraction: float) -> Network:
    """A copy that is moved back towards `start` (Wortsman et al., WiSE-FT)."""
    mixed = copy.deepcopy(network)
    for ours, theirs in zip(mixed.state_dict().values(), start.state_dict().values(), strict=True):
        if ours.is_floating_point():
            ours.lerp_(theirs, fraction)
    return mixed


def distillation_loss(student: Predictions, teacher: Predictions, targets: Targets) -> Tensor:
    """Holds every output that no label speaks of to the teacher's (Li and Hoiem, 2016).

    Logits are compared, not probabilities, so that plain background also constrains the layers
    that answer for kinds and sizes of ship which the images lack.
    """

    def outside(chosen: Tensor) -> Tensor:
        chosen = chosen & ~targets.ignored
        boxes, anchors = anchors_in_boxes(targets.boxes[chosen], student.anchors)
        free = torch.ones(student.class_logits.shape[:2], device=anchors.device)
        free[targets.images[chosen][boxes], anchors] = 0
        return free

    def error(gaps: Tensor) -> Tensor:
        # Linear far out, so that the few anchors of a false positive can still move.
        return functional.huber_loss(gaps, torch.zeros_like(gaps), reduction="none").mean(-1)

    gaps = student.class_logits.float() - teacher.class_logits.float()
    presence = gaps.mean(-1, keepdim=True)
    unlabelled = outside(~targets.ignored)
    details = error(gaps - presence) * outside(targets.classes.sum(1) == 1)
    details += error(student.dfl_logits.float() - teacher.dfl_logits.float()) * unlabelled
    if student.hull_codes is not None and teacher.hull_codes is not None:
        hulls = error(student.hull_codes.float() - teacher.hull_codes.float())
        details += hulls * outside(targets.hulls[:, LENGTH].isfinite())
    emphasis = 1 + _SHIP_EMPHASIS * teacher.class_logits.float().amax(-1).sigmoid()
    # By the area of an anchor's cell, so that each level counts alike.
    areas = student.anchors[:, 2].square()
    return (error(presence) * unlabelled + details * emphasis).mean(0) @ (areas / areas.sum())
