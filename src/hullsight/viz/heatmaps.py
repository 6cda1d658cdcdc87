"""Several models' heatmaps of one image, side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure

from hullsight.core.geometry import Floats, Pixels
from hullsight.core.ships import Ships
from hullsight.util.files import atomic_write

_PANEL_INCHES = 5.5


@dataclass(frozen=True)
class Attention:
    """Maps are of the image's size. `activation` is from 0 to 1, and `gate` is EGU's factor.

    `points` [taps, 2] is where D-LKA's large kernel samples for the anchor that scores best, and
    `grid` where it would without offsets.
    """

    activation: Floats
    gate: Floats | None
    points: Floats | None
    grid: Floats | None


@dataclass(frozen=True)
class Explanation(Attention):
    """All in the coordinates of `pixels`, which is the image as this model saw it."""

    name: str
    pixels: Pixels
    ships: Ships


def write_heatmaps(
    path: Path, explanations: Sequence[Explanation], *, gate: bool, points: bool
) -> None:
    painters = [_activation] + [_gate] * gate + [_points] * points
    height, width = explanations[0].pixels.shape[:2]
    tall = _PANEL_INCHES * min(max(height / width, 0.2), 2) + 0.4
    figure = Figure((_PANEL_INCHES * len(explanations), tall * len(painters)), layout="constrained")
    panels = figure.subplots(len(painters), len(explanations), squeeze=False)
    for row, paint in zip(panels, painters, strict=True):
        for axes, one in zip(row, explanations, strict=True):
            axes.imshow(one.pixels, extent=_extent(one))
            axes.set_autoscale_on(False)
            axes.set_axis_off()
            axes.set_title(f"{one.name}: {paint(axes, one)}", parse_math=False, fontsize=10)
    with atomic_write(path) as staged:
        figure.savefig(staged, dpi=130)


def _extent(one: Explanation) -> tuple[float, float, float, float]:
    return 0, one.pixels.shape[1], one.pixels.shape[0], 0


def _activation(axes: Axes, one: Explanation) -> str:
    axes.imshow(one.activation, "turbo", alpha=0.55, vmin=0, vmax=1, extent=_extent(one))
    axes.add_collection(
        PolyCollection(list(one.ships.corners), facecolor="none", edgecolor="white", linewidth=0.8)
    )
    return "class activation, and the ships found"


def _gate(axes: Axes, one: Explanation) -> str:
    if one.gate is None:
        return "has no EGU"
    axes.imshow(one.gate, "magma", extent=_extent(one))
    effect = "damps" if one.gate.min() < 1 else "amplifies"
    return f"EGU {effect} edges: from x{one.gate.min():.2f} (dark) to x{one.gate.max():.2f}"


def _points(axes: Axes, one: Explanation) -> str:
    if one.points is None or one.grid is None:
        return "has no D-LKA"
    offsets = list(np.stack([one.grid, one.points], 1))
    axes.add_collection(LineCollection(offsets, color="white", linewidth=0.7))
    x, y = one.points.T
    axes.scatter(x, y, s=14, color="red", edgecolors="white", linewidths=0.4, zorder=3)
    return "D-LKA's sampling points, moved from their grid"
