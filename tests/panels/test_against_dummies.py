"""Absorbing gives the fit on dummies, however the levels are linked."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from panels.made_up import on_dummies, panel

import gradfit
from gradfit.effects import column_effects, preconditioner

KINDS = ["mixed", "disconnected", "nested", "sticky"]
FEATURES = ["x", "z"]


def fit(table, absorb, features=FEATURES, **options):
    return gradfit.fit(table, target="y", features=features, absorb=absorb, **options)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "factors",
    [["firm"], ["firm", "worker"], ["year", "worker", "firm"], ["worker", "firm:year", "year"]],
)
def test_every_figure_is_that_of_the_dummies(kind, factors):
    for seed, weights in enumerate([None, "w", None, "w"]):
        table = panel(seed, kind)
        model, theirs = (
            fit(table, factors, weights=weights),
            on_dummies(table, FEATURES, factors, weights),
        )
        assert model.outcome == "converged"
        assert_allclose(model.coef, theirs.coef, rtol=1e-10)
        assert_allclose(model.predict(table), theirs.fitted, atol=1e-7)
        assert_allclose(model.within_r2, theirs.within_r2, rtol=1e-10)
        df = model.inference.df
        assert df == theirs.df if len(factors) <= 2 else theirs.df - 6 <= df <= theirs.df
        assert_allclose(model.stderr, theirs.stderr() * np.sqrt(theirs.df / df), rtol=1e-9)

        w = table["w"] if weights else None
        squares = np.average((table["y"] - theirs.fitted) ** 2, weights=w)
        variance = np.average((table["y"] - np.average(table["y"], weights=w)) ** 2, weights=w)
        assert_allclose(model.r2, 1 - squares / variance, rtol=1e-10)
        costs = model.history.cost
        assert_allclose(costs[[0, -1]], [variance / 2, squares / 2], rtol=1e-9)
        assert (np.diff(costs) <= 1e-13 * costs[0]).all()
        assert model.history.step[-1] == model.n_iter == sum(n for _, n in model.phases)


@pytest.mark.parametrize(
    ("covariance", "theirs", "keywords"),
    [
        ("classical", "nonrobust", None),
        ("robust", "HC1", None),
        ("hc3", "HC3", None),
        ("hac", "HAC", {"maxlags": 3, "use_correction": True}),
    ],
)
def test_covariances_and_criteria_match_statsmodels(covariance, theirs, keywords):
    table, lags = panel(0), keywords and keywords["maxlags"]
    model = fit(table, "firm", weights="w", covariance=covariance, lags=lags)
    wls = smf.wls("y ~ x + z + C(firm)", table, weights=table["w"])
    theirs = wls.fit(cov_type=theirs, cov_kwds=keywords, use_t=True)
    assert_allclose(model.stderr, theirs.bse[FEATURES], rtol=1e-8)
    assert_allclose(model.p_values[1:], theirs.pvalues[FEATURES], rtol=1e-6)
    assert_allclose(model.f_value, theirs.f_test("x = 0, z = 0").fvalue, rtol=1e-8)
    assert_allclose(model.test("x = 2").f_value, theirs.f_test("x = 2").fvalue, rtol=1e-7)
    assert_allclose([model.adj_r2, model.aic], [theirs.rsquared_adj, theirs.aic], rtol=1e-9)


@pytest.mark.parametrize(
    ("cluster", "nested"), [("worker", ["worker"]), ("team", ["worker"]), ("firm", [])]
)
def test_effects_nested_in_the_clusters_are_not_counted(cluster, nested):
    table = panel(1).assign(team=lambda t: t["worker"] // 21)
    model = fit(table, ["year", "worker"], cluster=cluster)
    theirs = on_dummies(table, FEATURES, ["year", "worker"])
    sums = pd.DataFrame(theirs.within * theirs.residuals[:, None]).groupby(table[cluster]).sum()
    df = theirs.df + sum(table[name].nunique() - 1 for name in nested)
    factor = len(sums) / (len(sums) - 1) * (len(table) - 1) / df
    assert_allclose(model.stderr, theirs.stderr(sums.to_numpy(), factor), rtol=1e-8)
    assert not any("intercept" in note for note in model.notes)


def test_two_way_clusters_on_the_absorbed_factors():
    table, factors = panel(0, workers=300, years=8, firms=50), ["worker", "firm"]
    model, theirs = fit(table, factors, cluster=factors), on_dummies(table, FEATURES, factors)
    scores, variances = pd.DataFrame(theirs.within * theirs.residuals[:, None]), []
    for columns in (["worker"], ["firm"], factors):
        sums = scores.groupby([table[name] for name in columns]).sum().to_numpy()
        factor = len(sums) / (len(sums) - 1) * (len(table) - 1) / (len(table) - 3)
        variances.append(theirs.stderr(sums, factor) ** 2)
    assert_allclose(model.stderr**2, variances[0] + variances[1] - variances[2], rtol=1e-8)
    assert not any("negative variance" in note for note in model.notes)


@pytest.fixture(scope="module")
def chain():
    table = panel(2, "sticky", workers=700, years=8, firms=120).query(
        "worker % 2 == 1 or year < 2004"
    )
    return table, on_dummies(table, FEATURES, ["worker", "firm", "year"])


def test_a_sparse_factor_shortens_the_descent_where_few_rows_link_the_levels(chain, monkeypatch):
    table, theirs = chain
    factorised = fit(table, ["worker", "firm", "year"])
    monkeypatch.setattr(preconditioner, "_ENTRIES", -(10**9))
    diagonal = fit(table, ["worker", "firm", "year"])
    assert 2 * dict(factorised.phases)["effects"] < dict(diagonal.phases)["effects"]
    for model in (factorised, diagonal):
        assert_allclose(model.coef, theirs.coef, rtol=1e-11)
        assert_allclose(model.predict(table), theirs.fitted, atol=1e-7)


def test_the_gap_covers_a_descent_that_was_cut_short(chain, monkeypatch):
    table, theirs = chain
    monkeypatch.setattr(column_effects, "_MOST_STEPS", 3)
    with pytest.warns(gradfit.ConvergenceWarning, match="descent on the effects"):
        model = fit(table, ["worker", "firm", "year"])
    y = theirs.within @ theirs.coef + theirs.residuals
    error = np.abs(model.coef - theirs.coef) * theirs.within.std(axis=0) / y.std()
    assert 1e-9 < error.max() <= model.gap
    assert not model.finished
    assert model.stderr is None


@pytest.mark.parametrize("kind", KINDS)
def test_features_that_the_effects_explain_alone_or_together(kind):
    table = panel(3, kind).assign(
        age=lambda t: 0.1 * t["year"] - np.sqrt(t["worker"] + 30) + np.cos(t["firm"]),
        twin=lambda t: 3 * t["z"] + t["age"],
        one=1.0,
    )
    factors = ["worker", "firm", "year"]
    model, plain = fit(table, factors, ["x", "age", "z", "twin", "one"]), fit(table, factors)
    assert np.isnan(model.stderr).tolist() == [False, True, True, True, True]
    assert_allclose([model.coef[0], model.stderr[0]], [plain.coef[0], plain.stderr[0]], rtol=1e-8)
    assert_allclose(model.predict(table), plain.predict(table), atol=1e-6)
    notes = " ".join(model.notes)
    assert 'effects explain "age" completely' in notes
    assert "Redundant columns: twin = 3·z + absorbed effects." in notes
    assert 'coefficient of 0: "one"' in notes


def test_effects_that_dwarf_the_rest_cost_no_digits():
    table = panel(4).round({"x": 0, "y": 0})
    far = table.assign(x=table["x"] + 2.0**40, y=table["y"] + 1e5 * table["worker"])
    factors = ["worker", "firm"]
    assert_allclose(fit(far, factors).coef, on_dummies(table, FEATURES, factors).coef, rtol=1e-9)


def test_three_factors_with_a_redundancy_that_no_pair_shows():
    table = panel(5, workers=200).assign(cohort=lambda t: t["worker"] % 9)
    table["age"], factors = table["year"] - table["cohort"], ["age", "year", "cohort"]
    table["trend"] = 0.3 * table["age"] ** 2 + table["year"]
    model, theirs = fit(table, factors, [*FEATURES, "trend"]), on_dummies(table, FEATURES, factors)
    assert_allclose(model.coef, [*theirs.coef, 0], rtol=1e-10)
    assert (model.outcome, model.inference.df) == ("converged", theirs.df - 1)


def test_terms_categories_and_gaps():
    table = panel(6, workers=150).assign(
        shift=lambda t: "s" + (t.index % 40).astype(str), y=lambda t: t["y"] + 100
    )
    table.loc[::17, "x"] = table.loc[::23, "firm"] = np.nan
    with pytest.warns(gradfit.DataWarning, match="missing label in absorb"):
        model = gradfit.fit(table, formula="log(y) ~ log(x) + shift + z:C(year) | firm + year")
    rows = table.dropna()
    theirs = smf.ols("np.log(y) ~ np.log(x) + shift + z:C(year) + C(firm) + C(year)", rows).fit()
    assert_allclose(model.coef[0], theirs.params["np.log(x)"], rtol=1e-9)
    assert_allclose(model.stderr[0], theirs.bse["np.log(x)"], rtol=1e-8)
    assert_allclose(model.predict(rows), np.exp(theirs.fittedvalues), rtol=1e-9)


def test_the_equation_and_the_effects_add_up_to_the_prediction():
    table = panel(7)
    model = fit(table, ["worker", "firm"], ["x"], degree=3, weights="w")
    total = np.polynomial.polynomial.polyval(table["x"], model.theta)
    for name in ("worker", "firm"):
        effects = table[name].map(model.effects(name).to_pandas().set_index("level")["effect"])
        assert abs(np.average(effects, weights=table["w"])) < 1e-10
        total += effects
    powers = table.assign(x2=(table["x"] - 50) ** 2, x3=(table["x"] - 50) ** 3)
    theirs = on_dummies(powers, ["x", "x2", "x3"], ["worker", "firm"], "w")
    assert_allclose(total, theirs.fitted, atol=1e-7)


@pytest.mark.parametrize(
    "options",
    [{"l2": 0.3}, {"l1": 0.2}, {"positive": True}, {"method": "momentum"}, {"max_iter": 1}],
)
def test_penalties_and_methods_work_on_the_rows_less_their_effects(options):
    table = panel(8)
    model = fit(table, "worker", **options)
    left = table[["x", "z", "y"]] - table.groupby("worker")[["x", "z", "y"]].transform("mean")
    plain = gradfit.fit(left, **options)
    assert_allclose([*model.coef, model.cost], [*plain.coef, plain.cost], rtol=1e-8)
    assert_allclose(model.r2, model.score(table).r2, rtol=1e-10)
    assert model.outcome == plain.outcome
