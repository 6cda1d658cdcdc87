"""The camera service as a whole, with a real RTSP server and a real MQTT broker."""

import http.server
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np
import pytest
import yaml
from pyais import encode_dict
from support import rtsp
from support.broker import MOSQUITTO, Broker
from support.replay import feed_events, finished_tracks
from support.rtsp import PASSWORD, wait_until
from support.scripted import BlobDetector, sea
from support.videos import CAMERA, lonlat
from support.watched_site import record, watching

from hullsight import HullsightError, Ships, detect, load_detector
from hullsight.server.watch import queries
from hullsight.server.watch.delivery import Delivery, WebhookSender, forget_others
from hullsight.server.watch.site_file import expand, read_site_file
from hullsight.server.watch.store import Batch, Store, new_event
from hullsight.server.watch.turns import SharedDetector

ROOT = Path(__file__).parents[2]
TOKEN = "a-token-of-the-port"
# Where the ship of `watching` lies for CAMERA, and a mask over it.
SHIP_M = 142, 30
OVER_THE_SHIP = {"ship": [[360, 220], [510, 220], [510, 310], [360, 310]]}
SCRIPTED_COMMAND = """
import support.scripted, hullsight.cli
from hullsight.cameras.video import decoding
from hullsight.server.watch import delivery, mqtt, service
decoding.CONNECT_TIMEOUT_S, delivery._LAST_RETRY_S, mqtt._LAST_RETRY_S = 2, 0.1, 1
service.load_detector = lambda *_: support.scripted.BlobDetector(False)
hullsight.cli.main()
"""


@contextmanager
def web_server(statuses=()):
    """A webhook that first gives the answers in `statuses`, and a camera that sends rubbish."""
    posted, statuses = [], list(statuses)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            posted.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(statuses.pop(0) if statuses else 204)
            self.end_headers()

        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            with suppress(OSError):
                self.wfile.write(np.random.default_rng(0).bytes(20_000))

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://port:${{PASSWORD}}@127.0.0.1:{server.server_port}/", posted
        finally:
            server.shutdown()


class Boat:
    def __init__(self):
        self.left = self.target = 0.38

    def __call__(self):
        self.left += np.clip(self.target - self.left, -0.02, 0.02)
        return self.left


