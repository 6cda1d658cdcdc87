import csv
import io
import json
import re
import signal
import socket
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest
import rasterio
from PIL import Image
from support.formats import put
from support.rtsp import wait_until
from support.scripted import UTM, BlobDetector, sea, write_raster
from support.server import finished, serving, submit
from support.videos import picture, write_video

from hullsight.datasets.reading import read_dataset

HULLS = [(100, 100, 80, 16, 0), (700, 300, 120, 20, 90)]
TOKEN = "a-token-of-the-right-length"


@pytest.fixture
def scene(tmp_path):
    return write_raster(tmp_path / "port.tif", sea(900, 600, HULLS), **UTM)


@pytest.fixture
def client(tmp_path):
    with serving(tmp_path / "jobs") as running:
        yield running


def rows(client, job, **query):
    return list(csv.DictReader(io.StringIO(client.get(f"{job}/download/csv", params=query).text)))


def image(client, path):
    return np.asarray(Image.open(io.BytesIO(client.get(path).content)))


class Gated(BlobDetector):
    def __init__(self):
        super().__init__()
        self.open = threading.Event()

    def find(self, pixels, min_score):
        assert self.open.wait(60)
        return super().find(pixels, min_score)


def test_corrections_survive_a_restart_and_reach_every_download(scene, tmp_path):
    with serving(tmp_path / "jobs") as client:
        job = finished(client, submit(client, scene))
        short, long = sorted(client.get(f"{job}/ships").json(), key=lambda ship: ship["length_m"])
        client.patch(f"{job}/ships/{short['id']}", json={"rejected": True})
        client.patch(f"{job}/ships/{long['id']}", json={"class": "=tanker"})
        added = client.post(
            f"{job}/ships", json={"class": "tug", "hull": [400, 400, 30, 10, -90]}
        ).json()
        assert (added["length_m"], added["heading_deg"]) == pytest.approx((30, 270), abs=0.1)
    with serving(tmp_path / "jobs") as client:
        assert [(row["source"], row["class"]) for row in rows(client, job)] == [
            ("port.tif", "'=tanker"),
            ("port.tif", "tug"),
        ]
        assert [row["class"] for row in rows(client, job, max_length=50)] == ["tug"]
        assert len(rows(client, job, min_score=1)) == 2  # a person vouched for both
        for name in client.get(job).json()["formats"]:
            response = client.get(f"{job}/download/{name}", params={"types": "tug"})
            assert response.status_code == 200 and str(tmp_path).encode() not in response.content
            if response.headers["content-type"] == "application/zip":
                zipfile.ZipFile(io.BytesIO(response.content)).extractall(tmp_path)
                (sample,) = read_dataset(tmp_path / f"port-{name}").samples()
                assert [label.name for label in sample.labels] == ["=tanker", "tug"]
        assert client.delete(job).status_code == 204
        assert (client.get(job).status_code, list((tmp_path / "jobs").rglob("*.tif"))) == (404, [])


def test_tiles_and_thumbnails_show_the_right_places(client, scene):
    job = finished(client, submit(client, scene))
    for path, (x, y) in (("0/1/0", (700 - 512, 300)), ("1/0/0", (350, 150))):
        red = image(client, f"{job}/tiles/{path}")[..., 0]
        assert red[y, x] > 150 > red[y + 30, x]
    assert client.get(f"{job}/tiles/0/2/0").status_code == 404
    assert image(client, f"{job}/ships/1/thumbnail")[64, 64, 0] > 150


def test_a_video_is_tracked_played_corrected_and_made_into_a_set(client, tmp_path):
    def draw(time_s):
        return picture(
            [(20 + 10 * time_s, 40, 60 + 10 * time_s, 60), (200, 120, 260, 150)], (320, 180)
        )

    job = finished(
        client, submit(client, write_video(tmp_path / "quay.mov", np.arange(50) / 10, draw, 90))
    )
    moving, moored = sorted(client.get(f"{job}/ships").json(), key=lambda ship: ship["box"][1])
    assert client.get(f"{job}/video", headers={"Range": "bytes=4-7"}).content == b"ftyp"
    assert image(client, f"{job}/ships/{moving['id']}/thumbnail")[64, 64, 0] > 150
    client.patch(f"{job}/ships/{moored['id']}", json={"rejected": True})
    client.post(f"{job}/ships", json={"class": "buoy", "box": [5, 5, 15, 15], "time_s": 1.33})
    assert {
        (row["class"], row["time_s"]) for row in rows(client, job) if row["class"] != "ship"
    } == {("buoy", "1.3")}
    mot = np.loadtxt(io.StringIO(client.get(f"{job}/download/txt").text), delimiter=",")
    mot = mot[mot[:, 1] == moving["id"]]
    assert mot[:, 2] == pytest.approx(19 + mot[:, 0], abs=1) and len(mot) > 40
    assert client.get(f"{job}/download/mp4").content[4:8] == b"ftyp"
    zipfile.ZipFile(io.BytesIO(client.get(f"{job}/download/coco").content)).extractall(tmp_path)
    assert [len(one.labels) for one in read_dataset(tmp_path / "quay-coco").samples()] == [1, 2, 1]


