from itertools import pairwise

import cv2
import numpy as np
import pytest
from PIL import Image
from support.scripted import SEA, BlobDetector, corners, paint, sea

from hullsight.datasets.dataset import Label, Sample
from hullsight.imagery.scene import PAD_VALUE, ArrayScene
from hullsight.training.data import copy_paste, cut_outs, sea_effects, sensor_effects
from hullsight.training.data.copy_paste import with_distant_boats, with_raft, with_strays
from hullsight.training.data.instances import Instances
from hullsight.training.data.loader import Batches
from hullsight.training.data.shore_effects import WEATHER, captioned, dusk, fog
from hullsight.training.recipe import load_recipe

PLAIN = {
    "image_size": 128,
    "batch_size": 40,
    "colour": 0,
    "weather": 0,
    "zoom_out": 0,
    "captions": 0,
}


def pictures(tmp_path, hull, size=(300, 200), outlined=True, **settings):
    outline = corners(*hull)
    pixels = sea(*size)
    bow, stern = outline[:2].mean(0), outline[2:].mean(0)
    paint(pixels, outline)
    x, y = (bow * 0.85 + stern * 0.15).astype(int)
    pixels[y - 2 : y + 3, x - 2 : x + 3, 1] = 255  # a green mark near the bow
    Image.fromarray(pixels).save(tmp_path / "ship.png")
    box = np.concatenate([outline.min(0), outline.max(0)])
    label = Label("ship", box, *((outline, np.array([bow, stern])) if outlined else ()))
    sample = Sample(tmp_path / "ship.png", *size, (label,), root=tmp_path)
    return Batches([sample], ["ship"], load_recipe("default", PLAIN | settings)).images(0)


@pytest.mark.parametrize("mosaic", [0, 1])
def test_boxes_hulls_and_bows_stay_on_their_ships(tmp_path, mosaic):
    directions = []
    for pixels, ships in pictures(tmp_path, (140, 90, 56, 14, 90), view="overhead", mosaic=mosaic):
        blobs = BlobDetector().find(pixels, 0)
        for box, hull in zip(ships.boxes[ships.has_bow], ships.hulls[ships.has_bow], strict=True):
            blob = blobs[np.abs(blobs.hulls[:, :2] - hull[:2]).sum(1).argmin(keepdims=True)]
            if blob.hulls[0, 2] > hull[2] * 1.15:
                continue  # it touches a neighbour across a seam of the mosaic
            np.testing.assert_allclose(blob.boxes[0], box, atol=2)
            assert blob.hulls[0, 2] == pytest.approx(hull[2], rel=0.12)
            radians = np.radians(hull[4])
            x, y = (
                hull[:2] + 0.35 * hull[2] * np.array([np.sin(radians), -np.cos(radians)])
            ).astype(int)
            assert pixels[y, x, 1] > 160
            directions.append(hull[4])
    assert np.histogram(np.array(directions) % 90, [10, 30, 60, 80])[0].all()


@pytest.mark.parametrize("mosaic", [0, 1])
def test_wide_training_images_are_filled_and_keep_their_labels(tmp_path, mosaic):
    wide = {"view": "shore", "aspect": 1.5, "scale": [1, 1], "mosaic": mosaic}
    whole = 0
    for pixels, ships in pictures(tmp_path, (140, 90, 24, 10, 90), **wide):
        assert pixels.shape == (96, 128, 3)
        assert (abs(pixels[..., 0].astype(int) - SEA) < 3).mean() > 0.8  # in every cell
        for left, top, right, bottom in ships.boxes[~ships.ignored].round().astype(int):
            assert (pixels[top:bottom, left:right, 0] > 200).mean() > 0.6
            whole += 1
    assert whole > 20


@pytest.mark.parametrize(
    ("view", "turned"), [("overhead", True), ("shore", False), ("unknown", False)]
)
def test_only_overhead_views_are_turned(tmp_path, view, turned):
    made = pictures(tmp_path, (140, 90, 56, 14, 90), outlined=False, view=view, mosaic=0)
    hulls = np.concatenate(
        [BlobDetector().find(pixels, 0).hulls for pixels, ships in made if len(ships)]
    )
    axes = set((hulls[hulls[:, 2] > 30, 4].round() % 180).tolist())
    assert axes == ({0, 90} if turned else {90})


def test_a_small_boat_in_a_large_image_keeps_its_pixels(tmp_path):
    made = pictures(tmp_path, (900, 700, 12, 6, 90), (2000, 1500), mosaic=0, scale=[1, 1])
    widths = [box[2] - box[0] for _, ships in made for box in ships.boxes]
    assert len(widths) > 20
    assert np.median(widths) == pytest.approx(12)


