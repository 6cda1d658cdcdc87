"""One track: its motion model and the evidence for it."""

from collections import defaultdict, deque
from typing import Self

import numpy as np

from hullsight.cameras.tracking.checkpoint import Checkpoint, scalars
from hullsight.cameras.tracking.kalman import BoxMotion
from hullsight.core import geometry
from hullsight.core.geometry import Floats

# One good score among hundreds of faint ones is chance.
_MIN_CONFIDENT_FRACTION = 0.1
# M-of-N confirmation: video gives a rock or a house endless tries at one good score.
_M, _N = 3, 5


class Track:
    """Tentative until it has an `id`. `box` and `score` are those of its latest detection."""

    def __init__(self, box: Floats, time_s: float) -> None:
        self.id: int | None = None
        self.motion = BoxMotion(box, time_s)
        self.first_box = self.box = box
        self.first_s = self.seen_s = time_s
        # When it was last detected or occluded.
        self.accounted_s = time_s
        self.occluded = self.taken_for_bird = False
        self.score = self.evidence = self.mean_length_px = 0.0
        self.hits = self._confident_hits = 0
        self._recent = deque[bool](maxlen=_N)
        self.votes: defaultdict[str, float] = defaultdict(float)

    def checkpoint(self) -> Checkpoint:
        return {
            "scalars": scalars(self),
            "boxes": [self.first_box.tolist(), self.box.tolist()],
            "votes": dict(self.votes),
            "motion": self.motion.checkpoint(),
        }

    @classmethod
    def restored(cls, stored: Checkpoint) -> Self:
        track = cls(np.array(stored["boxes"][0]), 0)
        vars(track).update(stored["scalars"])
        track.box = np.array(stored["boxes"][1])
        track.votes.update(stored["votes"])
        track.motion.restore(stored["motion"])
        return track

    @property
    def confident(self) -> bool:
        return self._confident_hits >= max(_MIN_CONFIDENT_FRACTION * self.hits, 1)

    @property
    def steadily_confident(self) -> bool:
        return self.confident and sum(self._recent) >= _M

    @property
    def age_s(self) -> float:
        return self.seen_s - self.first_s

    @property
    def moved_px(self) -> float:
        return float(np.hypot(*geometry.box_centres(self.box - self.first_box)))

    @property
    def speed_px_s(self) -> float:
        return float(np.hypot(*self.motion.velocity_px_s))

    @property
    def type(self) -> str:
        return max(self.votes, key=self.votes.__getitem__)

    def hit(self, box: Floats, score: float, kind: str, time_s: float, *, confident: bool) -> None:
        self.box, self.score, self.occluded = box, score, False
        self.seen_s = self.accounted_s = time_s
        self.hits += 1
        self._confident_hits += confident
        self._recent.append(confident)
        self.evidence += max(score, 0.5 * confident)
        length_px = float(geometry.box_sides(box).max())
        self.mean_length_px += (length_px - self.mean_length_px) / min(self.hits, 10)
        # A near, confident view says more about the type than many distant ones.
        self.votes[kind] += score**2 * float(geometry.box_areas(box)) ** 0.5
