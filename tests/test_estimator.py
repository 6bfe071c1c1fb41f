"""The scikit-learn estimator, and fits side by side in threads and processes."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import threadpoolctl
from numpy.testing import assert_allclose, assert_array_equal
from oracles import exact_fit, gap_between, made_up
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import check_estimator

import gradfit
from gradfit import GDRegressor
from gradfit.options import DECLARED


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_own_checks():
    results = check_estimator(GDRegressor(), on_fail=None)
    assert len(results) > 40
    assert [each["check_name"] for each in results if each["status"] in ("failed", "xfail")] == []


def test_the_parameters_are_the_options_of_fit():
    about_tables = {"formula", "target", "features", "exclude", "categorical", "baseline"}
    about_tables |= {"match_case", "where", "totals", "weights", "cluster", "absorb"}
    expected = {
        name: each.default
        for name, each in DECLARED.items()
        if each.metadata["group"] != "Reading" and name not in about_tables
    }
    assert GDRegressor().get_params() == {**expected, "missing": "error"}


def test_names_several_targets_and_pickling():
    X, y = made_up(50, 2)
    frame = pd.DataFrame(X, columns=["area", "age"])
    estimator = pickle.loads(pickle.dumps(GDRegressor().fit(frame, np.column_stack([y, -y]))))
    assert estimator.model_[0].terms == ("area", "age")
    assert estimator.model_[0].training_sample is None  # A pickle holds no training rows.
    assert_allclose(estimator.coef_, np.outer([1, -1], exact_fit(X, y)[1:]), rtol=1e-12)
    assert estimator.predict(frame).shape == (50, 2)


@pytest.mark.parametrize("options", [{}, {"l1": 0.1}, {"l2": 0.5}, {"fit_intercept": False}])
def test_partial_fit_ends_where_one_fit_does(options):
    X, y = made_up(60, 3)
    X[:, 0] += 1e9 * options.get("fit_intercept", True)
    weights, estimator = np.linspace(1, 2, 60), GDRegressor(**options)
    for rows in np.split(np.argsort(y), [1, 2, 20, 21]):
        estimator.partial_fit(X[rows], y[rows], weights[rows])
    assert_allclose(
        estimator.model_.theta, gradfit.fit(X, y, weights=weights, **options).theta, rtol=1e-9
    )


def test_partial_fit_with_a_stochastic_method_takes_an_epoch_on_each_batch():
    X, y = made_up(4000, 3)
    estimator = GDRegressor(method="stochastic")
    for rows in np.split(np.arange(4000), 20):
        assert estimator.partial_fit(X[rows], y[rows]).n_iter_ == 1
    assert gap_between(estimator.model_.theta, exact_fit(X, y), X, y) < 0.1


def test_partial_fit_row_by_row_is_the_widrow_hoff_rule_with_its_schedule():
    options = {"scaling": "none", "learning_rate": 0.01, "schedule": "inverse"}
    estimator, theta = GDRegressor(method="stochastic", **options), np.zeros(2)
    for done, (x, y) in enumerate([(1, 5), (2, 7), (3, 9), (4, 11)]):
        estimator.partial_fit([[x]], [y])
        theta -= 0.01 / (1 + done) * (theta @ [1, x] - y) * np.array([1, x])
    assert_allclose(estimator.model_.theta, theta)
    with pytest.warns(gradfit.DataWarning, match="no usable row"):
        assert_allclose(estimator.partial_fit([[1]], [0], [0]).model_.theta, theta)


def test_a_splitter_gives_scikit_learns_held_out_error():
    X, y = made_up(60, 3)
    scores = cross_val_score(
        GDRegressor(), X, y, cv=TimeSeriesSplit(3), scoring="neg_mean_squared_error"
    )
    assert_allclose(
        GDRegressor(cv=TimeSeriesSplit(3)).fit(X, y).model_.cv_rmse ** 2, -scores.mean()
    )


def test_a_parallel_search_over_a_pipeline():
    X, y = made_up(80, 2)
    pipeline = make_pipeline(PolynomialFeatures(2), GDRegressor())
    search = GridSearchCV(pipeline, {"gdregressor__l2": np.array([1e-3, 1e3])}, n_jobs=2).fit(X, y)
    assert search.best_params_ == {"gdregressor__l2": 1e-3}


def theta_of(method):
    return gradfit.fit(*made_up(2000, 3), method=method).theta


@pytest.mark.usefixtures("small_parts")
def test_fits_in_threads_agree_and_leave_blas_as_it_was():
    methods = ["auto", "stochastic"] * 3
    expected, before = [*map(theta_of, methods)], threadpoolctl.threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(theta_of, methods)), expected)
    assert threadpoolctl.threadpool_info() == before


@pytest.mark.usefixtures("small_parts")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
def test_a_forked_worker_fits_after_its_parent_has():
    expected, context = theta_of("stochastic"), multiprocessing.get_context("fork")
    results = context.Queue()
    worker = context.Process(target=lambda: results.put(theta_of("stochastic")))
    worker.start()
    assert_array_equal(results.get(timeout=60), expected)
    worker.join()


def test_kernels_compile_where_nothing_is_writable(monkeypatch):
    from numba.core import caching

    from gradfit.backends.kernels.compiling import kernel

    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])
    assert kernel()(lambda value: 2 * value)(21) == 42


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("options", [{}, {"l1": 0.1}, {"fit_intercept": False}])
def test_several_targets_share_one_pass(options, form, monkeypatch):
    X, y = made_up(300, 4)
    Y, weights = np.column_stack([y, y**2 + 1e6, X[:, 0] - y]), np.linspace(1, 2, 300)
    alone = [gradfit.fit(X, each, weights=weights, **options) for each in Y.T]
    monkeypatch.setattr("gradfit.moments.scan.moments_of", lambda *_, **__: pytest.fail("a pass"))
    for model, expected in zip(
        GDRegressor(**options).fit(form(X), Y, weights).model_, alone, strict=True
    ):
        assert_allclose(model.theta, expected.theta, rtol=1e-11)
        assert_allclose(model.residual_sd, expected.residual_sd, rtol=1e-11)


@pytest.mark.filterwarnings("ignore::gradfit.DataWarning")
@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"degree": 2}])
def test_several_targets_are_predicted_as_each_would_be(options):
    X, y = made_up(300, 4)
    X[:, 0] += 1e9 * options.get("fit_intercept", True)
    Y = np.column_stack([y, np.where(y > np.median(y), np.nan, y**2)])
    estimator, new = GDRegressor(missing="drop", **options).fit(X, Y), X[:20].copy()
    for gap in (0, np.nan):
        new[3, 1] += gap
        expected = np.column_stack([model.predict(new) for model in estimator.model_])
        assert_allclose(estimator.predict(new), expected, rtol=1e-12)
    with pytest.raises(gradfit.DataError, match="missing"):
        estimator.set_params(missing="error").predict(new)


def test_a_gap_in_one_target_costs_the_others_no_row():
    X, y = made_up(30, 2)
    Y = np.ma.masked_greater(np.column_stack([y, np.r_[1e9, y[1:]]]), 1e8)
    with pytest.warns(gradfit.DataWarning):
        models = GDRegressor(missing="drop").fit(X, Y).model_
    assert [model.n_rows for model in models] == [30, 29]
    with pytest.raises(gradfit.DataError, match="missing"):
        GDRegressor().fit(X, Y)


def test_a_batch_that_waits_is_copied_and_a_bad_one_is_refused_at_once():
    X, y = made_up(60, 2)
    estimator, buffer = GDRegressor(), np.empty((20, 2))
    for rows in np.split(np.arange(60), 3):
        buffer[:] = X[rows]
        estimator.partial_fit(buffer, y[rows])
    buffer[3, 0] = np.nan
    with pytest.raises(gradfit.DataError):
        estimator.partial_fit(buffer, y[:20])
    assert_allclose(estimator.coef_, exact_fit(X, y)[1:], rtol=1e-12)
