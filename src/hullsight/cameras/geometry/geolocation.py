"""One track on the water: its position, speed, course and path."""

import math
from collections import deque

import numpy as np

from hullsight.cameras.geometry.projection import Camera, Position
from hullsight.cameras.tracking.checkpoint import thinned
from hullsight.core.earth import KNOT_M_S, moved
from hullsight.core.geometry import Floats

# Speed is averaged for longer where the range is uncertain, or its noise would be taken for speed.
_WINDOW_S, _WINDOW_S_PER_M = (10.0, 120.0), 0.5
_MIN_WINDOW_FRACTION = 0.25
_MIN_POINTS, _MAX_POINTS = 4, 64
_UNDER_WAY_M_S = 0.5 * KNOT_M_S
_EDGE_PX = 1.5
_MAX_PATH_POINTS = 512


def is_cut_sideways(box: Floats, camera: Camera) -> bool:
    return bool(box[0] < _EDGE_PX or box[2] > camera.size[0] - _EDGE_PX)


class Geolocator:
    """Boxes are in the camera's own pixels."""

    def __init__(self, camera: Camera) -> None:
        self._camera = camera
        self._recent: deque[tuple[float, float, float]] = deque()
        self._window_s = _WINDOW_S[0]
        self._path: list[tuple[float, Floats]] = []
        self._path_step_s = 1.0

    def locate(self, box: Floats) -> Position | None:
        if box[3] > self._camera.size[1] - _EDGE_PX:
            return None  # its waterline is below the image
        return self._camera.locate(box)

    def fields(self, box: Floats, time_s: float, *, detected: bool) -> dict[str, float]:
        """Whatever is known, under the outputs' names. Only detections are remembered."""
        position = self.locate(box)
        if position is None:
            return {}
        lonlat = moved(np.array(self._camera.lonlat), position.east_north_m)
        if detected:
            self._remember(time_s, position, lonlat, box)
        known = {"lon": lonlat[0], "lat": lonlat[1], "range_m": position.range_m}
        return known | {"range_error_m": position.range_error_m} | self._movement(time_s)

    @property
    def path(self) -> list[Floats]:
        return [lonlat for _, lonlat in self._path]

    def checkpoint(self) -> list[list[float]]:
        return [[time_s, *lonlat.tolist()] for time_s, lonlat in thinned(self._path)]

    def restore(self, stored: list[list[float]]) -> None:
        self._path = [(time_s, np.array(lonlat)) for time_s, *lonlat in stored]

    def _remember(self, time_s: float, position: Position, lonlat: Floats, box: Floats) -> None:
        self._window_s = min(
            max(_WINDOW_S_PER_M * position.range_error_m, _WINDOW_S[0]), _WINDOW_S[1]
        )
        # The middle of a box that the image's edge cuts moves at half the ship's speed.
        due = not self._recent or time_s - self._recent[-1][0] >= self._window_s / _MAX_POINTS
        if due and not is_cut_sideways(box, self._camera):
            self._recent.append((time_s, position.east_north_m[0], position.east_north_m[1]))
            while len(self._recent) > _MIN_POINTS and time_s - self._recent[0][0] > self._window_s:
                self._recent.popleft()
        if len(self._path) > 1 and time_s - self._path[-2][0] < 2 * self._path_step_s:
            self._path.pop()  # the last point is always the latest
        self._path.append((time_s, lonlat))
        # A ship may lie in view for weeks, so a long path is thinned.
        if len(self._path) > _MAX_PATH_POINTS:
            self._path, self._path_step_s = self._path[::2], 2 * self._path_step_s

    def _movement(self, time_s: float) -> dict[str, float]:
        """Speed and course by least squares, unless their standard error is too large."""
        if len(self._recent) < _MIN_POINTS or time_s - self._recent[-1][0] > _WINDOW_S[1]:
            return {}
        recent = np.array(self._recent)
        centred = recent - recent.mean(0)
        times_s, places_m = centred[:, 0], centred[:, 1:]
        if np.ptp(times_s) < _MIN_WINDOW_FRACTION * self._window_s:
            return {}
        velocity = times_s @ places_m / (times_s @ times_s)
        scatter_m2 = ((places_m - np.outer(times_s, velocity)) ** 2).sum() / (len(recent) - 2)
        speed_m_s, error_m_s = math.hypot(*velocity), math.sqrt(scatter_m2 / (times_s @ times_s))
        if error_m_s > max(KNOT_M_S, 0.2 * speed_m_s):
            return {}
        movement = {"speed_kn": speed_m_s / KNOT_M_S}
        if speed_m_s > max(_UNDER_WAY_M_S, 3 * error_m_s):
            movement["course_deg"] = math.degrees(math.atan2(*velocity)) % 360
        return movement
