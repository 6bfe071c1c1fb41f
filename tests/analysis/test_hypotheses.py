"""Wald tests and the analysis of variance, against statsmodels and against nested fits."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import gradfit

_rng = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "area": _rng.uniform(40, 160, 150),
        "age": _rng.uniform(0, 50, 150),
        "year": _rng.integers(1990, 2020, 150),
        "district": _rng.choice(["centre", "north-east", "south"], 150),
        "kind": _rng.choice(["flat", "house"], 150),
        "street": _rng.integers(0, 40, 150),
    }
)
TABLE["price"] = 2 * TABLE["area"] - TABLE["age"] + TABLE["area"] * _rng.normal(size=150)
PLAIN = "price ~ area + age + district"


def nested_f(table, small, large):
    """From the fitted values alone, so that it also holds where columns are redundant."""
    small, large = (smf.ols(formula, table).fit() for formula in (small, large))
    return large.compare_f_test(small)[::2]


@pytest.mark.parametrize(
    ("ours", "weights", "values"),
    [
        (["area = 2", "age = -1"], [[0, 0, 0, 1, 0], [0, 0, 0, 0, 1]], [2, -1]),
        (["area = 2, AGE == -1"], [[0, 0, 0, 1, 0], [0, 0, 0, 0, 1]], [2, -1]),
        (["(area + 3*`age`) / 2 = 1e-1 - area"], [[0, 0, 0, 1.5, 1.5]], [0.1]),
        (["district[north-east]-district[south]"], [[0, 1, -1, 0, 0]], [0]),
        (["intercept ＝ −5"], [[1, 0, 0, 0, 0]], [-5]),
        (["area = age = 0", "area + age = 0"], [[0, 0, 0, 1, 0], [0, 0, 0, 0, 1]], [0, 0]),
        (["district"], [[0, 1, 0, 0, 0], [0, 0, 1, 0, 0]], [0, 0]),
        (
            ["district = 0", "age = 1"],
            [[0, 1, 0, 0, 0], [0, 0, 1, 0, 0], [0, 0, 0, 0, 1]],
            [0, 0, 1],
        ),
    ],
)
@pytest.mark.parametrize("clustered", [False, True])
def test_a_wald_test(ours, weights, values, clustered, tmp_path):
    settings = {"cov_type": "cluster", "cov_kwds": {"groups": TABLE["street"]}} if clustered else {}
    peer = smf.ols(PLAIN, TABLE).fit(use_t=True, **settings).f_test((weights, values))
    model = gradfit.fit(TABLE, formula=PLAIN, cluster="street" if clustered else None)
    model.save(tmp_path / "model.json")
    found = gradfit.load(tmp_path / "model.json").test(*ours)
    assert_allclose([found.f_value, found.p_value], [peer.fvalue, peer.pvalue], rtol=1e-8)
    assert found.df == (peer.df_num, peer.df_denom)


@pytest.mark.parametrize(
    ("hypotheses", "words"),
    [
        ([], "as text"),
        (["aera = 0"], '"area"'),
        (["area * age = 1"], "not linear"),
        (["area / 0 = 1"], "divides by zero"),
        (["area = area"], "says nothing"),
        (["area = 1", "2 * area = 3"], "contradict"),
        (["district[centre] = district[south]"], "baseline"),
        (["area > 0"], "Cannot read"),
        (["(" * 500 + "area"], "Cannot read"),
    ],
)
def test_a_bad_hypothesis_is_explained(hypotheses, words):
    with pytest.raises(gradfit.DataError, match=words):
        gradfit.fit(TABLE, formula=PLAIN).test(*hypotheses)


def test_a_term_whose_name_holds_signs_is_read_whole():
    model = gradfit.fit(TABLE, target="price", features=["area", "age", "area*age"])
    assert_allclose(model.test("2 * area*age = 0").f_value, model.t_values[3] ** 2)


@pytest.mark.parametrize("robust", [None, "hc3"])
@pytest.mark.parametrize("formula", [PLAIN, "price ~ district * kind * area + age"])
def test_anova_is_of_type_two(formula, robust):
    peer = sm.stats.anova_lm(smf.ols(formula, TABLE).fit(), typ=2, robust=robust)
    found = gradfit.fit(TABLE, formula=formula, covariance=robust).anova()
    for ours, theirs in (("df", "df"), ("f", "F"), ("p", "PR(>F)")):
        assert_allclose(found[ours], peer.loc[list(found["term"]), theirs], rtol=1e-7)


def test_a_polynomial_in_years_is_tested_whole_and_precisely():
    model = gradfit.fit(TABLE, target="price", features=["year", "district"], degree=5)
    powers = " + ".join(f"I(((year - 2005) / 15) ** {power})" for power in range(1, 6))
    found = model.test("year")
    expected = nested_f(TABLE, "price ~ district", f"price ~ district + {powers}")
    assert_allclose([found.f_value, found.df[0]], expected, rtol=1e-9)
    assert_allclose(model.test("year = 0").f_value, model.t_values[1] ** 2)
    assert_allclose(model.test("year^5").f_value, model.t_values[5] ** 2)


@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
def test_with_redundant_columns_only_what_the_data_settle_is_tested():
    table = TABLE.assign(estate=TABLE["district"] + TABLE["kind"], total=TABLE.area + TABLE.age)
    model = gradfit.fit(table.assign(one=1), formula="price ~ district + estate + one + area")
    found = model.anova()
    expected = nested_f(table, "price ~ district + area", "price ~ estate + area")
    assert list(found["df"]) == [0, 3, 0, 1]
    assert np.isnan(found["f"][[0, 2]]).all()
    assert_allclose(found["f"][1], expected[0])
    model = gradfit.fit(table, formula="price ~ area + age + total")
    plain = gradfit.fit(table, formula="price ~ area + age")
    assert_allclose(model.test("area + total = 2").f_value, plain.test("area = 2").f_value)
    assert np.isnan(model.cov[1:]).all()
    assert np.isfinite(model.cov[0, 0])
    for hypothesis in ("area", "area = 2"):
        with pytest.raises(gradfit.DataError, match="cannot be tested"):
            model.test(hypothesis)


def test_the_coefficients_and_tests_of_a_short_descent_are_the_optimums():
    short, whole = (
        gradfit.fit(TABLE, formula=PLAIN, **how) for how in ({"max_iter": 1, "method": "batch"}, {})
    )
    found, expected = short.coefficients(0.9), whole.coefficients(0.9)
    assert expected.columns == ["term", "coef", "stderr", "t", "p", "lower", "upper"]
    assert_allclose(found["coef"], short.theta)
    assert_allclose(found["exact"], expected["coef"])
    assert_allclose(found["upper"], expected["upper"])
    assert_allclose(short.anova()["f"], whole.anova()["f"])


def test_a_penalised_model_has_coefficients_and_no_tests():
    model = gradfit.fit(TABLE, formula=PLAIN, l2=0.1)
    assert model.cov is None
    assert np.isnan(model.coefficients()["p"]).all()
    with pytest.raises(gradfit.DataError, match="no standard errors"):
        model.anova()
