"""Making one training image: crops, mosaics, scale, flips, turns and colour."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from hullsight.core import geometry
from hullsight.core.geometry import Floats, Pixels
from hullsight.imagery.scene import PAD_VALUE, Scene, Window
from hullsight.training.data import copy_paste, sea_effects, sensor_effects, shore_effects
from hullsight.training.data.cut_outs import CutOut
from hullsight.training.data.instances import Instances
from hullsight.training.recipe import Recipe

# Most crops hold a ship; the rest teach what empty water and land look like.
_AIM_AT_SHIP = 0.8
_SHRINK_TO_FIT = 0.7
# In an image this many images across, crops near the ships never see the foreground or the sky.
_LARGE_SIDES = 3
# Below this scale a single bilinear step would alias.
_AVERAGE_BELOW = 0.6
# How long a ship is made, in working pixels, when its image is shrunk to a coarse sensor's scale.
_COARSE_SHIP_PX = (14, 70)
_MIN_SHRUNK_SHIP_PX = 6
_STRIPS = 0.4
_MAX_CLOSE_UP = 3.0


@dataclass(frozen=True)
class Example:
    """An image with its labels, and the scale at which the detector will see it.

    A crop must show the `hard_negative`, if there is one: a box that looks like a ship and is none.
    """

    scene: Scene
    instances: Instances
    scale: tuple[float, float]
    hard_negative: Floats | None = None


def compose(
    first: Example,
    another: Callable[[], Example],
    recipe: Recipe,
    rng: Generator,
    *,
    calm: bool,
    boats: Sequence[CutOut] = (),
) -> tuple[Pixels, Instances]:
    width, height = recipe.image_shape
    mosaic = not calm and rng.random() < recipe.mosaic
    canvas = np.empty((height, width, 3), np.uint8)
    cells = _cells(width, height, rng) if mosaic else [Window(0, 0, width, height)]
    parts = []
    for index, cell in enumerate(cells):
        pixels, instances = _filled(another() if index else first, cell, recipe, boats, rng)
        left, top, right, bottom = cell.box
        canvas[top:bottom, left:right] = _recoloured(pixels, recipe.colour, rng)
        parts.append(instances.mapped(np.eye(2), np.array([left, top], np.float64)))
    if recipe.view == "shore" and rng.random() < recipe.weather:
        canvas = shore_effects.random_weather(canvas, rng)
    if recipe.view == "shore" and rng.random() < recipe.captions:
        canvas = shore_effects.captioned(canvas, rng)
    if recipe.other_sensors and rng.random() < recipe.other_sensors:
        canvas = sensor_effects.by_another_sensor(canvas, rng)
    return canvas, Instances.concatenate(parts)


def _cells(width: int, height: int, rng: Generator) -> list[Window]:
    """Four cells, largest first, or now and then two strips, in which long ships stay whole."""
    sides = np.array([width, height])
    x, y = rng.integers(sides * 3 // 10, sides * 7 // 10).tolist()
    columns = [(0, width)] if rng.random() < _STRIPS else [(0, x), (x, width - x)]
    cells = [Window(left, top, w, h) for left, w in columns for top, h in [(0, y), (y, height - y)]]
    return sorted(cells, key=lambda cell: -cell.width * cell.height)


def _filled(
    example: Example, cell: Window, recipe: Recipe, boats: Sequence[CutOut], rng: Generator
) -> tuple[Pixels, Instances]:
    if example.hard_negative is not None:
        return _crop(example, cell, recipe, rng)
    if recipe.view == "shore" and rng.random() < recipe.zoom_out:
        return _far_away(example, cell, recipe, rng)
    if recipe.view == "overhead" and rng.random() < recipe.coarsen:
        pixels, instances = _coarse(example, cell, recipe, rng)
    elif rng.random() < recipe.overview:
        pixels, instances = _overview(example, cell, recipe, rng)
    else:
        pixels, instances = _crop(example, cell, recipe, rng)
        # An image without ships may be all land.
        if boats and not example.instances.ignored.all():
            pixels, instances = _with_boats(pixels, instances, boats, example.scale[0], recipe, rng)
    if recipe.view == "overhead" and rng.random() < recipe.haze:
        dim = sea_effects.darkened if rng.random() < 0.5 else sea_effects.thin_cloud
        pixels = dim(pixels, rng)
    elif recipe.view == "overhead" and rng.random() < recipe.clutter:
        pixels, instances = sea_effects.with_clutter(pixels, instances, rng)
    elif recipe.view == "shore" and rng.random() < recipe.clutter:
        pixels = copy_paste.with_specks(pixels, instances, rng)
    return pixels, instances


def _crop(
    example: Example, cell: Window, recipe: Recipe, rng: Generator
) -> tuple[Pixels, Instances]:
    scene, size = example.scene, np.array([cell.width, cell.height])
    zoom = math.exp(rng.uniform(*np.log(sorted(recipe.scale))))
    matrix = _orientation(example.instances, recipe, rng) @ np.diag(example.scale) * zoom
    if recipe.stretch:
        matrix[0] *= (1 + recipe.stretch) ** rng.uniform(-1, 1)
    centre, polygon = rng.uniform(0, [scene.width, scene.height]), _aim(example, recipe, rng)
    if recipe.close_ups and rng.random() < recipe.close_ups:
        matrix *= _close_up_zoom(scene, matrix, size, rng, aimed=polygon is not None)
    focus, margin = matrix @ centre, np.zeros(2)
    if polygon is not None:
        box = geometry.bounding_boxes(polygon @ matrix.T)
        room = float((size / np.maximum(geometry.box_sides(box), 1)).min())
        if room < 1 and recipe.sampling == "crop" and rng.random() < _SHRINK_TO_FIT:
            shrink = room * rng.uniform(0.8, 1)
            matrix, box = matrix * shrink, box * shrink
        focus, margin = geometry.box_centres(box), np.minimum(geometry.box_sides(box), size) / 2
    origin = focus - rng.uniform(margin, size - margin)
    extent = _mapped_box(matrix, np.zeros(2), (0, 0, scene.width, scene.height))
    # Keep the cell within the image, or a small image within the cell.
    origin = origin.clip(*np.sort([extent[:2], extent[2:] - size], 0)).round()
    instances = example.instances.mapped(matrix, -origin).cropped(cell.width, cell.height)
    return _warp(scene, matrix, -origin, (cell.width, cell.height)), instances


def _close_up_zoom(
    scene: Scene, matrix: Floats, size: Floats, rng: Generator, *, aimed: bool
) -> float:
    """Padding teaches nothing, and without large roofs and walls, all that is large is a ship."""
    extent = _mapped_box(matrix, np.zeros(2), (0, 0, scene.width, scene.height))
    to_fill = float((size / geometry.box_sides(extent)).max())
    further = 1 if aimed else _MAX_CLOSE_UP ** rng.uniform(-0.5, 1)
    return min(max(to_fill, further, 1), _MAX_CLOSE_UP)


def _aim(example: Example, recipe: Recipe, rng: Generator) -> Floats | None:
    """The polygon of what a crop is to show, unless it may lie anywhere."""
    if example.hard_negative is not None:
        return np.asarray(geometry.box_corners(example.hard_negative[None])[0])
    side_px = max(example.scene.width, example.scene.height) * example.scale[0]
    moved = recipe.background if side_px > _LARGE_SIDES * recipe.image_size else 0
    ships = example.instances.polygons[~example.instances.ignored]
    if len(ships) and rng.random() < _AIM_AT_SHIP * (1 - moved):
        return np.asarray(ships[rng.integers(len(ships))])
    return None


def _with_boats(
    pixels: Pixels,
    instances: Instances,
    boats: Sequence[CutOut],
    enlargement: float,
    recipe: Recipe,
    rng: Generator,
) -> tuple[Pixels, Instances]:
    if recipe.view == "overhead" and enlargement <= 1 and rng.random() < recipe.marinas:
        return copy_paste.with_marina(pixels, instances, boats, rng)
    if recipe.view == "overhead" and enlargement <= 1 and rng.random() < recipe.rafts:
        return copy_paste.with_raft(pixels, instances, boats, rng)
    # Coarse scenes are few, and mostly without ships, so they always get some.
    if not recipe.pasted_boats or (enlargement <= 1.5 and rng.random() >= recipe.pasted_boats):
        return pixels, instances
    if recipe.view == "overhead":
        return copy_paste.with_strays(pixels, instances, boats, rng, enlargement=enlargement)
    return copy_paste.with_distant_boats(pixels, instances, boats, rng)


def _overview(
    example: Example, cell: Window, recipe: Recipe, rng: Generator
) -> tuple[Pixels, Instances]:
    """A large image as the coarser scales show it, where a roof or a pier is a ship's size."""
    longest_px = max(example.scene.width, example.scene.height) * example.scale[0]
    zoom = min(recipe.image_size / longest_px, 1) ** rng.uniform(0.3, 1)
    return _shrunk(example, cell, recipe, rng, zoom, _MIN_SHRUNK_SHIP_PX)