def test_cancelling_and_a_restart_in_the_middle_of_the_queue(scene, tmp_path):
    detector = Gated()
    with serving(tmp_path / "jobs", detector) as client:
        running, waiting = submit(client, scene), submit(client, scene)
        wait_until(lambda: client.get(running).json()["status"] == "running")
        assert client.get(f"{running}/ships").status_code == 409
        assert client.post(f"{running}/cancel").json()["status"] == "cancelled"
        threading.Timer(1.5, detector.open.set).start()
    assert detector.calls == 1
    with serving(tmp_path / "jobs") as client:
        assert len(rows(client, finished(client, waiting))) == 2
        assert client.get(running).json()["status"] == "cancelled"


def test_twenty_clients_at_once_lose_no_job_and_no_correction(client, tmp_path):
    def visit(number):
        path = tmp_path / f"{number}.png"
        Image.fromarray(sea(200, 100, [(100, 50, 40 + 4 * number, 10, 90)])).save(path)
        job = finished(client, submit(client, path))
        client.post(
            f"{shared}/ships", json={"class": f"type {number}", "box": [0, 0, 9, 9]}
        ).raise_for_status()
        client.get(f"{job}/tiles/0/0/0").raise_for_status()
        return float(rows(client, job)[0]["length_px"])

    shared = finished(client, submit(client, put(tmp_path / "shared.png")))
    with ThreadPoolExecutor(20) as clients:
        assert list(clients.map(visit, range(20))) == list(range(40, 120, 4))
    assert len({row["class"] for row in rows(client, shared)}) == 21


def test_limits_have_clear_refusals(scene, tmp_path, monkeypatch):
    monkeypatch.setattr("hullsight.server.jobs.MAX_WAITING", 2)
    detector = Gated()
    with serving(tmp_path / "jobs", detector, max_upload_mb=1) as client:
        for content in (bytes(2 << 20), iter([bytes(1 << 19)] * 3)):
            response = client.post("/api/jobs?name=a.png", content=content)
            assert (response.status_code, response.json()["detail"]) == (
                413,
                "the file is over the limit of 1 MB",
            )
        jobs = [submit(client, put(tmp_path / "a.png")) for _ in range(2)]
        assert client.post("/api/jobs?name=a.png", content=b"x").status_code == 429
        assert client.post(f"{jobs[0]}/ships", json={"class": "x" * 99_999}).status_code == 413
        detector.open.set()
        finished(client, jobs[1])
        for body in (
            b'{"class":"a","box":[0,0,NaN,9]}',
            b'{"class":"a","box":[900,900,999,999]}',
            b'{"class":"\\ud800"}',
            b"{",
        ):
            response = client.post(
                f"{jobs[0]}/ships", content=body, headers={"Content-Type": "application/json"}
            )
            assert response.status_code == 422 and isinstance(response.json()["detail"], str)
        assert len(client.get("/api/jobs").json()) == 2


def test_an_upload_cannot_make_it_read_a_path_or_an_address(client, scene, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as witness:
        witness.setblocking(False)
        address = f"http://127.0.0.1:{witness.getsockname()[1]}/a.ts"
        video = write_video(
            tmp_path / "private.ts", np.arange(5) / 5, lambda _: picture([], (64, 64))
        )
        source = f"<SimpleSource><SourceFilename>{scene}</SourceFilename></SimpleSource>"
        vrt = f'<VRTDataset rasterXSize="900" rasterYSize="600"><VRTRasterBand band="1">{source}</VRTRasterBand></VRTDataset>'
        playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"
        linked = write_raster(tmp_path / "linked.tif", sea(900, 600), **UTM)
        with rasterio.open(linked, "r+") as file:
            file.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=str(scene))
        uploads = [
            *(put(tmp_path / name, vrt) for name in ("vrt.tif", "vrt.jp2", "vrt.png")),
            put(tmp_path / "local.mp4", playlist.format(video)),
            put(tmp_path / "remote.mp4", playlist.format(address)),
            put(tmp_path / "concat.mp4", "ffconcat version 1.0\nfile private.ts\n"),
            linked,
        ]
        for upload in uploads:
            error = client.get(finished(client, submit(client, upload), "failed")).json()["error"]
            assert error.startswith(upload.name) and str(tmp_path) not in error
        with pytest.raises(BlockingIOError):
            witness.accept()
    for query in ({"name": "a.vrt"}, {"name": "a.m3u8"}, {"name": "a.png", "model": str(scene)}):
        assert client.post("/api/jobs", params=query, content=b"x").status_code == 422
    job = client.post("/api/jobs", params={"name": "../../up.png"}, content=b"x").json()
    assert [path.relative_to(tmp_path).parts[:2] for path in tmp_path.rglob("up.png")] == [
        ("jobs", job["id"])
    ]


