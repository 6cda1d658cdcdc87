"""`hullsight track`, and `hullsight eval --tracks`."""

import os
import threading
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from hullsight.ais.reading import check_readable
from hullsight.cameras.camera_file import CameraFile, read_camera_file
from hullsight.cameras.pipeline import TrackOptions, is_live, track_steps
from hullsight.cameras.records import Step, Tracking
from hullsight.core.errors import InputError
from hullsight.core.times import parse_time
from hullsight.evaluation.tracks import TrackScores, score_files
from hullsight.inference.detector import Detector
from hullsight.outputs.tracks.bookmark import Bookmark
from hullsight.outputs.tracks.recorder import MOVIE, check_outputs, record
from hullsight.outputs.tracks.webhook import Webhook
from hullsight.util.files import StrPath, as_paths, as_texts
from hullsight.util.redaction import is_url

_MAX_HZ = 1000
_POSE = "a camera file with a position or landmarks (`camera`)"


def track(
    source: StrPath | None = None,
    model: StrPath | Detector = "shore",
    *,
    output: StrPath | Sequence[StrPath] = (),
    camera: StrPath | None = None,
    ais: StrPath | Sequence[StrPath] | None = None,
    time: str | datetime | None = None,
    detections: StrPath | None = None,
    fps: float | None = None,
    rate: float | None = None,
    distant: bool = True,
    classes: str | None = None,
    conf: float | None = None,
    disable: str | Sequence[str] = (),
    webhook: str | None = None,
    stop: threading.Event | None = None,
    device: str = "auto",
) -> Tracking:
    """Tracks the ships in a video file or stream, and returns the summaries and counts.

    Args:
        source: A video file, or an RTSP or HTTP URL. It may be left out with `detections`.
        model: A bundled model's name, a model file or a loaded detector.
        output: Files to write, by suffix: .csv, .jsonl, .txt (MOT), .geojson or .mp4.
        camera: A camera file: pose, lines, zones and masks.
        ais: AIS files or folders, or feeds as tcp://HOST:PORT or udp://HOST:PORT.
        time: When a file's first frame was taken.
        detections: A MOT file whose boxes are tracked in place of the model's.
        fps: The frames taken each second. Needed without timestamps; it overrides them otherwise.
        rate: Detector passes a second: 5 by default, and 0 for every frame.
        distant: Whether each pass also searches a band of the frame in full detail.
        classes: The classes to keep, rename or merge, as in "cargo,small=sailing+small craft".
        conf: The score of a confident detection; by default the model's own.
        disable: Rules to switch off: birds, movers, static, growth, fragments or horizon.
        webhook: A URL to post each event to.
        stop: Ends the run cleanly once it is set.
        device: Where the model runs: "cpu", "cuda", or "auto" for CUDA wherever it works.

    Example:
        >>> from pathlib import Path
        >>> import hullsight
        >>> _ = Path("boxes.txt").write_text("".join(f"{n},-1,{n},5,40,20\\n" for n in range(8)))
        >>> [row["sightings"] for row in hullsight.track(detections="boxes.txt", fps=5).tracks]
        [8]
    """
    outputs, hook = as_paths(output), Webhook(webhook) if webhook else None
    options = _checked(
        source,
        model,
        camera,
        ais,
        time,
        detections,
        fps,
        rate,
        distant,
        classes,
        conf,
        disable,
        device,
    )
    inputs = [options.video, camera, detections, *options.ais]
    check_outputs(outputs, as_paths([one for one in inputs if one and not is_url(str(one))]))
    suffixes = {path.suffix.lower() for path in outputs}
    if MOVIE in suffixes and not options.video:
        raise InputError("an .mp4 output needs a video")
    if ".geojson" in suffixes and not options.camera.has_pose:
        raise InputError(f"a .geojson output needs {_POSE}")
    if options.live and outputs:
        options = replace(options, seen_stamp_s=Bookmark(outputs[0]).read())
    with closing(track_steps(options, stop)) as steps:
        return record(steps, outputs, hook, live=options.live)


