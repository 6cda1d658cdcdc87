"""A long run of `hullsight watch`: python benchmarks/soak.py VIDEO REPORT [--minutes 120]

Two cameras loop a strip of VIDEO through MediaMTX, and events go to Mosquitto. Cameras and the
broker drop out, the site file is edited, and the service is killed with a boat on the line.
Passages in SQLite and at a subscriber are held against the times at which the boats are known to
cross. The defaults describe two-boats-crossing.mp4, whose crossings were read off its frames.
"""

import argparse
import os
import random
import sqlite3
import subprocess
import sys
import threading
import time
import traceback
import urllib.request
from collections import Counter, defaultdict
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime
from itertools import islice, takewhile
from pathlib import Path

import av
import cv2
import numpy as np
import yaml
from watch_rig import PASSWORD, Broker, LoopedCamera, free_port, rtsp_server, usage, write_clip

CAMERAS, FPS, ZOOM = ("north", "south"), 5, 1.5
# A crossing this near a gap in the video is reported apart, and so is one near a long gap.
NEAR_S, LONG_S = 8.0, 20.0
SAMPLE_S = 10


class Soak:
    def __init__(self, options: argparse.Namespace, opened: ExitStack) -> None:
        self.options, self.folder = options, options.report.with_suffix("")
        self.folder.mkdir(parents=True)
        self._write_clip()
        port = opened.enter_context(rtsp_server(self.folder))
        self.broker = opened.enter_context(Broker(self.folder))
        self.heard = opened.enter_context(self.broker.subscriber())
        self.start_s = time.time()
        self.end_s = self.start_s + 60 * options.minutes
        self.cameras = {
            name: opened.enter_context(
                LoopedCamera(self.folder / "clip.mp4", port, name, self.start_s - 17 * number)
            )
            for number, name in enumerate(CAMERAS)
        }
        self.blackout_s = [_today_at(text) for text in options.blackout or ()]
        self.gaps: dict[str, list[tuple[float, float]]] = defaultdict(list)
        self.faults, self.health = Counter[str](), Counter[str]()
        self.samples: list[dict[str, float]] = []
        self.port, self.restarting = free_port(), threading.Lock()
        self._write_site()
        self._start_service()
        opened.callback(lambda: self.service.kill())

    def run(self) -> None:
        chores = [(self._drop_camera, name) for name in CAMERAS]
        chores += [(self._drop_broker,), (self._edit_site,), (self._kill,)]
        threads = [threading.Thread(target=work, args=rest, daemon=True) for work, *rest in chores]
        for thread in threads:
            thread.start()
        while time.time() < self.end_s:
            with self.restarting:
                self._sample()
            if len(self.samples) % 30 == 0 and not self._is_near_blackout(0):
                self.report("so far")
            time.sleep(SAMPLE_S)
        for thread in threads:
            thread.join(60)
        time.sleep(2 * NEAR_S)
        self.service.terminate()
        status = self.service.wait(60)
        time.sleep(2)
        self.report(f"finished; exit status {status} after SIGTERM")

    def report(self, state: str) -> None:
        with closing(sqlite3.connect(self.folder / "site-data/watch.sqlite")) as database:
            database.row_factory = sqlite3.Row
            events = database.execute("SELECT * FROM events ORDER BY utc_s").fetchall()
            counted, pictures, tracks, sound = database.execute(
                "SELECT (SELECT total(count) FROM counts), (SELECT count(*) FROM pictures),"
                " (SELECT count(*) FROM tracks), (SELECT * FROM pragma_integrity_check)"
            ).fetchone()
        passages = [event for event in events if event["place"]]
        heard = Counter(event["id"] for event in self.heard.events())
        stored = {event["id"] for event in events}
        per_track = Counter((event["camera"], event["track_id"]) for event in passages)
        lines = [
            f"Soak of {(min(time.time(), self.end_s) - self.start_s) / 60:.0f} minutes: {state}",
            f"Faults: {dict(self.faults)}",
            f"Health at each sample: {dict(self.health)}",
            f"SQLite ({sound}): {dict(Counter(event['event'] for event in events))}; "
            f"{counted:.0f} in the counts, {pictures} pictures, {tracks} finished tracks",
            *self._against_truth(passages),
            f"Tracks that were counted twice: {sum(count > 1 for count in per_track.values())}",
            f"MQTT: {len(stored & heard.keys())} of {len(stored)} stored events heard, "
            f"{len(heard.keys() - stored)} heard but not stored, "
            f"{heard.total() - len(heard)} repeated with the same id",
            f"Availability messages: {dict(Counter(self.heard.on('hullsight/status')))}",
            "minute  process  memory MB (median, max)  open files (max)  threads (max)  CPU %",
            *self._resources(),
        ]
        self.options.report.write_text("\n".join(lines) + "\n")

    def _against_truth(self, passages: list[sqlite3.Row]) -> list[str]:
        """A crossing in a gap is counted when the video is back. The surest are matched first."""
        due, found, unmatched, truths = Counter[str](), Counter[str](), list(passages), []
        for name, camera in self.cameras.items():
            loops_s = np.arange(camera.start_s, time.time(), camera.length_s)
            for true_s in np.add.outer(loops_s, self.options.crossings).ravel():
                near = [(a, b) for a, b in self.gaps[name] if a - NEAR_S < true_s < b + NEAR_S]
                latest_s = min(max([true_s, *(b for _, b in near)]), true_s + camera.length_s)
                longest_s = max((b - a for a, b in near), default=0)
                truths.append((longest_s, name, true_s, latest_s + NEAR_S))
        for longest_s, name, true_s, latest_s in sorted(truths):
            kind = "in or near a gap of " + ("under 20 s" if longest_s < LONG_S else "20 s or more")
            kind = kind if longest_s else "in steady video"
            fitting = (
                one
                for one in unmatched
                if (one["camera"], one["direction"]) == (name, self.options.direction)
                and true_s - 2 < one["utc_s"] < latest_s
            )
            if match := next(fitting, None):
                unmatched.remove(match)
            if match or self.start_s < true_s < min(time.time() - NEAR_S, self.end_s):
                due[kind], found[kind] = due[kind] + 1, found[kind] + bool(match)
        lines = [f"True crossings {kind}: {found[kind]} counted of {due[kind]}" for kind in due]
        return [*sorted(lines), f"Passages without a true crossing: {len(unmatched)}"]

    def _resources(self) -> list[str]:
        groups = defaultdict(list)
        for sample in self.samples:
            groups[int(sample["at_s"] // 600) * 10, int(sample["pid"])].append(sample)
        lines = []
        for (minute, pid), group in groups.items():
            of = {name: [sample[name] for sample in group] for name in group[0]}
            busy = 100 * np.ptp(of["cpu_s"]) / max(np.ptp(of["at_s"]), 1)
            lines.append(
                f"{minute:6} {pid:8} {np.median(of['memory_mb']):12.0f} {max(of['memory_mb']):8.0f}"
                f" {max(of['files']):16} {max(of['threads']):16} {busy:10.1f}"
            )
        return lines

    def _sample(self) -> None:
        if self.service.poll() is not None:
            self.faults["UNPLANNED EXIT"] += 1
            self._start_service()
        with suppress(OSError, KeyError):
            place = {"at_s": time.time() - self.start_s, "pid": self.service.pid}
            self.samples.append(place | usage(self.service.pid))
        self.health[self._ask_health()] += 1

    def _ask_health(self) -> str:
        try:
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with opener.open(f"http://127.0.0.1:{self.port}/api/health", timeout=20) as answer:
                return str(yaml.safe_load(answer)["status"])
        except OSError as error:
            return f"no answer ({getattr(error, 'code', type(error).__name__)})"

    def _start_service(self) -> None:
        since_s = time.time()
        command = [sys.executable, "-m", "hullsight", "watch", "site.yaml", f"--port={self.port}"]
        with (self.folder / "service.log").open("a") as log:
            environment = {**os.environ, "PASSWORD": PASSWORD}
            self.service = subprocess.Popen(command, cwd=self.folder, env=environment, stderr=log)
        while self._ask_health().startswith("no answer") and time.time() < since_s + 120:
            time.sleep(0.5)
        for name in CAMERAS:
            self.gaps[name].append((since_s, time.time()))

    def _write_site(self) -> None:
        x = (self.options.line_x - self.options.strip[0]) * ZOOM
        line = [[x, 0], [x, (self.options.strip[3] - self.options.strip[1]) * ZOOM]]
        cameras = {
            name: {"source": camera.source, "distant": False, "lines": {"fairway": line[:]}}
            for name, camera in self.cameras.items()
        }
        cameras[CAMERAS[0]]["masks"] = {"corner": [[0, 0], [4 + self.faults["edits"], 0], [0, 4]]}
        site = {"cameras": cameras, "mqtt": self.broker.settings}
        (self.folder / "site.yaml").write_text(yaml.safe_dump(site))

    def _write_clip(self) -> None:
        left, top, right, bottom = self.options.strip
        with av.open(self.options.video) as source:
            every = round(source.streams.video[0].average_rate / FPS)
            frames = takewhile(lambda one: one.time < self.options.seconds, source.decode(video=0))
            strips = (
                frame.to_ndarray(format="rgb24")[top:bottom, left:right]
                for frame in islice(frames, 0, None, every)
            )
            zoomed = (cv2.resize(strip, None, fx=ZOOM, fy=ZOOM) for strip in strips)
            pictures = (av.VideoFrame.from_ndarray(one, "rgb24") for one in zoomed)
            write_clip(pictures, self.folder / "clip.mp4", FPS, g=str(FPS), crf="18")

    def _is_near_blackout(self, lasting_s: float) -> bool:
        start_s, end_s = self.blackout_s or (0, 0)
        return start_s - lasting_s - 15 < time.time() < end_s + 15

    def _wait(self, seconds: float) -> bool:
        """Whether there is time left afterwards."""
        time.sleep(max(min(seconds, self.end_s - time.time()), 0))
        return time.time() < self.end_s

    def _drop_camera(self, name: str) -> None:
        chance, blackout_s = random.Random(name), self.blackout_s
        while True:
            wait_s = chance.uniform(0.3, 1.7) * self.options.fault_every_s
            lasting_s = chance.uniform(3, 12) if chance.random() < 0.8 else chance.uniform(30, 150)
            is_blackout = blackout_s and time.time() + wait_s + lasting_s > blackout_s[0] - 10
            if is_blackout:
                wait_s, lasting_s = blackout_s[0] - 5 - time.time(), np.ptp(blackout_s) + 10
                blackout_s = []
            if not self._wait(wait_s):
                return
            self.faults["camera blackouts" if is_blackout else "camera dropouts"] += 1
            self.gaps[name].append((time.time(), time.time() + lasting_s))
            self.cameras[name].on = False
            self._wait(lasting_s)
            self.cameras[name].on = True

    def _drop_broker(self) -> None:
        chance, every_s = random.Random(0), self.options.fault_every_s
        while self._wait(chance.uniform(0.5, 2.5) * every_s) and time.time() < self.end_s - 30:
            if not self._is_near_blackout(every_s / 2):
                self.faults["broker stops"] += 1
                self.broker.stop()
                self._wait(min(chance.uniform(0.05, 0.5) * every_s, self.end_s - 30 - time.time()))
                self.broker.start()

    def _edit_site(self) -> None:
        while self._wait(2.5 * self.options.fault_every_s):
            if not self._is_near_blackout(0):
                self.faults["edits"] += 1
                self._write_site()

    def _kill(self) -> None:
        camera = self.cameras[CAMERAS[0]]
        for number, minute in enumerate(self.options.kills):
            if not self._wait(self.start_s + 60 * minute - time.time()):
                return
            # In turn just before the last boat crosses, and just after it is counted.
            due_s = camera.start_s + self.options.crossings[-1] + (-1, 2)[number % 2]
            if self._wait((due_s - time.time()) % camera.length_s):
                with self.restarting:
                    self.faults["kills"] += 1
                    self.service.kill()
                    self.service.wait()
                    self._start_service()


def _today_at(text: str) -> float:
    return datetime.fromisoformat(f"{datetime.now(UTC).date()}T{text}Z").timestamp()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video")
    parser.add_argument("report", type=Path, help="Its name without the suffix is the work folder.")
    parser.add_argument("--minutes", type=float, default=120)
    parser.add_argument("--kills", type=float, nargs="*", default=[4, 8], metavar="MINUTE")
    parser.add_argument("--fault-every-s", type=float, default=240)
    parser.add_argument("--blackout", nargs=2, metavar="HH:MM", help="No video, from and to, UTC.")
    parser.add_argument("--seconds", type=float, default=44, help="The length of the loop.")
    parser.add_argument("--strip", type=int, nargs=4, default=[320, 224, 640, 288])
    parser.add_argument("--line-x", type=float, default=400)
    parser.add_argument("--crossings", type=float, nargs="+", default=[14.0, 28.2])
    parser.add_argument("--direction", default="right_to_left")
    with ExitStack() as opened:
        soak = Soak(parser.parse_args(), opened)
        try:
            soak.run()
        except BaseException:
            soak.report(f"broken off\n{traceback.format_exc()}")
            raise
    print(soak.options.report.read_text())


if __name__ == "__main__":
    main()
