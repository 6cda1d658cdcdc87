"""Multi-object tracking: a matching cascade over Kalman predictions, with occlusion reasoning.

Waits are in seconds, not frames, and long enough for a tanker to pass in front of a boat.
"""

from itertools import product
from typing import Any

import numpy as np
import scipy  # its submodules load on first use

from hullsight.cameras.tracking.kalman import to_state
from hullsight.cameras.tracking.rules import Rules
from hullsight.cameras.tracking.track import Track
from hullsight.cameras.video.frames import Size
from hullsight.core import geometry
from hullsight.core.geometry import Flags, Floats
from hullsight.core.ships import Ships

# A track is confirmed by this many hits, this much score, and this age or travel.
_MIN_HITS, _MIN_EVIDENCE, _MIN_AGE_S, _MIN_TRAVEL_LENGTHS = 3, 1.5, 0.5, 2
# How long a track may go undetected: while tentative, while still reported, and at all.
_TENTATIVE_S, _REPORTED_S, _LOST_S = 1.5, 2.0, 40.0
# For this long, a faint detection may still continue a track.
_FAINT_MATCH_S = 15.0
_MAX_OCCLUDED_S, _OCCLUDED_FRACTION = 600.0, 0.5
# For this long without video, a ship that should still be in view is not given up.
_MAX_BLIND_S = 120.0
# Waits are never shorter than this many detector passes, however slow those are.
_MIN_PASSES = 3.5
# The gate on the squared Mahalanobis distance, and the cost added for a tentative track.
_GATE, _TENTATIVE_COST = 18.0, 8
# A box that is truncated or shaken may fail the gate and still overlap this much.
_MIN_IOU, _IOU_BUFFER_PX = 0.25, 6
_NO_MATCH = 1e6
# For ships that move too far between passes to be matched.
_MAX_LEAP_LENGTHS, _MIN_LEAP_IOU = 6, 0.5
# Beyond the prior of a new track's filter, as in time-lapse video.
_FAST_LENGTHS_PER_S = 4


