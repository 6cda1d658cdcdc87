import functools
import gc
import http.server
import json
import threading
from datetime import datetime

import av
import cv2
import numpy as np
import pytest
from support.scripted import BlobDetector, read_rows
from support.videos import KNOT, box_at, picture, write_camera, write_detections, write_video

import hullsight
from hullsight.cameras.video.frames import Frame
from hullsight.core.errors import InputError

NTSC = np.arange(360) * 1001 / 30_000
UNEVEN = np.cumsum(np.where(np.arange(200) == 90, 2, np.resize([0.03, 0.07], 200))) - 0.03


def ship(time_s):
    return box_at(300, -40 + 12 * KNOT * time_s, 60, 30)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_video(
        tmp_path_factory.mktemp("video") / "a: b.mp4", UNEVEN[:120], lambda t: picture([ship(t)])
    )


@pytest.mark.parametrize(
    ("times_s", "rotation"),
    [(NTSC, 0), (UNEVEN, 0), (NTSC[::6], 90), (NTSC[::6], -90), (NTSC[::6], 180)],
    ids=["30000/1001", "variable with a gap", "phone, left", "phone, right", "upside down"],
)
def test_times_speeds_and_boxes(tmp_path, times_s, rotation):
    path = write_video(tmp_path / "video.mp4", times_s, lambda t: picture([ship(t)]), rotation)
    options = {"camera": write_camera(tmp_path), "time": "2024-05-03T23:59:55+01:00"}
    result = hullsight.track(path, BlobDetector(False), output=tmp_path / "out.jsonl", **options)
    rows = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert len(result.tracks) == 1 and len(rows) > 40
    for row in rows:
        assert np.abs(times_s - row["time_s"]).min() < 6e-4
        elapsed = datetime.fromisoformat(row["time_utc"]) - datetime.fromisoformat(options["time"])
        assert elapsed.total_seconds() == pytest.approx(row["time_s"], abs=1.1e-3)
        box = [row[name] for name in ("x_min", "y_min", "x_max", "y_max")]
        assert box == pytest.approx(ship(row["time_s"]), abs=1.5)
    assert rows[-1]["time_s"] > times_s[-1] - 0.25
    assert rows[-1]["speed_kn"] == pytest.approx(12, abs=0.3)


def test_the_movie_is_what_browsers_play_and_mot_has_every_frame(video, tmp_path):
    hullsight.track(video, BlobDetector(False), output=[tmp_path / "out.mp4", tmp_path / "out.txt"])
    content = (tmp_path / "out.mp4").read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")
    with av.open(tmp_path / "out.mp4") as container:
        assert (container.streams.video[0].name, container.streams.video[0].pix_fmt) == (
            "h264",
            "yuv420p",
        )
        frames = list(container.decode())
    assert [frame.time for frame in frames] == pytest.approx(UNEVEN[:120], abs=1e-3)
    red, _, blue = frames[-1].to_ndarray(format="rgb24").astype(int).transpose(2, 0, 1)
    assert (red - blue > 100).sum() > 200  # the yellow box and its caption
    numbers = np.loadtxt(tmp_path / "out.txt", delimiter=",")[:, 0]
    assert numbers.tolist() == list(range(int(numbers[0]), 121)) and numbers[0] < 20


def test_given_boxes_take_their_times_from_the_video(video, tmp_path):
    boxes = write_detections(tmp_path, [[ship(time_s)] for time_s in UNEVEN[:120]])
    hullsight.track(video, detections=boxes, output=tmp_path / "out.csv")
    times_s = [float(row["time_s"]) for row in read_rows(tmp_path / "out.csv")]
    assert times_s == pytest.approx(UNEVEN[120 - len(times_s) : 120], abs=1e-3)


