"""The bands of a frame that are searched in full detail, and which parts of one need a search.

A part is left out only if it is masked, or if it held no ship at its last search and still looks
the same. It is compared with that search's picture, so a slow change adds up until it counts.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from hullsight.cameras.video.frames import Size
from hullsight.core import geometry
from hullsight.core.geometry import Flags, Floats
from hullsight.core.ships import Ships
from hullsight.imagery.scene import Scene, Window
from hullsight.inference.detector import Detector
from hullsight.scenes.tiling import Tile, spans

# What the network sees of one band, and how far bands overlap: the tallest ship that they serve.
_BAND_PX, _OVERLAP_PX = (1920, 160), 48
# A small video is enlarged up to this width, and at most twice.
_DETAIL_PX = 1280
# A band is a row of cells. A cell is searched together with its neighbours.
_CELL_PX = 64
# In grey levels, over 2 x 2 px: above a codec's noise. A fainter arrival waits for `MAX_STALE_S`.
_MIN_CHANGE = 8
MAX_STALE_S = 10


class Band:
    """`masks` are polygons in the frame's pixels. Without `in_parts`, it is all or nothing."""

    def __init__(self, tile: Tile, masks: Sequence[Floats], *, in_parts: bool) -> None:
        self.tile, window = tile, tile.window
        self._half = max(tile.size[0] // 2, 1), max(tile.size[1] // 2, 1)
        self._cell_px = _CELL_PX // 2 if in_parts else self._half[0]
        self._starts = np.arange(0, self._half[0], self._cell_px)
        # The cells' borders in the frame.
        steps = np.append(self._starts, self._half[0]) * window.width / self._half[0]
        self._borders = window.left + steps.round().astype(int)
        self._open = np.ones(self._half[::-1], np.uint8)
        scale = np.divide(self._half, (window.width, window.height))
        for polygon in masks:
            corners = ((polygon - window.box[:2]) * scale - 0.5).clip(-1e6, 1e6).round()
            cv2.fillPoly(self._open, [corners.astype(np.int32)], 0)
        self._reference = np.zeros((*self._half[::-1], 3), np.uint8)
        self._searched_s = np.full(len(self._starts), -math.inf)
        self._found = np.empty((0, 4))

    @property
    def is_masked(self) -> bool:
        return not self._open.any()

    def is_small(self, boxes: Floats) -> Flags:
        """A band may have cut what is taller; the overview sees that well."""
        tallest_px = _OVERLAP_PX * self.tile.window.height / self.tile.size[1]
        return geometry.box_sides(boxes)[:, 1] <= tallest_px

    def is_busy(self, tracked: Floats) -> bool:
        centres, core = geometry.box_centres(tracked[self.is_small(tracked)]), self.tile.core
        return bool(((centres >= core[:2]) & (centres < core[2:])).all(1).any())

    def due_tiles(self, scene: Scene, time_s: float, tracked: Floats) -> list[Tile]:
        """The parts to search now. Give what they hold to `record`."""
        current = cv2.resize(scene.read(self.tile.window, self.tile.size).pixels, self._half)
        red, green, blue = cv2.split(cv2.absdiff(current, self._reference))
        changed = self._by_cell(cv2.max(cv2.max(red, green), blue) * self._open) >= _MIN_CHANGE
        stale = (abs(time_s - self._searched_s) >= MAX_STALE_S) & (self._by_cell(self._open) > 0)
        due = changed | stale | self._touched(np.concatenate([tracked, self._found]))
        self._searched_s[due] = time_s
        columns = due.repeat(self._cell_px)[: self._half[0]]
        np.copyto(self._reference, current, where=columns[:, None])
        shown = np.convolve(due, np.ones(3))[1:-1] > 0
        # In pairs, since a back end prepares itself anew for each width.
        shown = np.logical_or.reduceat(shown, range(0, len(due), 2)).repeat(2)[: len(due)]
        runs = np.flatnonzero(np.diff(shown, prepend=False, append=False)).reshape(-1, 2)
        return [self._part(first, end) for first, end in runs.tolist()]

    def record(self, found: Sequence[Ships]) -> None:
        self._found = Ships.concatenate([Ships.of(), *found]).boxes

    def _by_cell(self, values: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(values.max(0), self._starts)

    def _touched(self, boxes: Floats) -> Flags:
        _, top, _, bottom = self.tile.window.box
        boxes = boxes[(boxes[:, 1] < bottom) & (boxes[:, 3] > top)]
        inside = (boxes[:, [0]] < self._borders[1:]) & (boxes[:, [2]] > self._borders[:-1])
        return np.asarray(inside.any(0), bool)

    def _part(self, first: int, end: int) -> Tile:
        window, (width, height) = self.tile.window, self.tile.size
        left, right = self._borders[[first, end]].tolist()
        end_px = width if end == len(self._starts) else 2 * end * self._cell_px
        part = Window(left, window.top, max(right - left, 1), window.height)
        return replace(self.tile, window=part, size=(end_px - 2 * first * self._cell_px, height))


def make_bands(size: Size, detector: Detector, masks: Sequence[Floats]) -> list[Band]:
    """Those that are not wholly masked."""
    # A detector that resizes its input would shrink a long band; it gets whole squares.
    whole = detector.sampling == "whole"
    band_px = (detector.reach_px,) * 2 if whole else _BAND_PX
    zoom = min(max(_DETAIL_PX / max(size), 1), 2)
    width_px = min(size[0] * zoom, band_px[0])
    height_px = band_px[0] * band_px[1] / width_px // 32 * 32
    columns = spans(size[0], width_px / zoom, min(4 * _OVERLAP_PX, width_px / 3) / zoom, 2)
    rows = spans(size[1], height_px / zoom, _OVERLAP_PX / zoom, 2)
    tiles = (Tile.of(0, x, y, (zoom, zoom)) for x in columns for y in rows)
    bands = (Band(tile, masks, in_parts=not whole) for tile in tiles)
    return [band for band in bands if not band.is_masked]
