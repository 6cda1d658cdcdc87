"""Live sources, against a real RTSP server."""

import base64
import http.server
import json
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from datetime import datetime

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyais import encode_dict
from support import rtsp
from support.rtsp import PASSWORD, in_background, wait_until
from support.scripted import BlobDetector, read_rows
from support.videos import rows_in, write_camera, write_detections

import hullsight
from hullsight.ais.feeds import receiving
from hullsight.ais.traffic import Traffic
from hullsight.api.tracking import iter_track
from hullsight.cameras.video.live import StreamClock
from hullsight.util.redaction import redact


@pytest.fixture
def server(tmp_path_factory, request):
    if not shutil.which("mediamtx"):
        pytest.skip("the RTSP server mediamtx is not installed")
    with rtsp.rtsp_server(
        tmp_path_factory.mktemp("server"), getattr(request, "param", "tcp")
    ) as port:
        yield port


class Slow(BlobDetector):
    """Too slow for every frame. Notes each picture's brightness and how old it is."""

    def __init__(self, started_s):
        super().__init__(hulls=False)
        self.started_s, self.lags_s, self.brightness = started_s, [], []

    def find(self, pixels, min_score):
        ships = super().find(pixels, min_score)
        self.brightness.append(np.median(pixels))
        shown_s = (ships.boxes[:, 0] / pixels.shape[1] - 0.1) / rtsp.SPEED_WIDTHS_S
        if pixels.shape[1] * 9 == pixels.shape[0] * 16:  # the whole frame, not a part of a band
            self.lags_s.extend(time.time() - self.started_s - shown_s)
        time.sleep(0.12)
        return ships


def test_a_stall_of_ten_seconds_that_ends_at_another_resolution(server, tmp_path):
    started_s, cable = time.time(), rtsp.Cable(server)
    detector, outputs = Slow(started_s), [tmp_path / "out.csv", tmp_path / "out.mp4"]

    def watch(stop):
        hullsight.track(rtsp.url(cable.port), detector, output=outputs, stop=stop)

    with in_background(cable.relay):
        first_camera = rtsp.camera(server, (320, 180), started_s)
        first_camera.__enter__()
        time.sleep(1)
        with in_background(watch):
            wait_until(lambda: len(rows_in(tmp_path)) > 6)
            cable.stalled = True
            time.sleep(10)
            assert rows_in(tmp_path, ".events")[-1]["detail"] == "no data arrived"
            first_camera.__exit__(None, None, None)
            before = len(rows_in(tmp_path))
            with rtsp.camera(server, (480, 270), started_s):
                cable.stalled = False
                wait_until(lambda: len(rows_in(tmp_path)) > before + 8)

    rows = rows_in(tmp_path)
    outages = [
        float(e["duration_s"]) for e in rows_in(tmp_path, ".events") if e["event"] == "recovery"
    ]
    assert 10 < outages[-1] < 25
    assert len({row["track_id"] for row in rows}) == 1
    assert [float(row["y_min"]) for row in (rows[0], rows[-1])] == pytest.approx([90, 135], abs=2)
    for row, width in ((rows[0], 320), (rows[-1], 480)):
        filmed_s = started_s + (float(row["x_min"]) / width - 0.1) / rtsp.SPEED_WIDTHS_S
        assert datetime.fromisoformat(row["time_utc"]).timestamp() == pytest.approx(
            filmed_s, abs=1.5
        )
    assert max(detector.lags_s) < 2
    assert detector.brightness == pytest.approx([50] * len(detector.brightness), abs=5)
    with av.open(sorted(tmp_path.glob("*.mp4"))[-1]) as movie:
        assert min(frame.to_ndarray(format="gray").mean() for frame in movie.decode()) > 40
    assert not any(PASSWORD.encode() in path.read_bytes() for path in tmp_path.iterdir())


@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_it_cleanly_and_no_password_shows(server, tmp_path, stop_signal):
    command = [
        sys.executable,
        "-m",
        "hullsight",
        "track",
        rtsp.url(server),
        "-o",
        tmp_path / "out.csv",
    ]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            wait_until(lambda: rows_in(tmp_path, ".events"))  # the camera is not up yet
            with rtsp.camera(server, (160, 96), time.time()):
                wait_until(lambda: len(rows_in(tmp_path, ".events")) > 1)
                time.sleep(1)
                process.send_signal(stop_signal)
                said = process.communicate(timeout=30)[0]
        finally:
            process.kill()
    assert process.returncode == 0
    assert "dropped" in said and "Traceback" not in said and PASSWORD not in said
    assert rows_in(tmp_path, ".events")[0]["source"] == f"rtsp://127.0.0.1:{server}/quay"


