"""One track against the camera file's lines and zones."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely

from hullsight.cameras.camera_file import CameraFile
from hullsight.cameras.geometry.projection import waterline
from hullsight.cameras.tracking.checkpoint import Checkpoint
from hullsight.core.geometry import Floats, box_sides

# A ship must get this far past a line, or one moored on it would cross with every jitter.
_MARGIN_PX, _MARGIN_FRACTION = 2.0, 0.12


class Passage(NamedTuple):
    event: str
    place: str
    direction: str


def _footing(box: Floats) -> tuple[Floats, Floats]:
    """The point that is followed, and its margins."""
    return waterline(box), _MARGIN_PX + _MARGIN_FRACTION * box_sides(box)


class LineCounter:
    """Follows the middle of the waterline, in the camera file's pixels."""

    def __init__(self, file: CameraFile) -> None:
        self._file = file
        self._last_clear: dict[str, Floats] = {}
        self._inside: dict[str, bool] = {}
        self._box = np.zeros(0)
        self._is_restored = False

    def advance(self, box: Floats) -> list[Passage]:
        redrawn = self._redrawn() if self._is_restored else []
        self._box, self._is_restored = box, False
        return [*redrawn, *self._crossed(*_footing(box)), *self._moved_in_or_out(*_footing(box))]

    def exits(self) -> list[Passage]:
        return [Passage("exit", name, "lost") for name, inside in self._inside.items() if inside]

    def checkpoint(self) -> Checkpoint:
        points = {name: point.tolist() for name, point in self._last_clear.items()}
        return {"lines": points, "zones": dict(self._inside), "box": self._box.tolist()}

    def restore(self, stored: Checkpoint, scale: Floats) -> None:
        """The lines, the zones and the image's size may have been edited since."""
        lines = stored["lines"].items()
        self._last_clear = {k: v * scale[:2] for k, v in lines if k in self._file.lines}
        self._inside = dict(stored["zones"])
        if stored["box"]:
            self._box, self._is_restored = stored["box"] * scale, True

    def _redrawn(self) -> list[Passage]:
        """A zone that has moved over a ship, or away from it, is no passage in or out."""
        removed = [one for one in self.exits() if one.place not in self._file.zones]
        self._inside = {k: v for k, v in self._inside.items() if k in self._file.zones}
        return removed + [
            one._replace(direction="appeared" if one.event == "entry" else "lost")
            for one in self._moved_in_or_out(*_footing(self._box))
        ]

    def _crossed(self, point: Floats, margins: Floats) -> Iterator[Passage]:
        for name, line in self._file.lines.items():
            start, end = np.array(line.points)
            normal = np.array([end[1] - start[1], start[0] - end[0]])
            axis = int(abs(normal[1]) > abs(normal[0]))
            normal *= np.sign(normal[axis])
            distance = (point - start) @ normal
            if abs(distance) < np.abs(normal) @ margins:
                continue
            beyond = bool(distance > 0)
            before, self._last_clear[name] = self._last_clear.get(name, point), point
            if beyond != ((before - start) @ normal > 0) and shapely.intersects(
                *shapely.linestrings([[before, point], line.points])
            ):
                names = (
                    line.directions or (("left_to_right", "right_to_left"), ("down", "up"))[axis]
                )
                yield Passage("crossing", name, names[not beyond])

    def _moved_in_or_out(self, point: Floats, margins: Floats) -> Iterator[Passage]:
        around = shapely.box(*(point - margins), *(point + margins))
        for name, corners in self._file.zones.items():
            zone = shapely.Polygon(corners)
            inside = bool(shapely.contains_xy(zone, *point))
            if name not in self._inside:
                self._inside[name] = inside
                if inside:
                    yield Passage("entry", name, "appeared")
            # It enters at once, since a zone may be thinner than the margin, but leaves by it.
            elif inside and not self._inside[name]:
                self._inside[name] = True
                yield Passage("entry", name, "in")
            elif self._inside[name] and not zone.intersects(around):
                self._inside[name] = False
                yield Passage("exit", name, "out")
