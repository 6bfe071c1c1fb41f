"""What a model of each loss reports: errors, held-out values, figures, and what it refuses."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import gradfit
from gradfit.estimator import GDRegressor
from gradfit.losses import LOSSES


def uneven(n_rows, seed=0):
    """The noise grows with the first column."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 1, (n_rows, 3)) * [1, 10, 100]
    return X, X @ [2, 0.3, 0] + rng.normal(size=n_rows) * (1 + X[:, 0])


def pinball(residuals, level):
    return np.mean(residuals * (level - (residuals < 0)))


@pytest.mark.parametrize("level", [0.5, 0.85])
def test_a_quantiles_errors_and_pseudo_r2_are_statsmodels(level):
    X, y = uneven(6000)
    peer = sm.QuantReg(y, sm.add_constant(X)).fit(level)
    model = gradfit.fit(X, y, loss="quantile", quantile=level)
    assert_allclose(model.loss_figures["pseudo_r2"], peer.prsquared, rtol=1e-6)
    # The two estimate the density in different ways, each from a few hundred rows.
    assert_allclose(model.theta_stderr, peer.bse, rtol=0.2)
    assert_allclose(model.t_values, model.theta / model.theta_stderr)
    assert_allclose(model.test("x2 = 0").f_value, model.t_values[2] ** 2)
    assert_allclose(model.test("x1 = 0", "x2 = 0", "x3 = 0").f_value, model.f_value)
    assert_allclose(model.r2, 1 - np.mean((y - model.predict(X)) ** 2) / y.var())
    assert model.aic is model.adj_r2 is model.digits is None


def test_a_quantiles_intervals_cover_the_truth():
    bounds = [gradfit.fit(*uneven(150, seed), loss="quantile").conf_int(0.8) for seed in range(60)]
    covered = [(each[:, 0] < [0, 2, 0.3, 0]) & (each[:, 1] > [0, 2, 0.3, 0]) for each in bounds]
    assert 0.72 < np.mean(covered) < 0.9


@pytest.mark.parametrize("clustered", [False, True])
def test_hubers_errors_are_the_sandwich(clustered):
    X, y = uneven(300)
    weights, groups = 1 + np.arange(300) % 3, np.arange(300) // (10 if clustered else 1)
    model = gradfit.fit(X, y, loss="huber", weights=weights, cluster=groups if clustered else None)
    rows, scale = sm.add_constant(X), model.loss_figures["scale"]
    residuals = y - model.predict(X)
    bread = np.linalg.inv(rows.T * (weights * (abs(residuals) <= 1.35 * scale)) @ rows)
    scores = rows * (weights * np.clip(residuals, -1.35 * scale, 1.35 * scale))[:, None]
    scores = np.add.reduceat(scores, np.flatnonzero(np.diff(groups, prepend=-1)))
    correction = len(scores) / (len(scores) - 1) * 299 / 296
    # Outliers are lent a trace of curvature, so that the Hessian is never singular.
    assert_allclose(model.cov, bread @ scores.T @ scores @ bread * correction, rtol=1e-4)


def test_copies_of_a_row_in_one_cluster_add_no_certainty():
    X, y = uneven(1500)
    rows = np.repeat(np.arange(1500), 3)
    clustered = gradfit.fit(X[rows], y[rows], loss="quantile", cluster=rows)
    assert_allclose(clustered.stderr, gradfit.fit(X, y, loss="quantile").stderr, rtol=0.25)


@pytest.mark.parametrize("loss", LOSSES)
def test_a_tied_target_has_no_standard_errors(loss):
    X, y = uneven(200)
    model = gradfit.fit(X, y * (np.arange(200) % 4 == 0), loss=loss)
    assert model.stderr is None
    assert any("no standard errors" in note for note in model.notes)


@pytest.mark.parametrize("loss", LOSSES)
def test_a_stopped_descent_reports_its_own_point_and_the_optimums_errors(loss):
    X, y = uneven(200)
    whole, short = gradfit.fit(X, y, loss=loss), gradfit.fit(X, y, loss=loss, max_iter=1)
    assert short.outcome == "max_iter"
    assert_allclose(short.exact, whole.theta)
    assert_allclose(short.t_values, whole.t_values)
    assert_allclose(short.loss_figures["mean_loss"], short.cost)
    away = np.r_[(short.coef - whole.coef) * X.std(0), np.mean(short.predict(X) - whole.predict(X))]
    assert_allclose(short.gap, abs(away).max() / y.std(), rtol=1e-6)


