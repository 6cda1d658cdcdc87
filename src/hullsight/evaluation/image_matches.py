"""A model's hits and misses image by image, so that it can be scored on any resample of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from hullsight.core.geometry import Flags, Floats, Indices
from hullsight.evaluation.curves import MatchAccumulator, f1_score, interpolate_precision

METRICS = ("precision", "recall", "f1", "map50", "map50_95")


@dataclass(frozen=True)
class ImageMatches:
    """Detections, best first, as in `MatchAccumulator`. `labels` is [images, classes]."""

    images: Indices
    classes: Indices
    scores: Floats
    hit: Flags
    counted: Flags
    labels: Indices

    @classmethod
    def of(cls, matches: Sequence[Sequence[MatchAccumulator]]) -> Self:
        """From each image's matches for each class."""
        flat = [one for image in matches for one in image]
        cells = np.repeat(np.arange(len(flat)), [len(one.scores) for one in flat])
        order = np.argsort(-np.concatenate([one.scores for one in flat]), kind="stable")
        images, classes = np.divmod(cells[order], len(matches[0]))
        joined = MatchAccumulator.joined(flat)
        labels = np.array([[one.labels for one in image] for image in matches])
        return cls(images, classes, joined.scores, joined.hit, joined.counted, labels)

    def measures(self, weights: Floats, confidence: float) -> dict[str, Floats]:
        """`METRICS` for each column of `weights` [images, resamples]; NaN where it has no ship."""
        labels = self.labels.T @ weights
        by_class = np.zeros((4, *labels.shape))
        for kind in np.flatnonzero(self.labels.any(0)):
            own, wanted = self.classes == kind, np.maximum(labels[kind], 1)
            images, hit, counted = self.images[own], self.hit[:, own], self.counted[:, own]
            sure = self.scores[own] >= confidence
            hits, predicted = (
                np.bincount(images[sure & flags[0]], minlength=len(weights)) @ weights
                for flags in (hit, counted)
            )
            ap = [_ap(images, *flags, weights, wanted) for flags in zip(hit, counted, strict=True)]
            by_class[:, kind] = (
                hits / np.maximum(predicted, 1),
                hits / wanted,
                ap[0],
                np.mean(ap, 0),
            )
        present = labels > 0
        classes = np.where(present.any(0), present.sum(0), np.nan)
        precision, recall, map50, map50_95 = (by_class * present).sum(1) / classes
        values = precision, recall, f1_score(precision, recall), map50, map50_95
        return dict(zip(METRICS, values, strict=True))


def _ap(images: Indices, hit: Flags, counted: Flags, weights: Floats, labels: Floats) -> Floats:
    """Only at a hit can the curve step, so the false positives between two are summed first."""
    segment = hit.cumsum() - hit
    early = counted & (segment < hit.sum())
    shape = int(hit.sum()), len(weights)
    between = sparse.csr_array((np.ones(early.sum()), (segment[early], images[early])), shape)
    hits, predicted = weights[images[hit]].cumsum(0), (between @ weights).cumsum(0)
    area: Floats = interpolate_precision(hits.T, predicted.T, labels[:, None]).mean(1)
    return area
