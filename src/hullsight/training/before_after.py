"""Scoring the starting model and the fine-tuned one on the same validation images."""

import logging
from pathlib import Path

import numpy as np

from hullsight.core.classes import class_key
from hullsight.core.geometry import Floats
from hullsight.evaluation.comparison import Comparison
from hullsight.evaluation.differences import Evidence, counted
from hullsight.evaluation.outcome import Outcome, Paired
from hullsight.evaluation.prediction import predict
from hullsight.evaluation.scenes import repeats_of, scenes_of
from hullsight.evaluation.scoring import LOWEST_SCORE
from hullsight.inference.loading import load_detector, read_metadata
from hullsight.training.config import RunConfig, TrainingData

log = logging.getLogger(__name__)


class BeforeAfter:
    """Scores the starting model at once, and the result when asked."""

    def __init__(self, start: Path, config: RunConfig, data: TrainingData) -> None:
        self._recipe, self._untyped = config.recipe, data.untyped
        self._val = data.scored(config.recipe)
        known = set(map(class_key, read_metadata(start).classes))
        self._same_classes = known == set(map(class_key, config.classes))
        labelled = {class_key(label.name) for one in self._val for label in one.labels}
        # To have learnt a name that the starting model lacked is no gain in finding ships.
        self._classes = config.classes if labelled - data.untyped <= known else ()
        samples, count = [*self._val, *data.train], len(self._val)
        scenes = scenes_of(samples)
        repeats = repeats_of(samples, scenes)
        self._seen_scenes = int(np.isin(scenes[:count], scenes[count:]).sum())
        trained_on = np.isin(repeats[:count], repeats[count:]) | (data.val is data.train)
        self._seen_ships = int(trained_on.sum())
        self._evidence = Evidence(self._val, scenes[:count])
        self._before = self._measure(start)
        scores = "; ".join(f"{name} {values[0]:.3f}" for name, values in self._before.items())
        log.info("The starting model, on %s: %s", counted(count, "validation image"), scores)

    def judge(self, model: Path) -> Outcome:
        paired = self._evidence.compare(self._before, self._measure(model))
        paired.caveats += self._caveats()
        if paired.verdict == "better" and 2 * self._seen_ships > len(self._val):
            paired.verdict = "unclear"
        reverted = paired.verdict == "worse" and self._recipe.gentle and self._same_classes
        return Outcome(**dict(paired), conclusion=_conclusion(paired, reverted), reverted=reverted)

    def _measure(self, model: Path) -> dict[str, Floats]:
        detector = load_detector(model)
        predictions = predict(self._val, detector, LOWEST_SCORE)
        comparisons = [Comparison(one, self._untyped) for one in predictions]
        return self._evidence.measure(comparisons, self._classes, detector.confidence)

    def _caveats(self) -> list[str]:
        count, caveats = len(self._val), []
        if self._seen_ships:
            caveats.append(
                f"Training saw the same ships in the same places as in {self._seen_ships} of the "
                f"{count}, which flatters the new model."
            )
        elif self._seen_scenes:
            caveats.append(
                f"Training saw the scene of {self._seen_scenes} of the {count}, so expect less on "
                "other days and in other places."
            )
        if self._recipe.validate_every < self._recipe.epochs:
            caveats.append("These images also chose the best epoch, which flatters it a little.")
        return caveats


def _conclusion(paired: Paired, reverted: bool) -> str:
    if reverted:
        return (
            "Fine-tuning made the model worse, so model.onnx is the starting model again; "
            "check the labels, or add more images."
        )
    if paired.verdict == "worse":
        return "Fine-tuning made the model worse: keep using the starting model."
    if paired.verdict == "better":
        return "The new model is better on these images."
    return (
        "These images do not show that the new model is better or worse; "
        "score both on more before you rely on it."
    )


def log_outcome(outcome: Outcome) -> None:
    lines = [f"Before and after, on {counted(outcome.images, 'validation image')}:"]
    lines += [
        f"  {one.metric}: {one.before:.3f} to {one.after:.3f}, a change of {one.value:+.3f} "
        f"(95% interval {one.low:+.3f} to {one.high:+.3f})"
        for one in outcome.differences
    ]
    for line in (*lines, *outcome.caveats):
        log.info("%s", line)
    log.log(logging.WARNING if outcome.verdict == "worse" else logging.INFO, outcome.conclusion)
