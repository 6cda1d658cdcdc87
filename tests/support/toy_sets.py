"""Tiny labelled sets: red tankers and white sailing boats on dark water."""

import json

import numpy as np
from PIL import Image, ImageDraw

# On the CPU, since only there does a run repeat exactly.
QUICK = {"image_size": 64, "batch_size": 4, "device": "cpu"}
QUICK_OPTIONS = ("--image-size", 64, "--batch-size", 4, "--device", "cpu")
COLOURS = [(220, 60, 50), (240, 240, 240)]


def toy_image(rng, size=(64, 64)):
    """A picture with one boat, its class number and its box."""
    pixels = rng.normal((20, 50, 70), 3, (size[1], size[0], 3)).astype(np.uint8)
    image = Image.fromarray(pixels)
    width, height = rng.integers(18, 30), rng.integers(10, 16)
    left, top = rng.integers(2, size[0] - width - 2), rng.integers(2, size[1] - height - 2)
    kind = int(rng.integers(2))
    ImageDraw.Draw(image).rectangle((left, top, left + width - 1, top + height - 1), COLOURS[kind])
    return image, kind, [int(left), int(top), int(width), int(height)]


def write_yolo_set(root, names=("tanker", "sailing"), counts=(("train", 8), ("val", 4)), seed=0):
    rng = np.random.default_rng(seed)
    for split, count in counts:
        for kind in ("images", "labels"):
            (root / kind / split).mkdir(parents=True)
        for index in range(count):
            image, kind, (x, y, w, h) = toy_image(rng)
            image.save(root / "images" / split / f"{split}{index}.png")
            line = f"{kind} {(x + w / 2) / 64} {(y + h / 2) / 64} {w / 64} {h / 64}\n"
            (root / "labels" / split / f"{split}{index}.txt").write_text(line)
    index = "".join(f"{split}: images/{split}\n" for split, _ in counts)
    (root / "data.yaml").write_text(f"{index}names: {json.dumps(list(names))}\n")
    return root


def write_coco_set(root, annotations, categories, images=1, size=(200, 100), split="test"):
    """Blank images with ids from 1, under the given labels."""
    (root / "images" / split).mkdir(parents=True)
    (root / "annotations").mkdir(exist_ok=True)
    entries = []
    for number in range(1, images + 1):
        Image.new("RGB", size).save(root / "images" / split / f"im{number}.png")
        entries.append(
            {"id": number, "file_name": f"im{number}.png", "width": size[0], "height": size[1]}
        )
    numbered = [
        {"id": number, "image_id": 1, "category_id": categories[0]["id"], "iscrowd": 0, **one}
        for number, one in enumerate(annotations, 1)
    ]
    index = {"info": {}, "images": entries, "annotations": numbered, "categories": categories}
    (root / "annotations" / f"instances_{split}.json").write_text(json.dumps(index))
    return root
