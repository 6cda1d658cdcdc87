"""The tracking pipeline: one source in, an iterator of steps out."""

import logging
import math
import threading
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hullsight.ais.traffic import Traffic
from hullsight.cameras.ais_fusion import AisMatcher, open_matcher
from hullsight.cameras.camera_file import CameraFile
from hullsight.cameras.records import Row, Step, feed_event
from hullsight.cameras.scanning import Scanner
from hullsight.cameras.session import Detect, TrackingSession
from hullsight.cameras.sites import prepare_site
from hullsight.cameras.tracking.checkpoint import Checkpoint
from hullsight.cameras.tracking.mot_detections import MotDetections
from hullsight.cameras.tracking.rules import Rules
from hullsight.cameras.tracking.tracker import Tracker
from hullsight.cameras.video.feed_faults import FROZEN_AFTER_S, FeedMonitor
from hullsight.cameras.video.frames import Frame, Notice
from hullsight.core.errors import needs_extra
from hullsight.datasets.classes import ClassChoice
from hullsight.inference.detector import Detector
from hullsight.inference.loading import as_detector
from hullsight.util.files import StrPath
from hullsight.util.redaction import is_url, redact_url

log = logging.getLogger(__name__)

DEFAULT_RATE_HZ = 5.0
# A detection down to this fraction of the confidence still counts, as a faint one.
_FAINT_FRACTION = 0.4
_REPORT_EVERY_S = 3600


@dataclass(frozen=True)
class TrackOptions:
    """Checked arguments of `hullsight.track`. `camera_name` is for messages.

    A service also gives a `name` to stand for the source, the `traffic` that its cameras share, and
    a session's checkpoint to `resume`, `paused_s` after it was taken. `seen_stamp_s` is as for
    `LiveSource`.
    """

    video: str | None
    model: StrPath | Detector = "shore"
    live: bool = False
    camera: CameraFile = field(default_factory=CameraFile)
    camera_name: str = ""
    ais: tuple[str, ...] = ()
    start_utc_s: float | None = None
    detections: Path | None = None
    fps: float | None = None
    rate: float | None = None
    distant: bool = True
    classes: str | None = None
    conf: float | None = None
    disable: tuple[str, ...] = ()
    device: str = "auto"
    frozen_after_s: float = FROZEN_AFTER_S
    name: str | None = None
    traffic: Traffic | None = None
    resume: Checkpoint | None = None
    paused_s: float = 0
    seen_stamp_s: float | None = None


def is_live(video: str | None) -> bool:
    if video is None or not is_url(video):
        return False
    with needs_extra("video", "Reading video"):
        from hullsight.cameras.video import live
    return live.is_live(video)


def track_steps(
    options: TrackOptions, stop: threading.Event | None = None
) -> Generator[Step, None, None]:
    """A step for each frame. The last one closes the open tracks, also before an error is raised.

    It shares nothing but the detector, so each camera of several can have a thread of its own.
    """
    stop, rules, known_classes = stop or threading.Event(), Rules(options.disable), None
    name, resume = (
        options.name or redact_url(options.video or str(options.detections)),
        options.resume,
    )
    with ExitStack() as opened:
        moments: Iterable[Frame | Notice]
        if options.detections:
            min_score, rate_hz = options.conf or 0, options.rate or 0
            given = MotDetections(options.detections, _FAINT_FRACTION * min_score)
            detect: Detect = given.detect
            if options.classes and not ClassChoice(options.classes).names(given.classes):
                log.warning("`classes` keeps none of the file's: %s", ", ".join(given.classes))
            if options.video:
                moments = given.renumbered(_file_frames(options, opened))
            else:
                moments = given.frames(options.fps or 1, options.start_utc_s)
        else:
            detector = as_detector(options.model, options.device)
            known_classes = detector.classes
            min_score = detector.confidence if options.conf is None else options.conf
            rate_hz = DEFAULT_RATE_HZ if options.rate is None else options.rate
            scanner = Scanner(
                detector,
                _FAINT_FRACTION * min_score,
                distant=options.distant,
                camera=options.camera,
            )
            detect = scanner.scan
            if options.live:
                from hullsight.cameras.video.live import LiveSource

                start_s = resume["time_s"] + options.paused_s if resume else 0
                moments = LiveSource(
                    str(options.video), name, stop, start_s, options.seen_stamp_s
                ).moments()
            else:
                moments = scanner.reading_ahead(_file_frames(options, opened), rate_hz)
            opened.enter_context(closing(moments))
        if options.classes:
            detect = _choosing(detect, ClassChoice(options.classes, known_classes))
        tracker = Tracker(min_score, rules)
        session = TrackingSession(name, detect, tracker, rate_hz, live=options.live)
        if resume:
            if resume["site_size"] and (resume["tracks"] or options.camera.image_width):
                before = Frame(0, None, 0, tuple(resume["site_size"]))
                session.site = prepare_site(options.camera, options.camera_name, before)
            session.restore(resume)
        steps = run_session(session, _preparing(session, moments, options, opened), stop)
        if options.live:
            steps = _monitored(steps, name, options.frozen_after_s)
            steps = _logged(steps, rules, f"{options.name}: " if options.name else "")
        yield from steps
    rules.report()