@pytest.mark.skipif(not (MOSQUITTO and shutil.which("mediamtx")), reason="needs both servers")
def test_events_get_through_a_kill_a_stopped_broker_and_bad_cameras(tmp_path):
    port, boat = rtsp.free_port(), Boat()
    with ExitStack() as opened:
        camera_port = opened.enter_context(rtsp.rtsp_server(tmp_path))
        opened.enter_context(rtsp.camera(camera_port, (320, 180), 0, steer=boat))
        broker = opened.enter_context(Broker(tmp_path))
        heard = opened.enter_context(broker.subscriber())
        address, posted = opened.enter_context(web_server())
        silent = opened.enter_context(socket.create_server(("127.0.0.1", 0)))
        systemd = opened.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        systemd.bind(f"\0hullsight-test-{port}")
        systemd.settimeout(40)
        client = opened.enter_context(httpx.Client(trust_env=False, timeout=30))
        quay = {"source": rtsp.url(camera_port, "${PASSWORD}"), "distant": False, "rate": 10}
        cameras = {
            "quay": quay | {"lines": {"gate": [[160, 0], [160, 180]]}},
            "locked": rtsp.url(camera_port, f"not-{PASSWORD}"),
            "rubbish": address,
            "silent": f"rtsp://127.0.0.1:{silent.getsockname()[1]}/",
        }
        site = {"cameras": cameras, "mqtt": broker.settings, "webhooks": address}
        (tmp_path / "site.yaml").write_text(yaml.safe_dump(site))
        log = opened.enter_context((tmp_path / "log").open("w"))

        def metric(name):
            headers = {"Authorization": f"Bearer {TOKEN}"}
            lines = client.get(
                f"http://127.0.0.1:{port}/metrics", headers=headers
            ).text.splitlines()
            return next(float(one.split()[1]) for one in lines if f'{name}{{camera="quay"' in one)

        def start():
            environment = os.environ | {
                "PASSWORD": PASSWORD,
                "HULLSIGHT_TOKEN": TOKEN,
                "NOTIFY_SOCKET": f"@hullsight-test-{port}",
                "PYTHONPATH": os.pathsep.join(map(str, [ROOT / "src", ROOT / "tests"])),
            }
            command = [sys.executable, "-c", SCRIPTED_COMMAND, "watch", "site.yaml", "--port"]
            service = subprocess.Popen(
                [*command, str(port)], cwd=tmp_path, env=environment, stderr=log
            )
            opened.callback(service.kill)
            assert b"READY=1" in systemd.recv(100)
            wait_until(lambda: metric("passes_total") > 8 and metric("tracks"))
            return service

        def crossings(events):
            return list({one["id"]: one for one in events if one["place"]}.values())

        service, boat.target = start(), 0.47
        wait_until(lambda: crossings(heard.events()))
        service.kill()
        wait_until(lambda: heard.on("hullsight/status") == ["online", "offline"])
        broker.stop()
        cameras["renamed"] = cameras.pop("locked")
        (tmp_path / "site.yaml").write_text(yaml.safe_dump(site))
        service, boat.target = start(), 0.38
        wait_until(lambda: len(crossings(posted)) == 2)
        assert client.get(f"http://127.0.0.1:{port}/api/health").json()["status"] == "degraded"
        broker.start()
        wait_until(lambda: len(crossings(heard.events())) == 2)
        there, back = crossings(heard.events())
        link = back["picture_url"]
        picture = client.get(link, headers={"Host": "public.example"})
        assert picture.content.startswith(b"\xff\xd8")
        assert picture.headers["Cross-Origin-Resource-Policy"] == "cross-origin"
        others = (
            link[:-1],
            link.replace(back["id"], there["id"]),
            link.replace(f"/{back['id']}/picture", ""),
        )
        assert {client.get(one).status_code for one in others} == {401}
        service.send_signal(signal.SIGTERM)
        assert service.wait(30) == 0
        wait_until(lambda: heard.on("hullsight/status")[-2:] == ["online", "offline"])

    assert [there, back] == crossings(posted)
    assert (there["direction"], back["direction"]) == ("left_to_right", "right_to_left")
    assert there["camera"] == "quay" and 160 < (there["x_min"] + there["x_max"]) / 2 < 180
    assert heard.on("hullsight/quay/state")[-1] == "live"
    assert heard.on("hullsight/locked/state")[-1] == ""
    with Store(tmp_path / "site-data") as store:
        assert queries.count_passages(store) == 2
        outages = Counter(one["camera"] for one in feed_events(store))
    assert outages["locked"] == outages["rubbish"] == 1
    kept = [tmp_path / "log", *(tmp_path / "site-data").iterdir()]
    assert not any(PASSWORD.encode() in path.read_bytes() for path in kept)
    assert TOKEN not in repr(heard)
    assert PASSWORD not in repr(heard) and "Traceback" not in (tmp_path / "log").read_text()


def test_edits_keep_the_tracks_and_wrong_files_change_nothing(tmp_path, monkeypatch):
    with watching(tmp_path) as (service, client):

        def ids():
            return [row["track_id"] for row in service.cameras()["quay"].step.rows]

        wait_until(ids)
        text, before, step = service.site_path.read_text(), ids(), service.cameras()["quay"].step
        for wrong, cause in [
            ("rate: fast", "quay.rate"),
            ("lines: {far: [[900, 0], [900, 50]]}", "line 'far' lies outside the image"),
            ("classes: yacht", "'yacht' is not one of"),
        ]:
            service.site_path.write_text(text.replace("rate: 5", wrong))
            with pytest.raises(HullsightError, match=cause):
                service.reload()
            assert cause in service.health().problems[0] and service.site.cameras["quay"].rate == 5

        service.site_path.write_text(text.replace("  mole:", "  pier:"))
        wait_until(lambda: list(service.cameras()) == ["quay", "pier"] and not service.site_error)
        assert service.cameras()["quay"].step.site is step.site

        service.site_path.write_text(text.replace("rate: 5", "lines: {near: [[9, 0], [9, 50]]}"))
        service.reload()
        wait_until(lambda: service.cameras()["quay"].step.site.file.lines)
        assert ids() == before and not finished_tracks(service.store)

        record(service, [("2001-01-01T00:00Z", "quay", {})])
        service.site_path.write_text(text + "retention: {days: 30}\n")
        wait_until(lambda: not queries.passages(service.store))

        thawed = threading.Event()
        monkeypatch.setattr("hullsight.server.watch.service._STUCK_S", 0.8)
        monkeypatch.setattr(BlobDetector, "find", lambda *_: thawed.wait(30) and Ships.of())
        wait_until(lambda: "camera quay is stuck" in service.health().problems)
        assert client.get("/api/health").status_code == 503
        thawed.set()
        wait_until(lambda: service.health().ok)


