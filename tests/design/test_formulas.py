"""Formulas, interactions and baselines, against statsmodels on a made-up table."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import gradfit
from gradfit import DataError, DataWarning
from gradfit.inputs import expressions


def made_up(n_rows=400, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({name: rng.uniform(1, 5, n_rows) for name in ("x", "z", "w")})
    table["a"] = rng.choice(["east", "north", "west"], n_rows)
    table["b"] = rng.choice(["new", "old"], n_rows)
    table["k"] = rng.choice([2, 9, 10], n_rows)
    return table.assign(y=table["x"] * (table["a"] == "north") + rng.normal(9, 1, n_rows))


TABLE = made_up()


def terms(formula, **options):
    return gradfit.fit(TABLE, formula=formula, **options).terms


def random_formula(rng):
    variables = ["x", "z", "a", "b", "C(k)", "C(w > 3)", "I(x / w)"]

    def part(depth):
        if depth == 0 or rng.random() < 0.2:
            return rng.choice(variables)
        if rng.random() < 0.15:
            return f"({part(0)} + {part(0)} + {part(0)})^2"
        return f"({part(depth - 1)} {rng.choice([*'+*::'])} {part(depth - 1)})"

    ending = rng.choice(["", "", " - 1", " + 0", " - a", " - x:b"])
    return f"y ~ {part(2)} + {part(1)}{ending}"


@pytest.mark.parametrize("seed", range(40))
def test_random_formulas_agree_with_statsmodels(seed):
    formula = random_formula(np.random.default_rng(seed))
    theirs = smf.ols(formula.replace("^", "**"), TABLE).fit()
    model = gradfit.fit(TABLE, formula=formula)
    assert_allclose(model.predict(TABLE), theirs.fittedvalues, rtol=1e-8, err_msg=formula)
    assert model.inference.df == theirs.df_resid
    assert len(model.terms) + model.design.intercept == len(TABLE) - theirs.df_resid


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("y ~ b * x", "b[old] x b[old]:x"),
        ("y ~ x:b + z", "z x:b[new] x:b[old]"),
        ("y ~ b + -1 + a", "b[new] b[old] a[north] a[west]"),
        ("y ~ b + b:a", "b[old] b[new]:a[north] b[old]:a[north] b[new]:a[west] b[old]:a[west]"),
        ("y ~ b:C(x>3)", "b[old]:C(x>3)[False] b[new]:C(x>3)[True] b[old]:C(x>3)[True]"),
        ("y ~ k + C(k):x - 1", "k C(k)[2]:x C(k)[9]:x C(k)[10]:x"),
        ("y ~ . - a - w - k", "x z b[old]"),
        ("y ~ (x + z + w)^2 - z:x", "x z w x:w z:w"),
        ("y ~ x + X + I(x) + x:x + log(z) + log( z )", "x log(z)"),
        ("y ~ (x>3) + I(a=='west')", "(x>3) I(a=='west')"),
        ("y ～ x＋C（b）", "x C(b)[old]"),
    ],
)
def test_terms_are_named_and_ordered(formula, expected):
    assert terms(formula) == tuple(expected.split())


def test_coefficients_and_errors_are_those_of_treatment_contrasts():
    theirs = smf.ols("y ~ C(a, Treatment('west')) * x", TABLE).fit()
    model = gradfit.fit(TABLE, formula="y ~ a * x", baseline={"A": "West"})
    assert model.terms == ("a[east]", "a[north]", "x", "a[east]:x", "a[north]:x")
    assert model.design.baselines == {"a": "west"}
    assert_allclose(model.theta, theirs.params, rtol=1e-9)
    assert_allclose(model.theta_stderr, theirs.bse, rtol=1e-9)


@pytest.mark.parametrize("name", ["k", "C(k)"])
def test_a_baseline_may_be_a_number(name):
    assert terms("y ~ C(k)", baseline={name: 10}) == ("C(k)[2]", "C(k)[9]")


@pytest.mark.parametrize(
    "options", [{"formula": "y ~ C(k)"}, {"features": "k", "categorical": "k"}]
)
@pytest.mark.filterwarnings("ignore::gradfit.DataWarning")
def test_a_category_of_numbers_can_be_compared_in_where(options):
    model = gradfit.fit(TABLE, where="k > 2", **options)
    assert (len(model.terms), model.n_rows) == (1, (TABLE["k"] > 2).sum())
    with pytest.raises(DataError, match="compared by size"):
        gradfit.fit(TABLE, where="a > 2", **options)


def test_names_need_no_backticks_unless_they_hold_an_operator():
    names = {"x": "Lot.Area", "z": "收入(亿元)", "w": "lot size", "k": "a-b", "y": "sale price"}
    formula = "log(sale price) ~ Lot.Area + 收入(亿元):lot size + `a-b`"
    model = gradfit.fit(TABLE.rename(columns=names), formula=formula)
    assert model.terms == ("Lot.Area", "a-b", "收入(亿元):lot size")
    assert_allclose(model.theta, smf.ols("np.log(y) ~ x + k + z:w", TABLE).fit().params)


def test_a_product_in_features_may_have_categories():
    model = gradfit.fit(TABLE, features=["b*x*z", "x*z", "a*b"])
    assert model.terms[:2] == ("b[old]:x:z", "x*z")
    theirs = smf.ols("y ~ b:x:z + x:z + a:b", TABLE).fit()
    assert_allclose(model.predict(TABLE), theirs.fittedvalues)
    assert len(model.theta) == len(theirs.params)


@pytest.mark.parametrize(
    ("options", "words"),
    [({"features": "x + z + w"}, "formula"), ({"formula": "y ~ x^2"}, "I(x^2)")],
)
def test_a_note_says_what_may_have_been_meant(options, words):
    model = gradfit.fit(TABLE, **options)
    assert len(model.terms) == 1
    assert any(words in note for note in model.notes)


def test_interactions_work_with_powers_weights_and_filling():
    table = TABLE.assign(z=TABLE["z"].mask(TABLE.index < 9))
    model = gradfit.fit(table, formula="y ~ x + b:z + x:b", degree=2, missing="mean", weights="w")
    filled = table.fillna(np.average(TABLE["z"][9:], weights=TABLE["w"][9:]))
    theirs = smf.wls("y ~ x + I(x**2) + b:z + x:b", filled, weights=filled["w"]).fit()
    assert_allclose(model.predict(filled), theirs.fittedvalues)
    assert_allclose(model.coef[:2], theirs.params[["x", "I(x ** 2)"]])


def test_a_category_of_a_missing_number_leaves_the_row_out():
    table = TABLE.assign(w=TABLE["w"].mask(TABLE.index < 9))
    with pytest.warns(DataWarning, match='9 in "w"'):
        model = gradfit.fit(table, formula="y ~ C(w > 3)")
    with pytest.warns(DataWarning):
        assert np.isnan(model.predict(table)).sum() == 9


def test_a_combination_that_no_row_has_gets_no_term_and_no_prediction(tmp_path):
    table = TABLE[(TABLE["a"] != "west") | (TABLE["b"] != "old")]
    gradfit.fit(table, formula="y ~ a * b").save(tmp_path / "model.json")
    model = gradfit.load(tmp_path / "model.json")
    assert model.terms == ("a[north]", "a[west]", "b[old]", "a[north]:b[old]")
    assert np.isfinite(model.stderr).all()
    with pytest.warns(DataWarning):
        found = model.predict({"a": ["west", "west"], "b": ["new", "old"]})
    assert_allclose(found, [table["y"][table["a"] == "west"].mean(), np.nan])


def test_an_interaction_with_no_combination_of_its_own_is_left_out():
    table = {"a": [*"ppqq"] * 3, "b": [*"uvuu"] * 3, "y": TABLE["y"][:12]}
    model = gradfit.fit(table, formula="y ~ a * b")
    assert model.design.features == ("a", "b")
    assert [note for note in model.notes if "a:b" in note] == [
        'Left out "a:b": in these rows, the other features cover it.'
    ]


def test_a_large_interaction_stays_sparse():
    rng = np.random.default_rng(0)
    table = made_up(3000).assign(g=rng.integers(0, 15, 3000), h=rng.integers(0, 12, 3000))
    model = gradfit.fit(table, formula="y ~ C(g) * C(h)")
    assert (model.design.sparse, model.design.entries_per_row) == (True, 3)
    assert_allclose(model.predict(table), table.groupby(["g", "h"])["y"].transform("mean"))


def test_too_many_terms_are_refused_before_any_is_built():
    rng = np.random.default_rng(0)
    table = {f"c{j}": rng.integers(0, 900, 2000) for j in range(40)} | {"y": rng.random(2000)}
    for formula in ("y ~ .^40", "y ~ .^3", "y ~ " + "*".join(list(table)[:-1])):
        with pytest.raises(DataError, match="too many interactions"):
            gradfit.fit(table, formula=formula)
    with pytest.raises(DataError, match=r"would have [\d,]{19,} terms"):
        gradfit.fit(table, formula="y ~ C(c0):C(c1):C(c2):C(c3):C(c4):C(c5):C(c6):C(c7)")


def test_a_dot_leaves_out_what_the_default_does():
    table = TABLE[["x", "b", "y"]].assign(name=[f"n{i}" for i in TABLE.index], town="one", gap=None)
    assert gradfit.fit(table, formula="y ~ .^2").terms == ("x", "b[old]", "x:b[old]")


def test_absorbed_factors_are_parsed():
    formula = expressions.parse_formula("x | a + b:k", list(TABLE), [])
    assert (formula.features, formula.absorbed) == ([("x",)], [("a",), ("b", "k")])
    assert list(formula.variables) == ["x"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formula": "x + z"}, "one ~"),
        ({"formula": "y ~ x - x"}, "no feature"),
        ({"formula": "y ~ 1", "l2": 1}, "intercept alone"),
        ({"formula": "y ~ "}, "Cannot read"),
        ({"formula": "y ~ x / / z"}, r"inside I\("),
        ({"formula": "y ~ x^1.5"}, "whole number"),
        ({"formula": "y ~ x > z - 1"}, "needs brackets"),
        ({"formula": "y ~ xx"}, 'Did you mean "x"'),
        ({"formula": "y ~ y:x"}, "cannot be part of a feature"),
        ({"formula": "y ~ I(a * x)"}, "category"),
        ({"formula": "y ~ C(x > 9)"}, "only one level"),
        ({"formula": "y ~ I(__import__('os').getpid())"}, "__import__"),
        ({"formula": "y ~ x", "target": "y"}, "given twice"),
        ({"formula": "y ~ x", "features": "x"}, "only one"),
        ({"formula": "y ~ 1 + x", "fit_intercept": False}, "Choose one"),
        ({"features": "x + a"}, "use formula"),
        ({"features": "a*x+z"}, "category"),
        ({"baseline": {"a": "south"}}, 'levels are "east", "north" and "west"'),
        ({"baseline": {"k": 2}}, "mark it categorical"),
        ({"baseline": {"aa": 2}}, "no column"),
        ({"formula": "y ~ 0 + a", "baseline": {"a": "west"}}, "no effect"),
    ],
)
def test_what_cannot_be_meant_is_refused(options, message):
    with pytest.raises(DataError, match=message):
        gradfit.fit(TABLE, **options)


PIECES = [
    *"xzabk01.()()++-*:^|~`',=<>![/\\\n\0é",
    *["C(", "I(", "log(", " and ", " not ", " in ", "==", "%in%", "'west'", "2", "1e999", "９"],
]


@pytest.mark.parametrize("option", ["formula", "where"])
def test_fuzzed_text_ends_in_a_model_or_a_data_error(option):
    rng, table, n_fitted = np.random.default_rng(0), dict(TABLE[:40]), 0
    table = {name: column.to_numpy() for name, column in table.items()}
    good = ["x*a + C(k):I(z/2)", "(x+b)^2-1"]
    good = good if option == "formula" else ["x > 2 and a != 'west'", "not k in (2, 9) | z < 3"]
    texts = [start * 3000 + "x" + ")" * 3000 for start in ("(", "I(", "C(", "-(", "not (")]
    texts += ["x" + f"{sign}x" * 3000 for sign in "+:*^<|"]
    for _ in range(400):
        text = list(rng.choice(good))
        for at in rng.integers(0, len(text), rng.integers(1, 3)):
            text[at] = rng.choice(PIECES) + text[at] * rng.integers(2)
        texts.append("".join(text))
    for text in texts:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", DataWarning)
                model = gradfit.fit(table, **{option: "y ~ " * (option == "formula") + text})
        except DataError:
            continue
        assert np.isfinite(model.theta).all()
        n_fitted += 1
    assert n_fitted > 10


def test_a_model_knows_the_range_of_the_columns_behind_its_terms(tmp_path):
    gradfit.fit(TABLE, formula="y ~ log(x) + z:b + w").save(tmp_path / "model.json")
    ranges = gradfit.load(tmp_path / "model.json").design.ranges
    assert list(ranges) == ["x", "z"]
    assert_allclose(ranges["x"], TABLE["x"].agg(["min", "mean", "max"]))


@pytest.mark.parametrize(
    ("nested", "spelt_out"),
    [
        ("a / x", "a + a:x"),
        ("(a + b) / x", "a + b + a:b:x"),
        ("a / (x + z)", "a + a:x + a:z"),
        ("a / b / x", "a + a:b + a:b:x"),
        ("a + x %in% a", "a + x:a"),
    ],
)
def test_nesting_means_what_it_does_in_r(nested, spelt_out):
    first, second = (gradfit.fit(TABLE, formula=f"y ~ {each}") for each in (nested, spelt_out))
    assert first.terms == second.terms


def test_an_interaction_is_tested_whichever_variable_is_named_first():
    model = gradfit.fit(TABLE, formula="y ~ a * x")
    assert model.test("x : a").f_value == model.test("a:x").f_value


def test_an_intercept_alone_is_the_mean_or_the_quantile(tmp_path):
    y = np.random.default_rng(0).lognormal(size=41)
    table = {"group": np.arange(41) % 4, "y": y}
    gradfit.fit(table, formula="y ~ 1").save(tmp_path / "model.json")
    model = gradfit.load(tmp_path / "model.json")
    assert_allclose(model.predict(table), np.full(41, y.mean()))
    assert_allclose(model.coefficients()["stderr"], [y.std(ddof=1) / 41**0.5])
    assert_allclose(model.explain(table)["base"], y.mean())
    assert_allclose(gradfit.fit(table, formula="y ~ 1", loss="quantile").theta, [np.median(y)])
    assert y.min() < gradfit.fit(table, formula="y ~ 1", loss="huber").intercept < y.mean()
    means = [y[group::4].mean() for group in range(4)]
    assert_allclose(gradfit.fit(table, formula="y ~ 1 | group").predict(table)[:4], means)
