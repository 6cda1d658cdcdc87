"""Seeing near and distant ships in a large frame, in real time.

Each pass looks at the whole frame, shrunk, and at one band of it in full detail. Distant ships
gather along the horizon, so the bands that hold small tracks get most of the turns, and the
others are swept for newcomers. A still smaller view, for ships that fill much of the frame, is
added when one may be there.
"""

import math
from collections.abc import Generator, Iterable
from dataclasses import replace
from functools import lru_cache

import numpy as np
import shapely

from hullsight.cameras.bands import Band, make_bands
from hullsight.cameras.camera_file import CameraFile, Point
from hullsight.cameras.video.frames import Frame, Size
from hullsight.cameras.video.sampling import FrameSampler
from hullsight.core import geometry
from hullsight.core.geometry import Floats
from hullsight.core.ships import Ships
from hullsight.imagery.scene import ArrayScene, Picture, Window, resized
from hullsight.inference.detector import Detector
from hullsight.scenes.merging import WHOLE_SCORE_FRACTION
from hullsight.scenes.tiled_inference import combine, search_tiles
from hullsight.scenes.tiling import EVERYWHERE, HANDOVER, REACH_TOLERANCE, Core, Tile
from hullsight.util.parallel import on_cores, parallel_map, thread_count

_OVERVIEW_PX = 640
# How far the overview reaches into the masks. The smaller overview, which is never cropped,
# answers for the ships that stand out further.
_MASK_MARGIN_PX = 64
# The smaller overview is searched at least this often, in case the other sees nothing of a ship.
_SMALLER_EVERY_S = 2
_BUSY_WEIGHT = 12
# A slice of a ship has this much of its area inside the ship's box, and this much of that width.
_SLICE_FRACTION = 0.75
_STREAMS, _FRAMES_AHEAD = 2, 6

_Masks = tuple[tuple[Point, ...], ...]
_Search = tuple[list[Tile], list[Ships]]


