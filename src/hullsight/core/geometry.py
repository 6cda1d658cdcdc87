"""Boxes, hulls (oriented boxes), IoU and non-maximum suppression.

Pixel coordinates are continuous: x grows rightwards, y downwards, and the top-left pixel covers
[0, 1) x [0, 1). A box is (x_min, y_min, x_max, y_max). A hull is a rectangle
(x, y, length, beam, direction_deg): its centre, its long and short side, and the way its long
side points, clockwise from image-up. Where the bow is known, that is the way of the bow.
What is not known is NaN.
"""

import numpy as np
import shapely
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]
Pixels = NDArray[np.uint8]

LENGTH, BEAM, DIRECTION = 2, 3, 4

SAME_BOX_IOU = 0.55
# Lower than for boxes: the hulls of two ships hardly overlap, even side by side.
SAME_HULL_IOU = 0.3
# Padding for each side of a box: without it, two good boxes of a tiny ship have a low IoU.
SMALL_SHIP_SLACK_PX = 3.0


def box_sides(boxes: Floats) -> Floats:
    return boxes[..., 2:] - boxes[..., :2]


def box_centres(boxes: Floats) -> Floats:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def box_areas(boxes: Floats) -> Floats:
    sides = np.maximum(box_sides(boxes), 0)
    return sides[..., 0] * sides[..., 1]


def box_corners(boxes: Floats) -> Floats:
    return boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]


def bounding_boxes(points: Floats) -> Floats:
    """The box around each group of points in [..., points, 2]."""
    return np.concatenate([points.min(-2), points.max(-2)], -1)


def box_intersections(first: Floats, second: Floats) -> Floats:
    """Intersection areas, broadcast over the leading axes."""
    low = np.maximum(first[..., :2], second[..., :2])
    high = np.minimum(first[..., 2:], second[..., 2:])
    return box_areas(np.concatenate([low, high], -1))


def box_iou(first: Floats, second: Floats) -> Floats:
    """Intersection over union, broadcast over the leading axes."""
    intersection = box_intersections(first, second)
    return intersection / np.maximum(box_areas(first) + box_areas(second) - intersection, 1e-12)


def unit_vectors(direction_deg: Floats) -> Floats:
    radians = np.radians(direction_deg)
    return np.stack([np.sin(radians), -np.cos(radians)], -1)


def directions_deg(vectors: Floats) -> Floats:
    return wrap_deg(np.degrees(np.arctan2(vectors[..., 0], -vectors[..., 1])), 360)


def wrap_deg(angle_deg: Floats, period_deg: float) -> Floats:
    # A tiny negative angle rounds up to the period itself, hence the second remainder.
    return angle_deg % period_deg % period_deg


def angle_between_deg(first: Floats, second: Floats, period_deg: float) -> Floats:
    return np.abs((first - second + period_deg / 2) % period_deg - period_deg / 2)


def hull_corners(hulls: Floats) -> Floats:
    """[hulls, 4, 2]: port bow, starboard bow, starboard quarter, port quarter."""
    ahead = unit_vectors(hulls[:, DIRECTION]) * hulls[:, [LENGTH]] / 2
    starboard = unit_vectors(hulls[:, DIRECTION] + 90) * hulls[:, [BEAM]] / 2
    offsets = [ahead - starboard, ahead + starboard, starboard - ahead, -ahead - starboard]
    return hulls[:, None, :2] + np.stack(offsets, 1)


def hull_around(outline: Floats) -> Floats:
    """The narrowest rectangle around [points, 2].

    The smallest by area is not used: on a hull that tapers it lies askew to the keel.
    """
    across = unit_vectors(np.arange(0, 180, 0.25) + 90)
    sideways = outline @ across.T
    narrowest = int(np.ptp(sideways, axis=0).argmin())
    axes = unit_vectors(np.array([0.0, 90.0]) + narrowest * 0.25)
    local = outline @ axes.T
    centre = (local.min(0) + local.max(0)) / 2 @ axes
    return np.array([*centre, *np.ptp(local, axis=0), narrowest * 0.25])


def hull_between(bow: Floats, stern: Floats) -> Floats:
    """The hull between two keel points. Its beam is unknown."""
    keel = bow - stern
    return np.array([*(bow + stern) / 2, np.hypot(*keel), np.nan, directions_deg(keel)])


def map_hulls(hulls: Floats, matrix: Floats, shift: Floats) -> Floats:
    """Hulls under `matrix @ point + shift`. The matrix is one for all, or one for each."""
    ahead = (matrix @ unit_vectors(hulls[:, DIRECTION])[..., None])[..., 0]
    stretch = np.hypot(ahead[:, 0], ahead[:, 1])
    return np.column_stack(
        [
            (matrix @ hulls[:, :2, None])[..., 0] + shift,
            hulls[:, LENGTH] * stretch,
            hulls[:, BEAM] * np.abs(np.linalg.det(matrix)) / stretch,
            directions_deg(ahead),
        ]
    )


def polygon_iou(first: NDArray[np.object_], second: NDArray[np.object_]) -> Floats:
    intersection: Floats = shapely.area(shapely.intersection(first, second))
    union: Floats = shapely.area(first) + shapely.area(second) - intersection
    return intersection / np.maximum(union, 1e-12)


def within_hull(points: Floats, hull: Floats) -> Flags:
    axes = unit_vectors(hull[DIRECTION] + np.array([0.0, 90.0]))
    along, across = np.abs((points - hull[:2]) @ axes.T).T
    inside: Flags = (along <= hull[LENGTH] / 2) & (across <= hull[BEAM] / 2)
    return inside


def nms(
    boxes: Floats, hulls: Floats, scores: Floats, iou_threshold: float = SAME_BOX_IOU
) -> Indices:
    """Greedy non-maximum suppression, without a cap: the kept indices, best first.

    Hulls decide where all are measured, because the boxes of ships moored side by side on a
    diagonal nearly coincide.
    """
    by_hull = bool(np.isfinite(hulls).all())
    shapes = shapely.polygons(hull_corners(hulls)) if by_hull else shapely.box(*boxes.T)
    tree = shapely.STRtree(shapes)
    remaining = np.ones(len(boxes), bool)
    kept = []
    for best in np.argsort(-scores, kind="stable"):
        if not remaining[best]:
            continue
        kept.append(best)
        remaining[best] = False
        near = tree.query(shapes[best])
        near = near[remaining[near]]
        if not len(near):
            continue
        same = box_iou(boxes[best], boxes[near]) > iou_threshold
        if by_hull:
            # Two detections of one small boat may cross, which gives their hulls a low IoU.
            same &= within_hull(hulls[near, :2], hulls[best])
            same[~same] = polygon_iou(shapes[best], shapes[near[~same]]) > SAME_HULL_IOU
        remaining[near[same]] = False
    return np.array(kept, np.intp)