class Tracker:
    """A detection under `min_score` is faint: it continues a track, but rarely starts one."""

    def __init__(self, min_score: float, rules: Rules) -> None:
        self.tracks: list[Track] = []
        self.rules = rules
        self._min_score = min_score
        self._time_s: float | None = None
        self._pass_s = self._held_s = 0.0
        self._last_id = 0

    def update(self, ships: Ships, time_s: float, size: Size | None, min_id: int = 1) -> None:
        previous_s, self._time_s = self._time_s, time_s
        if previous_s is not None:
            # One gap in the video must not be taken for the interval between passes.
            self._pass_s = min(time_s - previous_s, 2 * self._pass_s or np.inf)
        confident = ships.scores >= self._min_score
        free_tracks, free_rows = list(self.tracks), set(range(len(ships)))

        def hit(track: Track, row: int) -> None:
            detection = ships.boxes[row], float(ships.scores[row]), ships.classes[row]
            track.hit(*detection, time_s, confident=bool(confident[row]))
            if track.id is None and self._has_evidence(track) and not self.rules.is_bird(track):
                track.id = self._last_id = max(self._last_id + 1, min_id)
            free_rows.remove(row)

        # Faint tentative tracks choose last, or a stray box on a ship would take its detections.
        credible = {t for t in free_tracks if t.id or t.confident or self.rules.is_static(t)}
        for first, faint, by_iou in product((True, False), (False, True), (False, True)):
            wait_s = self._wait_s(_FAINT_MATCH_S if faint else _REPORTED_S)
            # Only a confident detection inside the gate may revive a long-lost track.
            revives = not faint and not by_iou
            tracks = [
                track
                for track in free_tracks
                if (track in credible) == first and (revives or time_s - track.seen_s <= wait_s)
            ]
            rows = [row for row in sorted(free_rows) if confident[row] != faint]
            if not tracks or not rows:
                continue
            costs = (_iou_costs if by_iou else _gated_costs)(tracks, ships.boxes[rows], time_s)
            costs[_too_far_inside(tracks, ships.boxes[rows], size)] = _NO_MATCH
            if faint:
                costs[self.rules.outgrows(tracks, ships.boxes[rows])] = _NO_MATCH
            for index, column in _assign(costs):
                track, row = tracks[index], rows[column]
                box = ships.boxes[row]
                if by_iou and not faint and _outruns_filter(track, box, time_s):
                    track.motion.restart(track.first_box, track.first_s, box, time_s)
                else:
                    track.motion.correct(box, time_s, faint=faint and track.confident)
                hit(track, row)
                free_tracks.remove(track)

        rows = [row for row in sorted(free_rows) if confident[row]]
        for older, newer, column in _leaps(free_tracks, ships.boxes[rows], previous_s, time_s):
            older.hit(newer.box, newer.score, newer.type, newer.seen_s, confident=True)
            older.motion.restart(older.first_box, older.first_s, ships.boxes[rows[column]], time_s)
            hit(older, rows[column])
            self.tracks.remove(newer)
            free_tracks = [track for track in free_tracks if track not in (older, newer)]

        tracked = np.array([t.box for t in self.tracks if t.seen_s == time_s]).reshape(-1, 4)
        for row in sorted(free_rows):
            if not self.rules.is_fragment(ships.boxes[row], tracked):
                self.tracks.append(Track(ships.boxes[row], time_s))
                hit(self.tracks[-1], row)
        self._mark_occluded(free_tracks, time_s, size)

    def checkpoint(self) -> list[float | None]:
        """Without the tracks."""
        return [self._time_s, self._pass_s, self._held_s, self._last_id]

    def restore(self, stored: list[Any]) -> None:
        self._time_s, self._pass_s, self._held_s, self._last_id = stored

    def warp(self, affine: Floats) -> None:
        for track in self.tracks:
            track.motion.warp(affine)

    def hold(self, time_s: float, size: Size | None) -> None:
        """Without video, the time does not count against the tracks."""
        if self._time_s is None or time_s - self._time_s > _MAX_BLIND_S:
            return
        blind_s = max(time_s - max(self._time_s, self._held_s), 0)
        self._held_s = max(time_s, self._held_s)
        for track in self.tracks:
            if not _has_left(track, time_s, size):
                track.accounted_s += blind_s

    def visible(self, time_s: float, size: Size | None) -> list[tuple[Track, Floats]]:
        """The tracks to report, with their boxes: as just detected, or else as predicted."""
        shown = []
        for track in self.tracks:
            recent = time_s - track.seen_s <= self._wait_s(_REPORTED_S)
            if track.id is not None and (recent or track.occluded):
                box = track.box if track.seen_s == time_s else track.motion.box_at(time_s)
                box = box if size is None else box.clip(0, size * 2)
                if geometry.box_areas(box) > 0:
                    shown.append((track, box))
        return shown

    def retire(self, time_s: float, size: Size | None) -> list[Track]:
        """Removes the tracks that have ended, and returns the confirmed ones among them."""
        ended = [track for track in self.tracks if self._has_ended(track, time_s, size)]
        self.tracks = [track for track in self.tracks if track not in ended]
        return [track for track in ended if track.id is not None]

    def _wait_s(self, min_s: float) -> float:
        return max(min_s, _MIN_PASSES * self._pass_s)

    def _has_evidence(self, track: Track) -> bool:
        # In time-lapse video a ship may cross the image in under half a second.
        travelled = track.moved_px >= _MIN_TRAVEL_LENGTHS * track.mean_length_px
        return (
            track.hits >= _MIN_HITS
            and track.evidence >= _MIN_EVIDENCE
            and (track.age_s >= _MIN_AGE_S or (travelled and track.confident))
            and (track.steadily_confident or self.rules.is_mover(track))
        )

    def _has_ended(self, track: Track, time_s: float, size: Size | None) -> bool:
        unseen_s = time_s - track.seen_s
        if track.id is None:
            return unseen_s > self._wait_s(_TENTATIVE_S)
        if unseen_s <= self._wait_s(_REPORTED_S):
            return False
        if time_s - track.accounted_s > self._wait_s(_LOST_S) or unseen_s > _MAX_OCCLUDED_S:
            return True
        # The next ship to come in where this one left must not inherit its id.
        return _has_left(track, time_s, size)

    def _mark_occluded(self, unmatched: list[Track], time_s: float, size: Size | None) -> None:
        if not unmatched:
            return
        occluders = [t for t, _ in self.visible(time_s, size) if not t.occluded]
        boxes = np.array([t.motion.box_at(time_s) for t in occluders]).reshape(-1, 4)
        for track in unmatched:
            box = track.motion.box_at(time_s)
            covered = geometry.box_intersections(box, boxes) / geometry.box_areas(box)
            # Of two ships, the one whose waterline is lower in the image is nearer.
            nearer = boxes[:, 3] > box[3] - 0.25 * (box[3] - box[1])
            others = np.array([other is not track for other in occluders], bool)
            # A long-lost track is not brought back because something passes over it.
            recent = time_s - track.accounted_s <= self._wait_s(_REPORTED_S)
            track.occluded = recent and bool(covered[nearer & others].sum() >= _OCCLUDED_FRACTION)
            if track.occluded:
                track.accounted_s = time_s


