"""Peak memory against a scene's size: python benchmarks/scene_memory.py PORT.tif FOLDER

Each scene is 10 m sea with the port set into it every 2,000 px, as three uint16 bands.
"""

import argparse
import itertools
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import rasterio

import hullsight
from hullsight.core.geometry import Pixels
from hullsight.inference.detector import NetworkDetector
from hullsight.inference.loading import load_detector

SENTINEL_PX, TEN_TIMES_PX, CELL_PX = 10_980, 34_722, 2048


class Sampling(NetworkDetector):
    """Runs the network on a few tiles in every N, to shorten long runs, and repeats its ships.

    Those few are in a row, so that every stream takes its memory.
    """

    def __init__(self, every: int) -> None:
        vars(self).update(vars(load_detector("overhead")))
        self._every, self._tiles, self._last = every, itertools.count(), hullsight.Ships.of()

    def find(self, pixels: Pixels, min_score: float) -> hullsight.Ships:
        if next(self._tiles) % self._every < 4:
            self._last = super().find(pixels, min_score)
        return self._last


def write_scene(path: Path, port: Path, side: int, tiled: bool) -> None:
    with rasterio.open(port) as file:
        bands = file.read()[:, :CELL_PX, :CELL_PX]
    water = np.quantile(bands, 0.1, axis=(1, 2))[:, None, None]
    cell = np.random.default_rng(0).normal(water, 12, (3, CELL_PX, CELL_PX)).astype(np.uint16)
    cell[:, : bands.shape[1], : bands.shape[2]] = bands
    row = np.tile(cell, (1, 1, side // CELL_PX + 1))[:, :, :side]
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 3e5, 0, -10, 5e6)}
    with rasterio.open(
        path, "w", "GTiff", side, side, 3, dtype="uint16", tiled=tiled, **place
    ) as file:
        for top in range(0, side, CELL_PX):
            rows = min(CELL_PX, side - top)
            file.write(row[:, :rows], window=((top, top + rows), (0, side)))


def measure(scene: Path, every: int) -> str:
    started = time.perf_counter()
    ships = hullsight.detect(scene, Sampling(every), output=scene.with_suffix(".gpkg"))
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"{peak_mb:6.0f} MB {time.perf_counter() - started:6.0f} s {len(ships):7} ships"


def main() -> None:
    # It imports PyTorch, which would count in each run's memory.
    from timing import machine

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=Path)
    parser.add_argument("folder", type=Path, help="needs 8 GB free")
    parser.add_argument("--every", type=int, default=1, help="run the network on 4 tiles in N")
    parser.add_argument("--sides", type=int, nargs="+", default=[SENTINEL_PX, TEN_TIMES_PX])
    options = parser.parse_args()
    print(machine())
    scene = options.folder / "benchmark-scene.tif"
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        for layout in ("tiled", "stripped"):
            for side in options.sides:
                fresh.submit(write_scene, scene, options.port, side, layout == "tiled").result()
                result = fresh.submit(measure, scene, options.every).result()
                print(f"{layout:9}{side:7} px {result}", flush=True)
                scene.unlink()
                scene.with_suffix(".gpkg").unlink()


if __name__ == "__main__":
    main()
