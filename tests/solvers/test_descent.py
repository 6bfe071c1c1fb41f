"""Each method against the textbook loop over rows, and the rules that stop it."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from oracles import exact_fit, gap_between, made_up, ridge_fit

import gradfit
from gradfit.solvers import history

METHODS = ["auto", "batch", "momentum", "conjugate", "stochastic", "minibatch"]
FORMS = [np.asarray, scipy.sparse.csr_array]
SHARES = {
    "constant": [1, 1, 1, 1, 1, 1, 1],
    "inverse": 1 / np.arange(1, 8),
    "inverse_sqrt": np.arange(1, 8) ** -0.5,
    "exponential": 0.99 ** np.arange(7),
}


def textbook(X, y, *, learning_rate, max_iter, scaling, batch_size=None, **more):
    """Theta and the cost after each sweep of the rows, in the user's units."""
    centre, unit = {
        "standard": (X.mean(axis=0), X.std(axis=0)),
        "minmax": (X.min(axis=0), np.ptp(X, axis=0)),
        "none": (np.zeros(X.shape[1]), np.ones(X.shape[1])),
    }[scaling]
    rows = np.column_stack([np.ones(len(y)), (X - centre) / unit])
    weights = more.get("weights", np.ones(len(y)))
    weights, ridge = weights / weights.mean(), more.get("l2", 0) * np.r_[0, unit**-2.0]
    theta, velocity, thetas, costs = np.zeros(rows.shape[1]), 0, [], []
    for sweep in range(max_iter + 1):
        thetas.append(np.r_[theta[0] - centre @ (theta[1:] / unit), theta[1:] / unit])
        costs.append((np.mean(weights * (rows @ theta - y) ** 2) + ridge @ theta**2) / 2)
        rate = learning_rate * SHARES[more.get("schedule", "constant")][min(sweep, 6)]
        for start in range(0, len(y), batch_size or len(y)):
            batch = slice(start, start + (batch_size or len(y)))
            scores = weights[batch] * (rows[batch] @ theta - y[batch])
            gradient = scores @ rows[batch] / len(scores) + ridge * theta
            velocity = more.get("momentum", 0) * velocity - rate * gradient
            theta = theta + velocity
    return np.array(thetas), np.array(costs)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("batch_size", [None, 1, 7])
@pytest.mark.parametrize(
    "more",
    [
        {"scaling": "standard"},
        {"scaling": "standard", "momentum": 0.5},
        {"scaling": "minmax", "schedule": "inverse_sqrt"},
        {"scaling": "standard", "schedule": "inverse"},
        {"scaling": "standard", "schedule": "exponential"},
        {"scaling": "none", "weights": np.arange(1.0, 31)},
        {"scaling": "minmax", "l2": 0.3, "standardize_penalty": False},
    ],
)
def test_a_given_rate_takes_the_textbooks_steps(more, batch_size, form):
    rng = np.random.default_rng(0)
    X, y = rng.uniform(1, 3, (30, 3)) * (rng.random((30, 3)) < 0.6), rng.normal(4, 1, 30)
    options = {"learning_rate": 0.02, "max_iter": 6, "batch_size": batch_size, **more}
    model = gradfit.fit(form(X), y, tol=0, shuffle=False if batch_size else None, **options)
    thetas, costs = textbook(X, y, **options)
    assert_allclose(model.history.theta, thetas, rtol=1e-10, atol=1e-13)
    assert_allclose(model.history.cost, costs, rtol=1e-10)
    assert_array_equal(model.theta, model.history.theta[-1])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("variant", ["plain", "weights", "no intercept", "ridge", "far", "tiny"])
def test_every_untuned_method_reaches_its_tolerance(variant, method, form):
    X, y = made_up(150, 4, seed=3)
    X, y = {"far": (X * 1e80, y * 1e60), "tiny": (X * 1e-80, y * 1e-60)}.get(variant, (X, y))
    weights = np.random.default_rng(0).uniform(0.5, 2, 150) if variant == "weights" else None
    intercept, l2 = variant != "no intercept", 0.2 * (variant == "ridge")
    model = gradfit.fit(form(X), y, method=method, weights=weights, fit_intercept=intercept, l2=l2)
    expected = ridge_fit(X, y, l2, X.std(axis=0)) if l2 else exact_fit(X, y, weights, intercept)
    tolerance = 1e-3 if method in ("stochastic", "minibatch") else 1e-10
    assert model.outcome == "converged"
    # The oracle's gap is unweighted, which is a slightly different measure.
    assert gap_between(model.theta, expected, X, y) <= tolerance * (
        1.001 if weights is None else 1.3
    )


@pytest.mark.parametrize("method", ["stochastic", "minibatch"])
@pytest.mark.parametrize("case", ["heavy tails", "correlated", "sorted", "pure noise", "momentum"])
def test_stochastic_descent_on_awkward_rows(case, method):
    rng = np.random.default_rng(1)
    X, y = made_up(500, 3)
    options = {"sorted": {"shuffle": False}, "momentum": {"momentum": 0.9}}.get(case, {})
    if case == "heavy tails":
        X = rng.lognormal(0, 2.5, X.shape)
    elif case == "correlated":
        X[:, 1] = X[:, 0] / X[:, 0].std() + 0.1 * rng.normal(size=500)
    elif case == "sorted":
        X, y = X[np.argsort(y)], np.sort(y)
    elif case == "pure noise":
        y = rng.normal(size=500)
    model = gradfit.fit(X, y, method=method, **options)
    assert gap_between(model.theta, exact_fit(X, y), X, y) <= 1.001e-3


