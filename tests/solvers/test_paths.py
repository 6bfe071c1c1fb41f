"""Paths of penalties on wide data, and what they carry from one solve to the next."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.linear_model import enet_path

import gradfit
from gradfit.objectives.gram import Gram
from gradfit.objectives.updated_factor import UpdatedFactor


@pytest.mark.parametrize("seed", range(4))
def test_an_updated_factor_solves_as_a_new_one_would(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 120)) + rng.normal(size=(200, 1))
    hessian, factor, used = X.T @ X, UpdatedFactor(), rng.random(120) < 0.5
    for _ in range(40):
        used ^= rng.random(120) < rng.choice([0, 0.02, 0.3])
        entries, right = np.flatnonzero(used), rng.normal(size=used.sum())
        expected = np.linalg.solve(hessian[np.ix_(entries, entries)], right)
        assert_allclose(factor.solve(hessian, entries, right), expected, atol=1e-12)


def test_a_column_that_repeats_another_is_left_to_the_damped_solve():
    X = np.random.default_rng(0).normal(size=(100, 61))
    X[:, 60] = X[:, 0]
    gram, right = Gram(X.T @ X, np.zeros(61)), X.T @ X[:, 1]
    for entries in (np.arange(60), np.arange(61), np.arange(1, 61)):
        found = gram.solve(entries, right[entries])
        assert_allclose(X[:, entries] @ found, X[:, 1], atol=1e-9)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("l2", [0, 0.05, 3])
def test_a_wide_path_is_that_of_coordinate_descent(intercept, l2):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(120, 700)) + 1e6 * intercept
    y, weights = X[:, :40] @ rng.normal(size=40) + rng.normal(size=120), rng.uniform(1, 3, 120)
    options = {"weights": weights, "fit_intercept": intercept, "standardize_penalty": False}
    path = gradfit.fit(X, y, l1="auto", l2=l2, cv=2, **options).penalty_path
    mean, root = weights @ X / weights.sum(), np.sqrt(weights / weights.mean())
    deviation = np.sqrt(weights @ (X - mean) ** 2 / weights.sum())
    rows = (X - intercept * mean) * root[:, None]
    target = (y - intercept * np.average(y, weights=weights)) * root
    for at in (10, 30, 49):
        alpha = path.weights[at] + l2
        settings = {"l1_ratio": 1 - l2 / alpha, "tol": 1e-13, "max_iter": 100_000}
        expected = enet_path(rows, target, alphas=[alpha], **settings)[1][:, 0]
        assert_allclose(path.coefficients[at] / deviation, expected, atol=1e-6)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("route", ["row space", "in groups", "after a descent", "moments"])
def test_a_wide_ridge_path_is_that_of_the_singular_values(route, intercept, monkeypatch):
    monkeypatch.setattr("gradfit.fitting.route._USUAL_STEPS", 0)
    if route == "in groups":
        monkeypatch.setattr("gradfit.solvers.row_space.MOST_GATHERED_CELLS", 5000)
    if route in ("after a descent", "moments"):
        monkeypatch.setattr("gradfit.fitting.optima._FEW_ROWS", 0)
        monkeypatch.setattr("gradfit.solvers.paths._MOST_BASIS_CELLS", 0)
    rng = np.random.default_rng(2)
    X = rng.normal(size=(40, 320)).cumsum(axis=1) + 1e5 * intercept
    X[1] = X[0]
    y, weights = X[:, 9] - X[:, 99] + rng.normal(size=40), rng.uniform(1, 3, 40)
    given = scipy.sparse.csr_array(X) if route == "moments" else X
    options = {"weights": weights, "fit_intercept": intercept}
    path = gradfit.fit(given, y, l2="auto", cv=2, **options).penalty_path
    shares = weights / weights.sum()
    Z = (X - intercept * shares @ X) / np.sqrt(shares @ (X - shares @ X) ** 2)
    left, singular, right = np.linalg.svd(Z * np.sqrt(shares)[:, None], full_matrices=False)
    projected = (y - intercept * shares @ y) * np.sqrt(shares) @ left
    expected = projected * singular / np.add.outer(path.weights, singular**2) @ right
    assert_allclose(path.coefficients, expected, atol=1e-6)


@pytest.mark.parametrize("most_steps", [30, 2])
@pytest.mark.parametrize(
    "options", [{"l1": "auto"}, {"l1": 0.02}, {"positive": True}, {"l1": "auto", "positive": True}]
)
def test_an_elastic_net_is_chosen_alike_in_the_row_space(options, most_steps, monkeypatch):
    monkeypatch.setattr("gradfit.fitting.route._USUAL_STEPS", 0)
    monkeypatch.setattr("gradfit.fitting.cross_validation._PATH_LENGTH", 15)
    monkeypatch.setattr("gradfit.solvers.row_space._MOST_NEWTON_STEPS", most_steps)
    rng = np.random.default_rng(3)
    X = rng.normal(size=(30, 320)) + rng.normal(size=(30, 1)) + 1e3
    X[:, 5] = 7
    y = X[:, :100].mean(axis=1) + rng.normal(size=30)
    found = gradfit.fit(X, y, l2="auto", cv=2, **options).penalty_path
    monkeypatch.setattr("gradfit.fitting.optima._FEW_ROWS", 0)
    expected = gradfit.fit(X, y, l2="auto", cv=2, **options).penalty_path
    assert_allclose(found.coefficients, expected.coefficients, atol=1e-7)
    assert_allclose(found.rmse, expected.rmse, rtol=1e-7)
