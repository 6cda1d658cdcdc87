"""Handing each step to the writers, and rolling live files over daily."""

from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Protocol

from hullsight.cameras.records import Step, Tracking
from hullsight.core.errors import OutputError
from hullsight.outputs.targets import check_suffix, is_in_input_folder, locked, refuse_inputs
from hullsight.outputs.tracks.bookmark import Bookmark
from hullsight.outputs.tracks.tables import TABLES
from hullsight.outputs.tracks.text import TextWriter
from hullsight.outputs.tracks.webhook import Webhook
from hullsight.util.files import write_errors

MOVIE = ".mp4"
_MAX_LIVE_SUMMARIES = 1000


class Writer(Protocol):
    def write(self, step: Step) -> None: ...

    def close(self) -> None: ...


def check_outputs(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    for output in outputs:
        check_suffix(output, (*TABLES, MOVIE))
    files, taken = _files_of(outputs), set[Path]()
    refuse_inputs(files, inputs)
    for file in files:
        if file.resolve() in taken:
            raise OutputError(f"{file}: is named twice; write to another name")
        if is_in_input_folder(file, inputs):
            raise OutputError(f"{file}: is inside an input folder; write it elsewhere")
        taken.add(file.resolve())


def record(
    steps: Iterable[Step],
    outputs: Sequence[Path],
    webhook: Webhook | None = None,
    *,
    live: bool = False,
) -> Tracking:
    """No output changes until all are locked and writable, and the first step has come."""
    result = Tracking(deque(maxlen=_MAX_LIVE_SUMMARIES if live else None))
    with locked(files := _files_of(outputs)), ExitStack() as opened:
        for file in files:
            with write_errors(file):
                if file.exists():  # otherwise the lock has shown that it can be made
                    file.open("rb+").close()
        for output in outputs if live else ():
            TextWriter.recover(output)
        writers: list[Writer] = [_Files(outputs, live=live), *filter(None, [webhook])]
        writers += map(Bookmark, outputs[:1])
        for writer in writers:
            opened.callback(writer.close)
        for step in steps:
            result.add(step)
            for writer in writers:
                writer.write(step)
    return result


class _Files:
    def __init__(self, outputs: Sequence[Path], *, live: bool) -> None:
        self._outputs, self._live = outputs, live
        self._opened = ExitStack()
        self._writers: list[Writer] = []
        self._day: date | None = None

    def write(self, step: Step) -> None:
        now = datetime.fromtimestamp(step.moment.utc_s or 0, UTC)
        if self._day is None or (self._live and now.date() > self._day):
            self.close()
            self._day = now.date()
            self._writers = [
                self._opened.enter_context(closing(self._open(output, now)))
                for output in self._outputs
            ]
        for writer in self._writers:
            writer.write(step)

    def close(self) -> None:
        self._opened.close()

    def _open(self, output: Path, now: datetime) -> Writer:
        if output.suffix.lower() != MOVIE:
            return TextWriter(output, now.date() if self._live else None)
        from hullsight.outputs.tracks.video import MovieWriter  # needs the video extra

        # A movie cannot be continued, so each start has its own.
        dated = output.with_stem(f"{output.stem}.{now:%Y-%m-%dT%H%M%S}") if self._live else output
        return MovieWriter(dated, live=self._live)


def _files_of(outputs: Sequence[Path]) -> list[Path]:
    return [
        file
        for output in outputs
        for file in [one.path(output) for one in TABLES.get(output.suffix.lower(), ())] or [output]
    ]
