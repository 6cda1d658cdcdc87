"""What the CSBI paper's changes cost at 640 px: benchmarks/networks.py"""

import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from measuring import ratio
from timing import machine, matmul_gflops, times_s

from hullsight.exporting.onnx_export import export_onnx
from hullsight.inference.backends.onnx_runner import OnnxRunner
from hullsight.inference.detector import network_input
from hullsight.models.architecture import Architecture
from hullsight.models.metadata import ModelMetadata
from hullsight.networks.complexity import count_gflops
from hullsight.networks.network import Network

ROUNDS = 30


def main() -> None:
    fp32 = matmul_gflops("fp32")
    limits = {"onnxruntime": fp32, "openvino": max(fp32, matmul_gflops("bf16"))}
    pixels, gflops = np.random.default_rng(0).integers(0, 256, (640, 640, 3), np.uint8), {}
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in ("yolov8-s", "csbi-s"):
            architecture = Architecture.named(name)
            network = Network(architecture, 1)
            metadata = ModelMetadata(architecture=architecture, classes=("ship",), image_size=640)
            gflops[name] = count_gflops(network)
            export_onnx(network, metadata, Path(f"{name}.onnx"))
        for backend, limit in limits.items():
            runners = {
                name: OnnxRunner(Path(f"{name}.onnx"), backend) for name in ("yolov8-s", "csbi-s")
            }
            print(f"{backend}, the whole file:")
            work = {name: partial(run, network_input(pixels)) for name, run in runners.items()}
            for name, median_s in compare(work).items():
                print(f"  {name} is at {gflops[name] / median_s / limit:.0%} of the limit")
            print(f"{backend}, as `detect` runs it on an image without ships:")
            compare({name: partial(run.propose, pixels, 0.5) for name, run in runners.items()})


def compare(work) -> dict[str, float]:
    rounds_s = times_s(work, ROUNDS, warm_ups=3)
    medians_s = {name: np.median(taken) for name, taken in rounds_s.items()}
    print("  " + ", ".join(f"{name} {1000 * one:.1f} ms" for name, one in medians_s.items()))
    first, *others = work
    for name in others:
        print(f"  {name} takes {ratio(rounds_s[name], rounds_s[first])}")
    return medians_s


if __name__ == "__main__":
    main()
