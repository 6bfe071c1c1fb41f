"""Intervals, influence and HC3 with absorbed effects are those of the fit on dummies."""

import json
import pickle

import cloudpickle
import dask
import dask.dataframe
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from panels.made_up import on_dummies, panel
from statsmodels.stats.diagnostic import het_breuschpagan
from statsmodels.stats.stattools import durbin_watson

import gradfit

CASES = [
    ("mixed", ["worker"], None),
    ("mixed", ["year", "worker"], "w"),
    ("disconnected", ["worker", "firm", "year"], None),
    ("nested", ["firm", "worker", "year"], "w"),
]


def fit(table, absorb, **options):
    return gradfit.fit(table, **{"target": "y", "features": ["x", "z"], **options}, absorb=absorb)


def with_dummies(table, factors):
    dummies = pd.get_dummies(table[factors].astype(str)).to_numpy(float)
    return np.c_[table["x"] - 50, 1000 * table["z"] - 50, dummies]


@pytest.mark.parametrize(("kind", "factors", "weights"), CASES)
def test_intervals(kind, factors, weights):
    table = panel(1, kind)
    w = table["w"] if weights else np.ones(len(table))
    X = with_dummies(table, factors)
    # statsmodels can take rounding for a direction of the data, so it gets a basis of full rank.
    basis = np.linalg.svd(X, full_matrices=False)[2][: np.linalg.matrix_rank(X)].T
    theirs = sm.WLS(table["y"], X @ basis, w).fit()
    new = table.assign(x=table["x"][::-1].to_numpy())
    expected = theirs.get_prediction(with_dummies(new, factors) @ basis, weights=w)
    unfinished = fit(table, factors, weights=weights, method="batch", max_iter=1)
    for model in (fit(table, factors, weights=weights), unfinished):
        assert_allclose(model.interval(new), expected.conf_int(obs=True), atol=1e-6)
        assert_allclose(model.interval(new, kind="mean"), expected.conf_int(), atol=1e-6)


@pytest.mark.parametrize(("kind", "factors", "weights"), CASES)
def test_influence_checks_and_hc3(kind, factors, weights):
    table = panel(2, kind)
    roots = np.sqrt(table["w"].to_numpy()) if weights else np.ones(len(table))
    X = with_dummies(table, factors) * roots[:, None]
    basis = np.linalg.svd(X, full_matrices=False)[0][:, : np.linalg.matrix_rank(X)]
    theirs = sm.OLS(table["y"].to_numpy() * roots, basis).fit()
    influence = theirs.get_influence()
    found = fit(table, factors, weights=weights, cluster="worker").diagnose(table, top=20)
    rows = found.rows["row"] - 1
    assert_allclose(found.rows["leverage"], influence.hat_matrix_diag[rows], rtol=1e-7)
    assert_allclose(found.rows["cooks"], influence.cooks_distance[0][rows], rtol=1e-6)
    inner, df = influence.resid_studentized_internal[rows], theirs.df_resid
    assert_allclose(found.rows["studentized"], inner * np.sqrt((df - 1) / (df - inner**2)), 1e-6)
    assert_allclose(found.rows["fitted"], (theirs.fittedvalues / roots)[rows], atol=1e-7)

    within = on_dummies(table, ["x", "z"], factors, weights)
    spread = het_breuschpagan(theirs.resid, sm.add_constant(within.within / roots[:, None]))[0]
    assert_allclose(found.checks["statistic"], [spread, durbin_watson(theirs.resid)], rtol=1e-6)
    scores = within.within * (within.residuals / np.maximum(1 - within.leverage, 1e-6))[:, None]
    hc3 = fit(table, factors, weights=weights, covariance="hc3")
    assert_allclose(hc3.stderr, within.stderr(scores), rtol=1e-6)


def test_a_new_row_is_measured_as_if_it_were_added():
    table, factors = panel(3), ["worker", "year"]
    added = fit(table, factors).diagnose(table, top=len(table)).rows.to_pandas().set_index("row")
    alone = fit(table[1:], factors).diagnose(table[:1]).rows.to_pandas().iloc[0]
    figures = ["studentized", "leverage", "cooks"]
    assert_allclose(alone[figures], added.loc[1, figures], rtol=1e-7)


def test_with_a_penalty_leverage_is_that_of_least_squares():
    table, factors = panel(4), ["worker", "year"]
    rows = fit(table, factors, weights="w", l2=0.1).diagnose(table).rows
    theirs = on_dummies(table, ["x", "z"], factors, "w")
    assert_allclose(rows["leverage"], theirs.leverage[rows["row"] - 1], rtol=1e-7)


def test_what_the_training_rows_leave_open_has_no_finite_interval():
    table = panel(5, "disconnected").assign(height=lambda t: np.sqrt(t["worker"] + 30))
    model = fit(table, ["worker", "firm"], features=["x", "height"])
    plain = fit(table, ["worker", "firm"], features=["x"])
    assert_allclose(model.interval(table), plain.interval(table), atol=1e-6)
    new = table[:3].copy()
    new.loc[0, "height"] += 0.001
    new.loc[1, "firm"] = (new.loc[1, "firm"] + 1) % 12
    new.loc[2, "worker"] = 12345
    with pytest.warns(gradfit.DataWarning, match="is broken in 1"):
        assert_allclose(model.interval(new)[:, 1], [np.inf, np.inf, np.nan])


def test_no_saved_model_discloses_the_row_of_a_level_that_has_one(tmp_path):
    table = panel(6)
    model = fit(table, ["worker"])
    model.save(path := tmp_path / "model.json")
    assert set(json.loads(path.read_text())["fixed_effects"]) == {
        "values",
        "deviations",
        "within_r2",
    }
    assert model.fixed_effects.on_terms[0].tobytes() not in pickle.dumps(model)
    for copy in (gradfit.load(path), pickle.loads(pickle.dumps(model))):
        with pytest.raises(gradfit.DataError, match="would disclose training rows"):
            copy.interval(table)


def test_workers_get_what_intervals_need():
    def by_pickle(graph, keys, **_):
        return dask.get(cloudpickle.loads(cloudpickle.dumps(graph)), keys)

    table = panel(6)
    model, parts = fit(table, ["worker"]), dask.dataframe.from_pandas(table, npartitions=2)
    with dask.config.set(scheduler=by_pickle):
        assert_allclose(model.interval(parts).compute(), model.interval(table))
        assert model.score(parts).coverage == model.score(table).coverage


@pytest.mark.parametrize("seed", range(4))
def test_a_row_of_full_leverage_in_a_column_far_from_zero(seed):
    rng = np.random.default_rng(seed)
    table = {"y": rng.normal(size=30), "z": rng.normal(size=30), "g": np.arange(30) % 4}
    table |= {"x": 1e9 + (np.arange(30) == 3), "w": rng.uniform(0.1, 3, 30)}
    rows = fit(table, ["g"], weights="w").diagnose(table, top=30).rows
    assert list(rows["row"][np.isnan(rows["cooks"])]) == [4]
