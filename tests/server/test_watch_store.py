"""What the camera service stores: through kills, outages, a full disk and retention."""

import sqlite3
from collections import Counter
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import cv2
import numpy as np
import pytest
from support.replay import GATE, START_S, boat, feed_events, finished_tracks, replay
from support.videos import CAMERA

from hullsight import HullsightError, Ships
from hullsight.cameras.camera_file import CameraFile
from hullsight.server.watch import queries
from hullsight.server.watch.retention import prune
from hullsight.server.watch.site_file import Retention
from hullsight.server.watch.store import FILE_NAME, Batch, Store, new_event

# With a pose, which spares the motion compensation.
PORT = CameraFile(
    **CAMERA, lines=GATE.lines, zones={"berth": [[200, 150], [450, 150], [450, 300], [200, 300]]}
)


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path) as opened:
        yield opened


def passages(store):
    return [(row["event"], row["direction"]) for row in reversed(queries.passages(store))]


def counted(store):
    totals = Counter()
    for row in queries.counts(store, UTC):
        totals[row["direction"], row["class"]] += row["count"]
    return totals


def add(store, times_s, jpeg=None, camera="quay", **fields):
    usual = {"event": "crossing", "place": "gate", "direction": "up", "class": "cargo"}
    events = [new_event(camera, s, usual | fields) for s in times_s]
    store.record(Batch(camera, events, {one["id"]: jpeg for one in events if jpeg}))


@pytest.mark.parametrize(
    ("killed_s", "down_s"), [(14, 9), (16, 1), (24, 9), (27, 1), (28, 9), (29, 1), (40, 9), (42, 1)]
)
def test_a_kill_at_any_moment_loses_and_doubles_nothing(tmp_path, killed_s, down_s):
    for times_s in (range(8, killed_s), [*range(killed_s + down_s, 54), (200, None)]):
        with Store(tmp_path) as store:
            replay(store, boat(), times_s, PORT)
    assert sorted(passages(store)) == [
        ("crossing", "left_to_right"),
        ("entry", "in"),
        ("exit", "out"),
    ]
    (track,) = finished_tracks(store)
    assert {row["track_id"] for row in queries.passages(store)} == {track["track_id"]}
    assert track["first_s"] == 8 and counted(store).total() == 3


def test_a_slow_ship_that_crosses_during_a_long_outage_is_counted_once(store):
    blind = [(100, "outage"), *((s, None) for s in range(101, 190, 5)), (190, "recovery")]
    replay(store, boat(2), [*range(90, 101), *blind, *range(190, 195)], PORT)
    assert passages(store) == [("entry", "appeared"), ("crossing", "left_to_right")]
    recovery, outage = feed_events(store)
    assert (outage["event"], recovery["duration_s"]) == ("outage", 90)


def test_an_outage_that_outlasts_a_restart_is_announced_once(store):
    replay(store, boat(), [1, (2, "outage")])
    replay(store, boat(), [(10, "outage"), (11, None)])
    replay(store, boat(), [30, 31])
    events = [(one["event"], one["duration_s"]) for one in feed_events(store)]
    assert events == [("recovery", 28), ("outage", None)]


@pytest.mark.parametrize(("later_s", "view"), [(86_400, ""), (5, "another source")])
def test_tracks_that_cannot_go_on_end_where_they_were_last_seen(store, later_s, view):
    replay(store, boat(), range(10, 25), PORT)
    for start_s in (25 + later_s, 35 + later_s):
        beyond = Ships.of([(500, 200, 560, 220)])
        replay(store, lambda _, ships=beyond: ships, range(start_s, start_s + 5), PORT, view)
    assert passages(store) == [("entry", "in"), ("exit", "lost")]
    (track,), last = finished_tracks(store), queries.passages(store)[0]
    assert 22 <= track["last_s"] <= 24 and last["lon"] and last["has_picture"]


def test_a_line_stays_in_place_when_a_restart_finds_another_resolution(store):
    def doubled(s):
        return Ships.of(2 * boat()(s).boxes, 0.9, "cargo")

    file = CameraFile(lines={"gate": GATE.lines["gate"], "old": [[50, 0], [50, 9]]})
    replay(store, boat(), range(8, 12), file)
    replay(store, doubled, range(12, 24), GATE, size=(1280, 720))
    assert not passages(store)
    replay(store, doubled, range(24, 32), GATE, size=(1280, 720))
    assert passages(store) == [("crossing", "left_to_right")]


def test_redrawing_counts_no_passage_of_a_ship_at_rest(store):
    def drawn(factor, **zones):
        file = {**CAMERA, "image_width": 640 * factor, "image_height": 360 * factor}
        lines = {"gate": [[100 * factor, 0], [100 * factor, 360 * factor]]}
        boxes = {k: [[x, 0], [x + 99, 0], [x + 99, 360], [x, 360]] for k, x in zones.items()}
        return CameraFile(**file, lines=lines, zones=boxes)

    files = drawn(3), drawn(1, a=200), drawn(1, a=0), drawn(1, a=200), drawn(1, b=0), drawn(1)
    for number, file in enumerate(files):
        replay(store, boat(0), range(4 * number, 4 * number + 4), file)
    assert passages(store) == [("entry", "appeared"), ("exit", "lost")] * 2
    assert not finished_tracks(store)


