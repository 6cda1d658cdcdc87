"""Telling a frozen or black feed from a calm or dark scene.

A live sensor's noise makes each key frame differ somewhere, however little happens. So a feed is
frozen only if an image comes back bit for bit, and black only if it has no horizon and no light.
"""

import math
import zlib

import cv2
import numpy as np

from hullsight.cameras.video.frames import Frame, Notice
from hullsight.core.geometry import Floats, Pixels

FROZEN_AFTER_S, _BLACK_AFTER_S = 30.0, 10.0
_CHECK_EVERY_S = 1.0
# The top and bottom are left out: a camera's clock runs on there when its image has stopped.
_MARGIN_FRACTION = 0.12
# Brightness is averaged over cells of this side, which takes out the noise.
_CELL_PX = 12
_MAX_BLACK_LEVEL, _MAX_BLACK_RANGE = 32, 4
_VISIBLE_CHANGE = 8
_MAX_DIGESTS = 4096


class FeedMonitor:
    """A `frozen_after_s` of 0 never reports a frozen feed."""

    def __init__(self, frozen_after_s: float = FROZEN_AFTER_S) -> None:
        self._frozen_after_s = frozen_after_s or math.inf
        self._fault: str | None = None
        self._due_s = self._fault_s = self._repeated_s = -math.inf
        self._black_since_s = math.inf
        # The cells at the last visible change, and when each image since then first came.
        self._reference = np.zeros((0, 0), np.uint8)
        self._first_seen_s: dict[int, float] = {}

    def check(self, frame: Frame, masks: list[Floats]) -> Notice | None:
        """The start or the end of a fault. `masks` are polygons in the frame's pixels."""
        if frame.time_s < self._due_s or frame.pixels is None:
            return None
        now_s, self._due_s = frame.time_s, frame.time_s + _CHECK_EVERY_S
        image, unmasked = _middle(frame.pixels, masks)
        size = max(image.shape[1] // _CELL_PX, 1), max(image.shape[0] // _CELL_PX, 1)
        cells = np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.uint8)
        shown = cells[cv2.resize(unmasked, size, interpolation=cv2.INTER_AREA) == 255]
        if not shown.size:
            return None
        black = shown.max() <= _MAX_BLACK_LEVEL and np.ptp(shown) <= _MAX_BLACK_RANGE
        self._black_since_s = min(self._black_since_s, now_s) if black else math.inf
        frozen = self._is_frozen(cells, zlib.crc32(image.data), now_s)
        if now_s - self._black_since_s >= _BLACK_AFTER_S:
            fault, since_s = "black", self._black_since_s
        elif frozen and not black:
            fault, since_s = "frozen", next(iter(self._first_seen_s.values()))
        else:
            fault, since_s = None, now_s
        if fault == self._fault:
            return None
        notice = Notice(now_s, frame.utc_s, fault)
        if fault is None:
            detail = f"no longer {self._fault}"
            notice = Notice(now_s, frame.utc_s, "recovery", detail, now_s - self._fault_s)
        self._fault, self._fault_s = fault, since_s
        return notice

    def _is_frozen(self, cells: Pixels, digest: int, now_s: float) -> bool:
        """An encoder turns one image into several, so it need not be the previous that repeats."""
        if (
            cells.shape != self._reference.shape
            or cv2.absdiff(cells, self._reference).max() > _VISIBLE_CHANGE
        ):
            self._reference, self._first_seen_s, self._repeated_s = cells, {}, -math.inf
        if now_s - self._first_seen_s.setdefault(digest, now_s) >= self._frozen_after_s:
            self._repeated_s = now_s
        if len(self._first_seen_s) > _MAX_DIGESTS:
            del self._first_seen_s[next(iter(self._first_seen_s))]
        return now_s - self._repeated_s < self._frozen_after_s


def _middle(pixels: Pixels, masks: list[Floats]) -> tuple[Pixels, Pixels]:
    """The brightness without the margins, zero under the masks, and where it is not masked."""
    margin = int(_MARGIN_FRACTION * len(pixels))
    image = cv2.cvtColor(pixels[margin : len(pixels) - margin], cv2.COLOR_RGB2GRAY)
    unmasked = np.full(image.shape, 255, np.uint8)
    for polygon in masks:
        cv2.fillPoly(unmasked, [(polygon - [0, margin]).round().astype(np.int32)], 0)
    return np.asarray(image, np.uint8) & unmasked, unmasked
