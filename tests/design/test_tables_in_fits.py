"""From a table's columns to a model: categories, dates, gaps, terms, and predicting by name."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from oracles import HOUSES, exact_fit, made_up

import gradfit
from gradfit import DataError, DataWarning
from gradfit.design import levels, saved_design
from gradfit.inputs import expressions

FRAME = pd.read_csv(HOUSES)


@pytest.mark.parametrize(
    "source",
    [
        lambda: HOUSES,
        lambda: FRAME,
        lambda: pl.read_csv(HOUSES),
        lambda: pa.table(FRAME),
        lambda: FRAME.to_dict("list"),
    ],
)
def test_every_source_gives_the_formulas_fit(source):
    peer = smf.ols("price ~ area + rooms + age + district", FRAME).fit()
    model = gradfit.fit(source())
    order = [0, 3, 4, 5, 1, 2]
    assert model.terms == ("area", "rooms", "age", "district[north]", "district[south]")
    assert_allclose(model.theta, peer.params.iloc[order], rtol=1e-10)
    assert_allclose(model.theta_stderr, peer.bse.iloc[order], rtol=1e-10)
    assert_allclose(model.predict(source()), peer.fittedvalues, rtol=1e-10)


@pytest.mark.parametrize("columns", [["area", "age"], ["area", "district"]])
def test_a_frame_beside_y_and_weights(columns):
    weights = np.linspace(1, 2, len(FRAME))
    model = gradfit.fit(FRAME[columns], FRAME["price"], weights=weights)
    same = gradfit.fit(FRAME.assign(w=weights), target="price", features=columns, weights="w")
    assert (model.target, model.terms) == ("price", same.terms)
    assert_allclose(model.theta, same.theta, rtol=1e-12)
    assert_allclose(model.predict(FRAME[columns[::-1]]), same.predict(FRAME), rtol=1e-12)


def test_terms_and_a_log_target_come_back_as_prices():
    peer = smf.ols("np.log(price) ~ np.log(area) + area:rooms + I(age**2/2)", FRAME).fit()
    model = gradfit.fit(
        HOUSES, target="log(Price)", features=["log(area)", "area*rooms", "age^2/2"]
    )
    assert_allclose(model.theta, peer.params, rtol=1e-9)
    assert_allclose(
        model.interval(FRAME), np.exp(peer.get_prediction().conf_int(obs=True)), rtol=1e-9
    )
    assert any("medians" in note for note in model.notes)
    with pytest.warns(DataWarning, match="undefined"):
        assert np.isnan(model.predict({"area": [0], "rooms": [1], "age": [1]})).all()


@pytest.mark.parametrize(
    ("text", "parsed"),
    [
        ("a*b", "a*b"),
        ("`a*b`*a", ("multiply", "a*b", "a")),
        ("log(lot size)", ("log", "lot size")),
        ("ｘ１+x1", ("add", "ｘ１", "x1")),
        ("面积×1e3", ("multiply", "面积", 1000.0)),
        ("-class", ("negative", "class")),
    ],
)
def test_a_name_that_is_a_column_is_that_column(text, parsed):
    assert (
        expressions.parse(text, ["a", "b", "a*b", "lot size", "ｘ１", "x1", "面积", "class"])
        == parsed
    )


@pytest.mark.parametrize(
    "text",
    [
        "a.real", "__import__('os')", "a[0]", "(lambda: a)()", "log(a, 2)", "a if a else a", "2*3",
        "a*2 # b", "a*1j", "log(" * 40 + "a" + ")" * 40, "(" * 40 + "a" + ")" * 40,
        "a+" * 600 + "a", "a*\0", "a*" + "9" * 400,
    ],
)  # fmt: skip
def test_a_term_is_never_code(text):
    with pytest.raises(DataError):
        expressions.parse(text, ["a"])


def test_fuzzed_terms_parse_or_are_refused():
    rng = np.random.default_rng(0)
    pieces = [
        "a",
        "`b c`",
        "log",
        "(",
        ")",
        *"+-*/^.,`'[] \n\\#_:é²",
        "1",
        "1e999",
        "0x1",
        "v0",
        "**",
    ]
    columns, n_parsed = {"a": np.arange(3), "b c": np.ones(3)}, 0
    for _ in range(5000):
        try:
            term = expressions.parse("".join(rng.choice(pieces, rng.integers(0, 7))), columns)
        except DataError:
            continue
        with np.errstate(all="ignore"):
            assert expressions.evaluate(term, columns).shape == (3,)
        n_parsed += 1
    assert n_parsed > 20


def test_levels_match_whatever_their_case_and_blanks_are_never_the_baseline():
    zone = ["West", "west ", "NA", "", "WEST", "West", "zone", "zone", "NA", ""]
    model = gradfit.fit({"zone": zone, "y": [1, 1, 5, 7, 1, 1, 3, 3, 5, 7]})
    assert model.terms == ("zone[zone]", "zone[]", "zone[NA]")
    assert_allclose(model.predict({"zone": [" wEsT", None, "na"]}), [1, 7, 5])


def test_numbers_as_categories_are_sorted_by_value():
    model = gradfit.fit({"n": [10, 2, 9, 10, 2, 9.0], "y": [3, 1, 2, 3, 1, 2]}, categorical="n")
    assert model.terms == ("n[9]", "n[10]")
    assert_allclose(model.predict([[10.0], [2]]), [3, 1])


def test_without_an_intercept_the_first_category_keeps_every_level():
    model = gradfit.fit(FRAME, features=["district"], fit_intercept=False)
    assert_allclose(model.coef, FRAME.groupby("district")["price"].mean())


def test_a_level_only_in_rows_left_out_is_no_level():
    table = {"x": [None, 1, 2, 3, 5, 4], "g": list("abbccb"), "y": [1, 2, 3, 5, 4, 1]}
    with pytest.warns(DataWarning, match='1 of 6 rows.*1 in "x"'):
        assert gradfit.fit(table).terms == ("x", "g[c]")


def test_identifiers_are_left_out_but_too_many_levels_are_refused(monkeypatch):
    monkeypatch.setattr(levels, "_MOST_SPELLINGS", 2000)
    monkeypatch.setattr("gradfit.design.choosing.categories.MOST_LEVELS", 1000)
    rows = np.arange(150_000)
    table = {"x": rows % 7, "y": rows % 5}
    model = gradfit.fit({"id": "k" + rows.astype(str).astype(object), **table})
    assert model.terms == ("x",)
    assert '"id"' in model.notes[0]
    with pytest.raises(DataError, match="more than 1,000 levels"):
        gradfit.fit({"shop": "k" + (rows % 30_000).astype(str).astype(object), **table})


def test_what_the_reader_assumed_reaches_the_notes(tmp_path):
    (tmp_path / "rows.tsv").write_text("a\tb\tremark\n1.234\t1\t\n2.234\t3\t\n5.100\t4\t\n")
    model = gradfit.fit(tmp_path / "rows.tsv")
    assert (model.target, model.terms) == ("b", ("a",))
    assert "decimal point" in model.notes[0]
    assert '"remark"' in model.notes[1]


def test_a_row_that_numbers_the_columns_is_skipped(tmp_path):
    text = "地区,收入,支出\n栏次,1,2\n东,10,25\n南,20,45\n西,35,75\n北,40,85\n"
    (tmp_path / "rows.csv").write_text(text, "utf-8")
    model = gradfit.fit(tmp_path / "rows.csv")
    assert_allclose(model.theta, [5, 2])
    assert "栏次" in model.notes[0]


def test_dates_are_days_and_keep_their_order_for_new_rows():
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(9 * k) for k in range(8)]
    model = gradfit.fit({"day": [f"{day:%d/%m/%Y}" for day in days], "y": range(0, 72, 9)})
    assert_allclose(model.theta, [-19723, 1])
    assert_allclose(model.predict({"day": ["01/02/2024"]}), [31])


@pytest.mark.usefixtures("either_kernel", "small_parts")
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array, np.ma.masked_invalid])
def test_gaps_in_a_matrix(form):
    X, y = made_up(100, 2)
    X[70, 0], y[90] = np.nan, np.nan
    kept = ~np.isin(np.arange(100), [70, 90])
    with pytest.warns(DataWarning, match="2 of 100") as caught:
        model = gradfit.fit(form(X), y)
    assert len(caught) == 1
    assert_allclose(model.theta, exact_fit(X[kept], y[kept]), rtol=1e-12)
    with pytest.warns(DataWarning, match="1 of 100"):
        filled = gradfit.fit(form(X), y, missing="mean")
    with pytest.raises(DataError, match=r'"x1".*row 71'):
        gradfit.fit(form(X[:80]), y[:80], missing="error")
    X[70, 0], kept[70] = X[kept, 0].mean(), True
    assert_allclose(filled.theta, exact_fit(X[kept], y[kept]), rtol=1e-11)


def test_a_weight_of_zero_leaves_the_row_out_altogether():
    X, y = made_up(20, 2)
    X[0] = np.nan, 1e30
    with pytest.warns(DataWarning, match="weight of zero"):
        model = gradfit.fit(X, y, weights=np.arange(20) > 0)
    assert_allclose(model.stderr, gradfit.fit(X[1:], y[1:]).stderr, rtol=1e-12)


def test_predict_keeps_every_row():
    model = gradfit.fit(HOUSES, features=["area", "district"])
    new = {"District": ["north", "moon", "south"], "AREA": [80, 80, None], "other": ["x", 1, 2]}
    with pytest.warns(DataWarning, match="2 of 3 rows"):
        bounds = model.interval(new)
    assert np.isnan(bounds).tolist() == [[False] * 2, [True] * 2, [True] * 2]
    assert model.predict(FRAME[:0]).shape == (0,)
    assert model.predict([[80, "north"]]) == pytest.approx(bounds[0].mean())


@pytest.mark.parametrize("line", ["85,3,12,north", "85,3,12,north,1", "85,north"])
def test_a_file_without_a_header_goes_by_position(line, tmp_path):
    model = gradfit.fit(HOUSES, features=["area", "district"])
    (tmp_path / "new.csv").write_text(line + "\n")
    assert_allclose(model.predict(tmp_path / "new.csv"), model.predict([[85, "north"]]))


X, Y = [1.0, 2, 3, 4], [2.0, 4, 5, 9]


@pytest.mark.parametrize(
    ("data", "y", "options", "message"),
    [
        ([1], [2], {}, "at least 2 rows"),
        ([], [], {}, "at least 2 rows"),
        (X, Y[:3], {}, "lengths differ"),
        (X, None, {}, "no target"),
        ([[1, 2], [3]], [1, 2], {}, "unequal length"),
        ([1, 2, "3x", 4], Y, {}, "3x"),
        (X, [1, 2, "a", 4], {}, "row 3"),
        ([1, 2, np.inf, 4], Y, {}, "infinity in row 3"),
        (X, [1, 2, -np.inf, 4], {}, "infinity in row 3"),
        ([1j, 2, 3, 4], Y, {}, "complex"),
        (X, np.array(Y) * 1j, {}, "numbers"),
        (X, Y, {"weights": [1, -1, 1, 1]}, "weight in row 2"),
        (X, Y, {"weights": [1, np.inf, 1, 1]}, "weight in row 2"),
        (X, Y, {"weights": [1, np.nan, 1, 1]}, "weight in row 2"),
        (X, Y, {"learning_rate": -1}, "positive"),
        (X, Y, {"learning_rat": 1}, "Did you mean learning_rate"),
        (X, Y, {"degree": 21}, "1 to 20"),
        (X, Y, {"max_iter": 2.5}, "whole number"),
        (X, Y, {"initial": [1, 2, 3]}, "2 numbers"),
        (X, Y, {"method": "conjugate", "learning_rate": 0.1}, "no effect"),
        (X, Y, {"shuffle": False}, "no effect"),
        (X, Y, {"encoding": "gbk"}, "this is a matrix"),
        ("absent.csv", None, {"loss": "huber", "quantile": 0.3}, "no effect"),
        ("absent.csv", None, {"method": "stochastic", "positive": True}, "proximal"),
        ("absent.csv", None, {}, "absent.csv"),
        (HOUSES, None, {"target": "prise"}, 'Did you mean "price"'),
        (HOUSES, None, {"target": "district"}, "not numbers"),
        (HOUSES, None, {"features": ["price"]}, "cannot be part of a feature"),
        (HOUSES, None, {"features": ["log(district)"]}, "category"),
        (HOUSES, None, {"features": ["log(age-20)"]}, r"no finite value in line \d"),
        (np.array(X) * 1e-90, Y, {"degree": 4}, "Change its unit"),
        ({"a": X, "a^2": X[::-1], "y": Y}, None, {"degree": 2}, "both be named"),
        ({"x": [], "y": []}, None, {}, "at least 2 rows"),
        ({"y": Y}, None, {}, "No column is left"),
        ({"x": [1, None, None, None], "y": Y}, None, {}, '3 in "x"'),
    ],
)
def test_bad_input_gets_a_clear_error(data, y, options, message):
    with pytest.raises(DataError, match=message):
        gradfit.fit(data, y, **options)


def test_a_design_of_format_1_fills_no_gaps_in_new_rows():
    saved = saved_design.DESIGN.encode(gradfit.fit(HOUSES, missing="mean").design)
    assert saved_design.DESIGN.decode(saved).fill is not None
    assert saved_design.DESIGN.decode(saved_design.from_format_1(saved)).fill is None


@pytest.mark.parametrize(
    "damage",
    [
        {"interactions": {"district:age": ["district", "nowhere"]}},
        {"interactions": {"district:age": ["age"]}},
        {"levels": {}},
        {"levels": {"district": ["north"], "age": ["1"]}},
        {"unseen_combinations": {"district:age": [3]}},
        {"unseen_combinations": {"district:age": [0, 1, 2]}},
        {"ranges": {"age": [1]}},
        {"powers": {"degree": 9, "centre": [1e200, 0], "unit": [1, 1]}},
    ],
)
def test_a_damaged_design_is_refused(damage):
    saved = saved_design.DESIGN.encode(
        gradfit.fit(HOUSES, formula="price~area+district:age").design
    )
    with pytest.raises(ValueError, match=r"\w"):
        saved_design.DESIGN.decode(saved | damage)
