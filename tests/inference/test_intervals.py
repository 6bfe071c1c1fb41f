"""Intervals for weighted rows, for a short descent, and for rows that break a redundancy."""

import numpy as np
import pytest
import scipy.sparse
import statsmodels.api as sm
from numpy.testing import assert_allclose
from oracles import made_up

import gradfit
from gradfit.backends.blocks import Block
from gradfit.results.fitted_values import breaks_redundancy


def test_an_interval_follows_the_rows_weight():
    X, y = made_up(60, 1)
    weights = np.random.default_rng(0).uniform(10, 900, 60)
    table = {"x": X[:, 0], "w": weights, "y": y}
    rows = sm.add_constant(X)
    peer = sm.WLS(y, rows, weights).fit()
    model = gradfit.fit(table, weights="w")
    for new, given in ((table, weights), ({"x": X[:, 0]}, weights.mean())):
        expected = peer.get_prediction(rows, weights=given).conf_int(obs=True)
        assert_allclose(model.interval(new), expected)


def test_a_short_descent_has_the_optimums_intervals(tmp_path):
    X, y = made_up(50, 3)
    gradfit.fit(X, y, method="batch", max_iter=2).save(tmp_path / "model.json")
    assert_allclose(
        gradfit.load(tmp_path / "model.json").interval(X), gradfit.fit(X, y).interval(X)
    )


@pytest.mark.filterwarnings("ignore:.*far outside:gradfit.DataWarning")
@pytest.mark.parametrize("seed", range(12))
def test_only_a_row_that_breaks_a_redundancy_has_no_finite_interval(seed, tmp_path):
    rng = np.random.default_rng(seed)
    units, offsets = 10 ** rng.uniform(-6, 6, 3), 10 ** rng.uniform(-1, 5, 3) * (seed % 2)
    free = (rng.normal(size=(60, 3)) * np.r_[[1] * 50, [100] * 10][:, None] + offsets) * units
    X = np.c_[free, free[:, :2] @ (rng.uniform(1, 2, 2) / units[:2]), np.full(60, seed % 3 / 10)]
    y, intercept = rng.normal(size=50), seed % 3 > 0
    gradfit.fit(X[:50], y, fit_intercept=intercept).save(tmp_path / "model.json")
    model = gradfit.load(tmp_path / "model.json")
    plain = gradfit.fit(free[:50], y, fit_intercept=intercept)
    assert_allclose(model.interval(X), plain.interval(free), rtol=1e-6)
    moved = X[:5] + np.diag([*(0.01 * X[:50, :4].std(axis=0)), 1e-6])
    for rows in (moved, scipy.sparse.csr_array(moved)):
        block = Block(rows, np.zeros(5))
        assert list(breaks_redundancy(model, block)) == [
            True,
            True,
            False,
            True,
            True,
        ]
    with pytest.warns(gradfit.DataWarning):
        assert list(np.isinf(model.interval(moved)).sum(axis=1)) == [2, 2, 0, 2, 2]
