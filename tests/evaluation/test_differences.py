import json

import numpy as np
import pytest
from PIL import Image
from support.toy_sets import write_yolo_set

import hullsight
from hullsight import Ships
from hullsight.datasets.reading import read_dataset
from hullsight.evaluation.comparison import Comparison
from hullsight.evaluation.differences import Evidence
from hullsight.evaluation.prediction import Prediction


class Reader:
    """Finds the toy boats of the given kinds by their colour."""

    identity, classes, confidence = "reader", ("tanker", "sailing"), 0.5
    reach_px, sampling, thread_safe = 64, "crop", False

    def __init__(self, *kinds):
        self.kinds = kinds

    def find(self, pixels, min_score):
        rows, columns = np.nonzero(pixels[..., 0] > 200)
        kind = self.classes[int(pixels[rows[0], columns[0], 1] > 200)]
        box = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        return Ships.of([box], [0.9], [kind]) if kind in self.kinds else Ships.of()


BOTH, TANKERS = Reader("tanker", "sailing"), Reader("tanker")


@pytest.fixture(scope="module")
def forty(tmp_path_factory):
    return write_yolo_set(tmp_path_factory.mktemp("forty"), counts=[("val", 40)])


def test_each_model_is_scored_as_it_is_alone_and_compared_with_the_first(forty):
    models = [TANKERS, BOTH, Reader(), TANKERS]
    compared = hullsight.evaluate(forty, models)
    alone = [hullsight.evaluate(forty, model) for model in models]
    assert list(compared.reports.values()) == alone
    assert [one.verdict for one in compared.against_first.values()] == [
        "better",
        "worse",
        "unclear",
    ]
    for paired, report in zip(compared.against_first.values(), alone[1:], strict=True):
        expected = [getattr(report, n) - getattr(alone[0], n) for n in ("map50", "map50_95", "f1")]
        expected.append(report.any_type.map50 - alone[0].any_type.map50)
        assert [one.value for one in paired.differences] == pytest.approx(expected)


def test_the_command_prints_and_writes_the_difference(cli, forty, tmp_path, monkeypatch):
    models = {"old": TANKERS, "new": BOTH}
    monkeypatch.setattr("hullsight.evaluation.pipeline.as_detector", lambda name, _: models[name])
    monkeypatch.setattr("hullsight.viz.evaluation_plots.draw_plots", lambda *_: None)
    shown = cli("eval", forty, "-m", "old", "-m", "new", "-o", tmp_path).out
    assert "new has a higher AP50 than old" in shown and "only a large change" in shown
    written = json.loads((tmp_path / "differences.json").read_text())
    assert written == json.loads(cli("eval", forty, "-m", "old", "-m", "new", "--json").out)
    assert json.loads((tmp_path / "model-2/scores.json").read_text()) == written["reports"]["new"]


def test_an_unknown_device_is_refused(cli, forty):
    assert "--device" in cli("eval", forty, "-m", "overhead", "--device", "tpu", status=1).err


def test_two_perfect_scores_on_two_images_prove_nothing(tmp_path):
    data = write_yolo_set(tmp_path, counts=[("val", 2)])
    (paired,) = hullsight.evaluate(data, [BOTH, BOTH]).against_first.values()
    assert {(one.after, one.low, one.high) for one in paired.differences} == {(1, -1, 1)}


def test_many_copies_of_a_frame_prove_no_more_than_one(tmp_path):
    data = write_yolo_set(tmp_path, counts=[("val", 1)])
    image, label = Image.open(data / "images/val/val0.png"), data / "labels/val/val0.txt"
    for number in range(1, 40):
        image.save(data / f"images/val/val{number}.png")
        label.with_stem(f"val{number}").write_text(label.read_text())
    (paired,) = hullsight.evaluate(data, [Reader(), BOTH]).against_first.values()
    assert (paired.differences[0].value, paired.verdict) == (1, "unclear")
    assert "leaves 1 of the 40" in str(paired.caveats) and "1 scene" in str(paired.caveats)


def test_a_damaged_image_is_left_out_for_every_model_and_named_once(tmp_path):
    data = write_yolo_set(tmp_path, counts=[("val", 4)])
    image = data / "images/val/val1.png"
    image.write_bytes(image.read_bytes()[:200])
    compared = hullsight.evaluate(data, [TANKERS, BOTH])
    assert [(one.images, len(one.unreadable)) for one in compared.reports.values()] == [(3, 1)] * 2


@pytest.mark.parametrize("count", [4, 12])
def test_equally_good_models_are_seldom_told_apart(forty, count):
    samples, rng = read_dataset(forty).splits["val"][:count], np.random.default_rng(0)
    evidence = Evidence(samples, np.arange(count))

    def finding_half():
        ships = [Ships.of(one.boxes, [0.9], ["x"])[rng.random(1) < 0.5] for one in samples]
        return evidence.measure(list(map(Comparison, map(Prediction, samples, ships))), (), 0.5)

    models = [finding_half() for _ in range(12)]
    verdicts = [evidence.compare(a, b).verdict for a in models for b in models if a is not b]
    assert verdicts.count("unclear") >= 0.95 * len(verdicts)