def test_zooming_out_makes_a_close_up_distant(tmp_path):
    made = pictures(tmp_path, (150, 100, 240, 80, 90), view="shore", zoom_out=1, mosaic=0)
    for pixels, ships in made:
        np.testing.assert_allclose(BlobDetector().find(pixels, 0).boxes, ships.boxes, atol=1.5)
    assert min(ships.boxes[0, 2] - ships.boxes[0, 0] for _, ships in made) < 20


@pytest.mark.parametrize("effect", WEATHER)
def test_weather_changes_the_picture_but_leaves_the_ship_visible(effect):
    clear = sea(128, 96, [(64, 60, 80, 24, 90)])
    for seed in range(5):
        changed = effect(clear, np.random.default_rng(seed)).astype(float)
        contrast = changed[52:68, 30:98, 0].mean() - changed[78:92, 30:98, 0].mean()
        assert 10 < contrast < 195
        if effect in (fog, dusk):
            assert (changed.mean() > clear.mean()) == (effect is fog)


@pytest.fixture
def unpainted(monkeypatch):
    """Pasted ships stay red, so that their colour tells where they are."""
    monkeypatch.setattr(copy_paste, "_repainting", lambda *_: (0, 1))


def test_every_boat_of_a_pasted_marina_is_labelled_where_it_lies(tmp_path, unpainted):
    made = pictures(tmp_path, (140, 90, 64, 16, 90), view="overhead", marinas=1, mosaic=0)
    assert sum(len(ships) > 1 for _, ships in made) > 10
    for pixels, ships in made:
        red = pixels[..., 0] > 200
        covered = np.zeros_like(red)
        for left, top, right, bottom in (ships.boxes + [-2, -2, 3, 3]).clip(0).astype(int):
            covered[top:bottom, left:right] = True
        x, y = ships.hulls[np.isfinite(ships.hulls[:, 0]), :2].astype(int).T
        assert red[y, x].all()
        # Pontoons are grey, and slivers of boats at the edge have no label.
        assert not (red & (pixels[..., 2] < 190) & ~covered)[20:-20, 20:-20].any()


def test_coarsening_makes_a_sharp_ship_small_and_keeps_its_label_on_it(tmp_path):
    made = pictures(tmp_path, (150, 100, 240, 80, 90), view="overhead", coarsen=1, mosaic=0)
    lengths = []
    for pixels, ships in made:
        for hull in ships.hulls[ships.has_bow]:
            y, x = np.nonzero(pixels[..., 0] > pixels[..., 0].max() / 2 + 57)
            np.testing.assert_allclose([x.mean() + 0.5, y.mean() + 0.5], hull[:2], atol=3)
            lengths.append(hull[2])
    assert min(lengths) < 20 and max(lengths) < 100


def test_a_folder_can_be_marked_as_loosely_labelled(tmp_path):
    for loose in ([], [tmp_path.name]):
        made = pictures(tmp_path, (140, 90, 56, 14, 90), loose=loose)
        assert {flag for _, ships in made for flag in ships.loose} == {bool(loose)}


def test_a_caption_is_one_line_and_leaves_the_original_alone():
    clear, shown = sea(256, 256), 0
    for seed in range(20):
        rows, _ = np.nonzero((captioned(clear, np.random.default_rng(seed)) != clear).any(2))
        assert not len(rows) or np.ptp(rows) < 64
        shown += bool(len(rows))
    assert shown > 16 and (clear == sea(256, 256)).all()


def test_captions_can_be_drawn_on_the_smallest_pictures():
    clear = sea(64, 64)
    drawn = [captioned(clear, np.random.default_rng(seed)) for seed in range(300)]
    assert np.mean([(one != clear).any() for one in drawn]) > 0.8


def test_a_source_can_be_marked_as_loosely_labelled(tmp_path):
    Image.fromarray(sea(64, 64)).save(tmp_path / "sea.png")
    label = Label("ship", np.array([12.0, 22, 52, 42]))
    for source, loose in (("drone", True), ("mast", False), (None, False)):
        sample = Sample(tmp_path / "sea.png", 64, 64, (label,), source=source)
        made = Batches([sample], ["ship"], load_recipe("default", PLAIN | {"loose": ["drone"]}))
        assert {flag for _, ships in made.images(0) for flag in ships.loose} == {loose}


def test_stretching_changes_a_ships_shape_and_its_box_with_it(tmp_path):
    made = pictures(tmp_path, (140, 90, 60, 20, 90), stretch=0.3, mosaic=0, scale=[1, 1])
    widths = []
    for pixels, ships in made:
        if ships.has_bow.any():
            np.testing.assert_allclose(BlobDetector().find(pixels, 0).boxes, ships.boxes, atol=1.5)
            widths.append(ships.boxes[0, 2] - ships.boxes[0, 0])
    assert 60 / 1.3 <= min(widths) < 54 and 66 < max(widths) <= 60 * 1.3