def run_session(
    session: TrackingSession, moments: Iterable[Frame | Notice], stop: threading.Event
) -> Iterator[Step]:
    started = False
    try:
        for moment in moments:
            for step in session.advance(moment):
                started = True
                yield step
            if stop.is_set():
                break
    except (Exception, KeyboardInterrupt):
        if started:
            yield session.final_step()
        raise
    yield session.final_step()


def _preparing(
    session: TrackingSession,
    moments: Iterable[Frame | Notice],
    options: TrackOptions,
    opened: ExitStack,
) -> Iterator[Frame | Notice]:
    """The site needs the first frame's size, and a camera that is down has outages before that."""
    rest = iter(moments)
    for moment in rest:
        if isinstance(moment, Frame):
            session.site = site = prepare_site(options.camera, options.camera_name, moment)
            if site.camera and options.traffic:
                session.ais = AisMatcher(site.camera, options.traffic)
            elif site.camera and options.ais:
                matcher = open_matcher(site.camera, options.ais, moment.utc_s or 0)
                session.ais = opened.enter_context(matcher)
        yield moment
        if isinstance(moment, Frame):
            break
    for moment in rest:  # not `yield from`, which would keep the first frame in memory
        yield moment


def _file_frames(options: TrackOptions, opened: ExitStack) -> Iterator[Frame]:
    with needs_extra("video", "Reading video"):
        from hullsight.cameras.video.decoding import read_video
    frames = read_video(str(options.video), options.start_utc_s, options.fps)
    return opened.enter_context(closing(frames))


def _choosing(detect: Detect, choice: ClassChoice) -> Detect:
    return lambda frame, tracked: choice.apply(detect(frame, tracked))


def _monitored(steps: Iterator[Step], name: str, frozen_after_s: float) -> Iterator[Step]:
    """Adds the events of a frozen or black feed."""
    monitor = FeedMonitor(frozen_after_s)
    for step in steps:
        if any(event["event"] == "outage" for event in step.events):
            monitor = FeedMonitor(frozen_after_s)
        if step.detected and (frame := step.frame):
            scale = step.site.scale_from(frame.size)[:2]
            masks = [np.array(mask) / scale for mask in step.site.file.masks.values()]
            if notice := monitor.check(frame, masks):
                step.events.append(feed_event(name, notice))
        yield step


def _logged(steps: Iterator[Step], rules: Rules, prefix: str) -> Iterator[Step]:
    """Logs a live source's events, and each hour what was dropped."""
    frames, passes, reported_s = 0, 0, math.inf
    for step in steps:
        reported_s = min(reported_s, step.moment.time_s)
        # A service keeps the tracks open for its next start, so their exits are not events yet.
        for event in step.events if step.if_stopped or not prefix else ():
            log.info("%s%s", prefix, _describe(event))
        frames, passes = step.frame.number if step.frame else frames, passes + step.detected
        is_due = step.if_stopped is None or step.moment.time_s - reported_s >= _REPORT_EVERY_S
        if is_due and frames:
            reported_s, dropped = step.moment.time_s, frames - passes
            log.info(
                "%sLooked at %d of %d frames; dropped %d to keep up",
                prefix,
                passes,
                frames,
                dropped,
            )
            rules.report()
        yield step


def _describe(event: Row) -> str:
    shown = ("time_utc", "event", "place", "direction", "class", "name", "detail")
    words = [str(event[name]) for name in shown if event[name]]
    duration = f" after {event['duration_s']} s" if event["duration_s"] else ""
    return "".join(c if c.isprintable() else "?" for c in " ".join(words)) + duration
