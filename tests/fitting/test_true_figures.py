"""Every figure beside a model is recomputed from its own predictions, and from exact answers."""

import pickle

import numpy as np
import pytest
import scipy.sparse
import statsmodels.api as sm
from numpy.testing import assert_allclose
from oracles import exact_fit, fractions, gap_between, made_up
from sklearn.model_selection import GroupKFold, KFold

import gradfit

METHODS = ["auto", "auto", "batch", "momentum", "conjugate", "stochastic", "minibatch"]
PENALTIES = [{}, {}, {"l2": 1e-3}, {"l2": 1e-14}, {"l1": 0.02}, {"l1": 1e-12}, {"positive": True}]


def conditioned(rng, condition, n_rows=40, n_columns=4):
    left = np.linalg.qr(rng.normal(size=(n_rows, n_columns)))[0] * n_rows**0.5
    turn = np.linalg.qr(rng.normal(size=(n_columns, n_columns)))[0]
    X = left * np.geomspace(1, 1 / condition, n_columns) @ turn
    y = left @ rng.normal(size=n_columns) + rng.choice([1e-6, 0.3]) * rng.normal(size=n_rows) + 3
    return X * 10 ** rng.uniform(-3, 3, n_columns), y


def exact_optimum(model, X, y):
    """By elimination in fractions, on the model's own signs if it has an l1 penalty."""
    used = np.flatnonzero(model.coef) if model.l1 or model.positive else np.arange(X.shape[1])
    A, sd = fractions(np.column_stack([np.ones(len(y)), X[:, used]])), np.r_[0, X.std(axis=0)[used]]
    left = A.T @ A + np.diag(fractions(len(y) * model.l2 * sd**2))
    right = A.T @ fractions(y) - fractions(
        len(y) * model.l1 * sd * np.sign(model.theta[[0, *used + 1]])
    )
    system = np.column_stack([left, right])
    for k in range(len(system)):
        pivot = system[k] / system[k, k]
        system = system - np.outer(system[:, k], pivot)
        system[k] = pivot
    theta = np.zeros(len(model.theta))
    theta[[0, *used + 1]] = system[:, -1].astype(float)
    return theta


@pytest.mark.filterwarnings("ignore::gradfit.ConvergenceWarning", "ignore::gradfit.DataWarning")
@pytest.mark.parametrize("seed", range(200))
def test_r2_cost_residual_sd_and_gap(seed, request, tmp_path):
    rng = np.random.default_rng(seed)
    X, y = conditioned(rng, 10.0 ** rng.choice([0, 2, 4, 6, 8, 10]))
    penalty = PENALTIES[rng.integers(len(PENALTIES))]
    smooth = not penalty.keys() & {"l1", "positive"}
    method = METHODS[rng.integers(len(METHODS) if smooth else 4)]
    limit = {"max_iter": int(rng.choice([2, 60]))} if method != "auto" or seed % 3 == 0 else {}
    kind = rng.choice(["dense", "sparse", "table", "file", "rows"])
    data = [scipy.sparse.csr_array(X) if kind == "sparse" else X, y]
    if kind == "table":
        data = [{**dict(zip("abcd", X.T, strict=True)), "y": y}]
    elif kind == "file":
        data = [tmp_path / "rows.csv"]
        np.savetxt(data[0], np.c_[X, y], delimiter=",", header="a,b,c,d,y", comments="")
    elif kind == "rows":
        request.getfixturevalue("on_rows")
    model = gradfit.fit(*data, method=method, **penalty, **limit)

    standardized = model.coef * X.std(axis=0)
    squares = np.mean((model.predict(X) - y) ** 2)
    # A prediction is rounded to about 1e-16 of its largest part.
    noise = 1e-15 * (np.abs(standardized).sum() + abs(y).max())
    slack = {"rtol": 1e-7, "atol": 2 * noise * squares**0.5 + noise**2}
    assert_allclose((1 - model.r2) * y.var(), squares, rtol=1e-7, atol=slack["atol"] + 1e-15)
    extra = model.l1 * np.abs(standardized).sum() + model.l2 * standardized @ standardized / 2
    assert_allclose(model.cost, squares / 2 + extra, **slack)
    if not model.l2:
        df = len(y) - 1 - (X.shape[1] if smooth else np.count_nonzero(model.coef))
        assert_allclose(model.residual_sd**2 * df / len(y), squares, **slack)
    if method in ("auto", "batch", "conjugate"):
        rises = np.diff(model.history.cost)
        assert rises.max(initial=0) <= 1e-6 * model.history.cost[0]

    if smooth or model.outcome == "converged":
        optimum = exact_optimum(model, X, y)
        true, size = gap_between(model.theta, optimum, X, y), gap_between(0, optimum, X, y)
        assert true <= 3 * model.gap + 1e-14 * size
        if model.outcome == "converged":
            assert true <= max(
                1.001e-3 if "st" in method or "mini" in method else 1e-8, 1e-9 * size
            )
        elif model.outcome == "max_iter" and kind != "rows":
            assert_allclose(model.gap, true, rtol=1e-6, atol=1e-9 * size)


