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
from scipy.spatial import KDTree

import hullsight
from hullsight.core.geometry import Floats
from hullsight.evaluation.comparison import CENTRE_TOLERANCE_PX
from hullsight.scenes import tiled_inference

SHIFTS_PX = 5, 37
MIN_UNSCREENED = 0.95


def shifted_centres(port: Path, shift_px: int, detector) -> Floats:
    """Its first rows and columns are cut off, and the rest moves on the map too."""
    with rasterio.open(port) as file, tempfile.TemporaryDirectory() as folder:
        bands, path = file.read()[:, shift_px:, shift_px:], Path(folder, "shifted.tif")
        profile = file.profile | {"height": bands.shape[1], "width": bands.shape[2]}
        with rasterio.open(path, "w", **profile) as copy:
            copy.write(bands)
        return hullsight.detect(path, detector).centres + shift_px


def report(what: str, firsts: list[Floats], seconds: list[Floats], cut_px: int = 0) -> float:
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
    with patch.object(tiled_inference, "standing_out", lambda one: np.ones(one.shape[:2], bool)):
        whole = [hullsight.detect(port, detector).centres for port in ports]
    unscreened = report("unscreened", usual, whole)
    for shift_px in SHIFTS_PX:
        shifted = [shifted_centres(port, shift_px, detector) for port in ports]
        report(f"shifted by {shift_px} px", usual, shifted, shift_px)
    if unscreened < MIN_UNSCREENED:
        sys.exit("Screening changes the ships")


if __name__ == "__main__":
    main()
