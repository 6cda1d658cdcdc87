"""Test-time augmentation where it pays: each small detection is seen again, mirrored and enlarged.

The finest stride is 8 px, so a small boat's box and score depend on where the grid falls. An
enlarged chip does the work of a stride-4 level, but only around the candidates.
"""

from dataclasses import replace

import cv2
import numpy as np

from hullsight.core import geometry
from hullsight.core.geometry import DIRECTION, Floats, Pixels
from hullsight.core.ships import Ships
from hullsight.inference.detector import Detector

# Candidates must be asked for from this score, so that no threshold changes a ship's result.
MIN_CANDIDATE_SCORE = 0.2
_MAX_SHIP_PX, _CHIP_PX, _ZOOM = 40, 64, 2
# Neighbours share a chip if they lie this far inside it, which bounds the cost in a marina.
_MARGIN_PX = 10
_MIN_SCORE, _MIN_IOU = 0.02, 0.25
# The two scores count alike, but the enlarged view has the better box.
_BOX_WEIGHT = 2.5


def look_again(pixels: Pixels, ships: Ships, detector: Detector) -> Ships:
    """`ships`, with the small ones' scores, boxes and hulls averaged over both views."""
    waiting = ships.scores >= MIN_CANDIDATE_SCORE
    waiting &= geometry.box_sides(ships.boxes).max(1) <= _MAX_SHIP_PX
    if not waiting.any():
        return ships
    size, parts = np.array(pixels.shape[1::-1]), [ships[~waiting]]
    for index in np.flatnonzero(waiting):
        if not waiting[index]:
            continue
        centre = geometry.box_centres(ships.boxes[index])
        low = (centre - _CHIP_PX / 2).round().clip(0, (size - _CHIP_PX).clip(0)).astype(int)
        high = np.minimum(low + _CHIP_PX, size)
        margins = np.concatenate([ships.boxes[:, :2] - low, high - ships.boxes[:, 2:]], 1)
        shown = waiting & (margins >= _MARGIN_PX).all(1)
        shown[index] = True
        parts.append(_averaged(ships[shown], _in_chip(pixels, low, high, detector)))
        waiting &= ~shown
    return Ships.concatenate(parts).nms()


def _in_chip(pixels: Pixels, low: Floats, high: Floats, detector: Detector) -> Ships:
    chip = cv2.flip(pixels[low[1] : high[1], low[0] : high[0]], 1)
    enlarged = np.asarray(cv2.resize(chip, None, fx=_ZOOM, fy=_ZOOM), np.uint8)
    ships = detector.find(enlarged, _MIN_SCORE).mapped((-1 / _ZOOM, 1 / _ZOOM), (high[0], low[1]))
    return replace(ships, boxes=ships.boxes[:, [2, 1, 0, 3]])


def _averaged(first: Ships, second: Ships) -> Ships:
    """A ship that the second view does not show scores zero there."""
    if not len(second):
        return replace(first, scores=first.scores / 2)
    overlaps = geometry.box_iou(first.boxes[:, None], second.boxes)
    support = second.scores * np.sqrt(overlaps) * (overlaps > _MIN_IOU)
    second = second[support.argmax(1)]
    scores = second.scores * support.any(1)
    weights = (_BOX_WEIGHT * scores / (_BOX_WEIGHT * scores + first.scores))[:, None]
    hulls = first.hulls + weights * (second.hulls - first.hulls)
    # The bow stays the first view's, so the axis turns by the shorter way.
    turn_deg = (second.hulls[:, DIRECTION] - first.hulls[:, DIRECTION] + 90) % 180 - 90
    hulls[:, DIRECTION] = (first.hulls[:, DIRECTION] + weights[:, 0] * turn_deg) % 360
    boxes = first.boxes + weights * (second.boxes - first.boxes)
    return replace(first, boxes=boxes, scores=(first.scores + scores) / 2, hulls=hulls)
