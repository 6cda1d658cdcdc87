"""Enlarging a coarse tile onto a grid that moves with its content.

A small ship's score depends on where the network's strides fall. With a corner of the coarsest
cells on the tile's brightest spot, they fall alike when the scene is cropped or shifted.
"""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from hullsight.core.geometry import Floats, Pixels
from hullsight.imagery.scene import PAD_VALUE
from hullsight.models.architecture import STRIDES

CELL_PX = STRIDES[-1]
# Wide enough that saturated roofs seldom tie.
_SPOT_PX = 7


@dataclass(frozen=True)
class Grid:
    """Working pixels over a picture: `scale` for each of its own, from `corner`, across and down.

    The corner lies less than a cell outside the picture.
    """

    corner: Floats
    scale: Floats
    size: tuple[int, int]

    @classmethod
    def through(cls, spot: Floats, scale: Floats, pixels: Pixels) -> Self:
        corner = spot - np.ceil(spot * scale / CELL_PX) * CELL_PX / scale
        width, height = np.ceil((pixels.shape[1::-1] - corner) * scale).astype(int).tolist()
        return cls(corner, scale, (width, height))

    def resampled(self, pixels: Pixels) -> Pixels:
        # OpenCV counts from the centre of the first pixel.
        back = np.column_stack([np.diag(1 / self.scale), self.corner + 0.5 / self.scale - 0.5])
        flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (PAD_VALUE,) * 3
        enlarged = cv2.warpAffine(pixels, back, self.size, flags=flags, borderValue=border)
        return np.asarray(enlarged, np.uint8)


def brightest_spot(pixels: Pixels) -> Floats:
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    sums = cv2.boxFilter(grey, cv2.CV_16U, (_SPOT_PX,) * 2, normalize=False)
    return np.array(cv2.minMaxLoc(sums)[3], np.float64)
