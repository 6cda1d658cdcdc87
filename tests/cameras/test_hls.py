"""Live HLS, from a web server that publishes a segment every five seconds."""

import http.server
import threading
import time
from contextlib import contextmanager
from datetime import datetime

import av
import numpy as np
import pytest
from support.rtsp import wait_until
from support.scripted import BlobDetector
from support.videos import picture, rows_in, write_camera

import hullsight
from hullsight.api.tracking import iter_track

SEGMENT_S, SPEED_PX_S = 5, 8


def write_segments(folder, count, speed_px_s=SPEED_PX_S):
    with av.open(folder / "all.m3u8", "w", "hls", {"hls_time": str(SEGMENT_S)}) as container:
        stream = container.add_stream("libx264", 10, {"g": "10", "preset": "veryfast"})
        stream.width, stream.height = 320, 96
        for left in np.arange(10 * SEGMENT_S * count) * speed_px_s / 10:
            pixels = picture([(left, 40, left + 40, 60)], (320, 96))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode(None))


@contextmanager
def serving(folder, published):
    """`published` gives how many segments there are by now; with none, the answer is 404."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if not (count := published()):
                return self.send_error(404)
            head = f"#EXTM3U\n#EXT-X-TARGETDURATION:{SEGMENT_S}\n#EXT-X-MEDIA-SEQUENCE:0\n"
            playlist = head + "".join(f"#EXTINF:{SEGMENT_S},\nall{n}.ts\n" for n in range(count))
            is_segment = self.path.endswith(".ts")
            body = (folder / self.path[1:]).read_bytes() if is_segment else playlist.encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return self.wfile.write(body)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/live.m3u8"
        finally:
            server.shutdown()


def test_it_waits_through_a_404_and_tracks_across_segments(tmp_path):
    write_segments(tmp_path, 6)
    stop, rows, events, filmed = threading.Event(), [], [], []

    def published():
        return min(int((time.time() - filmed[0]) / SEGMENT_S), 6) if filmed else 0

    with serving(tmp_path, published) as url:
        for step in iter_track(url, BlobDetector(False), distant=False, stop=stop):
            rows, events = rows + step.rows, events + step.events
            if events and not filmed:
                filmed.append(time.time() - 2 * SEGMENT_S)
            if step.moment.time_s > 60 or (rows and rows[-1]["x_min"] > 16 * SPEED_PX_S):
                stop.set()
    assert [event["event"] for event in events] == ["outage", "recovery"]
    assert "404" in events[0]["detail"]
    assert {row["track_id"] for row in rows} == {rows[0]["track_id"]} and len(rows) > 40
    times_s, shown_s = np.array([(row["time_s"], row["x_min"] / SPEED_PX_S) for row in rows]).T
    assert np.polyfit(times_s, shown_s, 1)[0] == pytest.approx(1, abs=0.02)
    utc_s = np.array([datetime.fromisoformat(row["time_utc"]).timestamp() for row in rows])
    assert np.abs(utc_s - filmed[0] - shown_s).max() < SEGMENT_S


def test_a_frozen_playlist_is_not_played_again_after_reconnecting(tmp_path, monkeypatch):
    monkeypatch.setattr("hullsight.cameras.video.live.SEGMENT_TIMEOUT_S", 2.0)
    write_segments(tmp_path, 2)
    stop, lefts, events = threading.Event(), [], []
    with serving(tmp_path, lambda: 1) as url:
        for step in iter_track(url, BlobDetector(False), distant=False, stop=stop):
            lefts += [row["x_min"] for row in step.rows]
            events += step.events
            if step.moment.time_s > (events[0]["time_s"] + 6 if events else 60):
                stop.set()
    assert [event["event"] for event in events] == ["outage"]
    assert lefts == sorted(lefts) and lefts[-1] > 4 * SPEED_PX_S


def test_a_restart_does_not_play_a_counted_passage_again(tmp_path, monkeypatch):
    monkeypatch.setattr("hullsight.cameras.video.hls._FIRST_MARGIN_S", 0.1)
    write_segments(tmp_path, 2, 35)
    camera = write_camera(tmp_path, {"lines": {"gate": [[45, 0], [45, 96]]}})

    def run_until(has_happened):
        options = {"camera": camera, "output": tmp_path / "out.csv", "distant": False, "rate": 0}
        stop = threading.Event()
        threading.Thread(target=lambda: (wait_until(has_happened), stop.set())).start()
        hullsight.track(url, BlobDetector(False), stop=stop, **options)

    with serving(tmp_path, lambda: 2) as url:
        run_until(lambda: rows_in(tmp_path, ".events"))
        before = len(rows_in(tmp_path))
        run_until(lambda: len(rows_in(tmp_path)) > before)
    assert float(rows_in(tmp_path)[before]["x_min"]) > 45 - 20
    assert [row["event"] for row in rows_in(tmp_path, ".events")] == ["crossing"]
