"""A real RTSP server on loopback, a camera that feeds it, and a cable that can be pulled."""

import select
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from fractions import Fraction

import av
import yaml

from support.videos import picture

PASSWORD = "s3cr3t-Pa55"
SPEED_WIDTHS_S = 0.015


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=40):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def rtsp_server(folder, transport="tcp"):
    port, rtp_port = free_port(), free_port(socket.SOCK_DGRAM) // 2 * 2
    settings = {
        **dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False),
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": [transport],
        "rtpAddress": f"127.0.0.1:{rtp_port}",
        "rtcpAddress": f"127.0.0.1:{rtp_port + 1}",
        "authInternalUsers": [
            {
                "user": "port",
                "pass": PASSWORD,
                "permissions": [{"action": "read"}, {"action": "publish"}],
            }
        ],
        "paths": {"all_others": None},
    }
    (folder / "mediamtx.yml").write_text(yaml.safe_dump(settings))
    with subprocess.Popen(
        ["mediamtx", "mediamtx.yml"], cwd=folder, stdout=subprocess.DEVNULL
    ) as server:
        try:
            wait_until(lambda: is_listening(port))
            yield port
        finally:
            server.kill()


def url(port, password=PASSWORD):
    return f"rtsp://port:{password}@127.0.0.1:{port}/quay"


@contextmanager
def in_background(work):
    stop = threading.Event()
    thread = threading.Thread(target=work, args=[stop], daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(20)


def camera(port, size, started_s, transport="tcp", steer=None):
    """Films one ship whose place tells the time: it leaves 0.1 of the width at `started_s`.

    Or else `steer` gives its place in each frame.
    """

    def film(stop):
        with av.open(url(port), "w", "rtsp", {"rtsp_transport": transport}) as container:
            options = {"preset": "ultrafast", "tune": "zerolatency", "g": "5"}
            stream = container.add_stream("libx264", 10, options)
            stream.width, stream.height = size
            stream.codec_context.time_base = tick = Fraction(1, 1000)
            first_s = time.time()
            while not stop.wait(0.1):
                left = steer() if steer else 0.1 + SPEED_WIDTHS_S * (time.time() - started_s)
                box = [left * size[0], 0.5 * size[1], (left + 0.15) * size[0], 0.65 * size[1]]
                frame = av.VideoFrame.from_ndarray(picture([box], size), "rgb24")
                frame.pts, frame.time_base = round((time.time() - first_s) * 1000), tick
                container.mux(stream.encode(frame))

    return in_background(film)


class Cable:
    """Relays a port. While `stalled`, its sockets stay open and nothing passes."""

    def __init__(self, target_port):
        self.stalled = False
        self._target = "127.0.0.1", target_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]

    def relay(self, stop):
        peers = {}
        while not stop.is_set():
            watched = [] if self.stalled else [self._listener, *peers]
            for ready in select.select(watched, [], [], 0.05)[0]:
                if ready is self._listener:
                    near, far = ready.accept()[0], socket.create_connection(self._target)
                    peers |= {near: far, far: near}
                elif ready in peers:
                    data = b""
                    with suppress(OSError):
                        peers[ready].sendall(data := ready.recv(1 << 16))
                    if not data:
                        other = peers.pop(ready)
                        peers.pop(other).close()
                        other.close()
        for one in (self._listener, *peers):
            one.close()