@pytest.mark.parametrize("effect", sensor_effects.EFFECTS)
def test_another_sensor_changes_the_picture_but_does_not_move_the_ship(effect):
    clear = sea(128, 96, [(64, 60, 80, 24, 90)])
    for seed in range(8):
        changed = effect(clear, np.random.default_rng(seed))
        assert changed.dtype == np.uint8 and (changed != clear).any()
        red = changed[..., 0].astype(float)
        y, x = np.nonzero(red > (red[60, 64] + red[10, 10]) / 2)
        np.testing.assert_allclose([x.mean() + 0.5, y.mean() + 0.5], [64, 60], atol=1)


def test_other_sensors_change_about_the_share_of_pictures_asked_for(tmp_path):
    plain, varied = (pictures(tmp_path, (140, 90, 56, 14, 90), other_sensors=s) for s in (0, 0.5))
    changed = [(one != other).any() for (one, _), (other, _) in zip(plain, varied, strict=True)]
    assert 0.25 < np.mean(changed) < 0.75


def red_ship(classes=("ship",), direction=90, outlined=True):
    outline = corners(140, 90, 64, 16, direction)
    box = np.concatenate([outline.min(0), outline.max(0)])
    label = Label("ship", box, outline, np.array([outline[:2].mean(0), outline[2:].mean(0)]))
    label = label if outlined else Label("ship", box)
    return (
        ArrayScene(sea(300, 200, [(140, 90, 64, 16, direction)])),
        Instances.of([label], classes),
        [label],
    )


def test_pasted_ships_lie_along_a_quay_and_never_on_it(unpainted):
    boats = cut_outs.collect([red_ship()])
    port = sea(160, 160)
    port[:, 100:] = (150, 140, 120)
    moored = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        pixels, ships = with_strays(port, Instances.of([], ["ship"]), boats, rng, enlargement=1)
        assert (pixels[:, 104:] == port[:, 104:]).all()
        for x, y, _, beam, direction in ships.hulls[ships.has_bow]:
            assert pixels[int(y), int(x), 0] > 130
            moored += abs(x + beam / 2 - 100) < 2.5 and abs((direction + 90) % 180 - 90) < 3
    assert moored > 15


def test_ships_pasted_into_a_coarse_scene_hold_no_detail_finer_than_its_pixels():
    boats, port = (
        cut_outs.collect([red_ship()]),
        np.full((120, 120, 3), (20, 50, 70)),
    )
    pasted = 0
    for seed in range(10):
        rng, nothing = np.random.default_rng(seed), Instances.of([], ["ship"])
        pixels, ships = with_strays(port.astype(np.uint8), nothing, boats, rng, enlargement=3)
        # Enlarged three times, a row is straight between the centres of the sensor's pixels.
        bends = np.abs(np.diff(pixels.astype(int), 2, axis=1))
        assert max(bends[:, 1::3].max(), bends[:, 2::3].max()) <= 2
        pasted += len(ships)
    assert pasted > 5


def test_distant_boats_stay_on_the_sea_and_the_smallest_have_no_type():
    classes = ["ship", "cargo", "buoy"]
    boats = cut_outs.collect([red_ship(classes, 60, outlined=False)])
    view, own = sea(200, 200), Instances.of([Label("cargo", np.array([5.0, 90, 25, 100]))], classes)
    kinds = set()
    for seed in range(30):
        pixels, ships = with_distant_boats(view, own, boats, np.random.default_rng(seed))
        covered = np.zeros((200, 200), bool)
        for box, allowed in zip(ships.boxes[1:], ships.classes[1:], strict=True):
            left, top, right, bottom = (box + [-3, -3, 4, 4]).clip(0).astype(int)
            covered[top:bottom, left:right] = True
            assert np.abs(pixels - view.astype(int))[top:bottom, left:right].max() > 30
            assert box[3] > 96
            if box[0] > 0 and box[2] < 200:
                kinds.add((box[2] - box[0] >= 24, *allowed))
        assert (pixels == view)[~covered].all()
    assert kinds == {(True, True, False, False), (False, True, True, False)}


def test_a_pasted_boat_that_would_not_show_gets_no_label():
    (boat,) = cut_outs.collect([red_ship()])
    for opacity, labels in ((1, 1), (0.1, 0)):
        pixels = sea(100, 100)
        mark = cut_outs.paste(pixels, boat, np.eye(2), np.full(2, 9.0), opacity=opacity)
        assert len(mark) == labels == (pixels != sea(100, 100)).any()


