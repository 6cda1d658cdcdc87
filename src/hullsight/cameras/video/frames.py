"""What a source gives the tracker: frames, and notices of the times without any."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial

import cv2
import numpy as np

from hullsight.core.geometry import Pixels

Size = tuple[int, int]

# How far back a playlist may start.
MAX_REPLAY_S = 60.0


@dataclass(frozen=True)
class Moment:
    """`time_s` counts from the source's start, and `utc_s`, where it is known, from 1970."""

    time_s: float
    utc_s: float | None

    @property
    def times(self) -> "Moment":
        """The times alone, to be kept without keeping a frame's pixels."""
        return Moment(self.time_s, self.utc_s)


@dataclass(frozen=True)
class Frame(Moment):
    """`number` counts from 1. Boxes that come without a video have no `size` and no pixels.

    `pixel_aspect` is a pixel's width over its height, which is not 1 in anamorphic video.
    `stamp_s` is the stream's own timestamp, if a restart may play the frame again, as with HLS.
    """

    number: int
    size: Size | None = None
    convert: Callable[[], Pixels] | None = None
    pixel_aspect: float = 1
    stamp_s: float | None = None
    _halvings: list[Pixels] = field(default_factory=list, init=False, repr=False, compare=False)

    @property
    def pixels(self) -> Pixels | None:
        """Upright RGB. Made on demand, since most frames are never looked at."""
        if self.convert and not self._halvings:
            self._halvings.append(self.convert())
        return self._halvings[0] if self._halvings else None

    @property
    def square(self) -> "Frame":
        """The frame as a player shows it, stretched to square pixels."""
        return self if self.pixel_aspect == 1 else self._stretched

    @property
    def square_scale(self) -> tuple[float, float]:
        return max(self.pixel_aspect, 1), max(1 / self.pixel_aspect, 1)

    @cached_property
    def _stretched(self) -> "Frame":
        assert self.size and self.convert
        x, y = self.square_scale
        size = round(self.size[0] * x), round(self.size[1] * y)
        convert = partial(_resized, self.convert, size)
        return Frame(self.time_s, self.utc_s, self.number, size, convert)

    def shrunk(self, size: Size) -> Pixels:
        """By halves and then bilinearly, which is many times quicker than averaging at once."""
        assert self.pixels is not None
        halvings = self._halvings
        while halvings[-1].shape[1] >= 2 * size[0] and halvings[-1].shape[0] >= 2 * size[1]:
            height, width = halvings[-1].shape[:2]
            halvings.append(
                np.asarray(cv2.resize(halvings[-1], (width // 2, height // 2)), np.uint8)
            )
        nearest = next((one for one in halvings[::-1] if one.shape[1] >= size[0]), halvings[0])
        return np.asarray(cv2.resize(nearest, size), np.uint8)


def _resized(convert: Callable[[], Pixels], size: Size) -> Pixels:
    return np.asarray(cv2.resize(convert(), size), np.uint8)


@dataclass(frozen=True)
class Notice(Moment):
    """Something that happened to a live source; without a `kind`, just the clock moving on."""

    kind: str | None = None
    detail: str | None = None
    duration_s: float | None = None
