"""Penalties, constraints and Huber's loss against their optimality conditions; cross-validation."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from oracles import exact_fit, gap_between, made_up, ridge_fit
from scipy.optimize import linprog, nnls
from sklearn.linear_model import ElasticNet, HuberRegressor

import gradfit
from gradfit.moments.folds import FoldAssignment


def assert_optimal(model, X, y, weights, standardize, tolerance=1e-8):
    share = weights / weights.sum()
    centred = X - share @ X
    spread = np.sqrt(share @ centred**2)
    unit = spread if standardize else np.ones_like(spread)
    pull = share * (model.predict(X) - y)
    slope = (pull @ X + model.l2 * unit**2 * model.coef) / spread
    bound, used = model.l1 * unit / spread, model.coef != 0
    assert model.outcome == "converged"
    assert not model.design.intercept or abs(pull.sum()) < tolerance
    assert_allclose(slope[used], -(bound * np.sign(model.coef))[used], atol=tolerance)
    assert ((-slope if model.positive else np.abs(slope)) <= bound + tolerance)[~used].all()
    assert not model.positive or (model.coef >= 0).all()
    penalty = model.l1 * unit @ np.abs(model.coef) + model.l2 * np.sum((unit * model.coef) ** 2) / 2
    assert_allclose(model.cost, pull @ (model.predict(X) - y) / 2 + penalty, rtol=1e-8, atol=1e-14)


@pytest.mark.parametrize("seed", range(60))
def test_optimality_conditions_on_random_problems(seed):
    rng = np.random.default_rng(seed)
    X, y = made_up(int(rng.choice([8, 40, 200])), int(rng.choice([1, 6, 30])), seed)
    if seed % 5 == 0:
        X = np.column_stack([X, 2 * X[:, 0], X[:, 0] + X[:, -1]])
    weights, standardize = rng.uniform(0.2, 3, len(y)), bool(rng.integers(2))
    options = {
        "l1": 10 ** rng.uniform(-4, 0.5),
        "l2": rng.choice([0, 0, 0.1]),
        "positive": bool(rng.integers(2)),
        "fit_intercept": seed % 7 > 0,
    }
    model = gradfit.fit(X, y, weights=weights, standardize_penalty=standardize, **options)
    assert_optimal(model, X, y, weights, standardize)


@pytest.mark.parametrize("method", ["batch", "momentum"])
@pytest.mark.parametrize("scaling", ["standard", "minmax"])
def test_named_proximal_methods_reach_true_zeros(method, scaling):
    X, y = made_up(80, 8)
    model = gradfit.fit(X, y, l1=0.3, method=method, scaling=scaling)
    assert_optimal(model, X, y, np.ones(80), True)
    assert 0 < np.count_nonzero(model.coef) < 8


@pytest.mark.parametrize("shape", [(60, 5), (10, 25), (30, 400)])
def test_positive_is_non_negative_least_squares(shape):
    X, y = made_up(*shape)
    residual = nnls((X - X.mean(axis=0)) / X.std(axis=0), y - y.mean())[1]
    model = gradfit.fit(X, y, positive=True)
    assert_allclose(model.cost, residual**2 / 2 / len(y), atol=1e-12)


def test_lasso_on_many_more_columns_than_rows():
    X, y = made_up(40, 3000)
    assert_optimal(gradfit.fit(X, y, l1=0.5), X, y, np.ones(40), True)


def test_a_penalty_applies_to_ordinary_powers():
    x = np.linspace(1, 3, 30)
    X, y = np.column_stack([x, x**2, x**3]), np.sin(3 * x)
    for options in ({"l1": 1e-3}, {"l2": 0.1, "standardize_penalty": False}):
        expected = gradfit.fit(X, y, **options).theta
        if not options.get("standardize_penalty", True):
            assert_allclose(expected, ridge_fit(X, y, 0.1, 1), rtol=1e-9)
        assert_allclose(gradfit.fit(x, y, degree=3, **options).theta, expected, rtol=1e-8)


@pytest.mark.usefixtures("either_kernel")
@pytest.mark.parametrize("seed", range(4))
def test_huber_is_stationary_and_matches_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    X, y = made_up(200, 4, seed)
    y[::13] += 80
    weights = rng.uniform(0.5, 2, 200)
    standard = (X - X.mean(axis=0)) / X.std(axis=0)
    peer = HuberRegressor(alpha=0, tol=1e-12, max_iter=9999).fit(standard, y, weights)
    model = gradfit.fit(X, y, loss="huber", weights=weights)
    assert_allclose(model.coef * X.std(axis=0), peer.coef_, atol=1e-3)  # The peer stops early.
    assert any(f"down-weighted {peer.outliers_.sum()} of 200" in note for note in model.notes)
    for unit in (1e-9, 1e9):
        scaled = gradfit.fit(X, y * unit, loss="huber", weights=weights)
        assert_allclose(scaled.theta / unit, model.theta, rtol=1e-8)


@pytest.mark.parametrize("size", [1e3, 1e12, 1e37])
@pytest.mark.parametrize("noise", [0, 1])
def test_huber_does_not_care_how_far_out_an_outlier_is(size, noise):
    X, y = made_up(100, 3, noise=noise)
    spoilt = np.arange(100) % 10 == 0
    near, far = (gradfit.fit(X, y + each * spoilt, loss="huber") for each in (50, size))
    assert far.outcome == "converged"
    assert_allclose(far.predict(X), near.predict(X), atol=1e-7)
    if not noise:
        assert_allclose(far.predict(X), y, atol=1e-7)


def test_huber_on_a_target_that_is_mostly_zero():
    X, y = made_up(60, 2)
    model = gradfit.fit(X, y * (np.arange(60) % 4 == 0), loss="huber")
    assert model.gap < 1e-10
    assert_allclose(model.predict(X), 0, atol=1e-9)


@pytest.mark.parametrize("seed", range(30))
def test_huber_with_few_rows_is_no_worse_than_least_absolute_deviations(seed):
    X, y = made_up(9, 4, seed)  # So few that the scale can go to zero, where the two meet.
    rows = np.column_stack([np.ones(9), X / X.std(axis=0), np.eye(9), -np.eye(9)])
    bounds = [(None, None)] * 5 + [(0, None)] * 18
    least = linprog(np.r_[np.zeros(5), np.ones(18)], A_eq=rows, b_eq=y, bounds=bounds).fun
    model = gradfit.fit(X, y, loss="huber")
    assert model.outcome == "converged"
    assert model.cost <= 2 * 1.35 * least / 9 * (1 + 1e-8)


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize("options", [{}, {"l2": 0.3}, {"l1": 0.1}, {"fit_intercept": False}])
def test_the_held_out_error_is_that_of_refitting(options):
    X, y = made_up(103, 4)
    weights, folds = np.linspace(1, 3, 103), FoldAssignment(4, 9).folds_of(0, 103)
    assert np.ptp(np.bincount(folds)) == 1
    errors = np.empty(103)
    for held in (folds == fold for fold in range(4)):
        model = gradfit.fit(X[~held], y[~held], weights=weights[~held], **options)
        errors[held] = model.predict(X[held]) - y[held]
    model = gradfit.fit(X, y, weights=weights, cv=4, random_state=9, **options)
    assert_allclose(model.cv_rmse**2, np.average(errors**2, weights=weights), rtol=1e-9)


def test_the_held_out_error_of_a_nearly_exact_fit_on_near_twins():
    X, y = made_up(12, 2, noise=0)
    X[:, 1] = X[:, 0] + 1e-7 * X[:, 0].std() * X[:, 1] / X[:, 1].std()
    y = X @ [3, -1] + 1e-9 * np.sin(np.arange(12))
    fits = (exact_fit(np.delete(X, row, 0), np.delete(y, row)) for row in range(12))
    errors = [theta[0] + X[row] @ theta[1:] - y[row] for row, theta in enumerate(fits)]
    assert_allclose(
        gradfit.fit(X, y, cv=12).cv_rmse, np.sqrt(np.mean(np.square(errors))), rtol=1e-3
    )


@pytest.mark.parametrize("chosen", [["l1"], ["l2"], ["l1", "l2"]])
def test_auto_takes_the_best_weight_on_the_path(chosen):
    X, y = made_up(50, 20, noise=4)
    model = gradfit.fit(X, y, **dict.fromkeys(chosen, "auto"))
    fixed = gradfit.fit(X, y, l1=model.l1, l2=model.l2, cv=5)
    assert_allclose(model.theta, fixed.theta, rtol=1e-9)
    assert_allclose([model.cv_rmse, model.penalty_path.rmse.min()], fixed.cv_rmse, rtol=1e-9)
    assert model.cv_rmse < gradfit.fit(X, y, cv=5).cv_rmse


def test_a_level_that_a_fold_never_saw_is_not_leaked_to_it():
    table = {"g": list("aaabbbcd"), "y": [1, 2, 3, 11, 12, 14, 50, 90]}
    errors = [-1.5, 0, 1.5, -2, -0.5, 2.5, 48, 88]  # An unseen level falls to the baseline.
    assert_allclose(gradfit.fit(table, cv=8).cv_rmse, np.sqrt(np.mean(np.square(errors))))


def test_with_more_columns_than_rows_an_equal_fit_is_not_yet_the_lassos_optimum():
    X, y = made_up(20, 50)
    best = gradfit.fit(X, y, l1=1e-4)
    assert_optimal(best, X, y, np.ones(20), True)
    short = gradfit.fit(X, y, l1=1e-4, method="batch", tol=1e-3, max_iter=3000)
    assert short.outcome == "max_iter"
    assert_allclose(short.gap, gap_between(short.theta, best.theta, X, y), rtol=1e-6)


@pytest.mark.usefixtures("on_rows")
@pytest.mark.parametrize("shape", [(300, 3), (12, 70)])
def test_positive_coefficients_do_not_run_off_along_columns_that_cancel(shape):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=shape)
        y = X[:, 0] + X[:, 2] + rng.normal(size=len(X))
        X[:, 1] = 5 - 0.37 * X[:, 0]
        model = gradfit.fit(X, y, positive=True)
        assert model.coef.max() < 100
        assert_optimal(model, X, y, np.ones(len(y)), standardize=True)


@pytest.mark.parametrize("options", [{"l1": 1e-4}, {"positive": True}])
def test_a_nearly_flat_valley_on_the_rows(options):
    X, y = made_up(40, 600)
    assert_optimal(gradfit.fit(X, y, **options), X, y, np.ones(40), True)


@pytest.mark.parametrize("method", ["batch", "stochastic"])
def test_untuned_methods_cope_with_a_penalty_on_raw_columns(method):
    X, y = made_up(100, 3)
    X *= [1e-4, 1, 1e3]
    model = gradfit.fit(X, y, l2=0.1, standardize_penalty=False, method=method)
    assert gap_between(model.theta, ridge_fit(X, y, 0.1, 1), X, y) <= 1.001e-3


def test_ridge_spends_the_trace_of_its_hat_matrix():
    X, y = made_up(10, 15)
    values = np.linalg.svd((X - X.mean(axis=0)) / X.std(axis=0), compute_uv=False) ** 2 / 10
    model, spent = gradfit.fit(X, y, l2=1), 1 + np.sum(values / (values + 1))
    assert_allclose(model.residual_sd**2, np.sum((model.predict(X) - y) ** 2) / (10 - spent))


def test_huber_on_near_twins_predicts_as_on_columns_far_apart():
    X, y = made_up(100, 2)
    X /= X.std(axis=0)
    twins = X @ [[1, 1], [0, 1e-9]]
    with pytest.warns(gradfit.ConvergenceWarning, match="Rounding"):
        near = gradfit.fit(twins, y, loss="huber")
    far = gradfit.fit(X, y, loss="huber")
    assert (near.outcome, far.outcome) == ("stalled", "converged")
    assert_allclose(near.predict(twins), far.predict(X), atol=1e-4)


def test_more_folds_than_rows_is_refused():
    with pytest.raises(gradfit.DataError, match="only 5 rows"):
        gradfit.fit(*made_up(5, 1), cv=6)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(
    "options",
    [
        {"l1": "auto"},
        {"l2": "auto"},
        {"l2": "auto", "standardize_penalty": False},
        {"l1": "auto", "l2": 0.1, "positive": True},
        {"l2": 0.5, "cv": 3},
    ],
)
def test_folds_on_the_rows_agree_with_folds_on_moments(options, form, request):
    X, y = made_up(40, 60 if options.get("standardize_penalty", True) else 8)
    X[np.median(X, axis=0) > X] = 0
    options = {"weights": np.linspace(1, 2, 40), "cv": 3, **options}
    expected = gradfit.fit(X, y, **options)
    request.getfixturevalue("on_rows")
    model = gradfit.fit(form(X), y, **options)
    assert model.outcome == "converged"
    assert_allclose(
        [model.l1, model.l2, model.cv_rmse], [expected.l1, expected.l2, expected.cv_rmse]
    )
    if model.penalty_path:
        assert_allclose(model.penalty_path.rmse, expected.penalty_path.rmse, rtol=1e-5)


@pytest.mark.usefixtures("on_rows")
@pytest.mark.parametrize("by_products", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_a_wide_lasso_proves_its_optimum_with_repeated_columns(seed, by_products, monkeypatch):
    if by_products:
        monkeypatch.setattr("gradfit.solvers.working_sets._MOST_SPARSE_GRAM_COLUMNS", 0)
    rng = np.random.default_rng(seed)
    X = rng.integers(1, 3, (60, 500)) * (rng.random((60, 500)) < 0.04)
    X, y = np.hstack([X, X[:, :20]]).astype(float), X[:, :30].sum(axis=1) + rng.normal(size=60)
    options = {"l1": 0.02, "positive": seed % 2 == 1, "l2": 0.01 * (seed > 3)}
    model = gradfit.fit(scipy.sparse.csr_array(X), y, standardize_penalty=False, **options)
    assert model.outcome == "converged"
    assert model.duality_gap < 1e-11
    peer = ElasticNet(0.02 + options["l2"], l1_ratio=0.02 / (0.02 + options["l2"]), tol=1e-12)
    peer.set_params(positive=options["positive"], max_iter=100_000).fit(X, y)
    assert_allclose(model.predict(X), peer.predict(X), atol=1e-6)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("offset", [False, True])
def test_positive_picks_the_right_ones_of_nearly_redundant_columns(seed, offset):
    rng, t = np.random.default_rng(seed), np.linspace(0, 1, 100)[:, None]
    curves = np.exp(-((t - np.linspace(0, 1, 20)) ** 2) / 0.1)
    X = 1e7 + rng.integers(0, 50, curves.shape) if offset else curves
    y = X @ (rng.random(20) * (rng.random(20) < 0.4)) + 1e-6 * rng.normal(size=100)
    expected = nnls(X, y, maxiter=1000)[0]
    model = gradfit.fit(X, y, positive=True, fit_intercept=False)
    assert model.outcome == "converged"
    assert_allclose(model.coef, expected, atol=1e-5)  # SciPy's own error at this condition.


@pytest.mark.parametrize("penalty", [{"l1": "auto"}, {"l1": "auto", "l2": 0.01}, {"l2": "auto"}])
def test_a_weak_path_has_the_held_out_error_of_single_fits(penalty):
    X, y = made_up(200, 3)
    X = np.c_[np.ones(200), 1e9 + np.round(10 * X)]
    model = gradfit.fit(X, y, fit_intercept=False, cv=2, **penalty)
    single = gradfit.fit(X, y, fit_intercept=False, cv=2, l1=model.l1, l2=model.l2)
    assert_allclose(model.cv_rmse, single.cv_rmse, rtol=1e-6)
