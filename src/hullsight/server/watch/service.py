"""The service: a site's cameras, its store and its deliveries, kept in line with the site file."""

import hashlib
import logging
import socket
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple, Self

from hullsight.cameras.sites import prepare_site
from hullsight.cameras.video.frames import Frame
from hullsight.core.errors import HullsightError, InputError, OutputError
from hullsight.datasets.classes import ClassChoice
from hullsight.inference.detector import Detector
from hullsight.inference.loading import load_detector
from hullsight.models.metadata import bundled_names
from hullsight.server.watch.camera import CameraStatus, CameraWorker
from hullsight.server.watch.delivery import Delivery, Sender, WebhookSender, forget_others
from hullsight.server.watch.mqtt import MqttSender, tls_context
from hullsight.server.watch.receivers import Receivers
from hullsight.server.watch.recording import CameraRecorder
from hullsight.server.watch.retention import prune
from hullsight.server.watch.site_file import SiteFile, expand, read_site_file
from hullsight.server.watch.store import Store
from hullsight.server.watch.turns import SharedDetector

log = logging.getLogger(__name__)

_TICK_S, _PRUNE_EVERY_S = 0.5, 30.0
_STUCK_S = 60.0
_STAYS = "The running settings stay in force"


class Health(NamedTuple):
    """`status` is ok; degraded, if something outside is down; failing, if nothing can be stored; or
    stuck, which a restart should cure."""

    status: str
    problems: list[str]

    @property
    def ok(self) -> bool:
        return self.status in ("ok", "degraded")


