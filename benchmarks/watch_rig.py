"""What the benchmarks of `hullsight watch` share: cameras that loop a clip, and real servers."""

import math
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support.broker import Broker
from support.rtsp import PASSWORD, free_port, rtsp_server

__all__ = ["PASSWORD", "Broker", "LoopedCamera", "free_port", "rtsp_server", "usage", "write_clip"]


def write_clip(frames: Iterable[av.VideoFrame], path: Path, fps: int, **options: str) -> None:
    """H.264 without B-frames, as cameras send it."""
    with av.open(path, "w") as target:
        stream = target.add_stream("libx264", fps, {"preset": "superfast", "bf": "0", **options})
        for number, frame in enumerate(frames):
            if not number:
                stream.width, stream.height = frame.width, frame.height
            frame.pts, frame.time_base, frame.pict_type = number, Fraction(1, fps), 0
            target.mux(stream.encode(frame))
        target.mux(stream.encode(None))


class LoopedCamera:
    """Publishes a clip's packets as they are. Its first frame is due at `start_s`, and again after
    each `length_s`, whether or not the camera is `on`."""

    def __init__(self, clip: Path, port: int, name: str, start_s: float) -> None:
        self.start_s, self.on = start_s, True
        self.source = f"rtsp://port:${{PASSWORD}}@127.0.0.1:{port}/{name}"
        self._clip = av.open(clip)
        self._template = stream = self._clip.streams.video[0]
        self._packets = [(bytes(one), one.is_keyframe) for one in self._clip.demux() if one.size]
        self._fps = int(stream.average_rate)
        self.length_s = len(self._packets) / self._fps
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> "LoopedCamera":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join(5)

    def _run(self) -> None:
        while not self._stop.wait(0.1):
            with suppress(av.FFmpegError, OSError):
                if self.on:
                    self._publish()

    def _publish(self) -> None:
        url = self.source.replace("${PASSWORD}", PASSWORD)
        with av.open(url, "w", "rtsp", {"rtsp_transport": "tcp", "timeout": "5000000"}) as target:
            stream = target.add_stream_from_template(self._template)
            number = first = math.ceil((time.time() - self.start_s) * self._fps)
            while self.on and not self._stop.wait(self.start_s + number / self._fps - time.time()):
                content, is_keyframe = self._packets[number % len(self._packets)]
                packet = av.Packet(content)
                packet.stream, packet.is_keyframe = stream, is_keyframe
                packet.time_base = Fraction(1, self._fps)
                packet.pts = packet.dts = number - first
                target.mux(packet)
                number += 1


def usage(pid: int | str = "self") -> dict[str, float]:
    """A process's resident and peak memory, open files, threads and CPU seconds, on Linux."""
    folder = Path("/proc", str(pid))
    status = dict(line.split(":", 1) for line in (folder / "status").read_text().splitlines())
    ticks = (folder / "stat").read_text().rpartition(")")[2].split()[11:13]
    return {
        "memory_mb": int(status["VmRSS"].split()[0]) / 1024,
        "peak_mb": int(status["VmHWM"].split()[0]) / 1024,
        "files": len(list((folder / "fd").iterdir())),
        "threads": int(status["Threads"]),
        "cpu_s": sum(map(int, ticks)) / 100,
    }
