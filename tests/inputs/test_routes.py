"""A made-up table gives one result, by every route and wherever its odd cells stand."""

import re
from itertools import chain

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gradfit
from gradfit import DataError
from gradfit.design.choosing import survey

pytestmark = pytest.mark.filterwarnings("ignore::gradfit.DataWarning")
RNG = np.random.default_rng(0)
CLEAN = pd.DataFrame({"area": RNG.integers(300, 900, 2400), "age": RNG.integers(1, 28, 2400)})
CLEAN["price"] = (3 * CLEAN["area"] - CLEAN["age"] + RNG.normal(0, 9, 2400)).round(1)


@pytest.fixture(params=["frame", "file", "dask"])
def fit(request, tmp_path):
    def by_route(table, **options):
        data = table
        if request.param == "file":
            table.to_csv(data := tmp_path / "table.csv", index=False)
        elif request.param == "dask":
            data = dd.from_pandas(table, npartitions=2)
        with dask.config.set(scheduler="sync"):
            return gradfit.fit(data, **options)

    return by_route


def with_areas(usual, other, start):
    """Five cells are written in the other way."""
    cells = [(other if 0 <= row - start < 5 else usual)(x) for row, x in enumerate(CLEAN["area"])]
    return CLEAN.assign(area=cells)


@pytest.mark.parametrize("start", [3, 2390])
@pytest.mark.parametrize("forms", [("${}", "€{}"), ("{}", "{}%"), ("{}%", "{}"), ("{}g", "{}L")])
def test_units_that_clash_are_left_out_or_refused(fit, forms, start):
    table = with_areas(forms[0].format, forms[1].format, start)
    assert fit(table).terms == ("age",)
    with pytest.raises(DataError, match="cannot be converted"):
        fit(table, features=["area"])


@pytest.mark.parametrize("start", [3, 2390])
@pytest.mark.parametrize(
    ("usual", "other", "scale"),
    [
        (str, "{}平米".format, 1),
        (str, "{}万".format, 1),
        (lambda x: str(10 * x), lambda x: f"{x / 100}K", 10),
        (lambda x: str(10 * x), lambda x: f"{x / 1000}w", 10),
        ("{}W".format, str, 1),
        ("{}万".format, lambda x: f"{x / 1e4}亿", 1e4),
        (lambda x: f"{100 * x:,}元/平米", lambda x: f"{100 * x:,}元/平米", 100),
    ],
)
def test_units_that_agree_give_the_clean_fit(fit, usual, other, scale, start):
    model = fit(with_areas(usual, other, start))
    assert_allclose(model.coef * [scale, 1], gradfit.fit(CLEAN).coef, rtol=1e-9)


def test_bare_numbers_that_abbreviated_ones_follow_on_from_are_not_multiplied():
    views = {"views": ["850", "1.2K", "40K", "810K", "600K"], "y": [850, 1200, 4e4, 81e4, 6e5]}
    assert_allclose(gradfit.fit(views).coef, [1])


def test_a_repeated_header_is_skipped(fit):
    header = pd.DataFrame([CLEAN.columns], columns=CLEAN.columns)
    model = fit(pd.concat([CLEAN[:50], header, CLEAN[50:90]], ignore_index=True).astype(str))
    assert_allclose(model.theta, gradfit.fit(CLEAN[:90]).theta)
    assert any("repeats the header" in note for note in model.notes)


def test_packed_dates_with_a_gap_are_dates(fit):
    table = CLEAN[:40].assign(age=lambda rows: rows["age"].where(rows.index != 3))
    assert_allclose(fit(table.assign(age=20240300 + table["age"])).coef, gradfit.fit(table).coef)


def test_identifiers_are_left_out_without_a_survey(fit, monkeypatch):
    monkeypatch.setattr(survey, "_survey", pytest.fail)
    assert fit(CLEAN.assign(note=[f"n{row}" for row in CLEAN.index]), target="price").terms == (
        "area",
        "age",
    )


def test_variables_in_rows_suggest_transpose(fit):
    years = {f"{year}年": RNG.normal(size=3) for year in range(2010, 2020)}
    table = pd.DataFrame({"指标": ["收入", "人口", "支出(亿元)"], **years})
    assert any("transpose" in note for note in fit(table).notes)
    table.columns = ["指标", *"abcdefghij"]
    for options in ({"formula": "`支出(亿元)` ~ 收入"}, {"features": ["收入"]}, {"target": "人口"}):
        with pytest.raises(DataError, match="transpose"):
            fit(table, **options)


def test_explain_takes_a_dask_frame():
    model = gradfit.fit(CLEAN)
    assert_allclose(model.explain(dd.from_pandas(CLEAN, 3))["age"], model.explain(CLEAN)["age"])


def test_a_new_row_that_cannot_be_read_is_not_filled_with_means(tmp_path):
    model = gradfit.fit(CLEAN, missing="mean")
    (path := tmp_path / "new.csv").write_text("area,age\n400,5\nx,5\n400,5,1,2\n400,\n500,6\n")
    with pytest.warns(gradfit.DataWarning, match="cannot be read in 2"):
        predicted = model.predict(path, skip_bad_rows=True)
    assert np.isnan(predicted).tolist() == [False, True, True, False, False]
    assert np.isnan(model.explain(path, skip_bad_rows=True)["age"][1:3]).all()


def test_a_bad_cell_that_looks_like_a_label_is_named_and_never_filled(fit):
    table = with_areas(str, str, 0)[:40].copy()
    table.loc[7, "area"] = "max 500"
    model = fit(table, missing="mean")
    assert model.n_rows == 39
    assert any("max 500" in note for note in model.notes)
    assert np.isnan(model.predict(table)[7])


@pytest.mark.parametrize("spelt", [bool, str, lambda x: str(x).upper(), lambda x: str(x).lower()])
def test_true_and_false_are_one_and_zero_however_they_are_written(fit, spelt):
    is_new = CLEAN["age"][:60] < 9
    table = CLEAN[:60].assign(age=[None, *map(spelt, is_new[1:])])
    model = fit(table)
    assert model.terms == ("area", "age")
    assert_allclose(model.theta, gradfit.fit(CLEAN[1:60].assign(age=1.0 * is_new)).theta)
    assert fit(table[1:], categorical="age").terms == ("area", "age[True]")


def test_bad_rows_are_named_in_row_order(fit):
    table = CLEAN[:40].astype({"age": str}).assign(shop=["a", "b"] * 20)
    table.loc[[2, 9, 15, 30], "age"] = "old"
    table.loc[2, "shop"] = "Total"  # This row is known to be bad only once it is no summary.
    notes = fit(table, target="price", skip_bad_rows=True).notes
    numbers = re.findall(r"(?:row|line) (\d+)", next(x for x in notes if "4 bad rows" in x))
    assert np.diff([*map(int, numbers)]).tolist() == [7, 6]
    assert not any(note.startswith("Kept") for note in notes)


def test_a_bad_row_still_counts_towards_its_subtotal(fit):
    groups = [CLEAN[at : at + 6].assign(shop="a") for at in (0, 6, 12)]
    totals = [pd.DataFrame([{**each.sum(), "shop": "Total"}]) for each in groups]
    table = pd.concat(chain(*zip(groups, totals, strict=True)), ignore_index=True)
    table = table.astype({"age": str})
    table.loc[8, "age"] = "old"
    assert fit(table, target="price", skip_bad_rows=True).n_rows == 17
