"""The large inputs that benchmarks make from small public ones."""

from fractions import Fraction
from itertools import cycle, islice
from pathlib import Path

import av
import cv2
import numpy as np
import rasterio
from PIL import Image

from hullsight.imagery.scene import Window
from hullsight.imagery.sources import Source

TILE_PX, CELL_PX = 10_980, 915
GRID = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 3e5, 0, -10, 5e6)}


def write_mosaic(ports: Path, path: Path, side: int) -> None:
    """An 8-bit TIFF of ports, enlarged to the scale at which the detector is used on them."""
    pictures = []
    for port in sorted(ports.glob("*/*.tif")):
        if "band-files" not in port.parent.name:
            with Source(port).open() as scene:
                size = int(scene.width * 2.5), int(scene.height * 2.5)
                pictures.append(scene.read(Window(0, 0, scene.width, scene.height), size).pixels)
    mosaic, cell, source = np.zeros((side, side, 3), np.uint8), 1098, cycle(pictures)
    for top in range(0, side, cell):
        for left in range(0, side, cell):
            picture, region = next(source), mosaic[top : top + cell, left : left + cell]
            filled = cv2.copyMakeBorder(picture, 0, cell, 0, cell, cv2.BORDER_REFLECT)
            region[:] = filled[: region.shape[0], : region.shape[1]]
    Image.fromarray(mosaic).save(path)


def write_tile(ports: Path, port_rows: int, path: Path) -> None:
    """A Sentinel-2 tile in twelve rows of cells: ports, mirrored to fill them, or drawn sea."""
    rng, pictures = np.random.default_rng(0), []
    for port in sorted(ports.glob("*/*.tif")):
        with rasterio.open(port) as file:
            pictures.append(file.read())
    water, bands = np.quantile(pictures[0], 0.1, axis=(1, 2))[:, None, None], cycle(pictures)
    layout = {"dtype": "uint16", "tiled": True, **GRID}
    with rasterio.open(path, "w", "GTiff", TILE_PX, TILE_PX, 3, **layout) as file:
        for top in range(0, TILE_PX, CELL_PX):
            if top < port_rows * CELL_PX:
                margins = (0, 0), (0, CELL_PX), (0, CELL_PX)
                cells = (np.pad(one, margins, "reflect") for one in islice(bands, 12))
                row = np.concatenate([cell[:, :CELL_PX, :CELL_PX] for cell in cells], 2)
            else:
                row = rng.normal(water, 12, (3, CELL_PX, TILE_PX)).astype(np.uint16)
            file.write(row, window=((top, top + CELL_PX), (0, TILE_PX)))


def write_stretched(tile: Path, path: Path) -> None:
    with Source(tile).open() as scene:
        Image.fromarray(scene.read(scene.extent, (scene.width, scene.height)).pixels).save(path)


def write_product(tile: Path, folder: Path) -> None:
    """Its bands as ESA stores them: lossless JPEG 2000, in blocks of 1,024 px."""
    folder.mkdir(exist_ok=True)
    layout = {"dtype": "uint16", "reversible": True, "quality": 100, **GRID}
    layout |= {"blockxsize": 1024, "blockysize": 1024}
    with rasterio.open(tile) as source:
        for number, band in enumerate(("B04", "B03", "B02"), 1):
            path = folder / f"T33TUL_20240501T101031_{band}_10m.jp2"
            with rasterio.open(path, "w", "JP2OpenJPEG", TILE_PX, TILE_PX, 1, **layout) as file:
                file.write(source.read(number), 1)


def write_hd(video: Path, seconds: int, path: Path) -> None:
    """A video's start as 1080p H.264, at 25 frames a second and 8 Mbit/s."""
    with av.open(video) as source, av.open(path, "w") as target:
        stream = target.add_stream("libx264", 25, {"preset": "superfast"})
        stream.width, stream.height, stream.bit_rate = 1920, 1080, 8_000_000
        for number, frame in enumerate(islice(source.decode(video=0), 25 * seconds)):
            enlarged = frame.reformat(1920, 1080, "yuv420p")
            enlarged.pts, enlarged.time_base = number, Fraction(1, 25)
            target.mux(stream.encode(enlarged))
        target.mux(stream.encode(None))


def write_subset(data: Path, folder: Path, every: int) -> Path:
    """A YOLO set of every so many training images, and a few to validate on."""
    for split, step in (("train", every), ("val", 25)):
        for image in sorted((data / "images" / split).iterdir())[::step]:
            for kind, name in (("images", image.name), ("labels", f"{image.stem}.txt")):
                (folder / kind / split).mkdir(parents=True, exist_ok=True)
                if (original := data / kind / split / name).exists():
                    (folder / kind / split / name).write_bytes(original.read_bytes())
    index = folder / "data.yaml"
    index.write_text(f"path: {folder}\ntrain: images/train\nval: images/val\nnames: [ship]\n")
    return index
