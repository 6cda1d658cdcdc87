from dataclasses import replace

import numpy as np
import pytest

from hullsight import Ships
from hullsight.inference.second_look import look_again
from tests.support.scripted import BlobDetector, by_place, sea


@pytest.mark.parametrize("seed", range(5))
def test_a_rough_box_and_hull_move_towards_the_ship_wherever_it_lies(seed):
    rng = np.random.default_rng(seed)
    hulls = [(x, y, 24, 7, rng.uniform(0, 180)) for x in (16, 130, 284) for y in (15, 185)]
    pixels, detector = sea(300, 200, hulls), BlobDetector()
    exact = detector.find(pixels, 0.2)
    rough = replace(exact, boxes=exact.boxes + 2, hulls=exact.hulls + [2, 2, 4, 0, 190])

    ships = look_again(pixels, rough, detector)

    assert np.abs(np.sort(ships.boxes, 0) - np.sort(exact.boxes, 0)).max() < 1
    errors = by_place(ships) - by_place(exact)
    assert np.abs(errors[:, :3]).max() < 2
    assert np.abs(errors[:, 4] % 360 - 180).max() < 5


def test_only_a_small_candidate_loses_its_score_where_the_second_view_has_nothing():
    boxes = [[10, 10, 30, 20], [100, 10, 190, 40], [200, 100, 220, 110]]
    ships = Ships.of(boxes, [0.8, 0.7, 0.1], ["ship"] * 3)
    detector = BlobDetector(hulls=False)

    assert look_again(sea(300, 200), ships, detector).scores.tolist() == [0.7, 0.4, 0.1]
    assert detector.calls == 1


def test_neighbours_share_a_chip_and_stay_apart():
    hulls = [(x, y, 12, 4, 0) for x in range(20, 280, 8) for y in (60, 80)]
    pixels, detector = sea(300, 200, hulls), BlobDetector()

    ships = look_again(pixels, detector.find(pixels, 0.2), detector)

    assert by_place(ships)[:, :2].round().tolist().count([20, 60]) == 1
    assert len(ships) == len(hulls) > 2 * detector.calls
    assert ships.scores == pytest.approx(0.9)
