"""What the CSBI paper's changes cost at 640 px: python benchmarks/networks.py"""

import os
import tempfile
import time
from pathlib import Path

import numpy as np
from measuring import ratio
from timing import machine, matmul_gflops

from hullsight.architecture import Architecture
from hullsight.inference.onnx_runner import OnnxRunner
from hullsight.model_files import ModelMetadata
from hullsight.networks.counting import count_gflops
from hullsight.networks.network import Network
from hullsight.training.exporting import export_onnx

ROUNDS = 30


def main() -> None:
    fp32 = matmul_gflops(bf16=False)
    limits = {"onnxruntime": fp32, "openvino": max(fp32, matmul_gflops(bf16=True))}
    images, gflops = np.random.default_rng(0).random((1, 3, 640, 640), np.float32), {}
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
            runners = {name: OnnxRunner(Path(f"{name}.onnx"), backend) for name in gflops}
            times_s = {name: [] for name in runners}
            for _ in range(ROUNDS + 3):
                for name, run in runners.items():
                    started = time.perf_counter()
                    run(images)
                    times_s[name].append(time.perf_counter() - started)
            for name, taken in times_s.items():
                median_s = np.median(taken[3:])
                share = gflops[name] / median_s / limit
                print(f"{backend:12} {name:9} {1000 * median_s:6.1f} ms, {share:.0%} of the limit")
            print(f"  csbi-s takes {ratio(times_s['csbi-s'][3:], times_s['yolov8-s'][3:])}")


if __name__ == "__main__":
    main()
