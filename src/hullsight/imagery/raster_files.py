"""Opening raster files through GDAL, and reading them in bounded memory."""

import itertools
import math
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.dtypes import dtype_rev, typename_fwd
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.env import get_gdal_config
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from hullsight.core.errors import InputError
from hullsight.imagery import remote
from hullsight.imagery.decoded_blocks import DecodedBlocks
from hullsight.imagery.georeference import prj_files
from hullsight.imagery.nodata import PATCH_PX, Patch, is_alpha
from hullsight.imagery.photos import IMAGE_SUFFIXES
from hullsight.imagery.scene import Window

# What one scene may hold in GDAL's block cache.
CACHE_BYTES = 192 << 20
PATCHES_A_SIDE = 24
SCAN_PX = 1024
_MAX_KEPT_PX = 4096
_DRIVERS = {
    ".jp2": "JP2OpenJPEG",
    ".vrt": "VRT",
    ".png": "PNG",
    ".webp": "WEBP",
    ".bmp": "BMP",
    **dict.fromkeys((".jpg", ".jpeg", ".jfif"), "JPEG"),
}


@contextmanager
def gdal_errors(name: Path | str, is_remote: bool = False) -> Iterator[None]:
    options = remote.gdal_options() if is_remote else {}
    try:
        with rasterio.Env(**options), remote.scrubbed_logs() if is_remote else nullcontext():
            yield
    except RasterioError as error:
        cause = error.__cause__ or error
        if is_remote:  # not chained, because the original holds the whole URL
            raise InputError(f"{name}: cannot be read: {remote.scrubbed(cause)}") from None
        raise InputError(f"{name}: not a readable raster: {cause}") from error


def open_quietly(*arguments: Any, **options: Any) -> DatasetReader:
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        return rasterio.open(*arguments, **options)


def open_dataset(file: Path | str, *, jp2: bool = False) -> DatasetReader:
    """Only a local file that is called .vrt may make GDAL read other files, or the network."""
    name = str(file.absolute()) if isinstance(file, Path) else file
    is_remote = remote.is_remote_name(name)
    suffix = Path(name.partition("?")[0] if is_remote else name).suffix.lower()
    driver = _DRIVERS.get(".jp2" if jp2 else suffix, "GTiff")
    shown = remote.scrubbed(name) if is_remote else file
    if is_remote and driver == "VRT":
        raise InputError(f"{shown}: a remote VRT is not read, as it could name local files")
    attempt = partial(open_quietly, name, driver=driver)
    dataset = remote.retried(attempt) if is_remote else attempt()
    if dataset.tags(ns="OVERVIEWS"):
        dataset.close()
        raise InputError(
            f"{shown}: takes its overviews from another file; save it as a plain GeoTIFF"
        )
    return dataset


def open_mosaic(tiles: Mapping[tuple[int, int], str]) -> DatasetReader:
    """One image that was delivered in tiles, given by row and column."""
    with open_dataset(tiles[min(tiles)]) as first:
        step, origin, to_pixels = np.array(first.shape[::-1]), min(tiles)[::-1], ~first.transform
        root = Element("VRTDataset")
        if has_transform := not first.transform.is_identity:
            SubElement(root, "SRS").text = first.crs and first.crs.to_wkt()
            SubElement(root, "GeoTransform").text = ",".join(map(repr, first.transform.to_gdal()))
        for domain in ("RPC", "IMAGERY"):
            metadata = SubElement(root, "Metadata", domain=domain)
            for key, text in first.tags(ns=domain).items():
                SubElement(metadata, "MDI", key=key).text = text
        kind = typename_fwd[dtype_rev[first.dtypes[0]]]
        bands = [SubElement(root, "VRTRasterBand", dataType=kind) for _ in first.indexes]
    extent = np.zeros(2, int)
    for (row, column), file in tiles.items():
        with open_dataset(file) as tile:
            corner = np.round(to_pixels * (tile.transform.c, tile.transform.f)).astype(int)
            left, top = corner if has_transform else (np.array([column, row]) - origin) * step
            size = {"xSize": str(tile.width), "ySize": str(tile.height)}
            extent = np.maximum(extent, [left + tile.width, top + tile.height])
        for number, band in enumerate(bands, 1):
            source = SubElement(band, "SimpleSource")
            SubElement(source, "SourceFilename").text = file
            SubElement(source, "SourceBand").text = str(number)
            SubElement(source, "SrcRect", size, xOff="0", yOff="0")
            SubElement(source, "DstRect", size, xOff=str(left), yOff=str(top))
    root.attrib = {"rasterXSize": str(extent[0]), "rasterYSize": str(extent[1])}
    return open_quietly(tostring(root, "unicode"), driver="VRT")


