"""What satellites see and collections of sharp, single ships lack: coarse pixels and marinas."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from hullsight import geometry
from hullsight.geometry import BEAM, DIRECTION, LENGTH, Floats, Pixels
from hullsight.scenes.scene import Scene, Window
from hullsight.training.marks import Marks

# How long a ship is made, in working pixels, when its image is shrunk to a coarse sensor's scale.
COARSE_SHIP_PX = (14, 70)
_MOORED_BOAT_PX = (16, 70)
_CUT_OUT_PX = 80


class CutOut(NamedTuple):
    """One outlined ship, shrunk, as RGBA, with its label in those pixels."""

    pixels: Pixels
    mark: Marks


def coarsened(pixels: Pixels, rng: Generator) -> Pixels:
    """As a coarse scene looks once it has been enlarged to the working scale."""
    factor = rng.uniform(1.6, 3)
    height, width = pixels.shape[:2]
    size = max(round(width / factor), 1), max(round(height / factor), 1)
    small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    small = cv2.GaussianBlur(small, (0, 0), rng.uniform(0.3, 0.7))
    return np.asarray(cv2.resize(small, (width, height)), np.uint8)


def cut_out(scene: Scene, mark: Marks) -> CutOut:
    box = (mark.boxes[0] + [-2, -2, 3, 3]).clip(0, [scene.width, scene.height] * 2)
    left, top, right, bottom = box.astype(int).tolist()
    window = Window(left, top, right - left, bottom - top)
    zoom = min(_CUT_OUT_PX / mark.hulls[0, LENGTH], 1)
    size = max(round(window.width * zoom), 1), max(round(window.height * zoom), 1)
    matrix = np.diag([size[0] / window.width, size[1] / window.height])
    mark = mark.mapped(matrix, -matrix @ [left, top])
    alpha = np.zeros(size[::-1], np.uint8)
    rim = ((mark.rims[0] - 0.5) * 16).astype(np.int32)
    cv2.fillConvexPoly(alpha, cv2.convexHull(rim), (255,), cv2.LINE_AA, 4)
    return CutOut(np.dstack([scene.read(window, size).pixels, alpha]), mark)


def with_marina(
    pixels: Pixels, marks: Marks, boats: Sequence[CutOut], rng: Generator
) -> tuple[Pixels, Marks]:
    """Moors boats side by side along a pontoon, wherever the picture has empty water."""
    height, width = pixels.shape[:2]
    water, drawn, parts = _empty_water(pixels, marks), pixels.copy(), [marks]
    if not water.any():
        return pixels, marks
    start = np.argwhere(water)[rng.integers(water.sum())][::-1].astype(np.float64)
    length_px, berth_deg = math.exp(rng.uniform(*np.log(_MOORED_BOAT_PX))), rng.uniform(0, 360)
    outwards, along = geometry.unit_vectors(berth_deg + np.array([0.0, 90.0]))
    pontoon_px, shade = max(round(length_px * 0.12), 1), int(rng.integers(90, 220))
    for side in (1, -1):
        place = start - along * rng.uniform(0, 120)
        for _ in range(rng.integers(4, 22)):
            size = length_px * rng.uniform(0.75, 1.15) * np.array([1, rng.uniform(0.24, 0.38)])
            step = along * size[1] * rng.uniform(1.05, 1.5)
            centre = place + step / 2 + side * outwards * (size[0] / 2 + pontoon_px)
            x, y = centre.astype(int)
            if 0 <= x < width and 0 <= y < height and water[y, x]:
                ends = np.array([place, place + step]).round().astype(int).tolist()
                cv2.line(drawn, ends[0], ends[1], (shade,) * 3, pontoon_px, cv2.LINE_AA)
                if rng.random() < 0.85:
                    direction_deg = berth_deg + 180 * rng.integers(2) + rng.normal(0, 2)
                    hull = np.array([*centre, *size, direction_deg])
                    parts.append(_paste(drawn, boats[int(rng.integers(len(boats)))], hull, rng))
            place = place + step
    return drawn, Marks.concatenate(
        [marks, Marks.concatenate(parts)[len(marks) :].cropped(width, height)]
    )


def _empty_water(pixels: Pixels, marks: Marks) -> geometry.Flags:
    """Smooth, and no redder than it is blue: crude, but a stray boat on a field does no harm."""
    grey = pixels[..., 1].astype(np.float32)
    rough = cv2.blur(np.abs(grey - cv2.blur(grey, (7, 7))), (25, 25))
    water: geometry.Flags = (rough < 5) & (pixels[..., 0] < pixels[..., 2]) & (grey < 150)
    for left, top, right, bottom in (marks.boxes + [-16, -16, 16, 16]).clip(0).astype(int):
        water[top:bottom, left:right] = False
    return water


def _paste(pixels: Pixels, boat: CutOut, hull: Floats, rng: Generator) -> Marks:
    own = boat.mark.hulls[0]
    before, after = (
        geometry.unit_vectors(one[DIRECTION] + np.array([0, 90])) for one in (own, hull)
    )
    matrix = after.T @ np.diag(hull[[LENGTH, BEAM]] / own[[LENGTH, BEAM]]) @ before
    shift = hull[:2] - matrix @ own[:2]
    mark = boat.mark.mapped(matrix, shift)
    box = (mark.boxes[0] + [-1, -1, 2, 2]).clip(0, pixels.shape[1::-1] * 2)
    left, top, right, bottom = box.astype(int).tolist()
    # Drawn at twice the size and halved, since one bilinear step would alias.
    offset = 2 * (shift - [left, top]) + matrix.sum(1) - 0.5
    size = right - left, bottom - top
    large = cv2.warpAffine(
        boat.pixels, np.column_stack([2 * matrix, offset]), (2 * size[0], 2 * size[1])
    )
    layer = cv2.resize(large, size, interpolation=cv2.INTER_AREA).astype(np.float32)
    # Pleasure boats are mostly white, and the outlined ships mostly are not.
    colours = layer[..., :3] + (255 - layer[..., :3]) * rng.uniform(0, 0.55)
    region = pixels[top:bottom, left:right]
    region[:] = region + (colours - region) * layer[..., 3:] / 255
    return mark
