"""Tracking through occlusion: python benchmarks/occlusion.py TRUE_TRACKS_FOLDER [--peer PYTHON]

The true boxes become detections: 20% are dropped, each edge jitters by 3% of its side, and a box
is removed while over 70% of it lies inside one whose lower edge is lower. Each ship has a usual
score from 0.5 to 0.85, which wanders and falls as the ship is covered, and faint false positives
come and go. PYTHON is an interpreter with the `trackers` package. Its ByteTrack gets the same
input with each of several settings, and then linear interpolation, which sees the future.
"""

import argparse
import subprocess
import tempfile
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np
from scipy.special import expit, logit

import hullsight
from hullsight.core import geometry
from hullsight.datasets.formats.mot import read_mot

# The bundled shore model's.
CONFIDENCE = 0.5
BYTETRACK = """
import sys, numpy as np, supervision as sv, trackers
rows, (buffer, start, high) = np.loadtxt(sys.argv[1], delimiter=","), map(float, sys.argv[3:])
tracker = trackers.ByteTrackTracker(int(buffer), 30, start, high_conf_det_threshold=high)
with open(sys.argv[2], "w") as file:
    for frame in range(int(rows[0, 0]), int(rows[-1, 0]) + 1):
        boxes = rows[rows[:, 0] == frame, 2:7]
        corners = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:4]])
        found = tracker.update(sv.Detections(corners, confidence=boxes[:, 4]))
        for (x0, y0, x1, y1), number in zip(found.xyxy, found.tracker_id):
            if number >= 0:
                print(frame, number, x0, y0, x1 - x0, y1 - y0, 1, sep=",", file=file)
"""
# The frames for which a lost track is kept; the scores that start a track and that are high.
SETTINGS = [(buffer, *scores) for buffer, scores in product((30, 300), ((0.7, 0.6), (0.5, 0.5)))]


def degrade(truth: Path, detections: Path, seed: int, *, scored: bool = False) -> None:
    """Unless it is `scored`, every box has the score 1 and there are no false positives."""
    rng, scoring, lines = np.random.default_rng(seed), np.random.default_rng([seed, 1]), []
    usual, wander = defaultdict(lambda: logit(scoring.uniform(0.5, 0.85))), defaultdict(float)
    frames, clutter = read_mot(truth), []
    every_box = np.concatenate([ships.boxes for ships in frames.values()])
    for frame, ships in frames.items():
        boxes = ships.boxes
        inside = (
            geometry.box_intersections(boxes[:, None], boxes) / geometry.box_areas(boxes)[:, None]
        )
        covered = (inside * (boxes[:, 3] > boxes[:, 3, None])).max(1)
        jittered = boxes + rng.normal(0, 0.03, boxes.shape) * np.tile(geometry.box_sides(boxes), 2)
        kept, scores = (covered <= 0.7) & (rng.random(len(boxes)) >= 0.2), np.ones(len(boxes))
        for row, ship in enumerate(ships.column("track_id") if scored else ()):
            wander[ship] = 0.8 * wander[ship] + scoring.normal(0, 0.4)
            scores[row] = expit(usual[ship] + wander[ship] - 2 * covered[row])
        if scored and scoring.random() < 0.3:
            place = np.tile(scoring.normal(0, [300, 30]), 2)
            clutter.append((frame + scoring.geometric(0.4), scoring.choice(every_box) + place))
        clutter = [(end, box) for end, box in clutter if end > frame]
        false = [(box, expit(scoring.normal(-1, 0.6))) for _, box in clutter]
        for (x0, y0, x1, y1), score in [*zip(jittered[kept], scores[kept], strict=True), *false]:
            lines.append(f"{frame},-1,{x0:.1f},{y0:.1f},{x1 - x0:.1f},{y1 - y0:.1f},{score:.3f}\n")
    detections.write_text("".join(lines))


def interpolated(rows: np.ndarray) -> np.ndarray:
    """Fills every gap inside each track."""
    filled = []
    for number in np.unique(rows[:, 1]):
        track = rows[rows[:, 1] == number]
        frames = np.arange(track[0, 0], track[-1, 0] + 1)
        filled.append(np.array([np.interp(frames, track[:, 0], column) for column in track.T]).T)
    return np.concatenate(filled)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("truth", type=Path)
    parser.add_argument("--peer")
    parser.add_argument("--seeds", type=int, default=3)
    options, results = parser.parse_args(), defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        boxes, tracks = Path(folder, "boxes.txt"), Path(folder, "tracks.txt")

        def written() -> np.ndarray:
            return np.loadtxt(tracks, delimiter=",", usecols=range(7))

        def score(name: str, rows: np.ndarray) -> None:
            np.savetxt(tracks, rows, "%d,%d,%.2f,%.2f,%.2f,%.2f,%.3f")
            scores = hullsight.evaluate_tracks(truth, tracks)
            results[name].append((scores.idf1, scores.hota, scores.id_switches))

        for truth, seed in product(sorted(options.truth.glob("*.txt")), range(options.seeds)):
            degrade(truth, boxes, seed, scored=True)
            hullsight.track(detections=boxes, fps=1, output=tracks, conf=CONFIDENCE)
            score("Hullsight", rows := written())
            score("Hullsight, without predicted rows", rows := rows[rows[:, 6] >= 0])
            score("Hullsight, interpolated instead", interpolated(rows))
            for setting in SETTINGS if options.peer else ():
                command = [options.peer, "-c", BYTETRACK, boxes, tracks, *map(str, setting)]
                subprocess.run(command, check=True)
                score(f"ByteTrack {setting}", rows := written())
                score(f"ByteTrack {setting}, interpolated", interpolated(rows))
    for name, runs in results.items():
        idf1, hota, switches = (
            f"{np.mean(one):.3f} ({min(one):.3f} to {max(one):.3f})"
            for one in zip(*runs, strict=True)
        )
        print(f"{name:42} IDF1 {idf1}  HOTA {hota}  switches {switches}")


if __name__ == "__main__":
    main()
