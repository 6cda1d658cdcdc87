"""Our boxes against Ultralytics' for its own exports: python ultralytics_parity.py PYTHON IMAGE...

PYTHON is an interpreter with Ultralytics. The networks are untrained, with their outputs spread so
that each image gives many overlapping boxes of several classes.
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import hullsight

PEER = """
import json, sys, torch, ultralytics
ultralytics.settings.update({"sync": False})
name, dynamic, *images = sys.argv[1:]
torch.manual_seed(0)
model = ultralytics.YOLO(f"{name}.yaml")
for module in model.model.modules():
    if isinstance(module, torch.nn.BatchNorm2d):
        module.momentum = 1.0
model.model.train()(torch.rand(2, 3, 10, 10).repeat_interleave(32, 2).repeat_interleave(32, 3))
for key, weight in model.model.named_parameters():
    if ".cv3." in key and key.endswith(".2.bias") and weight.numel() == 80:
        weight.data[:], weight.data[:3] = -30, -1.4
path = model.export(format="onnx", imgsz=320, dynamic=dynamic == "True", simplify=False)
task, found = "obb" if "obb" in name else "detect", []
for image in images:
    (result,) = ultralytics.YOLO(path, task=task)(image, imgsz=320, max_det=9999)
    part = result.obb if task == "obb" else result.boxes
    found.append(part.xyxy.tolist())
json.dump({"path": str(path), "boxes": found}, open("peer.json", "w"))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("images", type=lambda name: Path(name).resolve(), nargs="+")
    options = parser.parse_args()
    for name, dynamic in (
        ("yolov8n", False),
        ("yolo11n", True),
        ("yolov8n-obb", False),
        ("yolo11n-obb", True),
    ):
        with tempfile.TemporaryDirectory() as folder:
            quiet = {
                "YOLO_OFFLINE": "true",
                "YOLO_AUTOINSTALL": "false",
                "YOLO_VERBOSE": "false",
                "YOLO_CONFIG_DIR": folder,
            }
            command = [options.python, "-c", PEER, name, str(dynamic), *options.images]
            subprocess.run(command, cwd=folder, env=os.environ | quiet, check=True)
            peer = json.loads(Path(folder, "peer.json").read_text())
            scenes = hullsight.detect(options.images, Path(folder, peer["path"])).scenes
        gaps, ours = [], sum(len(scene.ships) for scene in scenes)
        for scene, boxes in zip(scenes, peer["boxes"], strict=True):
            theirs = np.reshape(boxes, (-1, 4)).clip(0, [scene.width, scene.height] * 2)
            theirs = theirs[(theirs[:, 2:] > theirs[:, :2]).all(1)]
            gaps += (
                np.abs(theirs[:, None] - scene.ships.boxes).max(2).min(1, initial=np.inf).tolist()
            )
        same = f"{np.mean(np.array(gaps) < 0.5):.1%} within 0.5 px, the worst {max(gaps):.2f} px"
        print(
            f"{name:12} dynamic={dynamic!s:6} theirs {len(gaps)}, ours {ours}: {same}", flush=True
        )


if __name__ == "__main__":
    main()
