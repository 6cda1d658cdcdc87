"""Whole processes, taking turns, and whether they found the same ships."""

import csv
import json
import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from hullsight.core.geometry import box_iou
from hullsight.util.parallel import thread_count

# Rounding may put a ship that scores just above the threshold just below it on the other side.
SURE_SCORE = 0.3
Found = dict[str, list[list[float]]]


@dataclass
class Side:
    """A command, and what its runs came to. It runs in the working folder and writes there."""

    command: Sequence[object]
    environment: Mapping[str, str]
    times_s: list[float] = field(default_factory=list)
    peak_mb: float = 0
    found: Found = field(default_factory=dict)
    # Of our side: the networks' GFLOPs, and their precision.
    work: tuple[float, str] = 0, ""

    @property
    def median_s(self) -> float:
        return statistics.median(self.times_s)

    def run(self) -> None:
        for name in ("peer.json", "work.json"):
            Path(name).unlink(missing_ok=True)
        # A child's peak memory starts at its parent's, so a small process stands between.
        command = [sys.executable, "-S", "-c", _METER, *map(str, self.command)]
        with Path("log.txt").open("w") as log:
            started = time.perf_counter()
            done = subprocess.run(
                command, env=os.environ | self.environment, stdout=log, stderr=log
            )
        if done.returncode:
            sys.exit(f"{self.command} failed:\n{Path('log.txt').read_text()[-3000:]}")
        self.times_s.append(time.perf_counter() - started)
        self.peak_mb = max(self.peak_mb, int(Path("peak.txt").read_text()) / 1024)
        if Path("work.json").exists():
            self.work = json.loads(Path("work.json").read_text())


_METER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
open("peak.txt", "w").write(str(usage.ru_maxrss))
sys.exit(bool(status))
"""


def ours(backend: str, *arguments: object) -> Side:
    script = Path(__file__).with_name("counted.py")
    return Side([sys.executable, script, *arguments], {"HULLSIGHT_BACKEND": backend})


def peer(python: Path, *arguments: object) -> Side:
    quiet = {
        "YOLO_OFFLINE": "true",
        "YOLO_AUTOINSTALL": "false",
        "YOLO_CONFIG_DIR": str(Path.cwd()),
    }
    script = Path(__file__).with_name("peer.py")
    cores = thread_count()
    return Side([python, script, cores, *arguments], quiet | {"OMP_NUM_THREADS": str(cores)})


def take_turns(sides: Mapping[str, Side], rounds: int) -> None:
    """So that a drift in the machine's speed hits all alike."""
    for _ in range(rounds):
        for side in sides.values():
            side.run()
            side.found = _collect()


def _collect() -> Found:
    """Boxes with scores, by image or frame, from whichever file the last run wrote."""
    found: Found = defaultdict(list)
    if (path := Path("peer.json")).exists():
        for name, *row in json.loads(path.read_text()):
            found[name].append(row[:5])
    elif (path := Path("ships.csv")).exists():
        for row in csv.DictReader(path.read_text("utf-8-sig").splitlines()):
            values = [float(row[key]) for key in ("x_min", "y_min", "x_max", "y_max", "score")]
            found[Path(row["source"]).name].append(values)
    else:
        path = Path("tracks.txt")
        for frame, _, x, y, width, height, score, *_ in csv.reader(path.read_text().splitlines()):
            x, y, width, height, score = map(float, (x, y, width, height, score))
            found[frame].append([x, y, x + width, y + height, score])
    path.unlink()
    return found


def shared(first: Found, second: Found) -> tuple[int, int]:
    """How many of the first side's sure ships the second has too, at IoU 0.5, and of how many."""
    hits = total = 0
    for name, rows in first.items():
        sure = np.array([row[:4] for row in rows if row[4] >= SURE_SCORE]).reshape(-1, 4)
        others = np.array([row[:4] for row in second.get(name, ())]).reshape(-1, 4)
        same = box_iou(sure[:, None], others[None]) >= 0.5
        hits += int(same[linear_sum_assignment(same, maximize=True)].sum())
        total += len(sure)
    return hits, total


def ratio(slow_s: Sequence[float] | float, fast_s: Sequence[float]) -> str:
    """The median over the rounds, and the range."""
    ratios = np.divide(slow_s, fast_s)
    return f"{np.median(ratios):.2f}x ({ratios.min():.2f}-{ratios.max():.2f})"
