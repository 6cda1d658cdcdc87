"""Keeping ids and types, with given boxes."""

import doctest
import json
from collections import Counter

import numpy as np
import occlusion
import pytest
from support.scripted import read_rows
from support.videos import write_camera, write_detections

import hullsight
from hullsight.api import tracking


def tracked(tmp_path, frames, fps=5, **options):
    boxes, output = write_detections(tmp_path, frames), tmp_path / "out.csv"
    result = hullsight.track(detections=boxes, fps=fps, output=output, **options)
    return result, read_rows(output)


def jittered(rng, x0, y0, x1, y1):
    return np.array([x0, y0, x1, y1]) + rng.normal(0, 0.02, 4) * [
        x1 - x0,
        y1 - y0,
        x1 - x0,
        y1 - y0,
    ]


def test_a_tanker_hides_a_pilot_boat_for_30_seconds(tmp_path):
    rng, frames, hidden = np.random.default_rng(0), [], 0
    for time_s in np.arange(0, 80, 0.2):
        tanker = 1100 - 12 * time_s, 380, 1600 - 12 * time_s, 520
        pilot = 700 + 5 * time_s, 440, 740 + 5 * time_s, 460
        frames.append([(*jittered(rng, *tanker), "tanker")])
        if tanker[0] < pilot[0] + 20 < tanker[2]:
            hidden += 0.2
        else:
            kind = "workboat" if rng.random() < 0.7 else "small craft"
            frames[-1].append((*jittered(rng, *pilot), kind))
    assert hidden > 29
    result, rows = tracked(tmp_path, frames)
    assert sorted(track["class"] for track in result.tracks) == ["tanker", "workboat"]
    assert len({(row["track_id"], row["class"]) for row in rows if float(row["time_s"]) > 5}) == 2
    (behind,) = (row for row in rows if row["time_s"] == "40.0" and row["class"] == "workboat")
    assert behind["score"] == ""
    assert float(behind["x_min"]) == pytest.approx(900, abs=15)


def test_a_tug_that_overlaps_its_barge_by_half_is_a_second_ship(tmp_path):
    rng = np.random.default_rng(0)
    frames = [
        [jittered(rng, 100 + x, 300, 400 + x, 350), jittered(rng, 360 + x, 295, 440 + x, 350)]
        for x in range(150)
    ]
    result, rows = tracked(tmp_path, frames)
    assert len(result.tracks) == 2
    assert (
        len({(row["track_id"], float(row["x_max"]) - float(row["x_min"]) > 200) for row in rows})
        == 2
    )


def test_look_alikes_that_pass_each_other_keep_their_ids(tmp_path):
    rng = np.random.default_rng(0)
    frames = [
        [jittered(rng, 100 + x, 300, 180 + x, 330), jittered(rng, 400 - x, 299, 480 - x, 329)]
        for x in range(300)
    ]
    _, rows = tracked(
        tmp_path, [boxes[:1] if abs(x - 150) < 14 else boxes for x, boxes in enumerate(frames)]
    )
    first = [float(row["x_min"]) for row in rows if row["track_id"] == "1"]
    assert {row["track_id"] for row in rows} == {"1", "2"}
    assert first[-1] - first[0] > 280


def test_ships_seen_from_a_rolling_deck_keep_their_ids(tmp_path):
    frames = []
    for time_s in np.arange(0, 40, 0.1):
        roll, heave = 0.06 * np.sin(time_s * 1.1), 25 * np.sin(time_s * 0.8)
        places = [(x + 2 * time_s, 200 + heave + roll * (x - 320)) for x in (60, 300, 520)]
        frames.append([(x, y, x + 40, y + 14) for x, y in places])
    assert len(tracked(tmp_path, frames, fps=10)[0].tracks) == 3


def test_a_speedboat_that_turns_about_keeps_its_id(tmp_path):
    places = [(300 + 200 * np.sin(max(t - 10, 0) / 5), 200) for t in np.arange(0, 50, 0.2)]
    assert len(tracked(tmp_path, [[(x, y, x + 24, y + 8)] for x, y in places])[0].tracks) == 1


def test_faint_detections_make_a_ship_only_of_what_moves(tmp_path):
    frames = [[(50, 50, 60, 58), (500 - 4 * step, 90, 510 - 4 * step, 96)] for step in range(60)]
    _, rows = tracked(tmp_path, frames, conf=1)
    assert {(row["track_id"], row["y_min"]) for row in rows} == {("1", "90.0")}


