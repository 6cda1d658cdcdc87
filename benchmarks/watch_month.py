"""A simulated month of `hullsight watch`: python benchmarks/watch_month.py [--days 30]

Made-up detections go through the service's tracking, pictures, store, retention and outbox, as fast
as they can. Boats cross a line both ways, past one that is moored throughout; a tenth of the boxes
are dropped and the rest jitter. Each day has outages and a restart from the last checkpoint, in the
middle of a passage. There are two passes a second with a boat under way, and one in 20 s without.
"""

import argparse
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.replay import GATE, replay
from support.videos import CAMERA
from watch_rig import usage

from hullsight import Ships
from hullsight.cameras.camera_file import CameraFile
from hullsight.server.watch import queries
from hullsight.server.watch.delivery import Delivery
from hullsight.server.watch.retention import prune
from hullsight.server.watch.site_file import Retention
from hullsight.server.watch.store import Store

DAY_S, CROSSING_S, IDLE_STEP_S = 86_400, 40, 20
ZONE = ZoneInfo("Europe/Oslo")
# The clocks go back in this month.
START_S = datetime(2030, 10, 10, tzinfo=ZONE).timestamp()
FILE, RETENTION = CameraFile(**CAMERA, lines=GATE.lines), Retention(days=14, picture_days=7)
MOORED = 40, 300, 130, 330


class Harbour:
    """A boat is in the middle of the image, on the line, at each of `times_s`."""

    def __init__(self, days: int, boats_a_day: int) -> None:
        self.rng = rng = np.random.default_rng(0)
        self.times_s = np.sort(rng.uniform(100, days * DAY_S - 100, days * boats_a_day))
        self.signs = rng.choice([-1, 1], len(self.times_s))
        self.widths = rng.uniform(30, 90, len(self.times_s))
        self.waterlines = rng.uniform(170, 280, len(self.times_s))

    def ships_at(self, time_s: float) -> Ships:
        near = slice(*np.searchsorted(self.times_s, time_s + np.array([-0.5, 0.5]) * CROSSING_S))
        widths, bottoms = self.widths[near], self.waterlines[near]
        x = 320 + self.signs[near] * (time_s - self.times_s[near]) * (640 + widths) / CROSSING_S
        boxes = np.array([x - widths / 2, bottoms - widths / 3, x + widths / 2, bottoms]).T
        boxes = np.vstack([boxes, MOORED]).clip(0, 640)
        sides = boxes[:, 2:] - boxes[:, :2]
        boxes += self.rng.normal(0, 0.03, boxes.shape) * np.tile(sides, 2)
        kept = (self.rng.random(len(boxes)) > 0.1) & (sides[:, 0] > 8)
        return Ships.of(boxes[kept], self.rng.uniform(0.25, 0.9, kept.sum()), "cargo")

    def moments(self, start_s: float, end_s: float) -> Iterator[float | tuple[float, str]]:
        time_s = start_s
        while time_s < end_s:
            yield time_s
            next_boat = np.searchsorted(self.times_s, time_s - CROSSING_S / 2 - 5)
            wait_s = min(self.times_s[next_boat:][:1] - CROSSING_S / 2 - 5 - time_s, default=np.inf)
            time_s += float(np.clip(wait_s, 0.5, IDLE_STEP_S))
            if abs(wait_s + CROSSING_S / 2 + 5) < 3 and self.rng.random() < 0.005:
                yield time_s, "outage"
                time_s += self.rng.uniform(4, 10)
                yield time_s, "recovery"


class Subscriber:
    key = name = "subscriber"

    def __init__(self) -> None:
        self.heard = Counter[str]()

    def send(self, event: dict) -> None:
        self.heard[event["event"]] += 1

    def tend(self) -> None:
        pass

    close = tend


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--boats-a-day", type=int, default=50)
    options = parser.parse_args()
    harbour, subscriber = Harbour(options.days, options.boats_a_day), Subscriber()
    kills_s = harbour.times_s[options.boats_a_day :: options.boats_a_day]
    kills_s = kills_s + harbour.rng.uniform(-5, 3, len(kills_s))
    runs = zip([0, *(kills_s + 6)], [*kills_s, options.days * DAY_S], strict=True)
    with (
        tempfile.TemporaryDirectory() as folder,
        Store(Path(folder)) as store,
        closing(Delivery(store, subscriber, str)),
    ):
        print("day  memory MB  open files  store MB")
        for day, (start_s, end_s) in enumerate(runs, 1):
            replay(store, harbour.ships_at, harbour.moments(start_s, end_s), FILE, "", START_S)
            while prune(store, RETENTION, START_S + end_s):
                pass
            used, size_mb = usage(), store.size_bytes / 1e6
            print(
                f"{day:3} {used['memory_mb']:10.0f} {used['files']:11} {size_mb:9.1f}", flush=True
            )
        counts = queries.counts(store, ZONE, "day")
    truth, counted = Counter(), Counter()
    for time_s, sign in zip(harbour.times_s, harbour.signs, strict=True):
        day = datetime.fromtimestamp(START_S + time_s, ZONE).date().isoformat()
        truth[day, "left_to_right" if sign > 0 else "right_to_left"] += 1
    for row in counts:
        counted[row["period"], row["direction"]] += row["count"]
    print(
        f"{truth.total()} true crossings, {counted.total()} counted. By local day and direction, "
        f"{(truth - counted).total()} are missing and {(counted - truth).total()} too many.\n"
        f"Restarts: {len(kills_s)}. Delivered: {dict(subscriber.heard)}"
    )


if __name__ == "__main__":
    main()
