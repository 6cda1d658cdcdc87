"""Known boxes through the service's tracking and recording, without a camera or a clock."""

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


def frame_at(time_s, ships_at, start_s=START_S):
    return Frame(time_s, start_s + time_s, 1, SIZE, lambda: picture(ships_at(time_s).boxes))


def replay(store, ships_at, moments, file=GATE, view="", start_s=START_S):
    """One run of the camera `quay`, which ends as if it were killed.

    `moments` are the times of frames, or pairs of a time and a notice's kind.
    """
    recorder = CameraRecorder("quay", store)
    resume = recorder.resuming(TrackOptions(None), view).resume
    tracker = Tracker(0.3, Rules())
    session = TrackingSession("quay", lambda f, _: ships_at(f.time_s), tracker, 0, live=True)
    session.site = prepare_site(file, "quay", Frame(0, None, 0, SIZE))
    if resume:
        session.restore(resume)
    given = (
        Notice(one[0], start_s + one[0], one[1])
        if isinstance(one, tuple)
        else frame_at(float(one), ships_at, start_s)
        for one in moments
    )
    for step in run_session(session, given, threading.Event()):
        if step.checkpoint:
            recorder.write(step)
    return recorder


def boat(speed_px_s=10, kind="cargo"):
    """It starts at the left, and at 10 px/s its middle is on the gate after 27 s."""
    return lambda s: Ships.of([(20 + speed_px_s * s, 200, 80 + speed_px_s * s, 220)], 0.9, kind)