class Scanner:
    """Without `distant`, it looks at no band.

    The masks of `camera`, which may be replaced between passes, are not searched.
    """

    def __init__(
        self,
        detector: Detector,
        min_score: float,
        *,
        distant: bool = True,
        camera: CameraFile | None = None,
    ) -> None:
        self._detector, self._min_score, self._distant = detector, min_score, distant
        self.camera = camera or CameraFile()
        self._first_size: Size | None = None
        self._layout: tuple[Size, _Masks] | None = None
        self._bands: list[Band] = []
        self._waited = np.zeros(0)
        self._smaller_s = -math.inf
        self._previews: dict[int, _Search] = {}

    def reading_ahead(
        self, frames: Iterable[Frame], rate_hz: float
    ) -> Generator[Frame, None, None]:
        """A file's frames. Overviews do not depend on the tracks, so they are made in advance."""
        sampler = FrameSampler(rate_hz)

        def preview(turn: tuple[Frame, bool]) -> Frame:
            frame, due = turn
            if due:
                self._previews[frame.number] = self._overview(frame)
            return frame

        turns = ((self._noted(frame), sampler.takes(frame.time_s)) for frame in frames)
        return parallel_map(
            preview, turns, _STREAMS if self._detector.thread_safe else 1, _FRAMES_AHEAD
        )

    def scan(self, frame: Frame, tracked: Floats) -> Ships:
        """Boxes are in the stored pixels, while the detector sees anamorphic video unsqueezed."""
        (x, y), scene = frame.square_scale, _FrameScene(self._noted(frame).square)
        tracked, preview = tracked * [x, y, x, y], self._previews.pop(frame.number, None)
        cores = max(thread_count() // _STREAMS, 1) if preview else thread_count()

        def search(tiles: list[Tile]) -> list[Ships]:
            with on_cores(cores):
                return search_tiles(scene, tiles, self._detector, self._min_score)

        tiles, found = preview or self._overview(frame)
        is_due = abs(frame.time_s - self._smaller_s) >= _SMALLER_EVERY_S
        if (skipped := tiles[len(found) :]) and (is_due or _may_need(skipped[0], tracked)):
            found = found + search(skipped)
        if len(found) > 1:
            self._smaller_s = frame.time_s
        tiles = tiles[: len(found)]
        if self._distant and (band := self._next_band(scene, tracked)):
            parts = band.due_tiles(scene, frame.time_s, tracked)
            band.record(seen := search(parts))
            small = [ships[band.is_small(ships.boxes)] for ships in seen]
            tiles, found = [*parts, *tiles], [*small, *found]
        ships = _without_slices(combine(scene, tiles, found, self._min_score))
        return ships.mapped((1 / x, 1 / y), (0, 0))

    def _noted(self, frame: Frame) -> Frame:
        """A camera file that states no image size is in the first frame's pixels."""
        self._first_size = self._first_size or frame.size
        return frame

    def _overview(self, frame: Frame) -> _Search:
        """The overviews, and the ships of the first or of both."""
        scene = _FrameScene(frame.square)
        tiles = _overviews(*self._layout_of(scene), self._detector.reach_px)
        found = search_tiles(scene, tiles[:1], self._detector, self._min_score)
        if len(tiles) > 1 and _may_need(tiles[1], found[0].boxes):
            found += search_tiles(scene, tiles[1:], self._detector, self._min_score)
        return tiles, found

    def _layout_of(self, scene: "_FrameScene") -> tuple[Size, _Masks]:
        """The size of the frame as the detector sees it, and the masks in those pixels."""
        camera, size = self.camera, (scene.width, scene.height)
        width, height = self._first_size or size
        x, y = size[0] / (camera.image_width or width), size[1] / (camera.image_height or height)
        return size, tuple(tuple((a * x, b * y) for a, b in one) for one in camera.masks.values())

    def _next_band(self, scene: "_FrameScene", tracked: Floats) -> Band | None:
        if self._layout != (layout := self._layout_of(scene)):
            self._layout, (size, masks) = layout, layout
            self._bands = make_bands(size, self._detector, list(map(np.array, masks)))
            self._waited = np.zeros(len(self._bands))
        if not self._bands:
            return None
        self._waited += [_BUSY_WEIGHT if band.is_busy(tracked) else 1 for band in self._bands]
        chosen = int(self._waited.argmax())
        self._waited[chosen] = 0
        return self._bands[chosen]


class _FrameScene(ArrayScene):
    is_frame = True

    def __init__(self, frame: Frame) -> None:
        assert frame.pixels is not None
        super().__init__(frame.pixels)
        self._frame = frame

    def read(self, window: Window, size: Size) -> Picture:
        if size[1] >= window.height:
            return super().read(window, size)
        scale = np.divide(size, (window.width, window.height))
        width, height = (scale * (self.width, self.height)).round().astype(int).tolist()
        left, top, right, bottom = (np.tile(scale, 2) * window.box).round().astype(int)
        return resized(Picture(self._frame.shrunk((width, height))[top:bottom, left:right]), size)


def _without_slices(ships: Ships) -> Ships:
    """One view may box a whole ship and another only its hull, which overlap too little for NMS."""
    boxes, areas = ships.boxes, geometry.box_areas(ships.boxes)
    widths = geometry.box_sides(boxes)[:, 0]
    inside = geometry.box_intersections(boxes[:, None], boxes) >= _SLICE_FRACTION * areas[:, None]
    is_slice = inside & (widths[:, None] >= _SLICE_FRACTION * widths) & (areas[:, None] < areas)
    # A doubtful box around a sure one replaces nothing.
    is_slice &= ships.scores >= WHOLE_SCORE_FRACTION * ships.scores[:, None]
    scores = np.maximum(ships.scores, (is_slice * ships.scores[:, None]).max(0, initial=0))
    return replace(ships, scores=scores)[np.flatnonzero(~is_slice.any(1))]


def _may_need(smaller: Tile, boxes: Floats) -> bool:
    """Whether a box may be part of a ship that the smaller overview answers for."""
    return bool((geometry.box_sides(boxes) >= smaller.smallest_ship_px / 2).any())


@lru_cache(32)
def _overviews(size: Size, masks: _Masks, reach_px: int) -> list[Tile]:
    """The frame at the overview's size and, for ships beyond the reach there, smaller still."""
    frame = Window(0, 0, *size)
    unmasked = shapely.box(*frame.box) - shapely.union_all(list(map(shapely.Polygon, masks)))
    if unmasked.is_empty:
        return []
    scale = min(max(_OVERVIEW_PX, reach_px) / max(size), 1)
    if scale * max(size) <= REACH_TOLERANCE * reach_px:
        return [_shrunk(1, frame, scale)]
    margin_px = _MASK_MARGIN_PX / scale
    box = (unmasked.bounds + margin_px * np.array([-1, -1, 1, 1])).clip(0, size * 2)
    near, far = _shrunk(1, Window.around(box), scale), _shrunk(2, frame, reach_px / max(size))
    if near.window == frame:
        return [near, replace(far, smallest_ship_px=HANDOVER * reach_px / scale)]
    core = Core(*np.where(box == frame.box, EVERYWHERE, box).tolist())
    return [replace(near, core=core), replace(far, smallest_ship_px=margin_px)]


def _shrunk(level: int, window: Window, scale: float) -> Tile:
    size = max(round(window.width * scale), 1), max(round(window.height * scale), 1)
    return Tile(level, window, size, EVERYWHERE, 0, (scale, scale))
