"""The real server on loopback, with scripted detectors in place of the bundled models."""

import io
import json
import socket
import sys
import tempfile
import threading
import zipfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import httpx
import uvicorn
from pyproj import Transformer

from hullsight.datasets.reading import read_dataset
from hullsight.server import jobs, model_list
from hullsight.server.app import create_app
from hullsight.server.auth import Access
from hullsight.server.trainings import TrainingService
from support.rtsp import wait_until
from support.scripted import UTM, BlobDetector, sea, write_raster

CAPTURED = "2025-06-01T10:30:00Z"


@contextmanager
def serving(folder, detector=None, token=None, max_upload_mb=50, shore=None):
    def scripted(name, _device):
        return (name == "shore" and shore) or detector or BlobDetector(hulls=name != "shore")

    with (
        patch.object(model_list, "load_detector", scripted),
        jobs.JobService(folder, (), max_upload_mb) as service,
        TrainingService(service) as trainings,
        client_of(create_app(service, trainings, Access(token))) as client,
    ):
        yield client


@contextmanager
def client_of(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="off"))
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        try:
            with httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
                yield client
        finally:
            server.should_exit = server.force_exit = True
            thread.join(10)


def submit(client, path, **query):
    response = client.post(
        "/api/jobs", params={"name": path.name, **query}, content=path.read_bytes()
    )
    assert response.status_code == 201, response.text
    return f"/api/jobs/{response.json()['id']}"


def finished(client, job, status="done"):
    wait_until(lambda: client.get(job).json()["status"] not in ("queued", "running"), 120)
    assert client.get(job).json()["status"] == status, client.get(job).text
    return job


def unzipped(content, folder):
    """The dataset in a download."""
    target = Path(tempfile.mkdtemp(dir=folder))
    zipfile.ZipFile(io.BytesIO(content)).extractall(target)
    return read_dataset(next(target.iterdir()))


def dataset(client, path, folder, format_name="coco", **query):
    response = client.get(f"{path}/download/{format_name}", params=query)
    assert response.status_code == 200, response.text
    return unzipped(response.content, folder)


class Scripted(BlobDetector):
    """It waits for `open`, and reports `ships` if a test has set them."""

    reach_px = 2000

    def __init__(self, hulls=True, classes=("ship",)):
        super().__init__(hulls)
        self.classes, self.ships, self.open = classes, None, threading.Event()
        self.open.set()

    def find(self, pixels, min_score):
        assert self.open.wait(60)
        return super().find(pixels, min_score) if self.ships is None else self.ships


def write_ais(path, vessels):
    """`vessels` maps a name to where it lies at `CAPTURED`, in the pixels of a `UTM` scene."""
    to_lonlat = Transformer.from_crs(UTM["crs"], 4326, always_xy=True).transform
    lines = ["MMSI,BaseDateTime,LON,LAT,SOG,VesselName"]
    for number, (name, pixel) in enumerate(vessels.items()):
        lon, lat = to_lonlat(*UTM["transform"] * pixel)
        lines.append(f"{257000001 + number},{CAPTURED},{lon:.7f},{lat:.7f},0,{name}")
    path.write_text("\n".join(lines) + "\n")
    return path


def reviewed_files(client, folder, count, **query):
    """In the collection "quay". Each shows two ships, in places of its own."""
    made = []
    for number in range(count):
        hulls = [(40 + 9 * number, 40, 40, 10, 30 * number), (80, 95, 30, 8, 90 - 20 * number)]
        path = write_raster(folder / f"{number}.tif", sea(128, 128, hulls), **UTM)
        made.append(submit(client, path, collection="quay", **query))
    for job in made:
        client.patch(finished(client, job), json={"reviewed": True})
    return made


class TrainingScript:
    """Drives support/scripted_training.py."""

    def __init__(self, folder, monkeypatch):
        self._folder = folder
        program = Path(__file__).with_name("scripted_training.py")
        command = sys.executable, "-P", program, folder
        monkeypatch.setattr("hullsight.server.trainings._COMMAND", command)

    def started(self):
        given = self._folder / "given.json"
        wait_until(lambda: given.exists() and given.read_text(), 60)
        found = json.loads(given.read_text())
        given.unlink()
        return found

    def end(self, verdict):
        for earlier in self._folder.glob("*.verdict"):
            earlier.unlink()
        (self._folder / f"{verdict}.verdict").touch()