def files_behind(paths: Iterable[Path]) -> set[Path]:
    """The rasters, their sidecars and, to any depth, the sources of a VRT."""
    files, pending = set(), list(paths)
    while pending:
        path = Path(os.path.normpath(pending.pop().absolute()))
        if path not in files:
            files.add(path)
            if path.suffix.lower() in IMAGE_SUFFIXES and path.is_file():
                with suppress(InputError), gdal_errors(path), open_dataset(path) as dataset:
                    pending += [*map(Path, dataset.files), *prj_files(path)]
    return files


def grid(width: int, height: int, side: int, max_a_side: float = math.inf) -> Iterator[Window]:
    """Squares that cover an image or, if that would take too many, are spread evenly over it."""

    def starts(extent: int) -> list[int]:
        needed = math.ceil(extent / side)
        count = int(min(needed, max_a_side))
        return [side * (index * needed // count) for index in range(count)]

    for top, left in itertools.product(starts(height), starts(width)):
        yield Window(left, top, min(side, width - left), min(side, height - top))


class RasterFile:
    """The chosen bands of one dataset, with the nodata that it declares.

    GDAL's block cache is process-wide, and by default 5% of the machine's memory. Its limit is
    left alone. Instead the dataset is reopened, which frees its blocks, once it has `cache_bytes`.
    Without `reopen`, the dataset is the caller's and is never closed.
    """

    def __init__(
        self,
        dataset: DatasetReader,
        numbers: Sequence[int],
        reopen: Callable[[], DatasetReader] | None,
        cache_bytes: int = CACHE_BYTES,
    ) -> None:
        self.dataset, self.numbers, self._reopen = dataset, list(numbers), reopen
        self._pixel_bytes = (
            dataset.count * np.dtype(dataset.dtypes[0].replace("_int16", "")).itemsize
        )
        self._cache_bytes = cache_bytes
        self._cached: set[tuple[int, int]] = set()
        self.is_remote = remote.is_remote_name(dataset.name)
        # Takes the last two arguments of `grid`. A scene narrows it to its region.
        self.sample: Callable[..., Iterator[Window]] = partial(grid, dataset.width, dataset.height)
        self._decoded, block = None, dataset.block_shapes[0]
        outgrows_cache = math.prod(dataset.shape) * self._pixel_bytes > cache_bytes
        if dataset.driver == _DRIVERS[".jp2"] and outgrows_cache and max(block) <= _MAX_KEPT_PX:
            self._decoded = DecodedBlocks(self._decode, dataset.shape, block)

    @property
    def band_count(self) -> int:
        """Not counting an alpha band."""
        return int(self.dataset.count) - bool(self._alpha)

    def read(self, window: Window, size: tuple[int, int], method: Resampling) -> Patch:
        if self._decoded and size == (window.width, window.height):
            return self._decoded.read(window)
        return self._decode(window, size, method)

    def _decode(
        self,
        window: Window,
        size: tuple[int, int] | None = None,
        method: Resampling = Resampling.nearest,
    ) -> Patch:
        attempt = partial(self._read, window, size or (window.width, window.height), method)
        return remote.retried(attempt, self._start_afresh) if self.is_remote else attempt()

    def _start_afresh(self) -> None:
        if self._reopen:
            self.dataset.close()
            self.dataset, self._cached = self._reopen(), set()

    def _read(self, window: Window, size: tuple[int, int], method: Resampling) -> Patch:
        # One dark band may equal the nodata value; a pixel is nodata only if all its bands are.
        flags = set(self.dataset.mask_flag_enums[self.numbers[0] - 1])
        masked = not flags & {MaskFlags.all_valid, MaskFlags.alpha}
        alpha, parts, masks = self._alpha, [], []
        for bounds, shape in self._strips(window, size):
            where = {"window": bounds, "out_shape": (len(self.numbers), *shape)}
            parts.append(self.dataset.read(self.numbers, resampling=method, **where))
            valid = np.ones(shape, bool)
            if masked:
                valid &= self.dataset.read_masks(self.numbers, **where).any(0)
            if alpha:
                valid &= self.dataset.read(alpha, window=bounds, out_shape=shape) > 0
            masks.append(valid)
        if len(parts) == 1:
            return parts[0], masks[0]
        return np.concatenate(parts, 1), np.concatenate(masks)

    def close(self) -> None:
        if self._decoded:
            self._decoded.close()
        if self._reopen:
            self.dataset.close()

    def _strips(self, window: Window, size: tuple[int, int]) -> Iterator[tuple[Any, Any]]:
        """The source bounds and the output shape of parts of a window that each fit the cache."""
        left, top, right, _ = window.box
        bounded = self._reopen is None or get_gdal_config("GDAL_CACHEMAX") <= CACHE_BYTES
        block_width = self.dataset.block_shapes[0][1]
        row_bytes = min(window.width + block_width, self.dataset.width) * self._pixel_bytes
        count = 1 if bounded else math.ceil(2 * window.height * row_bytes / self._cache_bytes)
        edges = np.unique(np.linspace(0, size[1], count + 1).round().astype(int)).tolist()
        for first, last in itertools.pairwise(edges):
            rows = top + first * window.height / size[1], top + last * window.height / size[1]
            if not bounded:
                self._make_room(rows, (left, right))
            yield (rows, (left, right)), (last - first, size[0])

    def _make_room(self, *spans: tuple[float, float]) -> None:
        block = self.dataset.block_shapes[0]
        ranges = [
            range(int(start // side), math.ceil(stop / side))
            for (start, stop), side in zip(spans, block, strict=True)
        ]
        needed = set(itertools.product(ranges[0], ranges[1]))
        count = len(self._cached) + len(needed - self._cached)
        full = count * math.prod(block) * self._pixel_bytes > self._cache_bytes
        if full and not needed <= self._cached:
            self._start_afresh()
        self._cached |= needed

    @cached_property
    def _alpha(self) -> int | None:
        """The number of a true alpha band. GDAL's own mask heeds only a second or fourth band."""
        tags = self.dataset.colorinterp
        for number in range(self.dataset.count, 0, -1):
            if (self.dataset.descriptions[number - 1] or "").strip().lower() == "alpha":
                return number
            if tags[number - 1] == ColorInterp.alpha and number not in self.numbers:
                if number != 4:  # only a fourth band gets the tag without being asked
                    return number
                patches = self.sample(PATCH_PX, PATCHES_A_SIDE)
                sample = np.concatenate([self._pair(number, window) for window in patches], 1)
                if not sample[0].any():
                    scan = (self._pair(number, window) for window in self.sample(SCAN_PX))
                    sample = next((pair for pair in scan if pair[0].any()), sample)
                if is_alpha(sample[0], sample[1]):
                    return number
        return None

    def _pair(self, number: int, window: Window) -> NDArray[Any]:
        """[2, pixels]: a band's values, and those of the first colour."""
        parts = [
            self.dataset.read([number, self.numbers[0]], window=bounds).reshape(2, -1)
            for bounds, _ in self._strips(window, (window.width, window.height))
        ]
        return np.concatenate(parts, 1)
