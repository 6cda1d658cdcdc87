"""Measures the ranges with which the default models run in int8: calibrate_int8.py DATA MORE

Run it whenever their weights change, since ranges hold for those weights only. It takes about
half a minute, on crops of training images.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hullsight.core.geometry import Pixels
from hullsight.datasets.reading import read_dataset
from hullsight.imagery.scene import Window
from hullsight.imagery.sources import Source
from hullsight.inference.calibration import FOLDER, measure_ranges, write_ranges
from hullsight.inference.loading import read_metadata
from hullsight.inference.sparse_head.trunk import cut_trunk
from hullsight.models.metadata import ModelMetadata, locate
from hullsight.scenes.tiling import Tiling

# How many crops of each dataset.
CROPS = {
    "overhead": {"overhead": 80, "overhead-more": 60, "sentinel2": 50, "overhead-empty": 40},
    "shore": {"shore": 110, "shore-more": 60, "shore-empty": 30},
}
# Not a multiple of 32, so that the crops have padding too.
CROP_PX = 300


def crops(folder: Path, count: int, metadata: ModelMetadata) -> Iterator[Pixels]:
    """Around a ship where there is one, at the finest scale at which `detect` searches."""
    rng, samples = np.random.default_rng(0), read_dataset(folder).splits["train"]
    for index in np.resize(rng.permutation(len(samples)), count):
        boxes = samples[index].boxes
        with Source(samples[index].path).open() as scene:
            size = np.array([scene.width, scene.height])
            scale = Tiling(metadata.image_size).finest_scale(*size, scene.pixel_size_m)[0]
            sides = size.clip(1, round(CROP_PX / scale))
            centre = rng.choice(boxes).reshape(2, 2).mean(0) if len(boxes) else rng.random(2) * size
            corner = (centre - rng.random(2) * sides).clip(0, size - sides).astype(int)
            window = Window(*corner.tolist(), *sides.tolist())
            picture = scene.read(window, (round(sides[0] * scale), round(sides[1] * scale)))
            yield (scene.exposed(picture) if metadata.auto_exposure else picture).pixels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="those that hold the datasets")
    folders = parser.parse_args().folders
    datasets = {path.name: path for folder in folders for path in folder.iterdir()}
    for name, counts in CROPS.items():
        content, metadata = locate(name).read_bytes(), read_metadata(locate(name))
        trunk = cut_trunk(content)
        assert trunk
        pictures = (one for key in counts for one in crops(datasets[key], counts[key], metadata))
        ranges = measure_ranges(trunk.model, pictures)
        write_ranges(FOLDER / f"{name}.safetensors", ranges, content)


if __name__ == "__main__":
    main()
