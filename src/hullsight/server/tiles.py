"""A scene as the page shows it: an 8-bit pyramid, cut into map tiles and thumbnails on demand."""

import io
import math
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image
from rasterio.enums import Resampling

from hullsight.core import geometry
from hullsight.imagery.raster_files import grid
from hullsight.imagery.scene import Scene
from hullsight.server.schemas import Box, NotFoundError
from hullsight.util.files import atomic_write
from hullsight.util.parallel import thread_count
from hullsight.util.progress import Progress

TILE_PX, THUMBNAIL_PX = 512, 128
_BACKGROUND = (11, 18, 26)
_WRITE_PX = 2048
# YCbCr halves the time. The tiles that are served have its coarser colour anyway.
_AS_JPEG = {"compress": "JPEG", "jpeg_quality": 95, "photometric": "YCBCR"}


def write_rgb(scene: Scene, path: Path, *, as_pyramid: bool) -> None:
    """The scene as the detector sees it: lossless, or compressed and with overviews."""
    windows = list(grid(scene.width, scene.height, _WRITE_PX))
    layout = {"tiled": True, "blockxsize": TILE_PX, "blockysize": TILE_PX, "bigtiff": "IF_SAFER"}
    layout |= _AS_JPEG if as_pyramid else {"compress": "DEFLATE"}
    layout |= {"dtype": "uint8", "num_threads": thread_count()}
    layout["transform"] = rasterio.Affine(1, 0, 0, 0, -1, scene.height)  # GDAL wants one
    progress = Progress("Preparing the view", len(windows) + 1)
    with (
        atomic_write(path) as staged,
        rasterio.open(staged, "w", "GTiff", scene.width, scene.height, 3, **layout) as file,
    ):
        for window in windows:
            left, top, right, bottom = window.box
            pixels = scene.read(window, (window.width, window.height)).pixels
            file.write(pixels.transpose(2, 0, 1), window=((top, bottom), (left, right)))
            progress.advance()
        if as_pyramid:
            levels = math.ceil(math.log2(max(scene.width, scene.height, TILE_PX) / TILE_PX))
            file.build_overviews([2**level for level in range(1, levels + 1)], Resampling.average)
    progress.advance()


def map_tile(pyramid: Path, level: int, column: int, row: int) -> bytes:
    """Level 0 is the scene's own resolution, and each further level halves it."""
    side = TILE_PX << level
    return _square(pyramid, column * side, row * side, side, TILE_PX)


def thumbnail(pyramid: Path, box: Box) -> bytes:
    return _square(pyramid, *around(box), THUMBNAIL_PX)


def around(box: Box) -> tuple[int, int, int]:
    """The left, top and side of a square with the box in its middle."""
    side = round(max(1.25 * geometry.box_sides(np.array(box)).max(), 24))
    x, y = geometry.box_centres(np.array(box)).tolist()
    return round(x - side / 2), round(y - side / 2), side


def as_jpeg(image: Image.Image) -> bytes:
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=90)
    return encoded.getvalue()


def _square(pyramid: Path, left: int, top: int, side: int, output_px: int) -> bytes:
    scale = output_px / side
    with rasterio.open(pyramid) as file:
        x0, y0 = max(left, 0), max(top, 0)
        x1, y1 = min(left + side, file.width), min(top + side, file.height)
        if x1 <= x0 or y1 <= y0:
            raise NotFoundError("no such tile")
        shape = 3, max(round((y1 - y0) * scale), 1), max(round((x1 - x0) * scale), 1)
        bands = file.read(
            window=((y0, y1), (x0, x1)), out_shape=shape, resampling=Resampling.bilinear
        )
    square = Image.new("RGB", (output_px, output_px), _BACKGROUND)
    square.paste(
        Image.fromarray(bands.transpose(1, 2, 0)),
        (round((x0 - left) * scale), round((y0 - top) * scale)),
    )
    return as_jpeg(square)