def test_a_webhook_gets_its_backlog_in_order_and_a_refusal_blocks_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("PASSWORD", PASSWORD)
    events = [new_event("quay", 1e9 + n, {"event": "outage"}) for n in range(4)]
    with web_server([503, 400]) as (address, posted), Store(tmp_path) as store:
        store.record(Batch("quay", events[:1]))
        Delivery(store, WebhookSender(address, 1), str).close()
        store.record(Batch("quay", events[1:]))
        delivery = Delivery(store, WebhookSender(address, 1), str)
        wait_until(lambda: not delivery.waiting)
        delivery.close()
    assert [one["id"] for one in posted] == [events[n]["id"] for n in (1, 1, 2, 3)]


def test_a_greedy_camera_gets_no_more_turns_than_the_others():
    turns, everyone_waits = [], threading.Event()

    class Noting(BlobDetector):
        def find(self, pixels, min_score):
            everyone_waits.wait(30)
            turns.append(pixels)

    shared = SharedDetector(Noting())
    cameras = [
        threading.Thread(target=lambda n=n: [shared.find(n, 0) for _ in range(20)])
        for n in range(4)
    ]
    for camera in cameras:
        camera.start()
    wait_until(lambda: len(shared._queue) == 4)
    everyone_waits.set()
    for camera in cameras:
        camera.join()
    assert sorted(turns[:4]) == [0, 1, 2, 3] and len(turns) == 80


def test_a_shared_model_is_shown_a_dark_picture_as_it_is_alone():
    dark, detector = sea(96, 96, [(48, 48, 60, 14, 30)]) // 4, load_detector("overhead")
    alone, shared = (detect(dark, one, conf=0.01) for one in (detector, SharedDetector(detector)))
    assert len(alone) and shared.scores == pytest.approx(alone.scores, abs=1e-3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("cameras:", "cameras"),
        ("cameras:\n  a:", "a.source: Field required"),
        ("cameras: {a: clip.mp4}", "files are for 'track'"),
        ("cameras: {a: 'u:hunter2@cam/1'}", "expected a stream's URL"),
        ("cameras: {a: 'rtsp://u:${NOT_SET}@cam'}", "NOT_SET is not set"),
        ("cameras: {a: 'rtsp://u:${hunter2@cam'}", "write a variable as"),
        ("cameras: {a/b: 'rtsp://cam'}", "a name has up to 64"),
        ("cameras:\n  rtsp://u:hunter2@cam/1: a", "number 1: a name has"),
        ("cameras:\n  'rtsp://u:a hunter2 b@cam/1':", "number 1: a name has"),
        ("cameras:\n\ta: rtsp://u:hunter2@cam", ":2: not valid YAML: indent with spaces"),
        ("cameras: {a: 'rtsp://u:{PATH}@cam'}", "write a variable as"),
        ("cameras: {a: 'rtsp://u:$PATH@cam'}", "write a variable as"),
        ("+mqtt: {host: h, user: u, password: a,Hunter2}", "Extra inputs"),
        ("+mqtt:\n  host: h\n  user: u\n  password: #hunter2", "quote one that starts"),
        ("cameras: {a: {source: 'rtsp://cam', line: {}}}", "a.line: Extra"),
        ("cameras: {a: {source: 'rtsp://cam', disable: gulls}}", "'gulls' is not one of"),
        ("+time_zone: Mars/Olympus", "not a time zone's name"),
        ("+webhooks: ['ftp://u:hunter2@host']", "starts with http:// or https://"),
        ("+webhooks: 'http://u:hunter2@host:port'", "starts with http:// or https://"),
        ("+public_url: 'http://u:hunter2@host'", "cannot have a login"),
        ("+mqtt: {host: 'mqtt://u:hunter2@host'}", "an address alone"),
        ("+mqtt: {host: h, password: hunter2}", "needs a user"),
        ("+mqtt: {host: h, password: *hunter2}", "not valid YAML"),
        ("+webhooks: [${PATH}]", "put quotes around"),
        ("+mqtt: {host: h, password:hunter2}", "Extra inputs"),
        ("+mqtt: {host: h, topic_prefix: 'a/#'}", "topic_prefix"),
        ("+retention: {days: 0}", "greater than 0"),
        ("+ais: udp://127.0.0.1:10110", "needs a camera with a position"),
    ],
)
def test_a_mistake_in_a_site_file_is_named_without_the_password(tmp_path, text, cause):
    path = tmp_path / "site.yaml"
    path.write_text(text.replace("+", "cameras: {a: 'rtsp://cam'}\n"))
    with pytest.raises(HullsightError, match=cause) as refusal:
        read_site_file(path)
    assert str(path) in str(refusal.value) and "hunter2" not in str(refusal.value).lower()


