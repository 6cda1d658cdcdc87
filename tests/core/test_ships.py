from dataclasses import replace

import numpy as np
import pytest

from hullsight import Ships

SHIPS = Ships.of([[0, 0, 40, 10], [50, 0, 60, 5]], [0.9, 0.4]).with_details(
    name=["<b>TERN</b>", None], length_m=[120.0, None], on_land=[True, False]
)


def test_a_number_gives_a_row_and_a_name_gives_a_column():
    assert [SHIPS[0], SHIPS[np.int64(1)], SHIPS[-1]] == [*SHIPS, list(SHIPS)[1]]
    assert SHIPS["score"].tolist() == [0.9, 0.4]
    assert SHIPS[SHIPS["length_m"] > 100]["name"].tolist() == ["<b>TERN</b>"]
    assert SHIPS[~SHIPS["on_land"]]["score"].tolist() == [0.4]
    partly = SHIPS.with_details(in_cloud=[None, True])
    assert partly[partly["in_cloud"]]["score"].tolist() == [0.4]
    with pytest.raises(IndexError):
        SHIPS[2]
    with pytest.raises(KeyError, match="length_m"):
        SHIPS["length"]
    with pytest.raises(TypeError, match="compare it"):
        SHIPS[SHIPS["name"]]


@pytest.mark.parametrize(
    "change",
    [
        {"boxes": np.zeros((2, 5))},
        {"scores": np.zeros(3)},
        {"scores": np.zeros((2, 1))},
        {"hulls": np.zeros((2, 4))},
        {"details": {"name": np.array(["one"], object)}},
    ],
)
def test_columns_of_the_wrong_shape_are_refused(change):
    with pytest.raises(ValueError, match="Ships needs"):
        replace(SHIPS, **change)


def test_rows_of_five_numbers_are_not_read_as_boxes():
    with pytest.raises(ValueError, match=r"boxes \(4, 5\)"):
        Ships.of(np.zeros((4, 5)))


def test_a_notebook_gets_a_short_table_in_which_names_stay_text():
    table = Ships.concatenate([SHIPS] * 50)._repr_html_()
    assert "&lt;b&gt;TERN" in table and "<b>" not in table and "<th>mmsi" not in table
    assert table.count("<tr>") == 21 and "first 20 of 100" in table
