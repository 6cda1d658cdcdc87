"""One track: its motion model and the evidence for it."""

from collections import defaultdict, deque
from typing import Self

import numpy as np

from hullsight.cameras.tracking.checkpoint import Checkpoint, scalars
from hullsight.cameras.tracking.kalman import BoxMotion
from hullsight.cameras.video.frames import Size
from hullsight.core import geometry
from hullsight.core.geometry import Flags, Floats

# One good score among hundreds of faint ones is chance.
_MIN_CONFIDENT_FRACTION = 0.1
# M-of-N confirmation: video gives a rock or a house endless tries at one good score.
_M, _N = 3, 5
# A detector's box ends this near the edge that cuts its ship.
_EDGE_PX, _EDGE_FRACTION = 4, 0.01
_NEARLY_OUT_FRACTION = 1 / 3
_IS_LOW = np.array([True, True, False, False])


class Track:
    """Tentative until it has an `id`. `box` and `score` are those of its latest detection."""

    def __init__(self, box: Floats, time_s: float) -> None:
        self.id: int | None = None
        self.motion = BoxMotion(box, time_s)
        self.first_box = self.box = box
        # The box around all its detections, and their largest width and height.
        self._swept, self._largest_px = box, geometry.box_sides(box)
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
            "boxes": [
                one.tolist() for one in (self.first_box, self.box, self._swept, self._largest_px)
            ],
            "votes": dict(self.votes),
            "motion": self.motion.checkpoint(),
        }

    @classmethod
    def restored(cls, stored: Checkpoint) -> Self:
        track = cls(np.array(stored["boxes"][0]), 0)
        vars(track).update(stored["scalars"])
        track.box, track._swept, track._largest_px = map(np.array, stored["boxes"][1:])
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

    def leaving(self, size: Size | None) -> Flags:
        """For x and y: whether it was last seen cut by an edge that it has travelled to."""
        if size is None:
            return np.zeros(2, bool)
        margin_px = np.maximum(_EDGE_PX, _EDGE_FRACTION * np.array(size))
        travel_px = self._largest_px / 2
        low = (self.box[:2] < margin_px) & (self._swept[2:] - self.box[2:] > travel_px)
        high = (size - self.box[2:] < margin_px) & (self.box[:2] - self._swept[:2] > travel_px)
        return np.asarray(low | high)

    def is_nearly_out(self, size: Size | None) -> bool:
        """Its box shrinks as it leaves, so the filter may never predict it outside."""
        shrunk = geometry.box_sides(self.box) < _NEARLY_OUT_FRACTION * self._largest_px
        return bool((self.leaving(size) & shrunk).any())

    def hit(self, box: Floats, score: float, kind: str, time_s: float, *, confident: bool) -> None:
        self.box, self.score, self.occluded = box, score, False
        self.seen_s = self.accounted_s = time_s
        self._swept = np.where(_IS_LOW, np.minimum(self._swept, box), np.maximum(self._swept, box))
        self._largest_px = np.maximum(self._largest_px, box[2:] - box[:2])
        self.hits += 1
        self._confident_hits += confident
        self._recent.append(confident)
        self.evidence += max(score, 0.5 * confident)
        length_px = float(geometry.box_sides(box).max())
        self.mean_length_px += (length_px - self.mean_length_px) / min(self.hits, 10)
        # A near, confident view says more about the type than many distant ones.
        self.votes[kind] += score**2 * float(geometry.box_areas(box)) ** 0.5
