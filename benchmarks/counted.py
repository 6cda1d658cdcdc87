"""The command line, which also writes to work.json the GFLOPs that its networks were asked for."""

import atexit
import json
from pathlib import Path

from hullsight.cli import main
from hullsight.inference.backends.engines import Backend
from hullsight.inference.backends.onnx_runner import OnnxRunner
from hullsight.models.metadata import METADATA_KEY

# For a file that does not state its own, at 640 px: YOLOv8n with one class.
PEER_GFLOPS = 8.1
calls, propose = [], OnnxRunner.propose


def counting(runner, pixels, min_score):
    calls.append((runner, (-(-pixels.shape[0] // 32) * -(-pixels.shape[1] // 32)) / 20**2))
    return propose(runner, pixels, min_score)


@atexit.register
def write_work() -> None:
    gflops = {
        runner: json.loads(runner.properties.get(METADATA_KEY, "{}")).get("gflops", PEER_GFLOPS)
        for runner in dict(calls)
    }
    backend = calls[0][0].backend if calls else Backend()
    precision = "int8" if backend.int8 else "bf16" if backend.bf16 else "fp32"
    total = sum(gflops[runner] * area for runner, area in calls)
    Path("work.json").write_text(json.dumps([total, precision]))


OnnxRunner.propose = counting
main()