def timestamps(longest, n_rows=600):
    rng = np.random.default_rng(0)
    start, length = 1.7e9 + rng.uniform(0, 3e7, n_rows), rng.uniform(0, longest, n_rows)
    return np.c_[start, start + length], 30 * length + 0.1 * rng.normal(size=n_rows)


def refitted_rmse(X, y, splits, **options):
    fits = ((gradfit.fit(X[train], y[train], **options), held) for train, held in splits)
    return (
        np.concatenate([(model.predict(X[held]) - y[held]) ** 2 for model, held in fits]).mean()
        ** 0.5
    )


@pytest.mark.filterwarnings("ignore::gradfit.DataWarning")
@pytest.mark.parametrize("options", [{}, {"l2": 1e-18}])
@pytest.mark.parametrize("rare", [False, True])
def test_the_held_out_error_is_that_of_refitting_on_near_twins(rare, options):
    X, y = timestamps(5)
    X = np.column_stack([X, np.arange(len(y)) == 7]) if rare else X
    splits = list(KFold(4).split(X))
    found = gradfit.fit(X, y, cv=splits, **options).cv_rmse
    assert_allclose(found, refitted_rmse(X, y, splits, **options), rtol=1e-5)
    assert 0.09 < gradfit.fit(X, y, cv=4, **options).cv_rmse < 0.11


def test_the_held_out_error_of_a_log_target_is_also_in_its_own_units():
    X, y = made_up(30, 2, noise=0.1)
    table = {"a": X[:, 0], "b": X[:, 1], "price": np.exp(y)}
    model = gradfit.fit(table, target="log(price)", cv=30)
    left_out = y - sm.OLS(y, sm.add_constant(X)).fit().get_influence().resid_press
    assert_allclose(model.cv_rmse_original, np.mean((np.exp(left_out) - np.exp(y)) ** 2) ** 0.5)


def test_folds_by_group():
    X, y = made_up(60, 2)
    groups = np.arange(60) // 10
    model = gradfit.GDRegressor(cv=GroupKFold(3)).fit(X, y, groups=groups).model_
    assert_allclose(model.cv_rmse, refitted_rmse(X, y, GroupKFold(3).split(X, y, groups)))


@pytest.mark.parametrize("first", ["fit", "partial_fit"])
@pytest.mark.parametrize("case", ["twins", "nearly exact", "redundant", "wide", "no intercept"])
def test_batches_end_at_one_fit_to_all(case, first):
    X, y = timestamps(0.5) if case == "twins" else made_up(600, 400 if case == "wide" else 3)
    options = {"wide": {"l2": 0.1}, "no intercept": {"fit_intercept": False}}.get(case, {})
    if case == "nearly exact":
        X, y = made_up(600, 3, noise=1e-9)
    elif case == "redundant":
        X = np.column_stack([X, X[:, 0] + X[:, 1]])
    estimator = gradfit.GDRegressor(**options)
    getattr(estimator, first)(X[:100], y[:100])
    for start in range(100, 600, 100):
        estimator.partial_fit(X[start : start + 100], y[start : start + 100])
        estimator = pickle.loads(pickle.dumps(estimator)) if start == 300 else estimator
    model, whole = estimator.model_, gradfit.fit(X, y, **options)
    assert model.n_rows == 600
    assert gap_between(model.theta, whole.theta, X, y) <= 3 * (model.gap + whole.gap) + 1e-13
    assert_allclose(model.coef, whole.coef, rtol=1e-6)
    assert_allclose([model.r2, model.residual_sd], [whole.r2, whole.residual_sd], rtol=1e-5)
    if whole.stderr is not None:
        assert_allclose(model.stderr, whole.stderr, rtol=1e-5)


