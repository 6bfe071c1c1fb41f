"""Batch, momentum, conjugate and stochastic descent on Huber's and the pinball loss."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import brentq

import gradfit

RNG = np.random.default_rng(0)
X = RNG.normal(size=(101, 2))
X = (X - X.mean(axis=0)) / X.std(axis=0)
Y = X @ [2, -1] + 3 + RNG.standard_t(3, 101)
ROWS = np.c_[np.ones(101), X]
LOSSES = [{"loss": "huber"}, {"loss": "quantile", "quantile": 0.3}]


def slope_function(options, residuals):
    """Huber's is at the scale that suits these residuals."""
    if options["loss"] == "quantile":
        return lambda r: 0.3 - (r < 0)
    scale = brentq(lambda s: np.mean(np.clip(residuals / s, -1.35, 1.35) ** 2) - 1, 0.01, 99)
    return lambda r: 2 * np.clip(r / scale, -1.35, 1.35)


@pytest.mark.parametrize("options", LOSSES)
def test_batch_descent_is_the_textbook_rule(options):
    theta = np.zeros(3)
    for _ in range(5):
        residuals = Y - ROWS @ theta
        theta = theta + 0.4 * slope_function(options, residuals)(residuals) @ ROWS / 101
    model, best = (
        gradfit.fit(X, Y, learning_rate=0.4, max_iter=5, **options),
        gradfit.fit(X, Y, **options),
    )
    assert model.outcome == "max_iter"
    assert_allclose(model.theta, theta)
    assert_allclose(model.gap, abs(theta - best.theta).max() / Y.std())
    assert_allclose(model.loss_figures["mean_loss"], model.cost)
    assert_allclose(model.t_values, best.t_values)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("options", LOSSES)
def test_stochastic_descent_is_the_textbook_rule(options, form):
    theta = np.zeros(3)
    for _ in range(2):
        slope = slope_function(options, Y - ROWS @ theta)
        for row, target in zip(ROWS, Y, strict=True):
            theta = theta + 0.02 * slope(target - row @ theta) * row
    settings = {"method": "stochastic", "learning_rate": 0.02, "shuffle": False, "max_iter": 2}
    assert_allclose(gradfit.fit(form(X), Y, **settings, **options).theta, theta)


@pytest.mark.parametrize("options", LOSSES)
@pytest.mark.parametrize(
    "settings",
    [
        {"method": "batch"},
        {"method": "momentum", "l1": 0.05},
        {"method": "momentum", "scaling": "minmax", "tol": 1e-2},
        {"method": "minibatch", "l2": 0.1, "tol": 1e-2},
    ],
)
def test_a_chosen_rate_reaches_the_optimum(options, settings):
    penalty = {name: settings[name] for name in ("l1", "l2") if name in settings}
    model = gradfit.fit(X, Y, **options, **settings)
    away = abs(model.theta - gradfit.fit(X, Y, **options, **penalty).theta).max() / Y.std()
    assert model.outcome == "converged"
    assert away <= model.gap + 1e-12 <= settings.get("tol", 1e-3)


def test_conjugate_descent_on_hubers_loss_only_descends():
    model = gradfit.fit(X, Y, loss="huber", method="conjugate")
    assert model.n_iter < gradfit.fit(X, Y, loss="huber", method="batch").n_iter
    assert (np.diff(model.history.cost) <= 1e-14).all()
    assert_allclose(model.theta, gradfit.fit(X, Y, loss="huber").theta, rtol=1e-8)


def test_any_median_of_an_even_count_is_an_optimum():
    model = gradfit.fit([0, 0, 1, 1], [1, 9, 1, 9], loss="quantile", learning_rate=3)
    assert model.outcome == "converged"
    assert_allclose(model.cost, 2)


@pytest.mark.parametrize("options", LOSSES)
@pytest.mark.parametrize("method", ["batch", "stochastic"])
def test_a_rate_that_makes_the_cost_leap_has_diverged(options, method):
    with pytest.raises(gradfit.DivergenceError) as caught:
        gradfit.fit(X, Y, method=method, learning_rate=1000, **options)
    assert len(caught.value.history.cost) < 100
    safe = gradfit.fit(
        X, Y, method=method, learning_rate=caught.value.safe_rate, max_iter=100, **options
    )
    assert safe.gap < 0.1


def test_a_comparison_takes_the_methods_that_suit_the_loss():
    methods = [[run.method for run in gradfit.compare(X, Y, **each).runs] for each in LOSSES]
    assert methods == [["batch", "momentum", "conjugate"], ["batch", "momentum"]]


@pytest.mark.parametrize("method", ["batch", "momentum", "minibatch"])
@pytest.mark.parametrize("options", LOSSES)
@pytest.mark.parametrize("y", [Y + 1e4, X @ [2, -1] + 1e-3 * Y[::-1], X @ [2, -1]])
def test_an_untuned_rate_arrives_from_many_residuals_away(y, options, method):
    model = gradfit.fit(X, y, method=method, max_iter=1000, **options)
    assert model.outcome == "converged"
    assert_allclose(model.theta, gradfit.fit(X, y, **options).theta, rtol=0, atol=0.01)


@pytest.mark.filterwarnings("ignore:One row holds most")
@pytest.mark.parametrize("method", ["auto", "batch", "stochastic"])
@pytest.mark.parametrize("options", LOSSES)
def test_an_outlier_does_not_make_the_start_pass_for_the_optimum(options, method):
    y = np.r_[1e7, Y[1:]]
    model = gradfit.fit(X, y, method=method, tol=2e-3, **options)
    assert model.outcome == "converged"
    assert_allclose(model.theta, gradfit.fit(X, y, **options).theta, rtol=0, atol=0.01)
