"""Time and peak memory for a day of AIS: python benchmarks/ais_day.py FOLDER"""

import argparse
import resource
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from timing import machine

from hullsight.ais.snapshots import Snapshot, fill_snapshots

VESSELS, REPORTS_EACH = 10_000, 1_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="needs 1 GB free")
    path = parser.parse_args().folder / "benchmark-day.csv"
    places = np.random.default_rng(0).uniform([-82, 25], [-70, 42], (VESSELS, 2))
    sweep = "".join(
        f"{366000000 + index},TIME,{lat:.5f},{lon:.5f},0.1,12.0,511,VESSEL {index},70,120,20,A\n"
        for index, (lon, lat) in enumerate(places)
    )
    midnight_s = datetime(2024, 5, 1, tzinfo=UTC).timestamp()
    with path.open("w") as file:
        file.write("MMSI,BaseDateTime,LAT,LON,SOG,COG,Heading,VesselName,Type,Length,Width,Class\n")
        for time_s in np.linspace(midnight_s, midnight_s + 86_399, REPORTS_EACH):
            file.write(sweep.replace("TIME", f"{datetime.fromtimestamp(time_s, UTC):%FT%T}"))
    started = time.perf_counter()
    snapshot = Snapshot(midnight_s + 43_200, np.array([-75.0, 36.0]), 78_000)
    fixes = snapshot.fixes(registry := fill_snapshots(path, [snapshot]))
    taken_s = time.perf_counter() - started
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(machine())
    print(
        f"{registry.positions:,} rows, {len(fixes)} vessels near: {taken_s:.0f} s, {peak_mb:.0f} MB"
    )
    path.unlink()


if __name__ == "__main__":
    main()
