"""Known boxes through the service's tracking and recording, without a camera or a clock."""

import json
import threading

from hullsight import Ships
from hullsight.cameras.camera_file import CameraFile
from hullsight.cameras.pipeline import TrackOptions, run_session
from hullsight.cameras.session import TrackingSession
from hullsight.cameras.sites import prepare_site
from hullsight.cameras.tracking.rules import Rules
from hullsight.cameras.tracking.tracker import Tracker
from hullsight.cameras.video.frames import Frame, Notice
from hullsight.server.watch.recording import CameraRecorder
from support.videos import picture

SIZE = 640, 360
START_S = 1_893_456_000  # 2030-01-01
GATE = CameraFile(lines={"gate": [[320, 0], [320, 360]]})


def frame_at(time_s, ships_at, start_s=START_S, size=SIZE):
    return Frame(time_s, start_s + time_s, 1, size, lambda: picture(ships_at(time_s).boxes, size))


def replay(store, ships_at, moments, file=GATE, view="", start_s=START_S, size=SIZE):
    """One run of the camera `quay`, which ends as if it were killed.

    `moments` are the times of frames, or pairs of a time and a notice's kind.
    """
    recorder = CameraRecorder("quay", store)
    options = recorder.resuming(TrackOptions(None, camera=file), view)
    tracker = Tracker(0.3, Rules())
    session = TrackingSession("quay", lambda f, _: ships_at(f.time_s), tracker, 0, live=True)
    session.site = prepare_site(options.camera, "quay", Frame(0, None, 0, size))
    if options.resume:
        session.restore(options.resume)
    given = (
        Notice(one[0], start_s + one[0], one[1])
        if isinstance(one, tuple)
        else frame_at(float(one), ships_at, start_s, size)
        for one in moments
    )
    for step in run_session(session, given, threading.Event()):
        if step.checkpoint:
            recorder.write(step)
    return recorder


def feed_events(store):
    """Newest first."""
    return store.read("SELECT * FROM events WHERE place IS NULL ORDER BY seq DESC")


def finished_tracks(store):
    return [json.loads(row["summary"]) for row in store.read("SELECT summary FROM tracks")]


def boat(speed_px_s=10, kind="cargo"):
    """It starts at the left, and at 10 px/s its middle is on the gate after 27 s."""
    return lambda s: Ships.of([(20 + speed_px_s * s, 200, 80 + speed_px_s * s, 220)], 0.9, kind)