class WatchService:
    """It runs inside a `with` block. `detector` stands in for the site's model, and `address` for
    a `public_url` that the site file lacks. `sign` makes a picture's path open to all."""

    def __init__(
        self,
        site_path: Path,
        folder: Path,
        detector: Detector | None = None,
        address: str = "",
        device: str = "auto",
        sign: Callable[[str], str] = str,
    ) -> None:
        self.site_path, self._folder, self._address = site_path, folder, address
        self._sign = sign
        self.site_error: str | None = None
        self._given, self._device = detector and SharedDetector(detector), device
        self._loaded: dict[str, Detector] = {}
        self._workers: dict[str, CameraWorker] = {}
        self._deliveries: list[Delivery] = []
        self._receivers = Receivers()
        self._reloading, self._stop = threading.RLock(), threading.Event()
        self._ticked_s = time.monotonic()
        self._version = self._file_version()
        self.site = read_site_file(site_path)
        self.check(self.site)

    def __enter__(self) -> Self:
        with ExitStack() as opened:
            self.store = opened.enter_context(Store(self._folder))
            opened.callback(self._close)
            for name in self.store.checkpoints().keys() - self.site.cameras.keys():
                CameraRecorder(name, self.store).close_tracks()
            self._apply(self.site, None)
            keeper = threading.Thread(target=self._keep, name="hullsight-keeper", daemon=True)
            keeper.start()
            opened.callback(keeper.join, _STUCK_S)
            opened.callback(self._stop.set)
            self._opened = opened.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def cameras(self) -> dict[str, CameraStatus]:
        return {name: worker.status() for name, worker in self._workers.items()}

    def undelivered(self) -> dict[str, int]:
        """The events that wait, by destination."""
        return {one.sender.name: one.waiting for one in self._deliveries}

    def health(self) -> Health:
        stuck = [f"camera {k}" for k, one in self._workers.items() if one.silent_s > _STUCK_S]
        stuck += [one.sender.name for one in self._deliveries if not one.is_alive]
        stuck += ["housekeeping"] * (time.monotonic() - self._ticked_s > _STUCK_S)
        problems = [f"{part} is stuck" for part in stuck]
        problems += filter(None, [self.store.failure])
        if refusal := self.site_error:
            problems.append(f"{refusal}. {_STAYS}")
        if self.store.pictures_stopped:
            problems.append("the disk is nearly full, so pictures are not kept")
        for name, worker in self._workers.items():
            if fault := worker.recorder.fault:
                words = filter(None, (f"camera {name}", fault["event"], fault["detail"]))
                problems.append(": ".join(map(str, words)))
        problems += [f"{one.sender.name}: {one.failure}" for one in self._deliveries if one.failure]
        worst = "stuck" if stuck else "failing" if self.store.failure else "degraded"
        return Health(worst if problems else "ok", problems)

    def check(self, site: SiteFile) -> None:
        """Refuses what only the model or a camera's frame shows to be wrong."""
        with self._reloading:
            try:
                self._check(site)
            except InputError as error:
                raise InputError(f"{self.site_path}: {error}".replace("`", "")) from None

    def reload(self) -> None:
        """Puts the site file in force. If it is wrong, the running one stays."""
        with self._reloading:
            self._version = self._file_version()
            try:
                site = read_site_file(self.site_path)
                self.check(site)
                self._apply(site, self.site)
            except HullsightError as error:
                self.site_error = str(error)
                raise
            self.site_error = None
            log.info("%s: is now in force", self.site_path)

    def _check(self, site: SiteFile) -> None:
        classes = self._detector(site).classes
        if site.mqtt:
            tls_context(site.mqtt, self.site_path.parent)
        for name, camera in site.cameras.items():
            try:
                if camera.classes:
                    ClassChoice(camera.classes, classes)
            except InputError as error:
                raise InputError(f"{name}: {error}") from None
            before, worker = self.site.cameras.get(name), self._workers.get(name)
            is_same = before and before.source == camera.source
            step = worker.status().step if worker and is_same else None
            frame = step and step.frame
            if (frame or camera.image_width) and not (worker and before == camera):
                prepare_site(camera, name, frame or Frame(0, None, 0))

    def _detector(self, site: SiteFile) -> Detector:
        if not self._given and site.model not in self._loaded:
            is_bundled = site.model in bundled_names()
            model = site.model if is_bundled else self.site_path.parent / site.model
            self._loaded = {k: v for k, v in self._loaded.items() if k == self.site.model}
            self._loaded[site.model] = SharedDetector(load_detector(model, self._device))
        return self._given or self._loaded[site.model]

    def _apply(self, site: SiteFile, before: SiteFile | None) -> None:
        self._receivers.apply(site)
        self.site, detector = site, self._detector(site)
        self._loaded = {k: v for k, v in self._loaded.items() if k == site.model}
        self.store.min_free_bytes = site.retention.min_free_gb * 1e9
        if not before or (before.mqtt, before.webhooks) != (site.mqtt, site.webhooks):
            self._replace_deliveries(site)
        is_alike = before and (before.model, bool(before.ais)) == (site.model, bool(site.ais))
        running = before.cameras if before and is_alike else {}
        kept = {name for name, camera in site.cameras.items() if running.get(name) == camera}
        workers = self._workers
        _stop_all(worker for name, worker in workers.items() if name not in kept)
        for name in workers.keys() - site.cameras.keys():
            workers[name].recorder.close_tracks()
        workers = {k: workers.get(k) or CameraWorker(k, self.store) for k in site.cameras}
        traffic = self._receivers.traffic if site.ais else None
        for name in site.cameras.keys() - kept:
            workers[name].start(site.cameras[name], detector, traffic)
        self._workers = workers

    def _replace_deliveries(self, site: SiteFile) -> None:
        self._close_deliveries()
        hooks = [WebhookSender(url, number) for number, url in enumerate(site.webhooks, 1)]
        senders: list[Sender] = [*{hook.key: hook for hook in hooks}.values()]
        if site.mqtt:
            # The same at each start, so that an old connection's last will cannot come too late.
            place = f"{socket.gethostname()} {self._folder.resolve()}"
            client_id = f"hullsight{hashlib.sha256(place.encode()).hexdigest()[:12]}"
            removed = self.store.checkpoints().keys() - site.cameras.keys()
            folder = self.site_path.parent
            senders.append(MqttSender(site.mqtt, folder, client_id, self._states, removed))
        forget_others(self.store, [sender.key for sender in senders])
        self._deliveries = [Delivery(self.store, one, self._link) for one in senders]

    def _states(self) -> dict[str, str]:
        return {name: status.state for name, status in self.cameras().items()}

    def _link(self, path: str) -> str:
        return expand(self.site.public_url or self._address).rstrip("/") + self._sign(path)

    def _keep(self) -> None:
        """Housekeeping: the site file, the writes that failed, and retention."""
        seen, prune_s = self._version, 0.0
        while not self._stop.wait(_TICK_S):
            self._ticked_s = now_s = time.monotonic()
            # A file that is still being written may be valid, and lack its last cameras.
            earlier, seen = seen, self._file_version()
            if earlier == seen != self._version:
                try:
                    self.reload()
                except HullsightError as error:
                    log.error("%s. %s", error, _STAYS)
                prune_s = 0
            self.store.flush()
            if self.store.has_room_for_pictures():
                self.store.keep_reserve()
            if now_s >= prune_s:
                self._receivers.traffic.forget_before(time.time())
                prune_s = now_s + _PRUNE_EVERY_S
                with suppress(OutputError):  # the store reports that it cannot write
                    while prune(self.store, self.site.retention, time.time()):
                        if time.monotonic() - now_s > _TICK_S:
                            prune_s = 0
                            break

    def _file_version(self) -> object:
        with suppress(OSError):
            status = self.site_path.stat()
            return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return None

    def _close(self) -> None:
        with self._reloading:
            _stop_all(self._workers.values())
            self._close_deliveries()
            self._receivers.close()

    def _close_deliveries(self) -> None:
        deliveries, self._deliveries = self._deliveries, []
        closers = [threading.Thread(target=delivery.close) for delivery in deliveries]
        for closer in closers:
            closer.start()
        for closer in closers:
            closer.join()


def _stop_all(workers: Iterable[CameraWorker]) -> None:
    workers = list(workers)
    for worker in workers:
        worker.ask_to_stop()
    for worker in workers:
        worker.join()
