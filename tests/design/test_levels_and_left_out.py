"""Spellings, declared levels, and the columns that are left out unless they are named."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gradfit
from gradfit import DataError, DataWarning
from gradfit.design import levels
from gradfit.design.choosing import unusable

ROWS = np.arange(60)
X = np.sin(ROWS)
Y = np.tile([30.0, 20, 10], 20) + X
CODES = {"g": ["AA", "Aa", "aa"] * 20, "x": X, "y": Y}


def test_words_that_differ_in_case_are_one_level_with_a_note():
    table = {"g": ["North", "south", "south"] * 19 + ["NORTH ", "south", " south"], "y": Y}
    model = gradfit.fit(table)
    assert model.design.levels == {"g": ("North", "south")}
    assert any('"North" (also "NORTH")' in note and '"south"' not in note for note in model.notes)
    assert len(gradfit.fit(table, match_case=True).terms) == 2


def test_common_short_codes_ask_for_match_case(tmp_path):
    with pytest.raises(DataError, match="match_case"):
        gradfit.fit(CODES)
    assert gradfit.fit(CODES, match_case=False).terms == ("x",)
    gradfit.fit(CODES, match_case=True).save(tmp_path / "model.json")
    with pytest.warns(DataWarning):
        found = gradfit.load(tmp_path / "model.json").predict({"g": ["Aa ", "aA"], "x": [0, 0]})
    assert_allclose(found, [20, np.nan])


@pytest.mark.parametrize("option", ["categorical", "absorb"])
@pytest.mark.parametrize(("old", "new"), [("01234", 1234), ("7%", 0.07)])
def test_a_level_that_was_turned_into_a_number_is_told_from_a_new_one(old, new, option):
    table = {"x": [1, 2, 4, 3, 7], "g": [old, "5", old, "5", old], "y": [1, 3, 2, 5, 4]}
    model = gradfit.fit(table, **{option: "g"})
    with pytest.warns(DataWarning, match="written differently.* in 2 and .*not seen.* in 1"):
        assert np.isnan(model.predict({"x": [1] * 4, "g": [new, new, 6, 5]})).sum() == 3


def test_a_gap_that_is_a_level_is_not_said_to_be_filled():
    gappy = np.where(ROWS % 4, X, np.nan)
    table = {"a": gappy, "b": gappy[::-1], "y": Y}
    model = gradfit.fit(table, formula=f"y ~ C(a > {np.median(X)}) + b", missing="mean")
    assert 'Filled missing values with the mean: 15 in "b".' in model.notes


def test_gaps_may_be_filled_in_a_model_with_no_number():
    model = gradfit.fit({"g": ["a", "b"] * 30, "y": Y}, missing="mean")
    assert_allclose(model.coef, Y[1::2].mean() - Y[::2].mean())


def test_a_lasso_that_drops_a_category_predicts_with_no_number():
    model = gradfit.fit({"g": ["a", "b"] * 30, "y": Y}, l1=1e6)
    assert_allclose(model.predict({"g": ["a"]}), Y.mean())


def test_a_rare_spelling_of_a_code_is_a_typing_error():
    assert gradfit.fit({"g": ["M", "F"] * 29 + ["m", "F"], "y": Y}).terms == ("g[M]",)


def test_a_categorical_type_keeps_its_levels_and_their_order():
    table = pd.DataFrame(CODES).astype({"g": pd.CategoricalDtype(["none", "aa", "AA", "Aa"])})
    model = gradfit.fit(table)
    assert model.terms == ("g[AA]", "g[Aa]", "x")
    assert_allclose(model.predict(CODES), Y)
    assert gradfit.fit(table, baseline={"g": "Aa"}).terms == ("g[aa]", "g[AA]", "x")
    assert gradfit.fit(table, formula="y ~ x * C(g)").design.baselines == {"C(g)": "aa"}


@pytest.mark.parametrize("name", ["id", "ID", "序号", "房源编号", "user_id", "PassengerId", "No."])
def test_an_identifier_is_left_out_unless_it_is_named(name):
    table = {name: ROWS + 100, "x": X, "y": Y}
    model = gradfit.fit(table)
    assert model.terms == ("x",)
    assert name in model.notes[0]
    assert gradfit.fit(table, features=[name, "x"]).terms == (name, "x")
    assert gradfit.fit(table, formula=f"y ~ . + `{name}`").terms == (name, "x")


@pytest.mark.parametrize("name", ["order_id", "身份证号", "交易流水号", "对方账号"])
@pytest.mark.parametrize("spelt", [int, str])
def test_an_identifier_may_be_too_long_for_floating_point(name, spelt):
    table = {name: [spelt(2024 * 10**14 + row) for row in ROWS.tolist()], "x": X, "y": Y}
    assert gradfit.fit(table).terms == ("x",)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *[("paid", ROWS), ("year", ROWS), ("id", ROWS // 2), ("id", ROWS + 0.5)],
        *[("NO", ROWS * 3), ("新增账号", ROWS * 300)],
    ],
)
def test_other_numbers_stay(name, values):
    assert gradfit.fit({name: values, "x": X, "y": Y}).terms == (name, "x")


def test_units_that_cannot_be_converted_are_never_categories(tmp_path):
    table = {"fee": ["$100", "€200", "$300"] * 20, "x": X, "y": Y}
    model = gradfit.fit(table)
    assert model.terms == ("x",)
    assert any("€" in note for note in model.notes)
    model.save(tmp_path / "model.json")
    assert "200" not in " ".join(gradfit.load(tmp_path / "model.json").notes)
    for options in ({"features": "fee"}, {"formula": "y ~ x:fee"}, {"target": "fee"}):
        with pytest.raises(DataError, match="€"):
            gradfit.fit(table, **options)


def test_a_model_remembers_units(tmp_path):
    table = {"area": ["50平米", "70平米", "95平米"], "price": ["100万", "160万", "220万"]}
    gradfit.fit(table).save(tmp_path / "model.json")
    assert gradfit.load(tmp_path / "model.json").design.units == {"area": "平米", "price": "万"}


@pytest.mark.parametrize("n_rows", [2500, 9000])
def test_distinct_text_in_a_large_table_is_never_surveyed(n_rows, tmp_path, monkeypatch):
    monkeypatch.setattr(unusable, "MOST_LEVELS", 4000)
    monkeypatch.delattr(levels.LevelCounts, "of")
    rows = np.arange(n_rows)
    table = pd.DataFrame({"review": [f"text {i}" for i in rows], "x": rows % 7, "y": rows % 5})
    table.to_csv(tmp_path / "rows.csv", index=False)
    for data in (table, tmp_path / "rows.csv"):
        model = gradfit.fit(data)
        assert model.terms == ("x",)
        assert "mostly distinct" in model.notes[0]


def test_a_category_whose_first_rows_all_differ_stays():
    rows = np.arange(7500)
    table = {"firm": [f"f{i % 2500}" for i in rows], "y": np.sin(rows)}
    assert len(gradfit.fit(table, l2=1).terms) == 2499


@pytest.mark.parametrize(("formula", "helps"), [("y ~ code", True), ("y ~ log(code)", False)])
def test_an_error_suggests_categorical_only_where_it_would_help(formula, helps):
    table = {"code": ["1", "2"] * 29 + ["3", "other"], "y": Y}
    with pytest.raises(DataError, match="other") as caught:
        gradfit.fit(table, formula=formula)
    assert ("categorical" in str(caught.value)) == helps
