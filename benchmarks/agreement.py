"""Whether a Sentinel-2 port keeps its ships when it is not screened, or is shifted.

python benchmarks/agreement.py DATA
"""

import argparse
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import rasterio
from bench_inputs import GRID
from scipy.spatial import KDTree

import hullsight
from hullsight.core.geometry import Floats
from hullsight.evaluation.comparison import CENTRE_TOLERANCE_PX
from hullsight.scenes import tiled_inference

SHIFTS_PX = 5, 37
MIN_KEPT, MIN_SHIFTED = 0.97, 0.95


def shifted_centres(port: Path, shift_px: int, detector) -> Floats:
    """Its first rows and columns are cut off, and the rest moves on the map too."""
    with rasterio.open(port) as file, tempfile.TemporaryDirectory() as folder:
        bands, path = file.read()[:, shift_px:, shift_px:], Path(folder, "shifted.tif")
        profile = file.profile | {"height": bands.shape[1], "width": bands.shape[2]}
        with rasterio.open(path, "w", **profile) as copy:
            copy.write(bands)
        return hullsight.detect(path, detector).centres + shift_px


def write_faint_boats(port: Path, path: Path) -> None:
    """Drawn calm sea with 60 boats of 20 and 40 m, most of them faint, below a strip of a port."""
    with rasterio.open(port) as file:
        land = np.pad(file.read(), ((0, 0), (0, 500), (0, 500)), "reflect")[:, 100:250, :500]
        water = np.quantile(file.read(), 0.1, axis=(1, 2))[:, None, None]
    bands = np.random.default_rng(0).normal(water, 12, (3, 1000, 500))
    bands[:, :150] = land
    for row, column in np.ndindex(10, 6):
        y, x = 220 + 78 * row + column, 50 + 78 * column + row
        bands[:, y, x : x + 2 + row % 2 * 2] += 100 * 1.5**column
    with rasterio.open(path, "w", "GTiff", 500, 1000, 3, dtype="uint16", **GRID) as file:
        file.write(bands.astype(np.uint16))


def kept_by_screening(what: str, scenes: list[Path], usual: list[Floats], detector) -> float:
    with patch.object(tiled_inference, "standing_out", lambda one: np.ones(one.shape[:2], bool)):
        whole = [hullsight.detect(scene, detector).centres for scene in scenes]
    distances = [KDTree(own).query(every)[0] for own, every in zip(usual, whole, strict=True)]
    kept = np.concatenate(distances) <= CENTRE_TOLERANCE_PX
    print(f"{what}: screening keeps {kept.sum()} of {len(kept)} ships", flush=True)
    return kept.mean()


def report(what: str, firsts: list[Floats], seconds: list[Floats], cut_px: int) -> float:
    """The fraction of both runs' ships that the other has too, where both have pixels."""
    pairs = [*zip(firsts, seconds, strict=True), *zip(seconds, firsts, strict=True)]
    distances = [KDTree(other).query(one[one.min(1) >= cut_px])[0] for one, other in pairs]
    same = np.concatenate(distances) <= CENTRE_TOLERANCE_PX
    print(f"{what}: {same.mean():.3f} of the {len(same)} ships of both runs agree", flush=True)
    return same.mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    ports = sorted(parser.parse_args().data.glob("sentinel2/*/*.tif"))
    detector = hullsight.load_detector("overhead")
    usual = [hullsight.detect(port, detector).centres for port in ports]
    kept = [kept_by_screening("real ports", ports, usual, detector)]
    with tempfile.TemporaryDirectory() as folder:
        write_faint_boats(ports[0], sea := Path(folder, "sea.tif"))
        found = hullsight.detect(sea, detector).centres
        kept.append(kept_by_screening("faint drawn boats", [sea], [found], detector))
    agreements = []
    for shift_px in SHIFTS_PX:
        shifted = [shifted_centres(port, shift_px, detector) for port in ports]
        agreements.append(report(f"shifted by {shift_px} px", usual, shifted, shift_px))
    if min(kept) < MIN_KEPT or agreements[0] < MIN_SHIFTED:
        sys.exit("Screening, or a small shift, changes too many ships")


if __name__ == "__main__":
    main()
