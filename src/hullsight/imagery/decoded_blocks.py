"""A raster's blocks, kept in a temporary file once they are decoded.

JPEG 2000 takes longer to decode than a calm sea takes to search. The samples for the stretch touch
every block, and a full scene does not fit in GDAL's cache, so each would be decoded twice.
"""

import itertools
import tempfile
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from hullsight.imagery.nodata import Patch
from hullsight.imagery.scene import Window

_MAX_BYTES = 1 << 30


class DecodedBlocks:
    """`decode` reads a window at full resolution. Shapes are (height, width).

    Once the file is at its limit, or the disk is full, further blocks are left to `decode`.
    """

    def __init__(
        self, decode: Callable[[Window], Patch], shape: tuple[int, int], block: tuple[int, int]
    ) -> None:
        self._decode, self._shape, self._block = decode, shape, block
        self._file: IO[bytes] | None = None
        self._has_room = True
        # Where each block starts in the file, an empty row of it, and any mask, packed.
        self._stored: dict[Window, tuple[int, NDArray[Any], NDArray[np.uint8] | None]] = {}

    def read(self, window: Window) -> Patch:
        (left, top, right, bottom), (height, width) = window.box, self._block
        rows, columns = (
            range(top // height * height, bottom, height),
            range(left // width * width, right, width),
        )
        bands, valid = None, np.empty((window.height, window.width), bool)
        for y, x in itertools.product(rows, columns):
            block = Window(x, y, min(width, self._shape[1] - x), min(height, self._shape[0] - y))
            x0, y0, x1, y1 = (
                max(left, x),
                max(top, y),
                min(right, x + width),
                min(bottom, y + height),
            )
            part, mask = self._part(block, Window(x0, y0, x1 - x0, y1 - y0))
            if bands is None:
                bands = np.empty((len(part), *valid.shape), part.dtype)
            place = np.s_[..., y0 - top : y1 - top, x0 - left : x1 - left]
            bands[place], valid[place] = part, mask
        assert bands is not None
        return bands, valid

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _part(self, block: Window, part: Window) -> Patch:
        if block not in self._stored and self._has_room:
            self._store(block)
        if block not in self._stored or self._file is None:
            return self._decode(part)
        start, row, packed = self._stored[block]
        first, columns = (
            part.top - block.top,
            slice(part.left - block.left, part.box[2] - block.left),
        )
        self._file.seek(start + first * row.nbytes)
        bands = np.frombuffer(self._file.read(part.height * row.nbytes), row.dtype)
        valid = np.ones((part.height, block.width), bool)
        if packed is not None:
            valid = np.unpackbits(packed[first : first + part.height], 1, block.width).view(bool)
        return bands.reshape(-1, *row.shape).swapaxes(0, 1)[..., columns], valid[:, columns]

    def _store(self, block: Window) -> None:
        bands, valid = self._decode(block)
        rows, self._has_room = bands.swapaxes(0, 1), False
        with suppress(OSError):
            self._file = self._file or tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            start = self._file.seek(0, 2)
            if (
                start + rows.nbytes <= _MAX_BYTES
                and self._file.write(rows.tobytes()) == rows.nbytes
            ):
                packed = None if valid.all() else np.packbits(valid, 1)
                self._stored[block], self._has_room = (start, np.empty_like(rows[0]), packed), True