def _shrunk(
    example: Example, cell: Window, recipe: Recipe, rng: Generator, zoom: float, min_px: float
) -> tuple[Pixels, Instances]:
    shrunk = replace(example, scale=(example.scale[0] * zoom, example.scale[1] * zoom))
    pixels, instances = _crop(shrunk, cell, recipe, rng)
    blurred_away = geometry.box_sides(instances.boxes).max(1) < min_px
    return pixels, replace(instances, ignored=instances.ignored | blurred_away)


def _coarse(
    example: Example, cell: Window, recipe: Recipe, rng: Generator
) -> tuple[Pixels, Instances]:
    """A sharp image at the scale and sharpness of Sentinel-2."""
    if example.scale[0] > 1:  # coarse already
        return _crop(example, cell, recipe, rng)
    sides = geometry.box_sides(example.instances.boxes * example.scale[0])
    wanted_px = math.exp(rng.uniform(*np.log(_COARSE_SHIP_PX)))
    zoom = min(wanted_px / np.median(sides.max(1)), 1) if len(sides) else rng.uniform(0.2, 0.5)
    pixels, instances = _shrunk(example, cell, recipe, rng, zoom, _COARSE_SHIP_PX[0] / 2)
    return sensor_effects.through_grid(
        pixels, rng.uniform(1.6, 3.4), rng.uniform(0.3, 0.7)
    ), instances


