"""`gradfit.Table`, and the grid that lays out every table."""

import json

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from gradfit.grid import Grid
from gradfit.table import Table

COLUMNS = {"term": ["面积", "<b>\x1b[2J"], "df": [1, 2], "p": [0.25, np.nan]}


def test_a_table_goes_whole_into_every_frame():
    table = Table({"name": [f"n{k}" for k in range(500)], "value": np.arange(500) / 7})
    expected = {"name": [f"n{k}" for k in range(500)], "value": [k / 7 for k in range(500)]}
    assert table.to_pandas().to_dict("list") == expected
    assert pa.table(table).to_pydict() == expected
    assert pl.DataFrame(table).to_dict(as_series=False) == expected
    assert (len(table), list(table), "name" in table) == (500, ["name", "value"], True)


def test_only_the_display_is_abridged():
    table = Table({f"c{k}": np.arange(1000) + k for k in range(40)})
    assert len(str(table).splitlines()) < 70
    assert str(table).endswith("1,000 rows, 40 columns")
    assert str(table).splitlines()[-2].split()[-1] == "1038"
    assert table.text(all=True).splitlines()[502].split() == [str(500 + k) for k in range(40)]


def test_cells_are_aligned_and_stay_text():
    assert str(Table(COLUMNS)).splitlines() == [
        "term        df     p",
        "──────────  ──  ────",
        "面积         1  0.25",
        r"<b>\x1b[2J   2",
    ]
    assert "<b>" not in Table(COLUMNS)._repr_html_()


def test_json_is_strict_and_a_wrong_name_lists_the_right_ones():
    assert json.loads(json.dumps(Table(COLUMNS).to_dict(), allow_nan=False))["p"] == [0.25, None]
    with pytest.raises(KeyError, match='"term", "df" and "p"'):
        Table(COLUMNS)["q"]


def test_markup_in_a_cell_is_escaped():
    grid = Grid(["term", "m"], [["[a](b)|*c*", "1"], [r"\input{x}_&%$#~^", "2"]])
    assert r"\[a\](b)\|\*c\*" in grid.markdown()
    assert "\n{}[a](b)\\textbar{}*c* " in grid.latex()
    assert (
        r"\textbackslash{}input\{x\}\_\&\%\$\#\textasciitilde{}\textasciicircum{}" in grid.latex()
    )