def test_a_camera_may_be_called_as_people_call_it(tmp_path):
    names = ["no", "12", "St John's (north)", "Quai d'e\u0301te\u0301", "ท่าเรือ"]
    text = "".join(f"  {name}: rtsp://cam\n" for name in names)
    (tmp_path / "site.yaml").write_text(f"cameras:\n{text}", "utf-8")
    assert list(read_site_file(tmp_path / "site.yaml").cameras) == names


def test_webhooks_are_told_apart_by_all_but_their_password(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("FIRST", "http://host/1")
    monkeypatch.setenv("SECOND", "http://host/2")
    urls = "${FIRST}", "${SECOND}", "http://a:1@host", "http://b:1@host", "http://b:x#2@host"
    keys = [WebhookSender(url, 1).key for url in urls]
    assert len(set(keys)) == 4 and keys[-1] == keys[-2]
    with Store(tmp_path) as store:
        Delivery(store, WebhookSender(urls[0], 1), str).close()
        store.record(Batch("quay", [new_event("quay", 1e9, {"event": "outage"})]))
        forget_others(store, keys[1:])
    assert "will not get 1 events" in caplog.text


def test_a_password_from_the_environment_is_escaped_only_in_a_login(monkeypatch):
    monkeypatch.setenv("KEY", "a@b/#%")
    assert expand("rtsp://u:${KEY}@cam/${KEY}") == "rtsp://u:a%40b%2F%23%25@cam/a@b/#%"


def test_the_documented_site_file_is_valid(tmp_path, monkeypatch):
    text = (ROOT / "docs/watch.md").read_text().split("```yaml\n")[1].partition("```")[0]
    for name in ("CAMERA_PASSWORD", "MQTT_PASSWORD", "HOOK_KEY"):
        monkeypatch.setenv(name, PASSWORD)
    (tmp_path / "site.yaml").write_text(text)
    site = read_site_file(tmp_path / "site.yaml")
    assert site.zone.key == "Europe/Copenhagen" and PASSWORD not in repr(site)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_has_nothing_to_say_against_the_unit(tmp_path):
    unit = (ROOT / "examples/hullsight-watch.service").read_text()
    path = tmp_path / "hullsight-watch.service"
    path.write_text(unit.replace("/opt/hullsight/bin/hullsight", sys.executable))
    outcome = subprocess.run(["systemd-analyze", "verify", path], capture_output=True, text=True)
    assert (outcome.returncode, outcome.stderr) == (0, "")


@pytest.mark.skipif(not MOSQUITTO, reason="mosquitto is not installed")
def test_a_shared_ais_port_a_frozen_feed_and_a_refused_broker_password(tmp_path, monkeypatch):
    port = rtsp.free_port(socket.SOCK_DGRAM)
    lon, lat = lonlat(*SHIP_M)
    (report,) = encode_dict({"type": 1, "mmsi": 219000001, "lon": lon, "lat": lat, "speed": 0})
    monkeypatch.setenv("PASSWORD", "another")
    monkeypatch.setattr("hullsight.cameras.ais_fusion._STEP_S", 0.1)
    with (
        watching(tmp_path) as (service, _),
        Broker(tmp_path) as broker,
        socket.socket(type=socket.SOCK_DGRAM) as receiver,
    ):
        quay = yaml.safe_load(service.site_path.read_text())["cameras"]["quay"] | CAMERA
        cameras = {"quay": quay, "twin": quay | {"frozen_after_s": 0.9, "masks": OVER_THE_SHIP}}
        site = {"cameras": cameras, "ais": f"udp://127.0.0.1:{port}", "mqtt": broker.settings}
        service.site_path.write_text(yaml.safe_dump(site))
        service.reload()
        receiver.sendto(report.encode(), ("127.0.0.1", port))
        wait_until(lambda: any(row["mmsi"] for row in service.cameras()["quay"].step.rows))
        wait_until(lambda: service.cameras()["twin"].state == "frozen")
        wait_until(lambda: "mqtt: the broker refuses: Not authorized" in service.health().problems)