def test_each_step_of_a_quantile_fit_has_its_true_cost():
    X, y = uneven(5000)
    history = gradfit.fit(X, y, loss="quantile", quantile=0.2).history
    costs = [pinball(y - theta[0] - X @ theta[1:], 0.2) for theta in history.theta]
    assert_allclose(history.cost, costs, rtol=1e-12)


@pytest.mark.parametrize("options", [{"loss": "huber"}, {"loss": "quantile", "quantile": 0.3}])
def test_held_out_values_are_those_of_refitting(options):
    X, y = uneven(63)
    splits = [(np.flatnonzero(np.arange(63) % 3 != k), np.arange(k, 63, 3)) for k in range(3)]
    model = gradfit.fit(X, y, l1="auto", cv=splits, **options)
    squares, losses = [], []
    for train, test in splits:
        fold = gradfit.fit(X[train], y[train], l1=model.l1, **options)
        residuals = y[test] - fold.predict(X[test])
        squares.append(np.mean(residuals**2))
        if scale := fold.loss_figures.get("scale"):
            sizes = np.abs(residuals) / scale
            losses.append(
                scale * np.mean(1 + np.where(sizes < 1.35, sizes**2, 2.7 * sizes - 1.35**2))
            )
        else:
            losses.append(pinball(residuals, 0.3))
    assert_allclose(
        [model.cv_rmse**2, model.cv_loss], np.mean([squares, losses], axis=1), rtol=1e-6
    )
    path = model.penalty_path
    assert model.l1 == path.weights[path.loss.argmin()]
    assert not gradfit.fit(X, y, l1=1.001 * path.weights[0], **options).coef.any()
    assert path.coefficients[1].any()


def test_a_wide_path_holds_the_fits_at_its_weights(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(24, 120))
    y = 3 * X[:, 0] + rng.standard_t(3, 24)
    model = gradfit.fit(X, y, loss="quantile", quantile=0.3, l1="auto", cv=2)
    path = model.penalty_path
    assert not path.coefficients[0].any()
    for at in (3, 20):
        alone = gradfit.fit(X, y, loss="quantile", quantile=0.3, l1=path.weights[at])
        assert_allclose(path.coefficients[at], alone.coef * X.std(axis=0), atol=1e-6)
    model.save(tmp_path / "model.json")
    assert "duality gap" in str(gradfit.load(tmp_path / "model.json").summary())


@pytest.mark.parametrize("loss", LOSSES)
def test_an_auto_ridge_does_not_depend_on_the_targets_unit(loss):
    X, y = uneven(41)
    plain, large = (gradfit.fit(X, y * unit, loss=loss, l2="auto", cv=2) for unit in (1, 1e6))
    assert_allclose(large.theta / 1e6, plain.theta, rtol=1e-6)


@pytest.mark.parametrize("loss", LOSSES)
def test_files_and_dask_give_the_arrays_model(loss, tmp_path, monkeypatch):
    dask_array = pytest.importorskip("dask.array")
    X, y = uneven(6001)
    np.savetxt(tmp_path / "rows.csv", np.c_[X, y], delimiter=",", header="a,b,c,y", comments="")
    monkeypatch.setattr("gradfit.moments.spool._MOST_KEPT_CELLS", 0)
    whole = gradfit.fit(X, y, loss=loss, cv=2)
    in_dask = dask_array.from_array(X, (2500, -1)), dask_array.from_array(y, 2500)
    for data in ([tmp_path / "rows.csv"], in_dask):
        model = gradfit.fit(*data, loss=loss, cv=2)
        assert_allclose(model.theta, whole.theta, rtol=1e-8)
        assert_allclose(model.stderr, whole.stderr, rtol=1e-4)
        assert_allclose(model.cv_loss, whole.cv_loss, rtol=1e-6)


@pytest.mark.parametrize("loss", LOSSES)
def test_a_saved_model_keeps_its_figures_and_gives_no_prediction_interval(loss, tmp_path):
    X, y = uneven(50)
    model = gradfit.fit(X, y, loss=loss, cv=2)
    model.save(tmp_path / "model.json")
    loaded = gradfit.load(tmp_path / "model.json")
    assert (loaded.loss_figures, loaded.cv_loss) == (model.loss_figures, model.cv_loss)
    assert_allclose(loaded.stderr, model.stderr)
    assert loaded.score(X, y).coverage is None
    assert np.isfinite(loaded.interval(X, kind="mean")).all()
    with pytest.raises(gradfit.DataError, match="assumes normal noise"):
        loaded.interval(X)