def _far_away(
    example: Example, cell: Window, recipe: Recipe, rng: Generator
) -> tuple[Pixels, Instances]:
    """The whole image, small, on a sea and sky continued from its edges."""
    scene = example.scene
    fit = min(cell.width / scene.width, cell.height / scene.height)
    longest_px = math.exp(rng.uniform(*np.log(shore_effects.FAR_IMAGE_PX)))
    zoom = min(longest_px / max(scene.width, scene.height), fit)
    if len(example.instances):  # ships that are distant already must stay visible
        largest_px = geometry.box_sides(example.instances.boxes).max()
        if largest_px * zoom < shore_effects.FAR_IMAGE_PX[0] / 2:
            return _crop(example, cell, recipe, rng)
    size = max(int(scene.width * zoom), 1), max(int(scene.height * zoom), 1)
    small = scene.read(Window(0, 0, scene.width, scene.height), size).pixels
    matrix, shift = np.diag([size[0] / scene.width, size[1] / scene.height]), np.zeros(2)
    if recipe.flip and rng.random() < 0.5:
        small, matrix[0, 0], shift[0] = small[:, ::-1], -matrix[0, 0], size[0]
    left, top = rng.integers(0, [cell.width - size[0] + 1, cell.height - size[1] + 1]).tolist()
    pixels = shore_effects.on_open_water(small, (left, top), (cell.width, cell.height), rng)
    return pixels, example.instances.mapped(matrix, shift + [left, top]).cropped(
        cell.width, cell.height
    )


def _orientation(instances: Instances, recipe: Recipe, rng: Generator) -> Floats:
    angle = 0.0
    if recipe.view == "overhead":
        # A turned box teaches no extent, so images with few outlines are seldom turned.
        outlined = instances.outlined.sum() / max((~instances.ignored).sum(), 1)
        if rng.random() < recipe.rotate * outlined:
            angle = rng.uniform(0, 2 * math.pi)
        elif recipe.turn:
            angle = int(rng.integers(4)) * math.pi / 2
    cos, sin = round(math.cos(angle), 12), round(math.sin(angle), 12)
    mirror = -1 if recipe.flip and rng.random() < 0.5 else 1
    return np.array([[cos * mirror, -sin], [sin * mirror, cos]])


def _mapped_box(matrix: Floats, shift: Floats, box: tuple[int, int, int, int]) -> Floats:
    corners = geometry.box_corners(np.array([box], np.float64))[0]
    return geometry.bounding_boxes(corners @ matrix.T + shift)


def _warp(scene: Scene, matrix: Floats, shift: Floats, size: tuple[int, int]) -> Pixels:
    """The scene under `matrix @ point + shift`, reading only the window that shows."""
    inverse = np.linalg.inv(matrix).astype(np.float64)
    needed = _mapped_box(inverse, -inverse @ shift, (0, 0, *size)) + [-2, -2, 3, 3]
    left, top, right, bottom = needed.clip(0, [scene.width, scene.height] * 2).astype(int).tolist()
    if right <= left or bottom <= top:
        return np.full((size[1], size[0], 3), PAD_VALUE, np.uint8)
    window = Window(left, top, right - left, bottom - top)
    zoom = float(np.hypot(*matrix).max())
    shrink = zoom if zoom < _AVERAGE_BELOW else 1
    read_size = max(round(window.width * shrink), 1), max(round(window.height * shrink), 1)
    pixels = scene.read(window, read_size).pixels
    linear = matrix * [window.width / read_size[0], window.height / read_size[1]]
    # OpenCV counts from pixel centres, where we count from their corners.
    offset = matrix @ [left, top] + shift + linear.sum(1) / 2 - 0.5
    warped = cv2.warpAffine(
        pixels, np.column_stack([linear, offset]), size, borderValue=(PAD_VALUE,) * 3
    )
    return np.asarray(warped, np.uint8)


def _recoloured(pixels: Pixels, strength: float, rng: Generator) -> Pixels:
    """Hue, saturation, contrast and brightness, as one linear map of the colours."""
    if not strength:
        return pixels
    hue, saturation, contrast, brightness = rng.uniform(-strength, strength, 4)
    grey = np.full((3, 3), 1 / 3)
    turn = cv2.Rodrigues(np.full(3, hue * 0.6 / math.sqrt(3)))[0]
    matrix = turn @ (grey + (np.eye(3) - grey) * (1 + 1.5 * saturation)) * math.exp(contrast)
    offset = np.full(3, 60 * brightness + 60 * (1 - math.exp(contrast)))
    return np.asarray(cv2.transform(pixels, np.column_stack([matrix, offset])), np.uint8)
