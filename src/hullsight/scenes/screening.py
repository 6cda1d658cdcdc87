"""Which parts of a coarse tile can hold a ship.

The network sees such a tile enlarged, at nine times the cost, so featureless water is left out.
This is a CFAR test on the sensor's own pixels: a ship differs from what surrounds it.
"""

import math
from typing import Any

import cv2
import numpy as np

from hullsight.core.geometry import Flags, Pixels
from hullsight.imagery.scene import Window
from hullsight.scenes.alignment import CELL_PX, Grid

_TARGET_PX, _BACKGROUND_PX = 3, 15
# In grey levels after the stretch. The lower bound keeps all but 1 of 281 labelled Sentinel-2
# ships; a rough sea raises the threshold to this many times its median, up to the upper bound.
_MIN_CONTRAST, _MAX_CONTRAST, _TIMES_MEDIAN = 8, 16, 6
# That mean dilutes a boat of a pixel or two. So a single pixel counts too, if it deviates this many
# times as much as those around it do on average: about six standard deviations of a calm sea.
_MIN_DEVIATION, _TIMES_CLUTTER, _CLUTTER_PX = 3, 4.5, 31
# Windows keep to the network's coarsest cells, so it sees a ship as it would in the whole tile.
_CONTEXT_CELLS = 2
# Each call has its price, so windows that are not much smaller than the tile save nothing.
_CALL_CELLS, _MAX_FRACTION = 12, 0.85


def standing_out(pixels: Pixels) -> Flags | None:
    """Which pixels differ from their background; None if none does."""
    background = cv2.blur(pixels, (_BACKGROUND_PX,) * 2)
    deviation = _largest_difference(pixels, background)
    if deviation.max() < _MIN_DEVIATION:
        return None
    clutter = cv2.boxFilter(deviation, cv2.CV_32F, (_CLUTTER_PX,) * 2)
    marked: Flags = (deviation >= _TIMES_CLUTTER * clutter) & (deviation >= _MIN_DEVIATION)
    contrast = _largest_difference(cv2.blur(pixels, (_TARGET_PX,) * 2), background)
    threshold = np.clip(_TIMES_MEDIAN * np.median(contrast[::5, ::5]), _MIN_CONTRAST, _MAX_CONTRAST)
    marked |= contrast >= math.ceil(threshold)
    return marked if marked.any() else None


def _largest_difference(first: Any, second: Any) -> Pixels:
    red, green, blue = cv2.split(cv2.absdiff(first, second))
    return np.asarray(cv2.max(cv2.max(red, green), blue), np.uint8)


def candidate_windows(marked: Flags, grid: Grid) -> list[Window]:
    """Windows around the marked pixels that do not overlap, in the grid's pixels."""
    size = grid.size
    columns, rows = (
        (corner + np.arange(0, enlarged, CELL_PX) / scale).astype(int).clip(0, side - 1)
        for corner, scale, enlarged, side in zip(
            grid.corner, grid.scale, size, marked.shape[::-1], strict=True
        )
    )
    by_row = [strip.any(0) for strip in np.split(marked, rows[1:])]
    cells = np.logical_or.reduceat(by_row, columns, 1)
    context = np.ones((2 * _CONTEXT_CELLS + 1,) * 2, np.uint8)
    boxes = _covering_boxes(np.asarray(cv2.dilate(cells.astype(np.uint8), context), np.uint8))
    if (
        sum(width * height + _CALL_CELLS for _, _, width, height in boxes)
        > _MAX_FRACTION * cells.size
    ):
        boxes = [(0, 0, *cells.shape[::-1])] * bool(boxes)
    windows = []
    for left, top, width, height in np.array(boxes, int) * CELL_PX:
        windows.append(Window(left, top, min(width, size[0] - left), min(height, size[1] - top)))
    return windows


def _covering_boxes(cells: Pixels) -> list[tuple[int, ...]]:
    """(left, top, width, height) around each group of cells, joined until none touch."""
    while True:
        stats = np.asarray(cv2.connectedComponentsWithStats(cells)[2][1:], int)
        if (stats[:, 2] * stats[:, 3] == stats[:, 4]).all():
            return [tuple(box) for box in stats[:, :4].tolist()]
        for left, top, width, height, _ in stats:
            cells[top : top + height, left : left + width] = 1
