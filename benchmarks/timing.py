"""What the benchmarks share."""

import platform
import statistics
import time
import timeit
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import onnx.parser
import torch

from hullsight.inference.backends.onnx_runtime import open_runner
from hullsight.util.parallel import thread_count

Work = Mapping[str, Callable[[], object]]


def machine() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"{names[0] if names else platform.processor()}, {thread_count()} cores"


def matmul_gflops(precision: str) -> int:
    """The best rate of a matrix product on all cores: about what any network could reach.

    It is PyTorch's in bf16, ONNX Runtime's in int8 and the better one's in fp32, over shapes that
    suit the caches differently.
    """
    rates = []
    for rows, inner, columns in ((2000, 2000, 2000), (4800, 576, 384), (1200, 256, 256)):
        left, right = torch.rand(rows, inner), torch.rand(inner, columns)
        if precision == "bf16":
            products = [partial(torch.mm, left.bfloat16(), right.bfloat16())]
        elif precision == "int8":
            left, right = (255 * left).byte(), (127 * right).char()
            products = [_onnx_product("MatMulInteger", "uint8", "int32", left, right)]
        else:
            products = [_onnx_product("MatMul", "float", "float", left, right)]
            products.append(partial(torch.mm, left, right))
        best_s = min(min(timeit.repeat(product, number=1, repeat=10)) for product in products)
        rates.append(2 * rows * inner * columns / best_s / 1e9)
    return round(max(rates))


def _onnx_product(operator: str, taken: str, given: str, left, right) -> Callable[[], object]:
    graph = f"product ({taken}{list(left.shape)} x) => ({given}[?,?] y) {{ y = {operator}(x, w) }}"
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 19]> {graph}')
    model.graph.initializer.append(onnx.numpy_helper.from_array(right.numpy(), "w"))
    return partial(open_runner(model.SerializeToString()), left.numpy())


def times_s(work: Work, rounds: int, warm_ups: int = 1) -> dict[str, list[float]]:
    """Rivals take turns, so that a drift in speed hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in work}
    for _ in range(rounds + warm_ups):
        for name, run in work.items():
            started = time.perf_counter()
            run()
            times[name].append(time.perf_counter() - started)
    return {name: taken[warm_ups:] for name, taken in times.items()}


def median_times_s(work: Work, rounds: int) -> dict[str, float]:
    return {name: statistics.median(taken) for name, taken in times_s(work, rounds).items()}