def test_a_flicker_is_no_track_and_a_newcomer_gets_a_new_id(tmp_path):
    leaving = [[(500 + 8 * i, 100, min(560 + 8 * i, 640), 120)] for i in range(17)]
    arriving = [[(630 - 8 * i, 100, min(690 - 8 * i, 640), 120)] for i in range(30)]
    frames = [[(50, 50, 70, 60)], *leaving, *[[]] * 60, *arriving]
    camera = write_camera(tmp_path, {"image_width": 640, "image_height": 360})
    assert len(tracked(tmp_path, frames, camera=camera)[0].tracks) == 2


def test_lines_and_zones_count_by_type_and_direction_and_never_a_buoy(tmp_path):
    rng, frames = np.random.default_rng(0), []
    for step in range(200):
        x = 3 * step
        frames.append(
            [
                (x, 100, x + 40, 120, "sailing" if step < 70 and step % 3 else "cargo"),
                (600 - x, 200, 640 - x, 220, "tanker"),
                (x, 320, x + 40, 340, "passenger"),  # passes beyond the line's end
                (*jittered(rng, 180, 150, 220, 170), "workboat"),  # moored on the line
                (x, 250, x + 10, 270, "buoy"),
            ]
        )
    lines = {
        "gate": [[200, 0], [200, 300]],
        "=mole": {"points": [[500, 300], [500, 180]], "directions": ["out", "in"]},
    }
    zones = {"berth": [[300, 90], [400, 90], [400, 130], [300, 130]]}
    result, _ = tracked(
        tmp_path, frames, camera=write_camera(tmp_path, {}, lines=lines, zones=zones)
    )
    assert result.counts == Counter(
        [
            ("gate", "left_to_right", "cargo"),
            ("gate", "right_to_left", "tanker"),
            ("=mole", "in", "tanker"),
            ("berth", "in", "cargo"),
            ("berth", "out", "cargo"),
        ]
    )
    events = read_rows(tmp_path / "out.events.csv")
    berth = [(row["event"], float(row["time_s"])) for row in events if row["place"] == "berth"]
    assert berth == [
        ("entry", pytest.approx(18.7, abs=0.3)),
        ("exit", pytest.approx(25.6, abs=0.5)),
    ]
    assert len(events) == 5
    assert {row["place"] for row in read_rows(tmp_path / "out.counts.csv")} == {
        "gate",
        "'=mole",
        "berth",
    }


