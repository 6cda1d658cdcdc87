import json
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from scipy import stats
from support.scripted import BlobDetector, sea
from support.toy_sets import QUICK

import hullsight
from hullsight.ablation.grid import Grid, synergies
from hullsight.ablation.plots import synergy
from hullsight.ablation.results import measure
from hullsight.ablation.slices import kinds_of_ship
from hullsight.ablation.statistics import compare
from hullsight.core.ships import Ships
from hullsight.datasets.classes import choose_classes
from hullsight.datasets.dataset import Label, Sample
from hullsight.datasets.reading import read_dataset
from hullsight.evaluation.comparison import Comparison
from hullsight.evaluation.image_matches import METRICS, ImageMatches
from hullsight.evaluation.prediction import Prediction
from hullsight.evaluation.scoring import score
from hullsight.imagery.scene import ArrayScene
from hullsight.models.architecture import Architecture

ROWS = "rows:\n  plain: {}\n  '<b>gate</b> | $x$': {egu: true}\n"


def test_a_study_stops_goes_on_and_never_repeats_a_run(cli, toy_set, toy_run, tmp_path):
    (preset := tmp_path / "rows.yaml").write_text(ROWS)
    study = tmp_path / "study"
    command = ["ablate", toy_set, "--preset", preset, "-o", study, "--seeds", 2, "--other-seeds", 1]
    command += ["--image-size", QUICK["image_size"], "--set", f"batch_size={QUICK['batch_size']}"]
    assert "still to be made: 1" in cli(*command, "--epochs", 3, "--only", "plain").out
    done = cli(*command, "--epochs", 3)
    assert done.err.count("Row '") == 1 and r"| \<b\>gate\</b\> \| $x$ | 1 |" in done.out
    assert "made with epochs=3, not 4" in cli(*command, "--epochs", 4, status=1).err

    table = json.loads((study / "table.json").read_text())
    runs = sorted((study / "runs").glob("yolov8-n-??????-seed?"))
    assert (runs[0] / "model.onnx").read_bytes() == (toy_run / "model.onnx").read_bytes()
    assert [row["seeds"] for row in table["rows"]] == [2, 1]
    assert table["rows"][1]["parameters"] == table["rows"][0]["parameters"] + 4
    assert table["rows"][1]["frames_a_second"] > 0 and Image.open(study / "curves.png").width

    next((study / "results").iterdir()).write_text("damaged")
    assert "is damaged" in cli(*command, "--epochs", 3, status=1).err


def test_two_at_once_share_the_rows(toy_set, toy_run, tmp_path, monkeypatch):
    """File locks keep threads apart as they do processes."""
    made, both_training = [], threading.Barrier(2, timeout=60)

    def train(data, *, output, **_):
        made.append(output.name)
        both_training.wait()
        return toy_run

    def work(_):
        return hullsight.ablate(toy_set, output=tmp_path, vary={"egu": True}, seeds=2)

    monkeypatch.setattr("hullsight.api.ablation.train", train)
    list(ThreadPoolExecutor(2).map(work, range(2)))
    assert len(made) == len(set(made)) == 4
    table = json.loads((tmp_path / "table.json").read_text())
    assert [row["seeds"] for row in table["rows"]] == [2, 2] and not table["pending"]


def test_a_study_refuses_other_pixels_under_the_same_labels(
    cli, toy_set, toy_run, tmp_path, monkeypatch
):
    monkeypatch.setattr("hullsight.api.ablation.train", lambda *_, **__: toy_run)
    data = shutil.copytree(toy_set, tmp_path / "set")
    command = "ablate", data, "--vary", "egu", "--seeds", 1, "--only", "egu", "-o", tmp_path / "out"
    cli(*command)
    Image.new("RGB", (64, 64)).save(data / "images/val/val0.png")
    assert "was made with images=" in cli(*command, status=1).err


def test_a_version_1_study_gives_the_table_that_it_gave(cli, toy_set, tmp_path):
    """The fixture holds a scripted detector's results on the toy set, as 7e7b3d4 stored them."""
    study = shutil.copytree(Path(__file__).with_name("version_1"), tmp_path / "study")
    expected = (study / "table.md").read_text()
    command = ["ablate", toy_set, "--preset", study / "rows.yaml", "-o", study, "--seeds", 1]
    command += ["--epochs", 25, "--image-size", 64, "--set", "batch_size=4"]
    done = cli(*command, "--set", "validate_every=25")
    assert done.out == re.sub(r"\| \d+ \|\n", "|  |\n", expected)  # speed needs the run folders
    assert not (study / "runs").exists()
    newer = cli(*command, "--set", "validate_every=25", "--set", "box_weight=1", status=1)
    assert "made with box_weight=7.5" in newer.err
    present = Grid.load(study / "rows.yaml").on(Architecture())
    stored = [(study / "results" / f"{row.run_name(0)}.npz").exists() for row in present]
    assert stored == [True, False]


