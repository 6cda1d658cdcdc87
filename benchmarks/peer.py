"""What a user of Ultralytics and SAHI would write. `bench.py` runs it in their own environment."""

import json
import re
import sys
import time
from pathlib import Path

import torch
import ultralytics
from ultralytics.nn.tasks import DetectionModel

CORES, SIZE, CONFIDENCE = int(sys.argv[1]), 640, 0.25
# Where each of our modules goes in their list of layers.
LAYERS = {
    "backbone.stem": 0,
    **{f"backbone.stages.{n // 2}.{n % 2}": n + 1 for n in range(8)},
    "backbone.pyramid_pool": 9,
    "neck.fuse_middle": 12,
    "neck.fuse_p3": 15,
    "neck.downsample_p3": 16,
    "neck.fuse_p4": 18,
    "neck.downsample_p4": 19,
    "neck.fuse_p5": 21,
}
RENAMES = [
    *((f"^{re.escape(ours)}[.]", f"model.{layer}.") for ours, layer in LAYERS.items()),
    (r"^(boxes|classes)\.outputs\.(\d)", r"\1.towers.\2.2"),
    (r"^boxes\.towers", "model.22.cv2"),
    (r"^classes\.towers", "model.22.cv3"),
    (r"\.(split|reduce|convs\.0)\.", ".cv1."),
    (r"\.(fuse|convs\.1)\.", ".cv2."),
    (r"\.blocks\.", ".m."),
    (r"\.norm\.", ".bn."),
]


def on_all_cores(model):
    """Left alone, it keeps one core spare."""
    for event in ("on_predict_start", "on_train_start"):
        model.add_callback(event, lambda _: torch.set_num_threads(CORES))
    return model


def prepare(weights):
    """Puts our trained weights into their network, and exports that."""
    ultralytics.settings.update({"sync": False})
    network = DetectionModel("yolov8n.yaml", nc=1, verbose=False)
    state = {}
    for name, tensor in torch.load(weights).items():
        for pattern, replacement in RENAMES:
            name = re.sub(pattern, replacement, name)
        state[name] = tensor
    missing, unexpected = network.load_state_dict(state, strict=False)
    assert not unexpected and all("dfl" in name for name in missing), (missing, unexpected)
    network.model[9].cv1.act = torch.nn.SiLU()
    network.names = {0: "ship"}
    torch.save({"model": network.eval(), "train_args": {}}, "free.pt")
    ultralytics.YOLO("free.pt").export(imgsz=SIZE, format="onnx", dynamic=True)


def predict(model, source):
    model = on_all_cores(ultralytics.YOLO(model, task="detect"))
    results = model.predict(source, imgsz=SIZE, conf=CONFIDENCE, stream=True, verbose=False)
    return [[Path(one.path).name, *row] for one in results for row in one.boxes.data.tolist()]


def scene(model, path):
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    detector = AutoDetectionModel.from_pretrained(
        "ultralytics", model_path=model, confidence_threshold=CONFIDENCE, device="cpu"
    )
    on_all_cores(detector.model)
    found = get_sliced_prediction(
        path,
        detector,
        slice_height=SIZE,
        slice_width=SIZE,
        overlap_height_ratio=0.2,
        overlap_width_ratio=0.2,
        verbose=0,
    ).object_prediction_list
    return [
        [Path(path).name, *map(float, one.bbox.to_xyxy()), float(one.score.value)] for one in found
    ]


def train(data, epochs):
    """The seconds that each epoch took, without validation."""
    model, times = on_all_cores(ultralytics.YOLO("yolov8n.yaml")), []
    model.add_callback("on_train_epoch_start", lambda _: times.append(-time.perf_counter()))
    model.add_callback(
        "on_train_epoch_end", lambda _: times.append(times.pop() + time.perf_counter())
    )
    model.train(
        data=data,
        epochs=int(epochs),
        imgsz=416,
        batch=16,
        device="cpu",
        close_mosaic=0,
        pretrained=False,
        val=False,
        plots=False,
        project=Path("peer-runs").resolve(),
    )
    return times


if __name__ == "__main__":
    job, *arguments = sys.argv[2:]
    Path("peer.json").write_text(json.dumps(globals()[job](*arguments)))
