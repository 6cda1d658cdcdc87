import numpy as np
import pytest
from support.scripted import UTM, write_raster

from hullsight.imagery import decoded_blocks, raster_files, rasters
from hullsight.imagery.scene import Window
from hullsight.imagery.sources import Source


@pytest.mark.parametrize("room", ["plenty", "little", "no folder"])
def test_a_large_jpeg_2000_is_decoded_once_and_reads_as_a_geotiff_does(tmp_path, monkeypatch, room):
    rng = np.random.default_rng(0)
    pixels = rng.integers(500, 900, (150, 203, 3), np.uint16)
    pixels[40:90, :70] = 7
    lossless = {"reversible": True, "quality": 100, "blockxsize": 64, "blockysize": 64}
    tiff = write_raster(tmp_path / "a.tif", pixels, nodata=7, **UTM)
    jp2 = write_raster(
        tmp_path / "b.jp2", pixels, nodata=7, driver="JP2OpenJPEG", **lossless, **UTM
    )
    monkeypatch.setattr(rasters, "CACHE_BYTES", 100_000)
    if room == "little":
        monkeypatch.setattr(decoded_blocks, "_MAX_BYTES", 60_000)
    if room == "no folder":
        monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    decoded, read = [], raster_files.RasterFile._read

    def counting(file, window, *more):
        decoded.append(window.width * window.height * (file.dataset.driver != "GTiff"))
        return read(file, window, *more)

    monkeypatch.setattr(raster_files.RasterFile, "_read", counting)
    with Source(tiff).open() as plain, Source(jp2).open() as kept:
        for left, top, right, bottom in rng.integers(0, 75, (30, 4)).tolist() + [[0] * 4]:
            window = Window(left, top, 203 - left - right, 150 - top - bottom)
            ours, theirs = (
                one.read(window, (window.width, window.height)) for one in (kept, plain)
            )
            assert np.array_equal(ours.pixels, theirs.pixels)
            assert np.array_equal(ours.valid, theirs.valid)
    assert (sum(decoded) == 150 * 203) == (room == "plenty")