def test_a_run_is_scored_as_eval_scores_it(toy_set):
    class HalfBlind(BlobDetector):
        def find(self, pixels, min_score):
            ships = super().find(pixels, min_score)
            return ships if pixels[..., 1].max() > 200 else ships[:0]  # only the white boats

    merged = "ship=tanker+sailing"
    (dataset,) = choose_classes([read_dataset(toy_set)], merged)
    matches = measure(dataset.splits["train"], HalfBlind(), set())
    clear, dark = (matches[name].measures(np.ones((8, 1)), 0.25) for name in ("all", "dark"))
    report = hullsight.evaluate(toy_set, HalfBlind(), split="train", classes=merged)
    assert 0 < report.recall < 1 and dark["recall"][0] == 0
    assert [clear[name][0] for name in METRICS] == pytest.approx(
        [getattr(report, name) for name in METRICS]
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_weighted_run_scores_as_the_resampled_images_do(seed):
    rng, names, comparisons = np.random.default_rng(seed), ["a", "b"], []
    for _ in range(12):
        corners = rng.uniform(0, 200, (rng.integers(5), 2))
        boxes, kinds = np.hstack([corners, corners + 30]), rng.choice(names, len(corners))
        labels = [Label(str(kind), box) for kind, box in zip(kinds, boxes, strict=True)]
        labels = tuple(replace(label, difficult=rng.random() < 0.2) for label in labels)
        found = np.tile(boxes, (2, 1)) + rng.normal(0, 4, (2 * len(boxes), 4))
        ships = Ships.of(found, rng.random(len(found)), np.tile(kinds, 2))
        comparisons.append(Comparison(Prediction(Sample(Path("x"), 300, 300, labels), ships)))
    matches = ImageMatches.of([[one.match_class(name) for name in names] for one in comparisons])
    weights = rng.multinomial(12, np.full(12, 1 / 12), 5)
    measures = matches.measures(weights.T.astype(float), 0.4)
    for column, counts in enumerate(weights):
        report = score([comparisons[i] for i in np.arange(12).repeat(counts)], names, 0.4).report
        for metric in METRICS:
            assert measures[metric][column] == pytest.approx(getattr(report, metric))


def test_a_gain_must_exceed_both_the_images_noise_and_the_seeds():
    luck = np.append(0, np.random.default_rng(0).normal(0, 0.05, 1000))

    def row(*seeds, own_luck=0):
        return np.array(seeds)[:, None] + luck + own_luck * np.append(0, luck[:0:-1])

    base = 0.50, 0.51, 0.52
    (alone,) = compare([row(*base)])
    assert (alone.mean, alone.spread) == pytest.approx((0.51, 0.01))
    _, gain = compare([row(*base), row(0.56, 0.57, 0.59)])
    oracle = stats.ttest_ind([0.56, 0.57, 0.59], base).confidence_interval()
    assert gain.difference.seed_noise == pytest.approx((oracle.high - oracle.low) / 2)
    assert gain.difference.exceeds_noise  # pairing cancels the luck that both rows share
    assert not compare([row(*base), row(0.53)])[1].difference.exceeds_noise
    assert not compare([row(*base), row(0.58, own_luck=1)])[1].difference.exceeds_noise
    assert compare([row(0.5), row(0.9)])[1].difference.exceeds_noise is None


def test_the_presets_hold_the_papers_rows():
    base = Architecture.named("yolov8-n")
    csbi, branches, csd = (
        Grid.load(name).on(base) for name in ("csbi-table5", "csbi-table6", "csd-tables5-7")
    )
    crossed = Grid.crossing({"gs_fem": True, "egu": True, "box_loss": "riou_focal"}).on(base)
    assert {row.architecture for row in csbi[:8]} == {row.architecture for row in crossed}
    assert len(branches) == 8 and len(synergies(csbi)) == 3
    assert len(synergies(Grid.load("csbi-table5").on(base, version_1=True))) == 3
    for rows, full in ((csbi, "csbi-n"), (crossed, "csbi-n"), (csd, "csd-n")):
        assert [row.architecture.name for row in rows if row.is_key] == ["yolov8-n", full]
    # The paper's own mAP50: GS-FEM and EGU gain 1.5 each, and 3.2 together.
    published = zip(csbi, [82.2, 83.7, 83.7, 84.6, 85.4], strict=False)
    rows = [
        SimpleNamespace(name=row.name, scores={"all": {"map50": SimpleNamespace(mean=mean)}})
        for row, mean in published
    ]
    assert synergy(SimpleNamespace(rows=rows), synergies(csbi)[0], "map50") == pytest.approx(0.2)


def test_slices_pick_slender_faint_and_small_ships():
    pixels = sea(400, 200).copy()
    boxes = np.array([[10, 10, 190, 30], [200, 100, 260, 160], [300, 20, 320, 40]])
    pixels[10:30, 10:190] = pixels[20:40, 300:320] = 220
    pixels[100:160, 200:260] += 8
    sample = Sample(Path("x"), 400, 200, tuple(Label("ship", box * 1.0) for box in boxes))
    kinds = kinds_of_ship(sample, ArrayScene(pixels))
    assert [kinds[name].tolist() for name in ("slender", "low contrast", "small")] == np.eye(
        3, dtype=bool
    ).tolist()
