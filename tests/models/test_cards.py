"""The bundled models score what docs/models.md says that they do."""

from pathlib import Path

import pytest

import hullsight
from hullsight.models.metadata import BUNDLED

CARDS = Path(__file__).parents[2] / "docs/models.md"


def stated(row_start):
    """A table's row, by the names in its header."""
    header = None
    for line in CARDS.read_text().splitlines():
        cells = [cell.strip() for cell in line.strip("|").split("|")]
        header = (header or cells) if line.startswith("|") else None
        if header and cells[0].startswith(row_start):
            return dict(zip(header, cells, strict=True))
    raise AssertionError(f"no row for {row_start}")


@pytest.mark.parametrize(
    ("model", "dataset", "row_start"),
    [
        ("overhead", "overhead-hard", "`overhead-hard`"),
        ("overhead", "overhead", "`overhead`"),
        ("shore", "shore", "`shore`"),
        ("csbi-n", "overhead-hard", "the six hard harbours"),
    ],
)
def test_a_bundled_model_scores_what_its_card_says(real_data, model, dataset, row_start):
    report, row = hullsight.evaluate(real_data / dataset, model), stated(row_start)
    measured = {"precision": report.precision, "recall": report.recall, "AP50": report.map50}
    # The margin covers one ship in the smallest set, which another processor's rounding may move.
    assert measured == {name: pytest.approx(float(row[name]), abs=0.02) for name in measured}


def test_all_weights_together_stay_under_60_mb():
    assert 30e6 < sum(path.stat().st_size for path in BUNDLED.rglob("*.onnx")) < 60e6
