"""What the benchmarks share."""

import platform
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from hullsight.streams import thread_count


def machine() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"{names[0] if names else platform.processor()}, {thread_count()} cores"


def median_times_s(work: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """After one round to warm up. Rivals take turns, so that a drift in speed hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in work}
    for _ in range(rounds + 1):
        for name, run in work.items():
            started = time.perf_counter()
            run()
            times[name].append(time.perf_counter() - started)
    return {name: statistics.median(taken[1:]) for name, taken in times.items()}
