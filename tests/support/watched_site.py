"""The real service and its web app on loopback, watching a drawn MJPEG camera."""

import itertools
import threading
import time
from contextlib import contextmanager, suppress
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np
import pytest

from hullsight.server.auth import Access
from hullsight.server.watch.app import create_app
from hullsight.server.watch.service import WatchService
from hullsight.server.watch.store import Batch, new_event
from support.rtsp import wait_until
from support.scripted import BlobDetector
from support.server import client_of
from support.videos import lonlat, picture, pixel

PASSWORD = "hunter2-of-the-quay"
SHIP = 400, 250, 470, 275
SITE = """\
# The port
time_zone: Europe/Oslo
cameras:
  quay:  # by the crane
    source: http://admin:{password}@127.0.0.1:{port}/video
    distant: false
    rate: 5
    frozen_after_s: 0
  # Its cable is cut.
  mole: http://admin:${{MOLE_PASSWORD}}@127.0.0.1:{port}/nothing
"""
# Metres ahead and to the right of support.videos.CAMERA, all over its image.
SPREAD = [(130, -55), (130, 55), (900, -400), (900, 400), (250, 0), (400, -150), (200, 70)]


def landmark(ahead_m, right_m):
    values = *pixel(ahead_m, right_m), *lonlat(ahead_m, right_m)
    return dict(zip(("x", "y", "longitude", "latitude"), values, strict=True))


def jpeg_of(boxes):
    water = np.full((360, 640, 3), (90, 70, 40), np.uint8)
    water[:124] = 150, 120, 90
    return cv2.imencode(".jpg", picture(boxes, background=water))[1].tobytes()


class _Camera(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path != "/video":
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        with suppress(OSError):
            for jpeg in itertools.cycle([jpeg_of([np.add(SHIP, n)]) for n in (0, 1)]):
                head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                self.wfile.write(head.encode() + jpeg + b"\r\n")
                time.sleep(0.05)
        return None

    def log_message(self, *_):
        pass


@contextmanager
def watching(folder, token=None):
    """Yields the service and a client, once the camera has sent a frame."""
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), _Camera) as camera,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("MOLE_PASSWORD", PASSWORD)
        threading.Thread(target=camera.serve_forever, args=[0.05], daemon=True).start()
        site = folder / "site.yaml"
        site.write_text(SITE.format(password=PASSWORD, port=camera.server_port))
        try:
            with (
                WatchService(site, folder / "store", BlobDetector(hulls=False)) as service,
                client_of(create_app(service, Access(token))) as client,
            ):
                wait_until(lambda: service.cameras()["quay"].step, 60)
                yield service, client
        finally:
            camera.shutdown()


def record(service, passages):
    """Each is a time with its offset, a camera, and the fields that differ from the usual."""
    usual = {"event": "crossing", "place": "mouth", "direction": "in", "class": "cargo"}
    jpeg = jpeg_of([(120, 130, 520, 250)])
    for number, (time_text, camera, fields) in enumerate(passages, 1):
        utc_s = datetime.fromisoformat(time_text).timestamp()
        event = new_event(camera, utc_s, {**usual, "track_id": number, **fields})
        service.store.record(Batch(camera, [event], {event["id"]: jpeg} if number > 1 else {}))
