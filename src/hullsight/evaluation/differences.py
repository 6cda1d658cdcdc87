"""How two models differ on the same images, and how much those images can show."""

import math
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel
from scipy.special import stdtrit

from hullsight.core.classes import class_key
from hullsight.core.geometry import Floats, Indices
from hullsight.datasets.dataset import Sample
from hullsight.evaluation.bootstrap import percentile_interval, resample_weights
from hullsight.evaluation.comparison import Comparison
from hullsight.evaluation.image_matches import ImageMatches
from hullsight.evaluation.outcome import Difference, Paired, Verdict
from hullsight.evaluation.scenes import repeats_of
from hullsight.evaluation.scoring import Report

ANY_TYPE = "AP50, types aside"
_NAMES = {"map50": "mAP50", "map50_95": "mAP50-95", "f1": "F1"}
_ENOUGH_IMAGES, _ENOUGH_SHIPS = 30, 100
# Resamples are scored in this many parts, each of which takes memory for every ship.
_PARTS = 10


class ModelComparison(BaseModel):
    """Each model's report, and how each after the first differs from the first."""

    reports: dict[str, Report]
    against_first: dict[str, Paired]


class Evidence:
    """The images on which models are compared. `scenes` numbers them as `scenes_of` does."""

    def __init__(self, samples: Sequence[Sample], scenes: Indices) -> None:
        groups = repeats_of(samples, scenes)
        ships = np.array([sum(not label.ignored for label in one.labels) for one in samples])
        distinct = np.zeros(groups.max() + 1, np.intp)
        np.maximum.at(distinct, groups, ships)
        self._images, self._ships = len(samples), int(ships.sum())
        self._independent, self._distinct = int((distinct > 0).sum()), int(distinct.sum())
        self._repeated, self._scenes = len(samples) - len(distinct), len(set(scenes.tolist()))
        self._weights = np.array_split(resample_weights(groups), _PARTS, axis=1)

    def measure(
        self, images: Sequence[Comparison], classes: Sequence[str], confidence: float
    ) -> dict[str, Floats]:
        """Each metric on the images and on their resamples. Without `classes`, types are aside."""
        keys = [class_key(name) for name in classes]
        metrics: dict[str, Floats] = {}
        if keys:
            typed = ImageMatches.of([[one.match_class(key) for key in keys] for one in images])
            metrics = self._resampled(typed, confidence, _NAMES)
        if len(keys) != 1 or any(one.untyped.any() for one in images):
            pooled = ImageMatches.of([[one.match_any_type()] for one in images])
            metrics |= self._resampled(pooled, confidence, {"map50": ANY_TYPE})
        return metrics

    def compare(self, before: dict[str, Floats], after: dict[str, Floats]) -> Paired:
        differences = [self._difference(name, before[name], after[name]) for name in before]
        deciding = [one for one in differences if one.metric in (_NAMES["map50"], ANY_TYPE)]
        verdict: Verdict = "better" if any(one.low > 0 for one in deciding) else "unclear"
        return Paired(
            verdict="worse" if any(one.high < 0 for one in deciding) else verdict,
            images=self._images,
            ships=self._ships,
            differences=differences,
            caveats=self._caveats(),
        )

    def _resampled(
        self, matches: ImageMatches, confidence: float, names: dict[str, str]
    ) -> dict[str, Floats]:
        if not matches.labels.any():
            return {}
        parts = [matches.measures(weights, confidence) for weights in self._weights]
        return {name: np.concatenate([one[key] for one in parts]) for key, name in names.items()}

    def _difference(self, metric: str, before: Floats, after: Floats) -> Difference:
        """Percentiles are too narrow for few images, and have no width where all of them agree.

        So they are expanded by Student's t (Hesterberg, 2015), and reach at least as far as the
        rule of three: what no ship among n showed may yet befall 3 in n.
        """
        gaps, count, margins = after - before, self._independent, np.full(2, np.inf)
        if count > 1:
            expansion = stdtrit(count - 1, 0.975) / 1.96 * math.sqrt(count / (count - 1))
            spread = np.abs(np.array(percentile_interval(gaps)) - gaps[0])
            margins = np.maximum(spread * expansion, 3 / self._distinct)
        low, high = (gaps[0] + margins * [-1, 1]).clip(-1, 1)
        return Difference(
            metric=metric, before=before[0], after=after[0], value=gaps[0], low=low, high=high
        )

    def _caveats(self) -> list[str]:
        caveats = []
        if self._independent < _ENOUGH_IMAGES or self._distinct < _ENOUGH_SHIPS:
            caveats.append(
                f"{counted(self._ships, 'ship')} in {counted(self._images, 'image')} can show only "
                f"a large change; a small one needs {_ENOUGH_SHIPS} ships in {_ENOUGH_IMAGES} "
                "different images at least."
            )
        if self._repeated:
            caveats.append(
                f"Near-identical images of the same ships count once, which leaves "
                f"{self._images - self._repeated} of the {self._images}."
            )
        if 2 * self._scenes <= self._images:
            caveats.append(
                f"The images show {counted(self._scenes, 'scene')}, and say nothing of others."
            )
        return caveats


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