def test_a_file_on_a_web_server_is_read_once_and_whole(video, tmp_path):
    hullsight.track(video, BlobDetector(False), output=tmp_path / "served.mp4")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://me:hunter2@127.0.0.1:{server.server_port}"
        result = hullsight.track(f"{address}/served.mp4", BlobDetector(False))
        with pytest.raises(InputError, match="404") as failure:
            hullsight.track(f"{address}/missing.mp4?token=hunter2", BlobDetector(False))
        server.shutdown()
    assert result.frames == 120
    assert "hunter2" not in f"{failure.value} {result}"


def test_a_truncated_video_keeps_its_rows_and_is_reported(video, tmp_path):
    hullsight.track(video, BlobDetector(False), output=tmp_path / "whole.mp4")
    content = (tmp_path / "whole.mp4").read_bytes()
    (tmp_path / "cut.mp4").write_bytes(content[: len(content) // 2])
    with pytest.raises(InputError, match=r"cut\.mp4"):
        hullsight.track(tmp_path / "cut.mp4", BlobDetector(False), output=tmp_path / "out.csv")
    assert read_rows(tmp_path / "out.tracks.csv")[0]["first_s"] == "0.0"


def test_a_boat_too_small_for_a_shrunk_frame_is_found(tmp_path):
    class NeedsPixels(BlobDetector):
        def find(self, pixels, min_score):
            self.largest = max(getattr(self, "largest", 0), pixels.shape[0] * pixels.shape[1])
            ships = super().find(pixels, min_score)
            return ships[ships.boxes[:, 3] - ships.boxes[:, 1] >= 5]

    def draw(time_s):
        return picture(
            [(300 + 6 * time_s, 500, 316 + 6 * time_s, 506), (700, 600, 1900, 900)], (1920, 1080)
        )

    detector = NeedsPixels(False)
    path = write_video(tmp_path / "hd.mp4", np.arange(30) / 5, draw)
    hullsight.track(path, detector, output=tmp_path / "out.csv")
    widths = {
        row["track_id"]: float(row["x_max"]) - float(row["x_min"])
        for row in read_rows(tmp_path / "out.csv")
    }
    assert sorted(widths.values()) == pytest.approx([16, 1200], abs=6)
    assert detector.largest <= 1920 * 160


def test_tracks_keep_no_frames_alive(tmp_path, monkeypatch):
    """Boats come into view one by one, and stay."""
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    # Other tests' frames are held, so that they count the same throughout.
    alive, others = [], [one for one in gc.get_objects() if type(one) is Frame]

    class Counting(BlobDetector):
        def find(self, pixels, min_score):
            if pixels.shape[0] > 300 and len(ships := super().find(pixels, min_score)) == 8:
                alive.append(sum(type(one) is Frame for one in gc.get_objects()) - len(others))
                return ships
            return super().find(pixels, min_score)

    def draw(time_s):
        return picture([(70 * n + 20, 200, 70 * n + 60, 220) for n in range(8) if n <= time_s])

    path = write_video(tmp_path / "moorings.mp4", np.arange(20) / 2, draw)
    assert len(hullsight.track(path, Counting(False), distant=False).tracks) == 8
    assert max(alive) <= 4


def test_a_box_of_absurd_size_is_refused(cli, tmp_path):
    (tmp_path / "boxes.txt").write_text("1,-1,0,0,1e200,1e200")
    said = cli("track", "--detections", tmp_path / "boxes.txt", "--fps", 1, status=1).err
    assert "boxes.txt" in said and "beyond the limit" in said


def test_sudden_jolts_of_the_camera_are_taken_out(tmp_path):
    rng = np.random.default_rng(0)
    coast = cv2.resize(rng.integers(0, 110, (45, 80), np.uint8), (640, 360))
    still = picture([(300, 200, 324, 208)], background=np.dstack([coast] * 3))
    jolts = rng.integers(-11, 12, (40, 2))
    path = write_video(
        tmp_path / "deck.mp4",
        np.arange(40) / 5,
        lambda t: np.roll(still, jolts[round(t * 5)], (0, 1)),
    )
    (track,) = hullsight.track(path, BlobDetector(False)).tracks
    assert track["sightings"] == 40