def test_counts_take_the_settled_type_and_the_best_view_is_kept(store):
    def approaching(s):
        x, size = 20 + 10 * s, 1 + max(min(s - 30, 50 - s), 0) / 10
        box = x - 30 * size, 220 - 20 * size, x + 30 * size, 220
        return Ships.of([box], 0.9, "cargo" if s < 33 else "tanker")

    replay(store, approaching, range(25, 52), PORT)
    (crossing,) = queries.passages(store, place="gate")
    assert crossing["x_max"] - crossing["x_min"] < 75
    assert {kind for _, kind in counted(store)} == {crossing["class"]} == {"tanker"}
    image = cv2.imdecode(np.frombuffer(queries.picture(store, crossing["id"]), np.uint8), 1)
    assert 100 <= (image.min(2) > 160).sum(1).max() <= 121


@pytest.mark.parametrize(
    ("zone", "day", "hours"),
    [
        ("Europe/Oslo", "2030-03-31", 23),
        ("Europe/Oslo", "2030-10-27", 25),
        ("America/Santiago", "2030-09-08", 23),
        ("Asia/Kathmandu", "2030-06-01", 24),
    ],
)
def test_counts_follow_the_local_clock(store, zone, day, hours):
    zone, noon = ZoneInfo(zone), datetime.fromisoformat(f"{day}T12:00Z")
    add(store, noon.timestamp() + 600.0 * np.arange(-200, 200))
    days = {row["period"]: row["count"] for row in queries.counts(store, zone, "day")}
    assert days[day] == 6 * hours and sum(days.values()) == 400
    hourly = [row for row in queries.counts(store, zone) if row["period"].startswith(day)]
    assert [row["count"] for row in hourly] == [6] * hours
    every = queries.periods(zone, "hour", noon - timedelta(1), noon + timedelta(1))
    assert [one for one in every if one.startswith(day)] == [row["period"] for row in hourly]


def test_passages_are_filtered_and_a_name_stays_text(store):
    add(store, [START_S, START_S + 60], name="NORDIC 100%", mmsi=257000001)
    add(store, [START_S + 120], camera="mole", **{"class": "tanker"})
    minute = datetime.fromtimestamp(START_S + 60, UTC)
    for filters, expected in [
        ({"camera": "mole"}, 1),
        ({"kind": "cargo", "start": minute}, 1),
        ({"end": minute}, 1),
        ({"name": "nordic", "camera": "quay"}, 2),
        ({"name": "257000001"}, 2),
        ({"name": "N%C"}, 0),
        ({"name": "' OR ''='"}, 0),
    ]:
        assert len(queries.passages(store, **filters)) == expected
        assert queries.count_passages(store, **filters) == expected


def prune_all(store, now_s, **limits):
    while prune(store, Retention(**limits), now_s):
        pass
    kept = queries.passages(store, limit=1000)
    return len(kept), sum(row["has_picture"] for row in kept)


def test_retention_takes_the_oldest_and_pictures_first_and_leaves_the_counts(store):
    add(store, START_S - 86_400.0 * np.arange(100)[::-1], bytes(20_000))
    assert prune_all(store, START_S) == (100, 100)
    assert prune_all(store, START_S + 1, days=90, picture_days=70) == (90, 70)
    kept, pictured = prune_all(store, START_S, max_gb=0.001)
    assert kept == 90 and 25 < pictured < 50 and store.size_bytes <= 1e6
    assert all(row["has_picture"] for row in queries.passages(store, limit=pictured))
    assert prune_all(store, START_S + 1, max_gb=1e-9) == (0, 0)
    assert counted(store).total() == 100


def test_pictures_from_a_clock_that_ran_ahead_do_not_stop_retention(store):
    add(store, [START_S + 1e8] * 20 + [START_S - 1e6] * 20, b"picture")
    assert prune_all(store, START_S, picture_days=1) == (40, 20)


def test_counting_goes_on_when_others_have_filled_the_disk(store):
    store.keep_reserve()
    add(store, [START_S - 1e6] * 100, bytes(10_000))
    prune_all(store, START_S, days=1)
    with store.transaction() as database:
        database.execute("PRAGMA max_page_count = 1")
    add(store, [START_S] * 10_000)
    assert not store.failure and counted(store).total() == 10_100


def test_a_full_disk_stops_the_pictures_before_the_counts(store, caplog):
    store.min_free_bytes = store.free_bytes + 1e12
    add(store, [START_S], b"picture")
    assert store.pictures_stopped and "pictures are not kept" in caplog.text
    store.min_free_bytes = 0
    with store.transaction() as database:  # SQLite then answers as it does on a full disk
        database.execute("PRAGMA max_page_count = 1")
    add(store, [START_S], bytes(100_000))
    assert [row["has_picture"] for row in queries.passages(store)] == [False, False]
    assert not store.failure

    add(store, [START_S] * 500)
    replay(store, boat(), range(20, 27), PORT)
    replay(store, boat(), range(30, 33), PORT)
    assert "full" in store.failure and counted(store).total() == 2
    with store.transaction() as database:
        database.execute("PRAGMA max_page_count = 100000")
    store.flush()
    assert not store.failure and counted(store).total() == 2 + 500 + 2


def test_a_folder_in_use_or_of_a_newer_or_no_format_is_refused(tmp_path):
    with Store(tmp_path), pytest.raises(HullsightError, match="another run is writing it"):
        Store(tmp_path)
    database = sqlite3.connect(tmp_path / FILE_NAME)
    database.execute("PRAGMA user_version = 2")
    database.close()
    with pytest.raises(HullsightError, match="newer Hullsight"):
        Store(tmp_path)
    (tmp_path / FILE_NAME).write_text("no database " * 100)
    with pytest.raises(HullsightError, match="not a database"):
        Store(tmp_path)
