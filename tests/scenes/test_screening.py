import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hullsight
from hullsight.inference.detector import NetworkDetector
from hullsight.models.architecture import Architecture
from hullsight.models.metadata import ModelMetadata
from hullsight.scenes import tiled_inference
from hullsight.scenes.alignment import Grid
from hullsight.scenes.screening import candidate_windows, standing_out


def water(seed, noise=1.5, shape=(300, 410)):
    return np.random.default_rng(seed).normal((20, 40, 55), noise, (*shape, 3)).astype(np.uint8)


def shown(pixels, grid):
    """How often each of the grid's pixels is."""
    size, marked = grid.size, standing_out(pixels)
    windows = [] if marked is None else candidate_windows(marked, grid)
    counts = np.zeros(size[::-1], int)
    for left, top, right, bottom in (window.box for window in windows):
        assert left % 32 == top % 32 == 0 and right <= size[0] and bottom <= size[1]
        counts[top:bottom, left:right] += 1
    return counts


@pytest.mark.parametrize("noise", [0, 1.5, 4])
def test_empty_water_is_not_shown_to_the_network(noise):
    assert shown(water(0, noise), Grid(np.zeros(2), np.full(2, 3), (1230, 900))).mean() < 0.05


@given(
    st.lists(st.tuples(st.integers(0, 406), st.integers(0, 297)), min_size=1, max_size=30),
    st.sampled_from([1.5, 2.2, 3]),
    st.sampled_from([-16, 20, 150]),
)
def test_every_faint_speck_is_shown_once_with_its_surroundings(specks, zoom, contrast):
    pixels = water(1)
    for x, y in specks:
        pixels[y : y + 3, x : x + 4, 1] = 40 + contrast
    grid = Grid.through(np.array(specks[0], float), np.full(2, zoom), pixels)
    counts = shown(pixels, grid)
    assert counts.max() == 1
    for x, y in (np.array(specks) + [2, 1.5] - grid.corner) * zoom:
        assert counts[max(int(y) - 48, 0) : int(y) + 48, max(int(x) - 48, 0) : int(x) + 48].all()


@pytest.mark.parametrize(("noise", "contrast"), [(0, 3), (0.6, 6), (2, 18)])
def test_a_boat_of_one_pixel_stands_out_from_calm_water_beside_land(noise, contrast):
    pixels = water(2, noise)
    pixels[:, :300] = np.random.default_rng(0).integers(0, 256, (300, 300, 3))
    pixels[150, 360] = np.add((20, 40, 55), contrast)
    marked = standing_out(pixels)
    assert marked[150, 360] and marked[:, 320:].sum() < 4


def test_screening_loses_no_ship_of_a_real_anchorage(real_data, monkeypatch):
    port = real_data / "sentinel2/val/honolulu_2023-01-08.tif"
    screened = hullsight.detect(port, conf=0.2)
    monkeypatch.setattr(tiled_inference, "standing_out", lambda one: np.ones(one.shape[:2], bool))
    whole = hullsight.detect(port)
    distances = np.linalg.norm(whole.centres[:, None] - screened.centres, axis=2)
    assert len(whole) >= 3 and distances.min(1).max() < 2


@pytest.mark.parametrize("gsd", [10, 7.3])
def test_a_shifted_scene_gives_the_same_scores_at_the_same_places(gsd):
    def propose(pixels, _):
        """As a network's does, its score depends on where a ship lies in a cell."""
        centres = cv2.connectedComponentsWithStats((pixels[..., 0] > 150).astype(np.uint8))[3][1:]
        sides, scores = np.full_like(centres, 12), 0.5 + (centres % 32).sum(1) / 128
        return [np.column_stack([centres + 0.5, sides, scores]).T.astype(np.float32)]

    metadata = ModelMetadata(architecture=Architecture(), classes=("ship",), image_size=320)
    detector, pixels = NetworkDetector(metadata, propose), water(0, noise=0)
    places = np.array([[40, 33], [150, 201], [333, 90]])
    for (x, y), level in zip(places, (220, 250, 230), strict=True):
        pixels[y - 2 : y + 2, x - 3 : x + 3] = level
    scores = []
    for x, y in ((0, 0), (5, 5), (1, 13)):
        ships = hullsight.detect(pixels[y:, x:], detector, gsd=gsd)
        ships = ships[np.argsort(ships.centres[:, 0])]
        np.testing.assert_allclose(ships.centres + [x, y], places, atol=0.25)
        scores.append(ships.scores)
    assert np.ptp(scores, axis=0).max() < 0.002 < np.ptp(scores[0])


@pytest.mark.parametrize(("gsd", "scores"), [(10, [0.5]), (3, [])])
def test_a_models_odds_are_raised_in_coarse_scenes_only(gsd, scores):
    metadata = ModelMetadata(
        architecture=Architecture(), classes=("ship",), image_size=320, coarse_gain=3
    )
    pixels, anchor = water(0, shape=(60, 60)), np.array([[30], [30], [12], [6], [0.25]], np.float32)
    pixels[28:32, 26:34] = 200
    detector = NetworkDetector(metadata, lambda _, low: [anchor[:, anchor[4] >= low]])
    assert hullsight.detect(pixels, detector, gsd=gsd, conf=0.45).scores.tolist() == scores