@pytest.mark.usefixtures("on_rows")
@pytest.mark.filterwarnings("ignore::gradfit.ConvergenceWarning")
@pytest.mark.parametrize("closeness", [0, 1e-4, 1e-7, 1e-9])
def test_a_flat_direction_on_the_rows_is_found(closeness):
    rng = np.random.default_rng(0)
    X, (a, e, noise) = rng.normal(size=(300, 8)), rng.normal(size=(3, 300))
    X, y = np.c_[X, a, a + closeness * e], X.sum(axis=1) + a + e + 0.1 * noise
    model = gradfit.fit(X, y)
    if not closeness:
        assert model.outcome == "converged"
        assert_allclose(model.coef[-1], model.coef[-2])
        return
    assert model.residual_sd < 0.11
    true = gap_between(model.theta, exact_fit(X, y), X, y)
    assert true <= 10 * model.gap
    assert model.gap <= 1e-5 / closeness


@pytest.mark.usefixtures("on_rows")
@pytest.mark.filterwarnings("ignore::gradfit.ConvergenceWarning")
@pytest.mark.parametrize("seed", [2, 4, 5, 55, 128, 197, 199, 269])
def test_a_flat_direction_beside_nearly_flat_ones_is_not_taken_for_a_redundancy(seed):
    X, y = conditioned(np.random.default_rng(seed), 10.0 ** (8 + seed % 3))
    model = gradfit.fit(X, y)
    assert gap_between(model.theta, exact_fit(X, y), X, y) <= model.gap


@pytest.mark.parametrize("coefficients", [[1] * 6, [1, 0.1, 0.01, 1e-3, 1e-4, 1e-5]])
def test_wamplers_polynomials_to_thirteen_digits(coefficients):
    x = np.arange(21)
    y = [float(f"{value:.5f}") for value in np.polyval(coefficients[::-1], x)]
    assert_allclose(gradfit.fit(x, y, degree=5).theta, coefficients, rtol=1e-13)


def test_longley_to_thirteen_digits():
    data = sm.datasets.longley.load_pandas()
    # NIST's certified values for its Longley set.
    certified = [-3482258.63459582, 15.0618722713733, -0.358191792925910e-1, -2.02022980381683]
    certified += [-1.03322686717359, -0.511041056535807e-1, 1829.15146461355]
    assert_allclose(gradfit.fit(data.exog, data.endog).theta, certified, rtol=1e-13)


@pytest.mark.parametrize("options", [{"cv": 2}, {"positive": True}, {"loss": "quantile"}])
@pytest.mark.parametrize("seed", range(3))
def test_sparse_columns_far_from_zero_fit_as_dense_ones(seed, options):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(0, 50, (12, 40)) + 1e9 * (np.arange(40) % 2), rng.normal(size=12)
    sparse, dense = (gradfit.fit(each, y, **options) for each in (scipy.sparse.csr_array(X), X))
    assert sparse.outcome == "converged"
    assert sparse.cost < 1e-12  # There are more columns than rows.
    assert_allclose(sparse.predict(scipy.sparse.csr_array(X)), y, atol=1e-11)
    assert_allclose(sparse.cv_rmse or 0, dense.cv_rmse or 0, rtol=1e-9)


@pytest.mark.filterwarnings("ignore::gradfit.ConvergenceWarning", "ignore::gradfit.DataWarning")
@pytest.mark.parametrize("max_iter", [None, 20])
def test_a_wide_descent_from_far_away_stops_at_rounding_error(max_iter):
    rng = np.random.default_rng(31)
    X = rng.normal(size=(12, 310)) * 10.0 ** rng.integers(-6, 7, 310)
    y, weights = rng.normal(size=12), 10 ** rng.uniform(-4, 4, 12)
    model = gradfit.fit(X, y, weights=weights, initial=1e6, max_iter=max_iter)
    cost = np.average((model.predict(X) - y) ** 2, weights=weights) / 2
    assert_allclose(model.cost, cost, rtol=0.05, atol=1e-5)  # Terms of 1e12 cancel in a prediction.
    assert np.diff(model.history.cost).max() < 1e-12 * model.history.cost[0]
