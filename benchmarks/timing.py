"""What the benchmarks share."""

import platform
import statistics
import time
import timeit
from collections.abc import Callable, Mapping
from pathlib import Path

import torch

from hullsight.streams import thread_count


def machine() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"{names[0] if names else platform.processor()}, {thread_count()} cores"


def matmul_gflops(dtype: torch.dtype) -> float:
    """The best rate of a large matrix product on all cores: about what any network could reach."""
    # NumPy's BLAS is the faster in fp32 on some processors, and it has no bf16.
    matrix = torch.rand(2048, 2048).to(dtype)
    operands = [matrix, matrix.numpy()] if dtype == torch.float32 else [matrix]
    best_s = min(min(timeit.repeat(lambda x=x: x @ x, number=1, repeat=8)) for x in operands)
    return round(2 * 2048**3 / best_s / 1e9)


def median_times_s(work: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """After one round to warm up. Rivals take turns, so that a drift in speed hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in work}
    for _ in range(rounds + 1):
        for name, run in work.items():
            started = time.perf_counter()
            run()
            times[name].append(time.perf_counter() - started)
    return {name: statistics.median(taken[1:]) for name, taken in times.items()}
