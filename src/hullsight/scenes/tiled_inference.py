"""Finding every ship in a scene, a tile at a time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from hullsight.core import geometry
from hullsight.core.geometry import Flags, Floats, Pixels
from hullsight.core.ships import Ships
from hullsight.imagery.scene import Scene, Window
from hullsight.inference.detector import FP32_BYTES_A_PIXEL, Detector, metadata_of, times_odds
from hullsight.inference.second_look import MIN_CANDIDATE_SCORE, look_again
from hullsight.scenes.alignment import Grid, brightest_spot
from hullsight.scenes.merging import WHOLE_SCORE_FRACTION, merge
from hullsight.scenes.screening import candidate_windows, standing_out
from hullsight.scenes.tiling import DEFAULT_TILE_PX, Tile, Tiling
from hullsight.util.parallel import parallel_map

# A raster that is enlarged this much is coarse: it is screened, and its scores are calibrated.
_COARSE_FROM = 1.5
_EDGE_PX, _TILES_AHEAD = 4, 16
# For the network's buffers, so that a scene is searched in under 1.5 GB.
_BYTES_AT_ONCE = FP32_BYTES_A_PIXEL * DEFAULT_TILE_PX**2


def find_ships(scene: Scene, detector: Detector, min_score: float) -> Ships:
    tiles = tiles_of(scene, detector)
    return combine(scene, tiles, search_tiles(scene, tiles, detector, min_score), min_score)


def tiles_of(scene: Scene, detector: Detector, tile_px: int | None = None) -> list[Tile]:
    """Those that touch the scene's region."""
    tiling = Tiling(detector.reach_px, detector.sampling, tile_px)
    tiles = (
        tile.moved(window.left, window.top)
        for window in scene.windows
        for tile in tiling.tiles(window.width, window.height, scene.pixel_size_m)
    )
    return [tile for tile in tiles if scene.touches_region(tile.window)]