def test_the_seed_decides_the_run():
    X, y = made_up(100, 2)
    first, again, other = (
        gradfit.fit(X, y, method="stochastic", initial="random", random_state=seed).theta
        for seed in (5, 5, 6)
    )
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("scaling", ["standard", "minmax", "none"])
@pytest.mark.parametrize("degree", [1, 2])
def test_the_start_is_in_the_users_units(scaling, degree):
    X, y = made_up(30, 2)
    start = np.arange(1.0, 2 + 2 * degree)
    model = gradfit.fit(X, y, initial=start, scaling=scaling, degree=degree)
    assert_allclose(model.history.theta[0], start, rtol=1e-7)


def test_min_step_stops_at_the_first_small_move():
    X, y = made_up(30, 1)
    options = {"learning_rate": 0.05, "scaling": "standard"}
    thetas = textbook(X, y, max_iter=400, **options)[0]
    scaled = np.column_stack([thetas @ [1, X.mean()], thetas[:, 1] * X.std()])
    first = np.argmax(np.abs(np.diff(scaled, axis=0)).max(axis=1) < 1e-5) + 1
    model = gradfit.fit(X, y, min_step=1e-5, **options)
    assert (model.outcome, model.n_iter) == ("min_step", first)
    assert "gap" in model.notes[0]


def test_target_cost_stops_at_the_first_cost_below_it():
    model = gradfit.fit(*made_up(30, 2), learning_rate=0.01, target_cost=2)
    assert model.outcome == "target_cost"
    assert model.history.cost[-1] <= 2 < model.history.cost[-2]


def test_running_out_is_never_convergence(monkeypatch):
    monkeypatch.setattr("gradfit.fitting.methods._step_limit", lambda *_: 50)
    X, y = made_up(40, 3)
    with pytest.warns(gradfit.ConvergenceWarning, match="did not converge"):
        model = gradfit.fit(X, y, method="batch", scaling="none")
    assert model.outcome == "max_iter"
    assert_allclose(model.gap, gap_between(model.theta, exact_fit(X, y), X, y), rtol=1e-9)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "batch"},
        {"method": "batch", "max_iter": 2},
        {"method": "batch", "l1": 0.01},
        {"method": "batch", "schedule": "inverse_sqrt"},
        {"momentum": 0.9},
        {"method": "momentum", "l1": 0.01},
        {"method": "stochastic"},
        {"batch_size": 8, "momentum": 0.9},
    ],
)
def test_divergence_names_a_rate_that_works(options):
    X, y = made_up(40, 3)
    with pytest.raises(gradfit.DivergenceError) as caught:
        gradfit.fit(X, y, scaling="none", learning_rate=1.0, **options)
    error = pickle.loads(pickle.dumps(caught.value))
    assert f"{error.safe_rate:g}" in str(error)
    options = {"max_iter": 100, **options}
    cost = gradfit.fit(X, y, scaling="none", learning_rate=error.safe_rate, **options).history.cost
    assert cost[-1] < cost[0]


def test_a_rate_just_past_the_limit_diverges_and_one_just_short_converges():
    x, y = made_up(30, 1)  # One standardised column has curvature 1, so the limit is 2.
    with pytest.raises(gradfit.DivergenceError):
        gradfit.fit(x, y, learning_rate=2.001, max_iter=50)
    assert gradfit.fit(x, y, learning_rate=1.99).outcome == "converged"


@pytest.mark.parametrize("method", METHODS)
def test_with_no_tolerance_every_step_is_taken(method):
    model = gradfit.fit([1, 2, 3, 4], [3, 5, 7, 9], method=method, tol=0, max_iter=300)
    assert (model.outcome, model.n_iter) == ("max_iter", 300)
    assert_allclose(model.theta, [1, 2], rtol=1e-4)


def test_a_long_history_is_thinned_and_keeps_both_ends(monkeypatch):
    monkeypatch.setattr(history, "_MOST_CELLS", 200)
    model = gradfit.fit(*made_up(30, 2), learning_rate=1e-3, max_iter=1001)
    steps = model.history.step
    assert (steps[0], steps[-1]) == (0, 1001)
    assert len(steps) == len(model.history.theta) <= 41


def test_a_comparison_runs_every_combination_and_survives_divergence():
    X, y = made_up(60, 2)
    found = gradfit.compare(
        X, y, method=["batch", "conjugate"], learning_rate=[0.01, 9], max_iter=50
    )
    assert [run.outcome for run in found.runs] == ["max_iter", "diverged", "converged"]
    assert_array_equal(found.runs[0].model.theta, gradfit.fit(X, y, **found.runs[0].options).theta)
    assert "diverged" in str(found)
    with pytest.raises(gradfit.DataError, match="learning_rate has no effect"):
        gradfit.compare(X, y, method="conjugate", learning_rate=[0.1])
