"""Frozen and black feeds, as they come out of a real encoder."""

import threading
from contextlib import closing
from fractions import Fraction
from http.server import ThreadingHTTPServer

import av
import numpy as np
import pytest
from support import watched_site

from hullsight.cameras.video.feed_faults import FeedMonitor
from hullsight.cameras.video.frames import Frame
from hullsight.cameras.video.live import LiveSource

WIDTH, HEIGHT = 192, 108
NOISE = np.random.default_rng(0).normal(0, 1, (97, HEIGHT, WIDTH))
SKY = np.arange(HEIGHT)[:, None] < 50
CAPTION = np.array([[0, 40], [60, 40], [60, 70], [0, 70]])


def noise(s):
    return np.roll(NOISE[int(2 * s) % 97], int(s / 48), 1)


def day(s):
    return np.where(SKY, 190, 90) + 6 * noise(s)


def night(s):
    return np.where(SKY, 14, 6) + 2 * noise(s)


def one_light(s):
    image = 4 + 2 * noise(s)
    image[60:63, 100:103] = 220
    return image


def stuck(clock_row):
    def film(s):
        image = day(min(s, 10))
        image[70:80, 90:120] += 100 * (s >= 100)  # a boat, once it has thawed
        if clock_row is not None:
            image[clock_row : clock_row + 6, 16:32] = 255 * (int(s) % 2)
        return image

    return film


def faults(film, masks=(), seconds=70, **options):
    encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
    encoder.width, encoder.height, encoder.pix_fmt = WIDTH, HEIGHT, "yuv420p"
    encoder.time_base = Fraction(1, 2)
    encoder.options = {"preset": "superfast", "tune": "zerolatency", "g": "8", **options}
    monitor, found = FeedMonitor(), []
    for number in range(2 * seconds):
        image = av.VideoFrame.from_ndarray(film(number / 2).clip(0, 255).astype(np.uint8), "gray")
        image.pts = number
        (packet,) = encoder.encode(image)
        pixels = decoder.decode(packet)[0].to_ndarray(format="rgb24")
        frame = Frame(number / 2, None, number, (WIDTH, HEIGHT), pixels.copy)
        if notice := monitor.check(frame, list(masks)):
            found.append((notice.kind, notice.time_s))
    return found


@pytest.mark.parametrize("film", [day, night, one_light])
def test_a_calm_scene_is_no_fault(film):
    assert not faults(film, crf="32")


@pytest.mark.parametrize(
    ("clock_row", "masks", "options"),
    [(None, [], {"crf": "23"}), (2, [], {"b": "200k"}), (52, [CAPTION], {"qp": "26"})],
)
def test_a_frozen_image_is_reported_even_under_a_running_clock(clock_row, masks, options):
    (kind, since_s), (after, until_s) = faults(stuck(clock_row), masks, 102, **options)
    assert (kind, after) == ("frozen", "recovery") and since_s >= 40 and until_s == 100


@pytest.mark.parametrize("grain", [0, 2])
def test_a_black_feed_is_reported_as_that_alone(grain):
    found = faults(lambda s: 8 + grain * noise(s) if 5 <= s < 60 else day(s))
    assert found == [("black", 15), ("recovery", 60)]


def test_data_that_never_decodes_is_an_outage(monkeypatch):
    monkeypatch.setattr("hullsight.cameras.video.live._UNDECODABLE_S", 0.2)
    monkeypatch.setattr("support.watched_site.jpeg_of", lambda _: b"\xff\xd8" + bytes(9000))
    with ThreadingHTTPServer(("127.0.0.1", 0), watched_site._Camera) as camera:
        threading.Thread(target=camera.serve_forever, args=[0.02], daemon=True).start()
        url = f"http://127.0.0.1:{camera.server_port}/video"
        with closing(LiveSource(url, "camera", threading.Event()).moments()) as moments:
            notice = next(one for one in moments if one.kind or one.time_s > 30)
        camera.shutdown()
    assert (notice.kind, notice.detail) == ("outage", "its data cannot be decoded")
