import numpy as np
import pytest
from support.scripted import BlobDetector
from support.videos import picture

from hullsight import Ships
from hullsight.cameras.bands import MAX_STALE_S
from hullsight.cameras.camera_file import CameraFile
from hullsight.cameras.scanning import Scanner
from hullsight.cameras.video.frames import Frame

SIZE, RATE_HZ = (1280, 720), 5
SKY = {"sky": [(0, 0), (640, 0), (640, 200), (0, 200)]}
NO_TRACKS = np.empty((0, 4))


class Nearsighted(BlobDetector):
    """It sees nothing under 3 px tall, as in a shrunk frame, and notes the sizes it is shown."""

    def __init__(self):
        super().__init__(hulls=False)
        self.shown = []

    def find(self, pixels, min_score):
        self.shown.append(pixels.shape[:2])
        ships = super().find(pixels, min_score)
        return ships[ships.boxes[:, 3] - ships.boxes[:, 1] >= 3]

    @property
    def band_px(self):
        return sum(height * width for height, width in self.shown if 200 < height < 260)


def scan(scanner, number, pixels, tracked=NO_TRACKS):
    frame = Frame(number / RATE_HZ, None, number, SIZE, lambda: pixels)
    return scanner.scan(frame, tracked).boxes


def test_a_still_band_is_searched_once_but_a_small_arrival_at_its_next_turn():
    detector, empty = Nearsighted(), picture([], SIZE, picture([(0, 0, 2, 2)], SIZE))
    empty[::50] = 60
    scanner = Scanner(detector, 0.1)
    for number in range(4):
        scan(scanner, number, empty)
    sweep_px, boat = detector.band_px, (700, 400, 708, 403)
    assert sweep_px > 1280 * 720
    for number in range(4, 12):
        scan(scanner, number, empty)
    assert detector.band_px == sweep_px
    for start in (12, 16):  # and it is seen again while it lies still
        seen = [scan(scanner, start + n, picture([boat], SIZE, empty)) for n in range(4)]
        assert np.concatenate(seen).tolist() in ([list(boat)], [list(boat)] * 2)
    assert detector.band_px < 1.5 * sweep_px


@pytest.mark.parametrize(("levels", "within_s"), [(range(110, 140), 5), ([124, 126], MAX_STALE_S)])
def test_a_boat_that_fades_in_or_hardly_shows_is_found(levels, within_s):
    scanner, pixels = Scanner(Nearsighted(), 0.1), picture([], SIZE)
    for number in range((within_s + 1) * RATE_HZ):
        pixels[50:53, 700:708] = levels[min(number, len(levels) - 1)]
        if len(scan(scanner, number, pixels)):
            return
    pytest.fail("never found")


def test_masks_are_not_searched_and_a_ship_in_front_of_one_is_whole():
    tall, distant = (300, 150, 500, 500), (900, 402, 908, 405)
    pixels, costs = picture([tall, distant], SIZE), []
    for masks in ({}, SKY):
        camera = CameraFile(image_width=640, image_height=360, masks=masks)
        scanner = Scanner(detector := Nearsighted(), 0.1, camera=camera)
        seen = [scan(scanner, number, pixels) for number in range(4)]
        assert all(abs(boxes - tall).max(1).min() < 5 for boxes in seen)
        assert all(len(boxes) <= 2 for boxes in seen)
        assert list(distant) in np.concatenate(seen).tolist()
        costs.append(sum(height * width for height, width in detector.shown))
    assert costs[1] < 0.8 * costs[0]


def test_a_ship_that_only_the_smallest_view_shows_is_found_and_then_followed():
    class Farsighted(Nearsighted):
        def find(self, pixels, min_score):
            ships = super().find(pixels, min_score)
            return ships if pixels.shape[1] == self.reach_px else Ships.of()

    scanner = Scanner(detector := Farsighted(), 0.1, distant=False)
    empty, ship = picture([(0, 0, 4, 4)], SIZE), picture([(100, 100, 1100, 600)], SIZE)
    for number in range(5):
        scan(scanner, number, empty)
    assert len(detector.shown) == 6
    tracked, seen = NO_TRACKS, []
    for number in range(5, 15):
        tracked = scan(scanner, number, ship, tracked)
        seen.append(len(tracked))
    assert seen == [0] * 5 + [1] * 5


def test_a_wholly_masked_frame_costs_nothing_until_the_mask_goes():
    camera = CameraFile(masks={"all": [(0, 0), (1280, 0), (1280, 720), (0, 720)]})
    scanner = Scanner(detector := Nearsighted(), 0.1, camera=camera)
    pixels = picture([(300, 300, 400, 340)], SIZE)
    assert not len(scan(scanner, 0, pixels)) and not detector.shown
    scanner.camera = CameraFile()
    assert len(scan(scanner, 1, pixels)) == 1


@pytest.mark.parametrize(
    ("part", "scores", "expected"),
    [
        ((100, 112, 140, 120), (0.6, 0.8), [(40, 20, 0.8)]),  # its hull alone
        ((100, 112, 112, 120), (0.8, 0.6), [(40, 20, 0.8), (12, 8, 0.6)]),  # a boat before it
        ((100, 112, 140, 120), (0.2, 0.8), [(40, 8, 0.8), (40, 20, 0.2)]),
    ],
)
def test_a_box_of_only_the_hull_is_no_second_ship(part, scores, expected):
    class Twice(BlobDetector):
        def find(self, pixels, min_score):
            return Ships.of([(100, 100, 140, 120), part], scores).nms()

    frame = Frame(0, None, 0, (320, 180), lambda: picture([(100, 100, 140, 120)], (320, 180)))
    ships = Scanner(Twice(), 0.1, distant=False).scan(frame, NO_TRACKS)
    sides = (ships.boxes[:, 2:] - ships.boxes[:, :2]).tolist()
    assert [(*one, score) for one, score in zip(sides, ships.scores, strict=True)] == expected
