"""Where in an HLS stream the last event was. A restart begins in the past, and must skip that."""

import time
from contextlib import suppress
from pathlib import Path

from hullsight.cameras.records import Step
from hullsight.cameras.video.frames import MAX_REPLAY_S
from hullsight.util.files import write_text


class Bookmark:
    """A hidden file beside an output."""

    def __init__(self, output: Path) -> None:
        self._path = output.with_name(f".{output.name}.bookmark")

    def read(self) -> float | None:
        with suppress(OSError, ValueError):
            if time.time() - self._path.stat().st_mtime < MAX_REPLAY_S:
                return float(self._path.read_text())
        return None

    def write(self, step: Step) -> None:
        if step.events and step.frame and step.frame.stamp_s is not None:
            write_text(self._path, repr(step.frame.stamp_s))

    def close(self) -> None:
        pass