@pytest.mark.parametrize(("size", "moved"), [((2000, 1500), True), ((380, 380), False)])
def test_background_moves_crops_off_the_ships_in_large_images_only(tmp_path, size, moved):
    def with_ship(background):
        made = pictures(tmp_path, (60, 60, 12, 6, 90), size, mosaic=0, background=background)
        return sum(bool(len(ships)) for _, ships in made)

    assert with_ship(0) > 25
    assert with_ship(1) < 3 if moved else with_ship(1) == with_ship(0)


def test_a_raft_lies_hull_to_hull_and_off_the_quay(unpainted):
    boats, port = cut_outs.collect([red_ship()]), sea(240, 240)
    port[:, 200:] = (150, 140, 120)
    gaps = []
    for seed in range(20):
        pixels, ships = with_raft(
            port, Instances.of([], ["ship"]), boats, np.random.default_rng(seed)
        )
        hulls = ships.hulls[ships.has_bow]
        assert (hulls[:, 0] < 200).all()
        assert (pixels[hulls[:, 1].astype(int), hulls[:, 0].astype(int), 0] > 200).all()
        for one, other in pairwise(hulls):
            across = np.array([np.cos(np.radians(one[4])), np.sin(np.radians(one[4]))])
            gaps.append(abs((other[:2] - one[:2]) @ across) / ((one[3] + other[3]) / 2))
    assert len(gaps) > 20 and 0.95 < np.median(gaps) < 1.2


@pytest.mark.parametrize("effect", [sea_effects.glint, sea_effects.whitecaps])
def test_clutter_covers_the_sea_but_neither_the_ship_nor_the_padding(effect):
    scene, ships, _ = red_ship()
    clear = scene.pixels.copy()
    clear[:, 260:] = PAD_VALUE
    for seed in range(10):
        pixels, after = effect(clear, ships, np.random.default_rng(seed))
        brighter = pixels[..., 1].astype(int) - clear[..., 1] > 15
        assert cv2.connectedComponents(brighter.astype(np.uint8))[0] > 8
        assert brighter[87:93, 120:160].mean() < 0.05 and not after.ignored.any()
        assert (pixels[:, 260:] == PAD_VALUE).all()


def test_a_ship_that_a_drawn_cloud_hides_is_ignored():
    starts = [(x, y) for x in range(10, 190, 20) for y in range(10, 190, 20)]
    ships = Instances.of(
        [Label("ship", np.array([x, y, x + 8.0, y + 8])) for x, y in starts], ["ship"]
    )
    outcomes = set()
    for seed in range(20):
        dark = np.zeros((200, 200, 3), np.uint8)
        pixels, after = sea_effects.cumulus(dark, ships, np.random.default_rng(seed))
        for (x, y), ignored in zip(starts, after.ignored, strict=True):
            if not 25 < (white := pixels[y : y + 8, x : x + 8].mean()) < 130:
                outcomes.add((white >= 130, ignored))
    assert outcomes == {(False, False), (True, True)}


def test_overviews_show_a_large_image_at_the_coarser_scales(tmp_path):
    made = pictures(tmp_path, (600, 400, 400, 80, 90), (1280, 960), overview=1, mosaic=0)
    lengths = [hull[2] for _, ships in made for hull in ships.hulls[ships.has_bow]]
    assert len(lengths) > 10 and min(lengths) < 50


def test_fractional_repeats_show_other_images_each_epoch(tmp_path):
    samples = []
    for level in range(8):
        Image.new("RGB", (64, 64), (level, 0, 0)).save(tmp_path / f"{level}.png")
        samples.append(Sample(tmp_path / f"{level}.png", 64, 64, (), source="sea"))
    settings = {"image_size": 64, "batch_size": 4, "mosaic": 0, "scale": [1, 1]}
    recipe = load_recipe("default", PLAIN | settings | {"repeats": {"sea": 0.5}})
    batches = Batches(samples, ["ship"], recipe)
    epochs = [{pixels[32, 32, 0] for pixels, _ in batches.images(step)} for step in range(12)]
    assert batches.steps_per_epoch == 1 and {len(shown) for shown in epochs} == {4}
    assert set().union(*epochs) == set(range(8))


def test_specks_lie_below_the_farthest_boat_and_off_it():
    view, own = (
        sea(200, 200),
        Instances.of([Label("ship", np.array([80.0, 70, 110, 80]))], ["ship"]),
    )
    for seed in range(10):
        changed = (copy_paste.with_specks(view, own, np.random.default_rng(seed)) != view).any(2)
        assert changed[80:].any() and not changed[:68].any() and not changed[70:80, 82:108].any()
