"""The server's training process, with a script for `hullsight.train`. Run it as a program."""

import json
import os
import sys
import time
from pathlib import Path

import hullsight
from hullsight.core.errors import TrainingError
from hullsight.server import training_process

AP50 = {"metric": "AP50", "before": 0.71, "after": 0.8, "value": 0.09, "low": -0.18, "high": 0.29}


def train(data, *, from_model, output, **_):
    """Tells the test what it was given, and waits for it to write a verdict, or "fail"."""
    output.mkdir()
    (output / "progress.json").write_text('{"stage": "training", "fraction": 0.5}')
    given = {"data": data, "from_model": from_model, "pid": os.getpid()}
    (script / "given.json").write_text(json.dumps(given))
    while not (verdicts := list(script.glob("*.verdict"))):
        time.sleep(0.02)
    if verdicts[0].stem == "fail":
        raise TrainingError("the loss is not finite")
    outcome = {"verdict": verdicts[0].stem, "images": 1, "ships": 2, "differences": [AP50]}
    outcome |= {"caveats": ["Few ships."], "conclusion": "Review more.", "reverted": False}
    (output / "model.onnx").write_text("weights")
    (output / "comparison.json").write_text(json.dumps(outcome))


if __name__ == "__main__":
    script, dataset, model, run = sys.argv[1:]
    script, hullsight.train = Path(script), train
    training_process.main(dataset, model, Path(run))
