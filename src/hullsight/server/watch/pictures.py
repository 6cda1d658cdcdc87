"""The best picture of a ship around the time of its passage."""

import math

import cv2
import numpy as np

from hullsight.cameras.video.frames import Frame
from hullsight.core.geometry import Floats, box_areas, box_centres, box_sides

# A passage takes the best view from this long before it to this long after.
_WINDOW_S = 60.0
# A view replaces the best one only if it is clearly better, since each costs an encoding.
_MIN_GAIN = 1.15
_EDGE_PX, _CUT_FACTOR = 2, 0.3
_CONTEXT, _MIN_WIDTH_PX, _MAX_WIDTH_PX, _ASPECT = 1.5, 320, 960, 16 / 9
_JPEG_QUALITY, _OUTLINE_BGR, _OUTLINE_GAP_PX = 85, (10, 214, 255), 4


class BestView:
    """Of one track. Large, confident and whole is best."""

    def __init__(self) -> None:
        self.jpeg: bytes | None = None
        self._quality, self._time_s = 0.0, -math.inf
        # The time of each recent passage, and the quality of its picture.
        self._passages: dict[str, tuple[float, float]] = {}

    def offer(self, frame: Frame, box: Floats, score: float) -> dict[str, bytes]:
        """The passages that this view is a better picture of."""
        if frame.size is None or frame.convert is None:
            return {}
        is_cut = (box[:2] < _EDGE_PX).any() or (box[2:] > np.subtract(frame.size, _EDGE_PX)).any()
        quality = score * math.sqrt(box_areas(box)) * (_CUT_FACTOR if is_cut else 1)
        if quality < _MIN_GAIN * self._quality and frame.time_s - self._time_s < _WINDOW_S:
            return {}
        self.jpeg, self._quality, self._time_s = _picture(frame, box), quality, frame.time_s
        self._passages = {
            key: one for key, one in self._passages.items() if frame.time_s - one[0] <= _WINDOW_S
        }
        bettered = [key for key, (_, shown) in self._passages.items() if quality > shown]
        self._passages |= {key: (self._passages[key][0], quality) for key in bettered}
        return dict.fromkeys(bettered, self.jpeg)

    def add_passage(self, event_id: str, time_s: float) -> dict[str, bytes]:
        self._passages[event_id] = time_s, self._quality
        return {event_id: self.jpeg} if self.jpeg else {}


def _picture(frame: Frame, box: Floats) -> bytes:
    """The ship, outlined, with some of its surroundings."""
    pixels, box = frame.square.pixels, box * np.tile(frame.square_scale, 2)
    assert pixels is not None
    whole = np.array(pixels.shape[1::-1])
    width_px = max(_CONTEXT * (box_sides(box) * [1, _ASPECT]).max(), _MIN_WIDTH_PX)
    size = np.minimum([width_px, width_px / _ASPECT], whole).astype(int)
    left, top = corner = (box_centres(box) - size / 2).clip(0, whole - size).astype(int)
    crop = cv2.cvtColor(pixels[top : top + size[1], left : left + size[0]], cv2.COLOR_RGB2BGR)
    scale = min(_MAX_WIDTH_PX / size.max(), 1)
    crop = cv2.resize(crop, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    outline = (box.reshape(2, 2) - corner) * scale + [[-_OUTLINE_GAP_PX], [_OUTLINE_GAP_PX]]
    start, end = outline.round().astype(int).tolist()
    cv2.rectangle(crop, start, end, _OUTLINE_BGR)
    return cv2.imencode(".jpg", crop, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()
