"""One camera of the service, in a thread of its own, which no error ends."""

import logging
import threading
import time
import zlib
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass

from hullsight.ais.traffic import Traffic
from hullsight.cameras.pipeline import TrackOptions, track_steps
from hullsight.cameras.records import Step
from hullsight.core.errors import HullsightError
from hullsight.inference.detector import Detector
from hullsight.server.watch.recording import CameraRecorder
from hullsight.server.watch.site_file import SiteCamera, expand
from hullsight.server.watch.store import Store
from hullsight.util.logins import without_password
from hullsight.util.parallel import on_cores

log = logging.getLogger(__name__)

# Many cameras lock an account after a few wrong passwords in quick succession.
_FIRST_RETRY_S, _LAST_RETRY_S = 2.0, 60.0
_STOPPING_S = 10.0


@dataclass(frozen=True)
class CameraStatus:
    """The counters run from the service's start.

    Attributes:
        name: As in the site file.
        state: starting, live, outage, frozen or black.
        detail: The cause of an outage.
        frame_age_s: How long ago the latest frame that the detector saw was taken.
        passes: The frames that the detector saw.
        drops: The other frames.
        outages: How often the video stopped.
        tracks: Those that are open now.
        passages: By place and direction.
        step: That of the latest frame that the detector saw.
    """

    name: str
    state: str
    detail: str | None
    frame_age_s: float | None
    passes: int
    drops: int
    outages: int
    tracks: int
    passages: Mapping[tuple[str, str], int]
    step: Step | None


class CameraWorker:
    """It may be stopped, and started again with other settings."""

    def __init__(self, name: str, store: Store) -> None:
        self.name, self.recorder = name, CameraRecorder(name, store)
        self._thread: threading.Thread | None = None
        self._stop = threading.Event()
        self._step: Step | None = None
        self._passes = self._drops = 0
        self._active_s = time.monotonic()

    @property
    def silent_s(self) -> float:
        """Steps come several times a second, with or without video, unless the thread hangs."""
        return time.monotonic() - self._active_s

    def status(self) -> CameraStatus:
        step, fault, recorder = self._step, self.recorder.fault, self.recorder
        return CameraStatus(
            self.name,
            str(fault["event"]) if fault else "live" if step else "starting",
            str(fault["detail"]) if fault and fault["detail"] else None,
            max(time.time() - (step.moment.utc_s or 0), 0) if step else None,
            self._passes,
            self._drops,
            recorder.outages,
            recorder.open_tracks,
            dict(recorder.passages),
            step,
        )

    def start(self, camera: SiteCamera, detector: Detector, traffic: Traffic | None) -> None:
        options = TrackOptions(
            expand(camera.source),
            detector,
            live=True,
            camera=camera.camera_file,
            camera_name=self.name,
            rate=camera.rate,
            distant=camera.distant,
            classes=camera.classes,
            conf=camera.conf,
            disable=camera.disable,
            frozen_after_s=camera.frozen_after_s,
            name=self.name,
            traffic=traffic,
        )
        # It is stored, and so is too short to confirm a guess at a key in the URL.
        view = str(zlib.crc32(without_password(expand(camera.source)).encode()) & 0xFFFF)
        self._stop, self._active_s = threading.Event(), time.monotonic()
        self._thread = threading.Thread(
            target=self._run, args=(options, view, self._stop), name="hullsight-watch", daemon=True
        )
        self._thread.start()

    def ask_to_stop(self) -> None:
        self._stop.set()

    def join(self) -> None:
        """A thread that hangs is left behind, and records nothing more."""
        if self._thread:
            self._thread.join(_STOPPING_S)
        self._thread = None

    def _run(self, options: TrackOptions, view: str, stop: threading.Event) -> None:
        retry_s, reported = _FIRST_RETRY_S, None
        while not stop.is_set():
            passes, started_s = self._passes, self._active_s
            try:
                with on_cores(1):
                    self._track(self.recorder.resuming(options, view), stop)
            except Exception as error:
                # The text of an error that is not ours could hold the URL.
                is_ours = isinstance(error, HullsightError)
                cause = str(error) if is_ours else f"tracking failed with {type(error).__name__}"
                cause = cause.removeprefix(f"{self.name}: ").replace("`", "")
                if cause != reported or self._passes > passes:
                    log.error("%s: %s; it will be tried again", self.name, cause)
                if self._active_s == started_s:  # no step came, so the checkpoint may be at fault
                    self.recorder.close_tracks()
                self.recorder.fail(reported := cause)
            retry_s = _FIRST_RETRY_S if self._passes > passes else min(2 * retry_s, _LAST_RETRY_S)
            self._active_s = time.monotonic() + retry_s
            stop.wait(retry_s)

    def _track(self, options: TrackOptions, stop: threading.Event) -> None:
        latest, number = None, 0
        with closing(track_steps(options, stop)) as steps:
            # The step that would close the tracks is left out: the next run goes on with them.
            for step in (step for step in steps if step.checkpoint):
                if self._thread is not threading.current_thread():
                    return
                self.recorder.write(latest := step)
                self._active_s = time.monotonic()
                if step.detected and step.frame:
                    self._drops += max(step.frame.number - number - 1, 0)
                    self._step, self._passes, number = step, self._passes + 1, step.frame.number
        if latest:
            self.recorder.save(latest)
