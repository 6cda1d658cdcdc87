"""How the picture moved between two frames, as it does on a rolling deck."""

from typing import Any

import cv2
import numpy as np

from hullsight.geometry import Floats, Pixels

_WORKING_PX = 480
_LEAST_POINTS = 12
# Waves move too, but not all together.
_LEAST_AGREEMENT = 0.5
_STILL_PX = 0.4


class ShakeMeter:
    def __init__(self) -> None:
        self._previous: Any = None

    def measure(self, pixels: Pixels, ships: Floats) -> Floats | None:
        """The [2, 3] map from the frame before to this one; None if it is still or unclear."""
        scale = min(_WORKING_PX / pixels.shape[1], 1)
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        current = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        previous, self._previous = self._previous, current
        if previous is None or previous.shape != current.shape:
            return None
        background = np.full(current.shape, 255, np.uint8)
        for left, top, right, bottom in (ships * scale + [-6, -6, 6, 6]).clip(0).astype(int):
            background[top:bottom, left:right] = 0
        before: Any = cv2.goodFeaturesToTrack(previous, 150, 0.01, 10, mask=background)
        if before is None or len(before) < _LEAST_POINTS:
            return None
        after, found, _ = cv2.calcOpticalFlowPyrLK(previous, current, before, before.copy())
        before, after = (points.reshape(-1, 2)[found.ravel() > 0] for points in (before, after))
        # Features in one spot are a ship that we are not tracking yet.
        if len(before) < _LEAST_POINTS or np.ptp(before[:, 0]) < current.shape[1] / 2:
            return None
        affine, agree = cv2.estimateAffinePartial2D(before, after, ransacReprojThreshold=1.5)
        if affine is None or agree.mean() < _LEAST_AGREEMENT:
            return None
        if np.median(np.hypot(*(after - before)[agree.ravel() > 0].T)) < _STILL_PX:
            return None
        return np.column_stack([affine[:, :2], affine[:, 2] / scale]).astype(np.float64)
