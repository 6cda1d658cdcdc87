"""At which scales a scene is searched, and how each scale is cut into tiles.

A network knows ships up to about the size of its training images: its reach. Each scale answers
for the ships too large for the one before. Tiles overlap by the reach, so a ship lies whole in
the tile whose core holds its centre.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from hullsight.core.errors import InputError
from hullsight.imagery.scene import Window
from hullsight.models.metadata import Feeding

DEFAULT_TILE_PX = 1728
_LONGEST_SHIP_M = 460
# Finer pixels add time and no ships. Coarser ones are enlarged, since the finest stride is 8 px.
_FINEST_PIXEL_M, _COARSEST_PIXEL_M = 0.25, 3.0
_MAX_ENLARGEMENT = 3.0
_MAX_SCALE_STEP = 4.0
REACH_TOLERANCE = 1.15
# Neighbouring scales share the sizes from this part of the finer one's reach upwards.
HANDOVER = 0.6
# Two tiles may each put a ship's centre just on the other's side of their border.
_CORE_SLACK_PX = 16
_LARGEST_FITTED_PX = 2048


class Span(NamedTuple):
    """A tile along one axis."""

    start: int
    length: int
    core_start: float
    core_end: float


class Core(NamedTuple):
    """A tile answers for the ships whose centres lie in here. It is infinite at a scene's edge."""

    left: float
    top: float
    right: float
    bottom: float


EVERYWHERE = Core(-math.inf, -math.inf, math.inf, math.inf)


@dataclass(frozen=True)
class Tile:
    """`core` and `smallest_ship_px` are in the scene's pixels.

    `size` is what the detector sees: the window times `scale`, rounded.
    """

    level: int
    window: Window
    size: tuple[int, int]
    core: Core
    smallest_ship_px: float
    scale: tuple[float, float]

    @classmethod
    def of(
        cls, level: int, x: Span, y: Span, scale: tuple[float, float], smallest_ship_px: float = 0
    ) -> Self:
        size = max(round(x.length * scale[0]), 1), max(round(y.length * scale[1]), 1)
        core = Core(x.core_start, y.core_start, x.core_end, y.core_end)
        window = Window(x.start, y.start, x.length, y.length)
        return cls(level, window, size, core, smallest_ship_px, scale)

    def moved(self, x: int, y: int) -> Self:
        left, top, right, bottom = self.core
        window = replace(self.window, left=self.window.left + x, top=self.window.top + y)
        return replace(self, window=window, core=Core(left + x, top + y, right + x, bottom + y))


@dataclass(frozen=True)
class Tiling:
    reach_px: int
    sampling: Feeding = "crop"
    tile_px: int | None = None

    def __post_init__(self) -> None:
        if self.tile_px is not None and self.tile_px < 1.5 * self._overlap_px:
            raise InputError(f"`tile` must be at least {math.ceil(1.5 * self._overlap_px)} px")

    @property
    def _overlap_px(self) -> int:
        """A detector that takes images whole gets tiles of its own size, a third overlapping."""
        return self.reach_px // 3 if self.sampling == "whole" else self.reach_px

    def finest_scale(
        self, width: int, height: int, pixel_m: tuple[float, float] | None
    ) -> tuple[float, float]:
        """Working pixels for each of the scene's, across and down. Training uses it too."""
        if pixel_m is not None:
            finest = min(pixel_m)
            wanted = min(max(finest, _FINEST_PIXEL_M), _COARSEST_PIXEL_M)
            working_m = max(wanted, finest / _MAX_ENLARGEMENT)
            across, down = (side / working_m for side in pixel_m)
            # Not worth resampling for the few per cent by which a projection distorts.
            return (1, 1) if abs(across - 1) < 0.03 and abs(down - 1) < 0.03 else (across, down)
        if self.sampling == "fit" and max(width, height) <= _LARGEST_FITTED_PX:
            return (self.reach_px / max(width, height),) * 2
        return 1, 1

    def tiles(self, width: int, height: int, pixel_m: tuple[float, float] | None) -> list[Tile]:
        as_it_is = pixel_m is None and not self.tile_px and max(width, height) <= _LARGEST_FITTED_PX
        if self.sampling == "whole" and as_it_is:
            return [Tile(0, Window(0, 0, width, height), (width, height), EVERYWHERE, 0, (1, 1))]
        across, down = self.finest_scale(width, height, pixel_m)
        longest_px = max(width * across, height * down)
        if pixel_m is not None:
            longest_px = min(longest_px, _LONGEST_SHIP_M / pixel_m[0] * across)
        excess = longest_px / self._overlap_px
        coarser = math.ceil(math.log(excess, _MAX_SCALE_STEP)) if excess > REACH_TOLERANCE else 0
        tiles, smallest_px = [], 0.0
        for level in range(coarser + 1):
            factor = excess ** (-level / coarser) if level else 1
            scale = across * factor, down * factor
            overlap_px = min(self._overlap_px, longest_px * factor + 2 * _CORE_SLACK_PX)
            tiles += [
                Tile.of(level, x, y, scale, smallest_px)
                for y in self._spans(height, scale[1], overlap_px)
                for x in self._spans(width, scale[0], overlap_px)
            ]
            smallest_px = HANDOVER * self._overlap_px / max(scale)
        return tiles

    def _spans(self, extent: int, scale: float, overlap_px: float) -> list[Span]:
        usual_px = (
            self.reach_px if self.sampling == "whole" else max(DEFAULT_TILE_PX, 2 * self.reach_px)
        )
        tile_px = self.tile_px or usual_px
        # A detector that takes images whole would enlarge a smaller tile.
        full = self.sampling == "whole"
        return spans(extent, tile_px / scale, overlap_px / scale, _CORE_SLACK_PX / scale, full=full)


def spans(
    extent: int, longest: float, overlap: float, slack: float, *, full: bool = False
) -> list[Span]:
    """The fewest equal, overlapping stretches that cover one axis: the shortest, or `full` ones."""
    count = 1 if extent <= longest + 0.5 else math.ceil((extent - overlap) / (longest - overlap))
    length = min(math.ceil((extent + (count - 1) * overlap) / count), extent)
    if full and count > 1:
        length = max(length, int(longest))
        overlap = (count * length - extent) / (count - 1)
    found = []
    for index in range(count):
        start = round(index * (extent - length) / max(count - 1, 1))
        low = start + overlap / 2 - slack if index else -math.inf
        high = start + length - overlap / 2 + slack if index < count - 1 else math.inf
        found.append(Span(start, length, low, high))
    return found
