import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import hullsight
from hullsight.cli.options import MODEL_HELP, Classes, Confidence, InferenceDevice
from hullsight.cli.table import format_table

if TYPE_CHECKING:
    from hullsight.cameras.records import Tracking

log = logging.getLogger(__name__)

_OUTPUT_HELP = "By extension: .csv, .jsonl, .txt (MOT), .geojson or .mp4. May be repeated."
_AIS_HELP = "A file, a folder, tcp://HOST:PORT or udp://HOST:PORT. May be repeated."
_FPS_HELP = "Frames taken each second: for time-lapse, and sources without timestamps."
_DISABLE_HELP = "A rule to switch off: birds, movers, static, growth, fragments or horizon."


def track(
    source: Annotated[
        str | None, typer.Argument(help="A video file, or an RTSP or HTTP URL.")
    ] = None,
    model: Annotated[str, typer.Option("--model", "-m", help=MODEL_HELP)] = "shore",
    output: Annotated[list[Path] | None, typer.Option("--output", "-o", help=_OUTPUT_HELP)] = None,
    camera: Annotated[
        Path | None, typer.Option(help="A camera file: pose, lines, zones, masks.")
    ] = None,
    ais: Annotated[list[str] | None, typer.Option(help=_AIS_HELP)] = None,
    time: Annotated[str | None, typer.Option(help="When a file's first frame was taken.")] = None,
    detections: Annotated[Path | None, typer.Option(help="Track this MOT file's boxes.")] = None,
    fps: Annotated[float | None, typer.Option(help=_FPS_HELP)] = None,
    rate: Annotated[
        float | None, typer.Option(help="Detector passes a second. Default: 5; 0 is every frame.")
    ] = None,
    distant: Annotated[
        bool, typer.Option(help="Search a band of each frame in full detail too.")
    ] = True,
    classes: Classes = None,
    conf: Confidence = None,
    disable: Annotated[list[str] | None, typer.Option(help=_DISABLE_HELP)] = None,
    webhook: Annotated[str | None, typer.Option(help="Post each event to this URL.")] = None,
    device: InferenceDevice = "auto",
) -> None:
    """Track, count and identify the ships in a video or a live stream."""
    with stop_on_signals() as stop:
        result = hullsight.track(
            source,
            model,
            output=output or (),
            camera=camera,
            ais=ais,
            time=time,
            detections=detections,
            fps=fps,
            rate=rate,
            distant=distant,
            classes=classes,
            conf=conf,
            disable=disable or (),
            webhook=webhook,
            stop=stop,
            device=device,
        )
    ending = "Stopped after" if stop.is_set() else "Tracked"
    log.info(
        "%s %.1f s with %d passes. Tracks: %d",
        ending,
        result.duration_s,
        result.passes,
        len(result.tracks),
    )
    if not output:
        _print(result)


@contextmanager
def stop_on_signals() -> Iterator[threading.Event]:
    """The first signal ends the run cleanly; a second one acts as it usually does."""
    stop = threading.Event()

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def handle(*_: object) -> None:
        stop.set()
        restore()

    usual = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        restore()


def _print(result: "Tracking") -> None:
    tracks = sorted(result.tracks, key=lambda row: row["track_id"] or 0)
    counts = [
        {"place": place, "direction": direction, "class": kind, "count": count}
        for (place, direction, kind), count in sorted(result.counts.items())
    ]
    tables = [format_table([{**row, "source": None} for row in tracks]), format_table(counts)]
    if any(tables):
        print("\n\n".join(filter(None, tables)))
