"""What a source gives the tracker: frames, and word of the times without any."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from hullsight.geometry import Pixels

Size = tuple[int, int]


@dataclass(frozen=True)
class Moment:
    """`time_s` counts from the source's start, and `utc_s`, where it is known, from 1970."""

    time_s: float
    utc_s: float | None


@dataclass(frozen=True)
class Frame(Moment):
    """`number` counts from 1. Boxes that come without a video have no `size` and no pixels."""

    number: int
    size: Size | None = None
    convert: Callable[[], Pixels] | None = None

    @cached_property
    def pixels(self) -> Pixels | None:
        """Upright RGB. Made on demand, since most frames are never looked at."""
        return self.convert() if self.convert else None


@dataclass(frozen=True)
class Notice(Moment):
    """Something that happened to a live source; without a `kind`, just the clock moving on."""

    kind: str | None = None
    detail: str | None = None
    duration_s: float | None = None