@pytest.mark.parametrize("server", ["udp"], indirect=True)
def test_a_camera_that_offers_only_udp(server):
    with rtsp.camera(server, (160, 96), time.time(), "udp"):
        for step in iter_track(rtsp.url(server), BlobDetector(False)):
            if step.rows or step.moment.time_s > 30:
                break
    assert [row["y_min"] for row in step.rows] == pytest.approx([48], abs=2)


def test_a_wrong_password_is_reported_without_being_repeated(cli, server):
    said = cli("track", rtsp.url(server, "not-it"), status=1).err
    assert "401" in said and "not-it" not in said


@pytest.mark.parametrize(
    ("command", "status"), [(["track", "a.mp4"], 2), (["detect"], 1), (["eval", "-m", "shore"], 1)]
)
def test_a_url_in_the_wrong_place_loses_its_password_too(cli, command, status):
    said = cli(*command, "rtsp://me:p@ss/w0rd@127.0.0.1/live", status=status).err
    assert "127.0.0.1" in said and "w0rd" not in said


@given(st.text("abcXYZ019@:/%#?!$", min_size=1))
def test_no_password_survives_redaction(middle):
    secret = f"Q{middle}Q"
    assert "Q" not in redact(
        f"failed: rtsp://me:{secret}@cam:554/a, http://cam/v?user=me&pwd={secret}"
    )


def test_the_stream_clock_follows_the_promptest_frame_and_survives_a_jump():
    clock = StreamClock()
    arrivals = [(0, 100.9), (1, 101.1), (2, 102.8), (3, 103.1)]
    assert [clock.time_of(*arrival) for arrival in arrivals][1:] == pytest.approx(
        [101.1, 102.1, 103.1], abs=0.01
    )
    assert [clock.time_of(second - 500, 104 + second) for second in range(8)][-1] == pytest.approx(
        111, abs=0.01
    )


def crossing(tmp_path):
    boxes = write_detections(tmp_path, [[(x, 100, x + 40, 120)] for x in range(0, 300, 10)])
    camera = write_camera(tmp_path, {}, lines={"gate": [[150, 0], [150, 300]]})
    return (
        "track",
        "--detections",
        boxes,
        "--fps",
        5,
        "--camera",
        camera,
        "-o",
        tmp_path / "out.csv",
    )


def test_a_webhook_gets_each_event_after_a_failure(cli, tmp_path):
    posts = []

    class Receiver(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(
                (
                    self.headers["Authorization"],
                    json.loads(self.rfile.read(int(self.headers["Content-Length"]))),
                )
            )
            self.send_response(204 if len(posts) > 1 else 503)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Receiver) as receiver:
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        said = cli(
            *crossing(tmp_path), "--webhook", f"http://me:hunter2@127.0.0.1:{receiver.server_port}/"
        ).err
        receiver.shutdown()
    login, event = posts[1]
    assert base64.b64decode(login.split()[1]) == b"me:hunter2"
    assert (event["event"], event["direction"]) == ("crossing", "left_to_right")
    assert "hunter2" not in said and "did not reach" not in said


def test_a_webhook_that_never_answers_stalls_nothing(cli, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        said = cli(
            *crossing(tmp_path), "--webhook", f"http://127.0.0.1:{mute.getsockname()[1]}/T0KEN"
        ).err
    assert "1 of 1 events did not reach" in said and "T0KEN" not in said
    assert len(read_rows(tmp_path / "out.csv")) == 27


def sentence(mmsi):
    return encode_dict({"type": 1, "mmsi": mmsi, "lon": 10.01, "lat": 55.0})[0].encode() + b"\r\n"


def heard(traffic):
    return {fix.mmsi for fix in traffic.around(time.time())[0]}


def test_ais_over_udp():
    traffic, port = Traffic(np.array([10.0, 55.0])), rtsp.free_port(socket.SOCK_DGRAM)
    with (
        receiving(f"udp://127.0.0.1:{port}", traffic),
        socket.socket(type=socket.SOCK_DGRAM) as sender,
    ):
        sender.sendto(b"\xff junk\r\n" + sentence(1) + sentence(2).strip(), ("127.0.0.1", port))
        wait_until(lambda: len(heard(traffic)) == 2)
    assert heard(traffic) == {1, 2}


def test_ais_over_tcp_in_pieces_and_across_a_reconnection():
    traffic = Traffic(np.array([10.0, 55.0]))
    with (
        socket.create_server(("127.0.0.1", 0)) as feed,
        receiving(f"tcp://127.0.0.1:{feed.getsockname()[1]}", traffic),
    ):
        feed.settimeout(20)
        for mmsi in (1, 2):
            with feed.accept()[0] as connection:
                connection.sendall(sentence(mmsi)[:20])
                time.sleep(0.05)
                connection.sendall(sentence(mmsi)[20:])
        wait_until(lambda: len(heard(traffic)) == 2)
    assert heard(traffic) == {1, 2}