@pytest.mark.parametrize("name", ["Video-28_gt_tracking.txt", "Video-29_gt_tracking.txt"])
def test_idf1_on_real_tracks_with_gaps_and_occlusion(cli, real_data, tmp_path, name):
    truth = real_data / "ais-camera/more-tracks" / name
    occlusion.degrade(truth, tmp_path / "boxes.txt", seed=0)
    cli("track", "--detections", tmp_path / "boxes.txt", "--fps", 1, "-o", tmp_path / "tracks.txt")
    assert (
        json.loads(cli("eval", truth, "--tracks", tmp_path / "tracks.txt", "--json").out)["idf1"]
        >= 0.9
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "--fps"),
        (["--fps", 1, "-o", "tracks.geojson"], "camera file"),
        (["--fps", 1, "-o", "boxes.txt"], "is an input"),
        (["--fps", 1, "-o", "tracks.avi"], "unknown format"),
        (["--fps", 1, "--camera", "camera.yaml", "--ais", "boxes.txt"], "--time"),
        (["missing.mp4"], "missing.mp4: not a readable video"),
    ],
)
def test_a_wrong_command_is_explained(cli, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    write_camera(tmp_path)
    assert (
        cause
        in cli(
            "track",
            "--detections",
            write_detections(tmp_path, [[(0, 0, 9, 9)]]),
            *options,
            status=1,
        ).err
    )


def test_a_boat_that_leaves_past_a_faint_buoy_does_not_turn_into_it(tmp_path):
    lines = []
    for number in range(1, 200):
        lines.append(f"{number},-1,29,266,6,6,0.2\n")
        # It is lost from sight shortly before the buoy, at 20 px a second.
        if (x := 440 - 4 * number) > 70:
            lines.append(f"{number},-1,{x},262,10,6,0.6\n")
    (boxes := tmp_path / "boxes.txt").write_text("".join(lines))
    (track,) = hullsight.track(detections=boxes, fps=5, conf=0.4).tracks
    assert track["last_s"] < 20
    (track,) = hullsight.track(detections=boxes, fps=5, conf=0.4, disable="static").tracks
    assert track["last_s"] > 20


def test_a_lost_boat_does_not_turn_into_a_faint_island(tmp_path):
    boat = [f"{n},-1,100,100,4,4,0.9\n" for n in range(1, 11)]
    island = [f"{n},-1,95,99,14,5,0.2\n" for n in range(11, 21)]
    (boxes := tmp_path / "boxes.txt").write_text("".join(boat + island))
    for disable, sightings in (((), 10), ("growth", 20)):
        (track,) = hullsight.track(detections=boxes, fps=5, conf=0.4, disable=disable).tracks
        assert track["sightings"] == sightings


def test_one_wide_box_makes_no_ship_of_a_bird(tmp_path):
    frames = [[(10 + 10 * n, 230, 14 + 10 * n + 3 * (n == 20), 233)] for n in range(30)]
    assert not hullsight.track(detections=write_detections(tmp_path, frames), fps=5).tracks


def test_a_bird_is_no_ship_and_a_speedboat_is(tmp_path):
    frames = [
        [(10 + 11 * n, 230, 14 + 11 * n, 233), (10 + 8 * n, 300, 20 + 8 * n, 305)]
        for n in range(30)
    ]
    _, rows = tracked(tmp_path, frames)
    assert {row["y_min"] for row in rows} == {"300.0"}


@pytest.mark.parametrize(("early", "late"), [("buoy", "cargo"), ("cargo", "buoy")])
def test_counts_equal_events_when_the_type_changes(tmp_path, early, late):
    frames = [[(5 * n, 100, 5 * n + 40, 120, early if n < 20 else late)] for n in range(60)]
    camera = write_camera(tmp_path, {}, lines={"gate": [[70, 0], [70, 300]]})
    result, _ = tracked(tmp_path, frames, camera=camera)
    assert result.counts == {("gate", "left_to_right", "cargo"): 1}
    assert [row["class"] for row in read_rows(tmp_path / "out.events.csv")] == ["cargo"]


def test_the_iterator_gives_what_the_files_hold(tmp_path):
    boxes = write_detections(tmp_path, [[(5 * n, 100, 5 * n + 40, 120)] for n in range(30)])
    camera = write_camera(tmp_path, {}, lines={"gate": [[70, 0], [70, 300]]})
    options = {"detections": boxes, "fps": 5, "rate": 2, "camera": camera}
    hullsight.track(output=tmp_path / "out.jsonl", **options)
    steps = list(tracking.iter_track(**options))
    for table, name in (("", "rows"), (".events", "events"), (".counts", "counts")):
        lines = (tmp_path / f"out{table}.jsonl").read_text().splitlines()
        assert lines
        assert [row for step in steps for row in getattr(step, name)] == [*map(json.loads, lines)]


def test_the_docstrings_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = doctest.testmod(tracking)
    assert result.attempted and not result.failed


def test_the_bundled_model_follows_two_distant_boats(real_data, tmp_path):
    result = hullsight.track(
        real_data / "video/two-boats-crossing.mp4", output=tmp_path / "out.csv"
    )
    paths = {}
    for row in read_rows(tmp_path / "out.csv"):
        if row["class"] != "buoy" and row["score"]:
            paths.setdefault(row["track_id"], []).append(
                (float(row["time_s"]), float(row["x_min"]))
            )
    assert len(paths) == 2, [list(row.values())[1:8] for row in result.tracks]
    assert all(path[0][1] - path[-1][1] > 200 for path in paths.values())
    speedboat, passenger = sorted(paths.values(), key=lambda path: path[-1][0])
    assert passenger[0][1] > 550 and passenger[-1][1] < 100
    assert speedboat[-1][0] < 34


def test_a_ship_that_slid_out_at_the_edge_passes_its_id_to_nobody(tmp_path):
    """Its last boxes are slivers that jump about, as a detector's do."""
    leaving = [[(max(x, 0), 200, x + 76, 220)] for x in range(400, -64, -8)]
    slivers = [[(0, 208, 12, 219)], [], [(2, 215, 20, 221)], [(1, 205, 21, 220)]]
    arriving = [[(x, 210, x + 20, 220)] for x in range(420, 300, -8)]
    boxes = write_detections(tmp_path, [*leaving, *slivers, *[[]] * 24, *arriving])
    size = {"image_width": 640, "image_height": 360}
    camera = write_camera(tmp_path, size, lines={"gate": [[200, 0], [200, 360]]})
    result = hullsight.track(detections=boxes, fps=2, camera=camera)
    assert result.counts == {("gate", "right_to_left", "ship"): 1} and len(result.tracks) >= 2