def test_other_sites_and_other_names_are_refused(client):
    assert client.get("/api/jobs", headers={"Host": "rebound.example"}).status_code == 403
    for origin in ("http://other.example", "null", "http://127.0.0.1:1"):
        assert (
            client.post(
                "/api/jobs?name=a.png", content=b"x", headers={"Origin": origin}
            ).status_code
            == 403
        )
    own = client.get("/api/jobs", headers={"Origin": str(client.base_url).rstrip("/")})
    assert own.json() == [] and "default-src 'self'" in own.headers["Content-Security-Policy"]


def test_with_a_token_only_the_page_and_the_health_check_are_open(tmp_path):
    with serving(tmp_path, token=TOKEN) as client:
        spec = client.get("/openapi.json").json()
        closed = [(method, path) for path, methods in spec["paths"].items() for method in methods]
        statuses = {
            path: client.request(method, re.sub(r"\{\w+\}", "1", path)).status_code
            for method, path in closed
        }
        assert {path for path, status in statuses.items() if status != 401} == {
            "/api/health",
            "/api/session",
        }
        assert all(spec["paths"][path][method]["description"] for method, path in closed)
        assert (
            client.get("/api/jobs", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
        )
        assert client.post("/api/session", json={"token": "wrong"}).status_code == 401
        assert TOKEN not in client.post("/api/session", json={"token": TOKEN}).headers["Set-Cookie"]
        assert client.get("/api/jobs").status_code == 200


def test_signing_in_to_one_server_does_not_sign_out_of_another(tmp_path):
    with (
        serving(tmp_path / "a", token=TOKEN) as client,
        serving(tmp_path / "b", token=TOKEN[::-1]) as other,
    ):
        for server, token in (client, TOKEN), (other, TOKEN[::-1]):
            client.post(server.base_url.join("/api/session"), json={"token": token})
        for server in client, other:
            assert client.get(server.base_url.join("/api/jobs")).status_code == 200


def test_another_interface_needs_a_token(cli, tmp_path, monkeypatch):
    monkeypatch.delenv("HULLSIGHT_TOKEN", raising=False)
    assert "needs a token" in cli("serve", "--host", "0.0.0.0", "--folder", tmp_path, status=1).err
    assert "16 characters" in cli("serve", "--token", "short", "--folder", tmp_path, status=1).err


def test_the_command_serves_on_loopback_and_holds_its_folder(cli, tmp_path):
    options = ["serve", "--port", "0", "--folder", str(tmp_path)]
    with subprocess.Popen(
        [sys.executable, "-m", "hullsight", *options], stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+", server.stderr.readline())[0]
            assert (
                json.loads(httpx.get(f"{address}/api/health", timeout=30, trust_env=False).text)[
                    "status"
                ]
                == "ok"
            )
            with httpx.Client(base_url=address, trust_env=False) as client:  # the real model
                finished(client, submit(client, put(tmp_path / "a.png")))
            assert "another server" in cli(*options, status=1).err
            server.send_signal(signal.SIGINT)
            assert "Traceback" not in server.communicate(timeout=30)[1]
        finally:
            server.kill()


def test_without_a_name_the_model_is_chosen_for_each_image(tmp_path, scene, monkeypatch):
    monkeypatch.setattr("hullsight.inference.views.view_of", lambda _: "shore")
    overhead, photo = BlobDetector(), tmp_path / "quay.png"
    overhead.oriented = True
    Image.fromarray(sea(900, 600, HULLS)).save(photo)
    with serving(tmp_path / "jobs", overhead, shore=BlobDetector(hulls=False)) as client:
        for path, query, model in (
            (photo, {}, "shore"),
            (photo, {"gsd": 1}, "overhead"),
            (photo, {"model": "overhead"}, "overhead"),
            (scene, {}, "overhead"),
        ):
            job = finished(client, submit(client, path, **query))
            state, ships = client.get(job).json(), client.get(f"{job}/ships").json()
            assert state["model"]["name"] == model
            assert state["measures_hulls"] == bool(ships[0]["hull"]) == (model == "overhead")
        assert client.post(f"{job}/rerun?model=/etc/model.onnx").status_code == 422
