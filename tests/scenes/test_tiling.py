"""Seams, scales and crowds, with a scripted detector."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support.scripted import UTM, BlobDetector, by_place, sea, write_raster

import hullsight
from hullsight.scenes.tiling import Tiling

TILE = 640


def found(tmp_path, pixels, detector=None, **options):
    Image.fromarray(pixels).save(tmp_path / "scene.bmp")
    return hullsight.detect(
        tmp_path / "scene.bmp", detector or BlobDetector(), **{"tile": TILE, **options}
    )


def assert_hulls(ships, expected, within_px=1.5):
    assert len(ships) == len(expected)
    for hull in expected:
        nearest = ships.hulls[np.hypot(*(ships.hulls[:, :2] - hull[:2]).T).argmin()]
        np.testing.assert_allclose(nearest[:4], hull[:4], atol=within_px)
        assert abs((nearest[4] - hull[4] + 90) % 180 - 90) < 2


@pytest.mark.parametrize("seam_x", [320, 480, 640])
def test_six_hulls_side_by_side_across_a_seam(tmp_path, seam_x):
    step = 16 / np.sqrt(2)
    hulls = [(seam_x + i * step, 480 + i * step, 120, 14, 45) for i in np.arange(-2.5, 3)]
    assert_hulls(found(tmp_path, sea(960, 960, hulls)), hulls)


@pytest.mark.parametrize("shift", [0, TILE // 4, TILE // 2])
def test_a_shifted_scene_gives_the_same_ships(tmp_path, shift):
    rng = np.random.default_rng(1)
    places = [(x, y) for x in range(130, 1200, 250) for y in range(130, 1200, 250)]
    hulls = [
        (x + shift, y + shift, rng.uniform(30, 185), 14, rng.uniform(0, 360)) for x, y in places
    ]
    assert_hulls(found(tmp_path, sea(1600, 1600, hulls)), hulls)


@pytest.mark.parametrize("direction", [90, 40])
def test_a_huge_ship_over_a_corner_is_one_hull_and_its_boats_remain(tmp_path, direction):
    sin, cos = np.sin(np.radians(direction)), np.cos(np.radians(direction))
    boats = [
        (880 + along * sin + 112 * cos, 880 - along * cos + 112 * sin, 25, 8, direction)
        for along in (-400, 0, 300)
    ]
    ships = found(tmp_path, sea(1760, 1760, [(880, 880, 1300, 180, direction), *boats]), tile=1040)
    assert_hulls(ships[ships.hulls[:, 2] < 100], boats)
    assert_hulls(ships[ships.hulls[:, 2] >= 100], [(880, 880, 1300, 180, direction)], within_px=12)


def test_a_huge_ship_is_one_box_for_a_model_without_hulls(tmp_path):
    pixels = sea(1760, 1760, [(880, 880, 1300, 180, 90), (880, 1000, 25, 8, 90)])
    ships = found(tmp_path, pixels, BlobDetector(hulls=False), tile=1040)
    assert sorted(ships.boxes[:, 2] - ships.boxes[:, 0]) == pytest.approx([25, 1300], abs=8)


def test_all_800_boats_of_one_tile(tmp_path):
    hulls = [
        (12 + 15 * column, 20 + 30 * row, 20, 6, 0) for column in range(40) for row in range(20)
    ]
    assert_hulls(found(tmp_path, sea(620, 620, hulls)), hulls)


def test_a_hull_turned_through_360_degrees(tmp_path):
    hulls = [
        (70 + 140 * (turn % 20), 70 + 140 * (turn // 20), 120, 20, turn) for turn in range(360)
    ]
    path = write_raster(tmp_path / "turns.tif", sea(2800, 2520, hulls), **UTM)
    rows = sorted(
        hullsight.detect(path, BlobDetector()), key=lambda row: (row["y_max"] // 140, row["x_min"])
    )
    assert [row["length_m"] for row in rows] == pytest.approx([120] * 360, abs=1.5)
    axes = np.array([row["axis_deg"] for row in rows])
    assert ((axes >= 0) & (axes < 180)).all()
    assert np.abs((axes - np.arange(360) + 90) % 180 - 90).max() < 0.6


def test_gsd_sets_the_scale_and_gives_metres(tmp_path):
    (ship,) = found(tmp_path, sea(200, 100, [(100, 50, 20, 4, 90)]), gsd=10)
    assert (ship["length_m"], ship["length_px"]) == pytest.approx((200, 20), rel=0.03)
    assert ship["lon"] is None


@given(
    st.integers(1, 6000),
    st.integers(1, 6000),
    st.sampled_from([None, 0.05, 0.5, 3, 10, 60]),
    st.data(),
)
def test_every_ship_within_reach_lies_whole_in_a_tile_that_owns_it(width, height, gsd, data):
    tiles = Tiling(320, tile_px=800).tiles(width, height, gsd and (gsd, gsd))
    assert all(0 < min(tile.size) <= max(tile.size) <= 804 for tile in tiles)
    side = data.draw(st.floats(0.5, max(min(width, height, 460 / gsd if gsd else np.inf), 0.5)))
    x, y = (data.draw(st.floats(0, extent - side)) for extent in (width, height))
    assert any(
        np.all(np.array(tile.window.box[:2]) <= [x, y])
        and np.all(np.array(tile.window.box[2:]) >= [x + side - 1e-6, y + side - 1e-6])
        and tile.core[0] <= x + side / 2 < tile.core[2]
        and tile.core[1] <= y + side / 2 < tile.core[3]
        and tile.smallest_ship_px <= side <= 1.2 * 320 * tile.window.width / tile.size[0]
        for tile in tiles
    )


def test_a_stopped_run_resumes(tmp_path):
    hulls = [(x, y, 60, 12, 30) for x in range(100, 1500, 300) for y in range(100, 1500, 300)]
    path, output = (
        write_raster(tmp_path / "scene.tif", sea(1600, 1600, hulls), **UTM),
        tmp_path / "out/ships.csv",
    )
    whole = BlobDetector()
    expected = hullsight.detect(path, whole, tile=TILE)

    class Stopped(BlobDetector):
        def find(self, pixels, min_score):
            if self.calls == 9:
                raise KeyboardInterrupt
            return super().find(pixels, min_score)

    with pytest.raises(KeyboardInterrupt):
        hullsight.detect(path, Stopped(), output=output, tile=TILE)
    assert not output.exists()
    resumed = BlobDetector()
    ships = hullsight.detect(path, resumed, output=output, tile=TILE)
    assert resumed.calls == whole.calls - 9
    np.testing.assert_array_equal(by_place(ships), by_place(expected))
    assert list(output.parent.iterdir()) == [output]

    with pytest.raises(KeyboardInterrupt):
        hullsight.detect(path, Stopped(), output=output, tile=TILE)
    write_raster(path, sea(1600, 1600), **UTM)
    assert len(hullsight.detect(path, BlobDetector(), output=output, tile=TILE)) == 0
