"""Keeping a fine-tuned network near the one that it started from, with no data but the user's."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from hullsight.core.classes import class_key
from hullsight.core.geometry import LENGTH
from hullsight.datasets.dataset import Sample
from hullsight.evaluation.comparison import Comparison
from hullsight.evaluation.prediction import predict
from hullsight.inference.loading import load_detector, read_metadata
from hullsight.networks.checkpoints import load_weights
from hullsight.networks.network import Network, Predictions
from hullsight.training.assigner import anchors_in_boxes
from hullsight.training.data.loader import Targets

# An anchor at which the teacher is sure of a ship counts as this many of the background.
_SHIP_EMPHASIS = 50
_MIN_VOTE_SCORE = 0.05


def freeze_norm_statistics(network: Network) -> None:
    """The statistics of a few images of one scene would suit no other."""
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.eval()


def nearest_classes(
    parent: Path, samples: Sequence[Sample], classes: Sequence[str]
) -> dict[str, str]:
    """For each class that the parent lacks, the one for which it most often takes such a ship."""
    known = {class_key(name): name for name in read_metadata(parent).classes}
    new = {class_key(name): name for name in classes if class_key(name) not in known}
    if not new:
        return {}
    if len(known) == len(classes) == 1:
        return dict(zip(classes, known.values(), strict=True))
    showing = [one for one in samples if any(class_key(label.name) in new for label in one.labels)]
    predictions = predict(showing, load_detector(parent), _MIN_VOTE_SCORE)
    votes = Counter(pair for one in predictions for pair in Comparison(one).confusions(0))
    # The commonest comes last, and so stays.
    ranked = (pair for pair, _ in reversed(votes.most_common()))
    return {new[true]: known[found] for found, true in ranked if found and true and true in new}


@torch.no_grad()
def seed_classes(
    network: Network, classes: Sequence[str], parent: Path, nearest: Mapping[str, str]
) -> None:
    """A new class starts as the parent's `nearest`: few images cannot teach it from nothing."""
    weights, metadata = load_weights(parent)
    for name, ours in network.classes.outputs.named_parameters("classes.outputs"):
        if ours.shape[1:] == weights[name].shape[1:]:
            for new, old in nearest.items():
                ours[classes.index(new)] = weights[name][metadata.classes.index(old)]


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
