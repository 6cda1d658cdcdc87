"""What the tiler and the trainer see of an image, whatever its file is."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import cv2
import numpy as np
import shapely

from hullsight.core.geometry import Flags, Pixels
from hullsight.imagery.stretch import Stretch

if TYPE_CHECKING:
    from hullsight.imagery.georeference import Georeference
    from hullsight.imagery.quality import QualityMask

# Fills padding and nodata, in training too, so that a network knows it as "nothing".
PAD_VALUE = 114


@dataclass(frozen=True)
class Window:
    left: int
    top: int
    width: int
    height: int

    @classmethod
    def around(cls, box: Any) -> Self:
        left, top = math.floor(box[0]), math.floor(box[1])
        return cls(left, top, math.ceil(box[2]) - left, math.ceil(box[3]) - top)

    @property
    def box(self) -> tuple[int, int, int, int]:
        return self.left, self.top, self.left + self.width, self.top + self.height


class Picture(NamedTuple):
    """RGB pixels, and which of them are data (None: all)."""

    pixels: Pixels
    valid: Flags | None = None


class Scene(ABC):
    width: int
    height: int
    georeference: "Georeference | None" = None
    # What the user says of a scene that is not georeferenced.
    stated_pixel_m: float | None = None
    # Whether it has bands beyond colour and alpha, or is a product, as no photo is.
    is_multiband = False
    # A video's frame gets no second look: the next frame gives one.
    is_frame = False
    captured: datetime | None = None
    # When the file says that it was made, which only some providers set to the capture.
    stamped: datetime | None = None

    # The pixels that matter, as polygons; None for all.
    region: Any = None
    mask: "QualityMask | None" = None

    @abstractmethod
    def read(self, window: Window, size: tuple[int, int]) -> Picture:
        """A window that lies inside the scene, resampled to (width, height)."""

    def exposed(self, picture: Picture) -> Picture:
        """One of its windows with the scene's exposure normalised, as a raster's always is."""
        return picture

    def narrow_to(self, region: Any) -> None:
        self.region = region

    def data_mask(self, window: Window, size: tuple[int, int]) -> Flags:
        valid = self.read(window, size).valid
        return np.ones(size[::-1], bool) if valid is None else valid

    @property
    def windows(self) -> list[Window]:
        """Rectangles that cover `region` and do not overlap."""
        if self.region is None:
            return [Window(0, 0, self.width, self.height)]
        boxes, count = shapely.get_parts(self.region), -1
        while len(boxes) != count:
            count = len(boxes)
            bounds = shapely.bounds(boxes)
            whole = np.hstack([np.floor(bounds[:, :2]), np.ceil(bounds[:, 2:])])
            boxes = shapely.get_parts(shapely.union_all(shapely.box(*whole.T)))
        return [Window.around(box) for box in shapely.bounds(boxes)]

    @property
    def extent(self) -> Window:
        """The rectangle around `region`, or the whole scene if that is empty."""
        if self.region is None or self.region.is_empty:
            return Window(0, 0, self.width, self.height)
        return Window.around(self.region.bounds)

    def touches_region(self, window: Window) -> bool:
        return self.region is None or bool(self.region.intersects(shapely.box(*window.box)))

    def close(self) -> None:  # noqa: B027 - most scenes hold nothing open
        pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def pixel_size_m(self) -> tuple[float, float] | None:
        """The ground width and height of the central pixel."""
        if self.georeference is None:
            return None if self.stated_pixel_m is None else (self.stated_pixel_m,) * 2
        frame = self.georeference.local_frames(np.array([[self.width / 2, self.height / 2]]))[0]
        across, down = np.hypot(*frame)
        return float(across), float(down)


class ArrayScene(Scene):
    """A picture that is held in memory."""

    def __init__(self, pixels: Pixels, valid: Flags | None = None) -> None:
        self.pixels = pixels
        self._valid = valid
        self.height, self.width = pixels.shape[:2]

    def read(self, window: Window, size: tuple[int, int]) -> Picture:
        left, top, right, bottom = window.box
        valid = None if self._valid is None else self._valid[top:bottom, left:right]
        return resized(Picture(self.pixels[top:bottom, left:right], valid), size)

    def exposed(self, picture: Picture) -> Picture:
        pixels = self._stretch.apply_to_image(picture.pixels)
        if picture.valid is not None:
            pixels[~picture.valid] = PAD_VALUE
        return Picture(pixels, picture.valid)

    @cached_property
    def _stretch(self) -> Stretch:
        return Stretch.of_image(self.pixels, self._valid)


def resized(picture: Picture, size: tuple[int, int]) -> Picture:
    pixels, valid = picture
    if pixels.shape[1::-1] == size:
        return picture
    method = cv2.INTER_AREA if size[0] < pixels.shape[1] else cv2.INTER_LINEAR
    if valid is not None:
        valid = cv2.resize(valid.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT) > 0
    return Picture(np.asarray(cv2.resize(pixels, size, interpolation=method), np.uint8), valid)