def _has_left(track: Track, time_s: float, size: Size | None) -> bool:
    box = track.motion.box_at(time_s)
    outside = size is not None and not geometry.box_areas(box.clip(0, size * 2)) > 0
    return outside or track.is_nearly_out(size)


def _too_far_inside(tracks: list[Track], boxes: Floats, size: Size | None) -> Flags:
    """[tracks, boxes]: the jumpy boxes of a ship at the edge widen its gate to the whole image."""
    last = np.array([track.box for track in tracks])[:, None]
    apart_px = np.maximum(boxes[:, :2] - last[..., 2:], last[..., :2] - boxes[:, 2:])
    far = apart_px > np.array([track.mean_length_px for track in tracks])[:, None, None]
    return np.asarray((far & np.array([track.leaving(size) for track in tracks])[:, None]).any(2))


def _gated_costs(tracks: list[Track], boxes: Floats, time_s: float) -> Floats:
    """Negative log likelihoods, so that an uncertain track yields to one just seen."""
    means, variances = np.array([t.motion.projected(time_s) for t in tracks]).swapaxes(0, 1)
    mahalanobis = ((to_state(boxes) - means[:, None]) ** 2 / variances[:, None]).sum(2)
    priors = np.log(variances).sum(1) + [_TENTATIVE_COST * (track.id is None) for track in tracks]
    return np.where(mahalanobis <= _GATE, mahalanobis + priors[:, None], _NO_MATCH)


def _iou_costs(tracks: list[Track], boxes: Floats, time_s: float) -> Floats:
    """Buffered IoU: a few pixels of shake would leave a distant boat's boxes no overlap."""
    buffer = _IOU_BUFFER_PX * np.array([-1, -1, 1, 1])
    predicted = np.array([track.motion.box_at(time_s) for track in tracks])
    iou = geometry.box_iou(predicted[:, None] + buffer, boxes + buffer)
    return np.where(iou >= _MIN_IOU, 1 - iou, _NO_MATCH)


def _assign(costs: Floats) -> list[tuple[int, int]]:
    pairs = zip(*scipy.optimize.linear_sum_assignment(costs), strict=True)
    return [(row, column) for row, column in pairs if costs[row, column] < _NO_MATCH]


def _outruns_filter(track: Track, box: Floats, time_s: float) -> bool:
    moved_px = float(np.hypot(*geometry.box_centres(box - track.first_box)))
    max_px = _FAST_LENGTHS_PER_S * track.mean_length_px * (time_s - track.first_s)
    return track.id is None and moved_px > max_px


def _leaps(
    unmatched: list[Track], boxes: Floats, previous_s: float | None, time_s: float
) -> list[tuple[Track, Track, int]]:
    """Three-point initiation: two lone detections and a new box, in line at a constant speed."""
    lone = [track for track in unmatched if track.hits == 1 and track.confident]
    olders = [track for track in lone if track.seen_s != previous_s]
    leaps: list[tuple[Track, Track, int]] = []
    for newer in (track for track in lone if track.seen_s == previous_s):
        if not olders or not len(boxes):
            break
        # Where it was at each older detection's time, if it is now at each box.
        ratios = np.array([newer.seen_s - t.seen_s for t in olders]) / (time_s - newer.seen_s)
        steps = boxes - newer.box
        near = np.flatnonzero(np.abs(steps).max(1) <= _MAX_LEAP_LENGTHS * newer.mean_length_px)
        shifts = np.tile(geometry.box_centres(steps[near]), 2)
        before = newer.box - ratios[:, None, None] * shifts
        iou = np.minimum(
            geometry.box_iou(np.array([track.box for track in olders])[:, None], before),
            geometry.box_iou(newer.box + shifts, boxes[near]),
        )
        iou[:, np.isin(near, [column for *_, column in leaps])] = 0
        if iou.size and iou.max() >= _MIN_LEAP_IOU:
            index, column = np.unravel_index(iou.argmax(), iou.shape)
            leaps.append((olders.pop(index), newer, int(near[column])))
    return leaps
