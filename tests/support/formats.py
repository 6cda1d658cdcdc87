"""One 200 x 100 image with one hull, labelled in each format's real layout."""

import json

import numpy as np
from PIL import Image
from pycocotools import mask as coco_masks

from support.scripted import corners, paint, sea

HULL = (100, 50, 80, 16, 60)
CORNERS = corners(*HULL)
BOX = np.concatenate([CORNERS.min(0), CORNERS.max(0)])


def put(path, content=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    if content is None:
        Image.fromarray(sea(200, 100, [HULL])).save(path)
    else:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def numbers(values):
    return " ".join(f"{value:.6f}" for value in np.ravel(values))


def ship_mask():
    pixels = np.zeros((100, 200, 3), np.uint8)
    paint(pixels, CORNERS)
    return pixels[..., 0] > 0


def yolo(root, text=None, image="a.jpg"):
    put(root / "train/images" / image)
    box = np.array([BOX[:2] + BOX[2:], 2 * (BOX[2:] - BOX[:2])]) / [400, 200]
    put(root / "train/labels" / f"{image.rpartition('.')[0]}.txt", text or f"0 {numbers(box)}\n")
    put(
        root / "data.yaml",
        "train: ../train/images\nnc: 1\nnames: ['ship']\nroboflow: {version: 1}\n",
    )
    return root


def yolo_oriented(root):
    return yolo(root, f"0 {numbers(CORNERS / [200, 100])}\n")


def coco(root, name="a.jpg", **annotation):
    put(root / "train/a.jpg")
    index = {
        "images": [{"id": 5, "file_name": name, "width": 200, "height": 100}],
        "categories": [
            {"id": 0, "name": "project", "supercategory": "none"},
            {"id": 1, "name": "ship", "supercategory": "project"},
        ],
        "annotations": [
            {"id": 1, "image_id": 5, "category_id": 1, "segmentation": [CORNERS.ravel().tolist()]}
            | annotation
        ],
    }
    put(root / "train/_annotations.coco.json", json.dumps(index))
    return root


def coco_rle(root):
    encoded = coco_masks.encode(np.asfortranarray(ship_mask().astype(np.uint8)))
    return coco(root, segmentation={**encoded, "counts": encoded["counts"].decode()}, iscrowd=1)


def voc_document(width=200, filename="a.jpg", objects=(("ship", 0),)):
    left, top, right, bottom = BOX.round().astype(int)
    box = f"<xmin>{left + 1}</xmin><ymin>{top + 1}</ymin><xmax>{right}</xmax><ymax>{bottom}</ymax>"
    return "\n".join(
        [
            f"<annotation><filename>{filename}</filename><path>C:\\old\\{filename}</path>",
            f"<size><width>{width}</width><height>100</height></size>",
            *(
                f"<object><name>{name}</name><difficult>{flag}</difficult><bndbox>{box}</bndbox></object>"
                for name, flag in objects
            ),
            "</annotation>",
        ]
    )


def voc(root, document=None):
    put(root / "JPEGImages/a.jpg")
    put(root / "Annotations/a.xml", document or voc_document())
    put(root / "ImageSets/Main/trainval.txt", "a\n")
    return root


def dota(root, lines=None):
    put(root / "train/images/P1.png")
    lines = lines or [f"{numbers(CORNERS)} ship 0"]
    put(root / "train/labelTxt/P1.txt", "\n".join(["imagesource:GoogleEarth", "gsd:0.3", *lines]))
    return root


def hrsc(root):
    values = {
        "mbox_cx": 100,
        "mbox_cy": 50,
        "mbox_w": 80,
        "mbox_h": 16,
        "mbox_ang": np.radians(-30),
    }
    values |= {"header_x": 68, "header_y": 71, "difficult": 0, "Class_ID": 100000013}
    fields = "".join(f"<{tag}>{value}</{tag}>" for tag, value in values.items())
    ships = f"<HRSC_Objects><HRSC_Object>{fields}</HRSC_Object></HRSC_Objects>"
    for folder in ("Train", "FullDataSet"):
        put(root / folder / "AllImages/100000001.bmp")
        put(root / folder / "Annotations/100000001.xml", f"<HRSC_Image>{ships}</HRSC_Image>")
    return root


def airbus(root):
    edges = np.flatnonzero(np.diff(np.r_[0, ship_mask().T.ravel(), 0])).reshape(-1, 2)
    runs = " ".join(f"{start + 1} {end - start}" for start, end in edges)
    put(root / "train_v2/a.jpg")
    put(root / "train_ship_segmentations_v2.csv", f"ImageId,EncodedPixels\na.jpg,{runs}\n")
    put(root / "sample_submission_v2.csv", "ImageId,EncodedPixels\nb.jpg,1 2\n")
    return root


LAYOUTS = (yolo, yolo_oriented, coco, coco_rle, voc, dota, hrsc, airbus)