def test_the_off_centre_residuals_of_a_quantile_are_not_taken_for_autocorrelation():
    X, y = uneven(200)
    model = gradfit.fit(X, y, loss="quantile", quantile=0.9)
    checks, residuals = model.diagnose(X, y).checks, y - model.predict(X)
    statistic = checks["statistic"][list(checks["check"]).index("durbin_watson")]
    assert_allclose(statistic, sm.stats.durbin_watson(residuals - residuals.mean()))


def test_the_estimator_takes_a_quantile():
    X, y = uneven(100)
    estimator = GDRegressor(loss="quantile", quantile=0.9).fit(X, y)
    assert 86 <= np.sum(y < estimator.predict(X) - 1e-9) <= 90


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"quantile": 0.9}, "no effect without loss quantile"),
        ({"loss": "quantile", "quantile": 1}, "between 0 and 1"),
        ({"loss": "quantile", "method": "conjugate"}, "pinball loss has none"),
        ({"loss": "huber", "covariance": "hc3"}, "leverages of least squares"),
    ],
)
def test_what_is_refused(options, words):
    with pytest.raises(gradfit.DataError, match=words):
        gradfit.fit(*uneven(10), **options)


@pytest.mark.parametrize("seed", range(4))
def test_a_huber_scale_that_tends_to_zero_gives_no_errors(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(30, 3))
    model = gradfit.fit(X, X @ [1, 2, 3] + rng.normal(size=30) * (np.arange(30) < 6), loss="huber")
    assert model.stderr is None
    assert any("the scale of the noise is zero" in note for note in model.notes)


@pytest.mark.parametrize("unit", [1e-8, 1e-9, 1e-10])
def test_hubers_scale_and_errors_follow_noise_that_is_tiny_beside_the_fit(unit):
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(200, 3)), rng.standard_t(2, 200) * np.repeat([1e3, 1], [5, 195])
    plain, tiny = (gradfit.fit(X, y, loss="huber") for y in (noise, X @ [1, 2, 3] + unit * noise))
    assert_allclose(tiny.loss_figures["scale"], unit * plain.loss_figures["scale"], rtol=1e-3)
    assert_allclose(tiny.stderr, unit * plain.stderr, rtol=1e-3)
    assert tiny.n_iter < 20


@pytest.mark.parametrize("seed", range(6))
def test_a_huber_fit_among_nearly_redundant_columns_ends_when_only_rounding_is_left(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(30, 3))
    y, mixing = X @ [1, 2, 3] + rng.standard_t(2, 30), [[1, 1, 0], [0, 1e-6, 0], [0, 0, 1]]
    plain, mixed = (gradfit.fit(each, y, loss="huber") for each in (X, X @ mixing))
    assert_allclose(mixing @ mixed.coef, plain.coef, rtol=1e-6)
    assert mixed.outcome == "converged"
    assert mixed.n_iter < 25


@pytest.mark.parametrize("options", [{}, {"covariance": "hac"}, {"cluster": np.arange(100) // 2}])
def test_a_quantiles_errors_are_those_of_its_mirror_image(options):
    X, y = uneven(100)
    options = options | {"loss": "quantile", "weights": 1 + X[:, 0]}
    low, high = (
        gradfit.fit(X, y, quantile=0.02, **options),
        gradfit.fit(X, -y, quantile=0.98, **options),
    )
    assert_allclose(low.stderr, high.stderr, rtol=1e-8)


@pytest.mark.parametrize("options", [{"weights": np.full(100, 3.0)}, {"covariance": "robust"}])
def test_equal_weights_and_robust_leave_a_quantiles_errors_as_they_are(options):
    plain, other = (
        gradfit.fit(*uneven(100), loss="quantile", quantile=0.02, **each) for each in ({}, options)
    )
    assert_allclose(other.stderr, plain.stderr, rtol=1e-8)


def test_the_best_constant_is_found_when_it_is_the_edge_of_a_bin():
    low, high = -0.9005666511290484, 0.8229231797252152
    y, weights = np.repeat([low, high], [11, 4]), np.repeat([1.0, 2.0], [11, 4])
    x = np.arange(15.0)
    model = gradfit.fit(x, y, loss="quantile", quantile=0.77, weights=weights)
    constant = pinball(np.repeat([low - high, 0], [11, 8]), 0.77)
    figures = model.loss_figures
    assert_allclose(figures["pseudo_r2"], 1 - figures["mean_loss"] / constant, rtol=1e-12)
