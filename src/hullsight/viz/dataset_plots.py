"""The plots of `hullsight data check`."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from hullsight.core import geometry
from hullsight.datasets.dataset import Dataset, Sample
from hullsight.imagery.scene import Window
from hullsight.imagery.sources import Source
from hullsight.util.files import atomic_write
from hullsight.viz.drawing import contact_sheet, draw_labels

_SHEET_IMAGES, _SHEET_PX = 16, 480


def draw_sizes(path: Path, dataset: Dataset) -> None:
    figure = Figure(figsize=(11, 4), layout="constrained")
    size_axes, shape_axes = figure.subplots(1, 2)
    for split, samples in dataset.splits.items():
        boxes = np.array([label.box for one in samples for label in one.labels]).reshape(-1, 4)
        width, height = geometry.box_sides(boxes).T
        for axes, values, low, high in (
            (size_axes, np.maximum(width, height), 1, 4096),
            (shape_axes, width / height, 1 / 16, 16),
        ):
            counts, edges = np.histogram(values.clip(low, high), np.geomspace(low, high, 49))
            fractions = counts / max(len(values), 1)
            axes.stairs(fractions, edges, label=f"{split} ({len(values):,})", linewidth=1.5)
    for axes, title in ((size_axes, "longer side of the box, px"), (shape_axes, "width / height")):
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter(mpl.ticker.StrMethodFormatter("{x:g}"))
        axes.set(xlabel=title, ylabel="fraction of labels")
        axes.grid(alpha=0.3)
    size_axes.legend()
    with atomic_write(path) as staged:
        figure.savefig(staged, dpi=100)


def draw_sheet(path: Path, samples: Sequence[Sample], *, captions: bool) -> None:
    """Labelled images, spread evenly over the dataset."""
    labelled = [sample for sample in samples if sample.labels] or samples
    count = min(_SHEET_IMAGES, len(labelled))
    side_px, images = _SHEET_PX * (3 if count == 1 else 1), []
    for index in range(count):
        sample = labelled[index * len(labelled) // count]
        scale = side_px / max(sample.width, sample.height)
        size = max(round(sample.width * scale), 1), max(round(sample.height * scale), 1)
        with Source(sample.path).open() as scene:
            pixels = scene.read(Window(0, 0, scene.width, scene.height), size).pixels
        labels = [label.mapped(np.eye(2) * scale, np.zeros(2)) for label in sample.labels]
        images.append(
            draw_labels(
                Image.fromarray(pixels),
                np.array([label.box for label in labels]),
                [label.name for label in labels],
                np.array([label.hull for label in labels]),
                np.array([label.keel is not None for label in labels], bool),
                captions=captions,
            )
        )
    with atomic_write(path) as staged:
        contact_sheet(images).save(staged, quality=90)