def iter_track(
    source: StrPath | None = None,
    model: StrPath | Detector = "shore",
    *,
    stop: threading.Event | None = None,
    **options: Any,
) -> Generator[Step, None, None]:
    """Tracks as `track` does, and yields a step for each frame instead of writing files.

    A step has `rows`, `events`, `summaries`, `counts`, `ships` and `frame`. The last one closes the
    open tracks. Set `stop` to end with that step; leaving the loop early does without it.

    Args:
        source: A video file, or an RTSP or HTTP URL.
        model: A bundled model's name, a model file or a loaded detector.
        stop: Ends the iteration cleanly once it is set.
        **options: Any other argument of `track`, except `output` and `webhook`.

    Example:
        >>> from pathlib import Path
        >>> import hullsight
        >>> _ = Path("boxes.txt").write_text("".join(f"{n},-1,{n},5,40,20\\n" for n in range(4)))
        >>> for step in hullsight.iter_track(detections="boxes.txt", fps=1):
        ...     for row in step.rows:
        ...         print(row["time_s"], row["track_id"], row["x_min"])
        2.0 1 2.0
        3.0 1 3.0
    """
    return track_steps(_checked(source, model, **options), stop)


def evaluate_tracks(truth: StrPath, tracks: StrPath) -> TrackScores:
    """Scores tracks against the ground truth, by HOTA, IDF1 and id switches.

    Args:
        truth: A MOT file, or a folder of them. A box with the score 0 is not scored.
        tracks: The tracker's MOT file, or a folder with files of the same names.

    Example:
        >>> from pathlib import Path
        >>> import hullsight
        >>> _ = Path("truth.txt").write_text("1,7,10,10,40,20\\n2,7,12,10,40,20\\n")
        >>> float(hullsight.evaluate_tracks("truth.txt", "truth.txt").idf1)
        1.0
    """
    return score_files(Path(truth), Path(tracks))


def _checked(
    source: StrPath | None,
    model: StrPath | Detector,
    camera: StrPath | None = None,
    ais: StrPath | Sequence[StrPath] | None = None,
    time: str | datetime | None = None,
    detections: StrPath | None = None,
    fps: float | None = None,
    rate: float | None = None,
    distant: bool = True,
    classes: str | None = None,
    conf: float | None = None,
    disable: str | Sequence[str] = (),
    device: str = "auto",
) -> TrackOptions:
    for name, value, limit in (("conf", conf, 1), ("rate", rate, _MAX_HZ), ("fps", fps, _MAX_HZ)):
        if value is not None and not 0 <= value <= limit:
            raise InputError(f"`{name}` {value}: must be from 0 to {limit}")
    video, receivers = None if source is None else os.fspath(source), as_texts(ais or ())
    feeds = [one for one in receivers if is_url(one)]
    file = read_camera_file(Path(camera)) if camera else CameraFile()
    live = is_live(video)
    for conflict, message in (
        (not video and not detections, "name a video or a stream, or give `detections`"),
        (not video and not fps, "without a video, give `fps`: the detections' frames a second"),
        (fps == 0, "`fps` must be above 0"),
        (live and detections, "`detections` cannot be matched to the frames of a live stream"),
        (live and (time or fps), "`time` and `fps` are for files; a stream is timed by the clock"),
        (ais and not file.has_pose, f"`ais` needs {_POSE}"),
        (feeds and not live, "a live AIS feed cannot be matched to a recording"),
        (ais and not live and not time, "`ais` needs `time`: when the first frame was taken"),
    ):
        if conflict:
            raise InputError(message)
    if logs := [one for one in receivers if not is_url(one)]:
        check_readable(logs)
    return TrackOptions(
        video,
        model,
        live=live,
        camera=file,
        camera_name=str(camera),
        ais=tuple(dict.fromkeys(receivers)),
        start_utc_s=parse_time(time).timestamp() if time else None,
        detections=Path(detections) if detections else None,
        fps=fps,
        rate=rate,
        distant=distant,
        classes=classes,
        conf=conf,
        disable=as_texts(disable),
        device=device,
    )
