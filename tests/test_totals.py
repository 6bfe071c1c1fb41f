"""Rows that add up others are left out, wherever they stand and however the table is read."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import HOUSES

import gradfit
from gradfit.design import opening
from gradfit.tables import frames

FRAME = pd.read_csv(HOUSES).sort_values(["district", "rooms"])
FRAME = FRAME[["district", "area", "rooms", "age", "price"]]


def total(rows, label):
    """As people fill one in: amounts are added, and an age is not."""
    return pd.DataFrame([{"district": label, **rows.sum(numeric_only=True), "age": 20}])


def with_subtotals(label, frame=FRAME, by="district"):
    groups = frame.groupby(by)
    return pd.concat([part for name, rows in groups for part in (rows, total(rows, label(name)))])


def nested():
    districts = [
        pd.concat([with_subtotals(lambda _: "小计", rows, "rooms"), total(rows, f"{name} 汇总")])
        for name, rows in FRAME.groupby("district")
    ]
    return pd.concat([*districts, total(FRAME, "总计")])


SHEETS = {
    "last, unlabelled": pd.concat([FRAME, total(FRAME, "")]),
    "last, oddly labelled": pd.concat([FRAME, total(FRAME, "全年")]),
    "first": pd.concat([total(FRAME, "全市"), FRAME]),
    "first, labelled": pd.concat([total(FRAME, "合计"), FRAME]),
    "小计": with_subtotals(lambda _: "小计"),
    "as Excel writes them": pd.concat(
        [with_subtotals("{} Total".format), total(FRAME, "Grand Total")]
    ),
    "the last closes the table": with_subtotals("{}合计".format),
    "above their groups": with_subtotals("Total {}".format)[::-1],
    "under an unlabelled total": pd.concat([total(FRAME, "city"), with_subtotals("{}小计".format)]),
    "nested": nested(),
}


@pytest.fixture(params=["frame", "csv", "xlsx", "parquet", "long frame", "long csv"])
def as_source(request, tmp_path, monkeypatch):
    kind = request.param.removeprefix("long ")
    if kind != request.param:  # Too long to keep in memory.
        monkeypatch.setattr(opening, "_MOST_KEPT_BYTES", 0)
        monkeypatch.setattr(frames, "CHUNK_ROWS", 7)

    def saved(frame):
        path = tmp_path / f"rows.{kind}"
        getattr(frame, "to_excel" if kind == "xlsx" else f"to_{kind}")(path, index=False)
        return path

    return saved if kind != "frame" else lambda frame: frame


@pytest.mark.parametrize("options", [{"target": "log(price)"}, {"features": ["area"]}])
@pytest.mark.parametrize("sheet", SHEETS)
def test_totals_give_the_fit_of_the_clean_table(sheet, options, as_source):
    model, clean = gradfit.fit(as_source(SHEETS[sheet]), **options), gradfit.fit(FRAME, **options)
    assert (model.terms, model.n_rows) == (clean.terms, clean.n_rows)
    assert_allclose(model.theta, clean.theta, rtol=1e-11)
    assert any("total" in note and note.startswith("Left out") for note in model.notes)


def test_a_category_named_total_is_kept_and_noted(as_source):
    frame = FRAME.replace({"district": {"north": "Total"}})
    model = gradfit.fit(as_source(frame))
    assert model.n_rows == len(frame)
    assert any(note.startswith("Kept") and '"Total"' in note for note in model.notes)


def test_a_row_below_a_total_keeps_its_place_in_messages(as_source):
    sheet = SHEETS["小计"].reset_index(drop=True)
    sheet.loc[70, "area"] = 0
    with pytest.raises(gradfit.DataError, match=r"(line|row) 7[12] "):
        gradfit.fit(as_source(sheet), features=["log(area)", "rooms"])


@pytest.mark.parametrize(
    "table",
    [
        {"x": [1, 2, 3], "y": [2, 4, 6]},
        {"x": [1, 2, 3, 4, 5], "y": [1, 2, 3, 4, 10]},
        {"x": [1, -2, 3, 4, -1, 5], "y": [2, -4, 6, 8, -2, 10]},
        {"firm": ["a", "b", "Total", "c"], "x": [1, 2, 3, 4], "y": [2, 4, 6, 8]},
        {
            "firm": ["Total", "a"] * 6,
            "year": np.repeat(range(2019, 2025), 2),
            "y": [1, 2, 2, 1] * 3,
        },
    ],
)
def test_a_sum_that_could_be_chance_is_data(table):
    assert gradfit.fit(table).n_rows == len(table["y"])