def search_tiles(
    scene: Scene,
    tiles: Sequence[Tile],
    detector: Detector,
    min_score: float,
    wrapper: Callable[[Tile, Callable[[], Ships]], Ships] = lambda _, search: search(),
) -> list[Ships]:
    """Each tile's ships, several tiles at once where memory allows.

    `wrapper` gets each tile with its search, and may cache or count it.
    """

    def search(index: int) -> Ships:
        return wrapper(tiles[index], partial(_search, scene, tiles[index], detector, min_score))

    areas = [math.prod(tile.size) for tile in tiles] or [1]
    at_once = _BYTES_AT_ONCE // getattr(detector, "bytes_a_pixel", FP32_BYTES_A_PIXEL)
    workers = min(at_once, sum(areas) // 2) // max(areas) if detector.thread_safe else 1
    # Row by row over all scales, so that a raster's blocks are still cached for the coarser ones.
    order = sorted(range(len(tiles)), key=lambda index: tiles[index].window.box[3])
    found = dict(zip(order, parallel_map(search, order, workers, _TILES_AHEAD), strict=True))
    return [found[index] for index in range(len(tiles))]


def combine(scene: Scene, tiles: Sequence[Tile], found: Sequence[Ships], min_score: float) -> Ships:
    """Merges what was found in each tile."""
    if not any(map(len, found)):
        return Ships.of()
    levels = np.repeat([tile.level for tile in tiles], [len(ships) for ships in found])
    cut = [_cut(ships.boxes, tile) for tile, ships in zip(tiles, found, strict=True)]
    ships = Ships.concatenate(found)
    if len(tiles) > 1:
        ships = merge(ships, levels, np.concatenate(cut))
    ships = ships[ships.scores >= min_score]
    return replace(ships, boxes=ships.boxes.clip(0, [scene.width, scene.height] * 2))


def _search(scene: Scene, tile: Tile, detector: Detector, min_score: float) -> Ships:
    """The ships that this tile answers for, in the scene's pixels."""
    # Looking lower at coarse scales makes merging the same whatever the threshold.
    min_score *= WHOLE_SCORE_FRACTION**tile.level
    coarse, own = _is_coarse(scene, tile), metadata_of(detector)
    gain = own.coarse_gain if coarse and own else 1
    ships = _detect(scene, tile, detector, times_odds(min_score, 1 / gain), coarse=coarse)
    if not len(ships):
        return ships
    ships = replace(ships, scores=times_odds(ships.scores, gain))
    return ships[geometry.box_sides(ships.boxes).max(1) >= tile.smallest_ship_px]


def _is_coarse(scene: Scene, tile: Tile) -> bool:
    return min(tile.scale) >= _COARSE_FROM and bool(scene.georeference or scene.stated_pixel_m)


class _Prepared(NamedTuple):
    """A tile as the detector sees it, and the windows of it that are worth a search.

    A point of `pixels` lies at `point * step + corner` in the scene.
    """

    pixels: Pixels
    windows: list[Window]
    step: Floats
    corner: Floats


def _detect(
    scene: Scene, tile: Tile, detector: Detector, min_score: float, *, coarse: bool
) -> Ships:
    """The ships on data in the tile's core, in the scene's pixels."""
    window, own = tile.window, metadata_of(detector)
    screened = coarse and own is not None
    picture = scene.read(window, (window.width, window.height) if screened else tile.size)
    pixels, valid = scene.exposed(picture) if own and own.auto_exposure else picture
    if pixels[0].min() == pixels[0].max() and np.ptp(pixels) == 0:
        return Ships.of()
    if (prepared := (_screened if screened else _whole)(pixels, tile)) is None:
        return Ships.of()
    pixels, windows, step, corner = prepared
    twice = own and own.second_look and not (tile.level or scene.is_frame)
    floor = min(min_score, MIN_CANDIDATE_SCORE) if twice else min_score
    found = [
        detector.find(pixels[top:bottom, left:right], floor).mapped((1, 1), (left, top))
        for left, top, right, bottom in (one.box for one in windows)
    ]
    if not len(ships := Ships.concatenate(found)):
        return ships
    ships = ships[_answers_for(tile, ships.mapped(step, corner).boxes, valid)]
    return (look_again(pixels, ships, detector) if twice else ships).mapped(step, corner)


def _whole(pixels: Pixels, tile: Tile) -> _Prepared:
    step = np.divide((tile.window.width, tile.window.height), tile.size)
    return _Prepared(pixels, [Window(0, 0, *tile.size)], step, np.array(tile.window.box[:2], float))


def _screened(pixels: Pixels, tile: Tile) -> _Prepared | None:
    """From the sensor's own pixels. None if nothing stands out in them."""
    if (contrast := standing_out(pixels)) is None:
        return None
    # Rounded, since the ground size of a pixel depends a little on where it is measured.
    grid = Grid.through(brightest_spot(pixels), np.round(tile.scale, 2), pixels)
    windows, corner = candidate_windows(contrast, grid), grid.corner + tile.window.box[:2]
    return _Prepared(grid.resampled(pixels), windows, 1 / grid.scale, corner)


def _answers_for(tile: Tile, boxes: Floats, valid: Flags | None) -> Flags:
    """`valid` covers the tile's window, at any scale."""
    centres, window = geometry.box_centres(boxes), tile.window
    owned = np.asarray(((centres >= tile.core[:2]) & (centres < tile.core[2:])).all(1), bool)
    if valid is not None:
        scale = np.divide(valid.shape[::-1], (window.width, window.height))
        owned &= _on_data((boxes - window.box[:2] * 2) * np.tile(scale, 2), valid)
    return owned


def _cut(boxes: Floats, tile: Tile) -> Flags:
    margins = (boxes - tile.window.box) * [1, 1, -1, -1]
    has_neighbour = np.isfinite(tile.core)
    touching = (margins < _EDGE_PX * tile.window.width / tile.size[0]) & has_neighbour
    return np.asarray(touching.any(1), bool)


def _on_data(boxes: Floats, valid: Flags) -> Flags:
    """Whether most of each box is data. Its centre alone may be a burnt-out pixel."""
    steps = np.linspace(0.1, 0.9, 5)
    x, y = (
        (boxes[:, [axis]] + geometry.box_sides(boxes)[:, [axis]] * steps).astype(int).clip(0, last)
        for axis, last in enumerate((valid.shape[1] - 1, valid.shape[0] - 1))
    )
    mostly: Flags = valid[y[:, :, None], x[:, None, :]].mean((1, 2)) > 0.5
    return mostly
