"""Each loss against its own optimality conditions, and against independent solvers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import brentq, linprog
from sklearn.linear_model import HuberRegressor, QuantileRegressor

import gradfit
from gradfit.losses import LOSSES
from gradfit.losses.piecewise import rounds
from gradfit.options import Options

pytestmark = pytest.mark.filterwarnings("ignore::gradfit.DataWarning")  # Of far values.

KINDS = ["plain", "discrete", "mostly zero", "rare levels", "redundant", "outliers"]
PENALTIES = [{}, {"l1": 0.03}, {"l2": 0.1}, {"positive": True}, {"l1": 0.01, "l2": 0.02}]


def awkward(kind, n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4)) + rng.normal(size=(n_rows, 1))
    if kind == "discrete":
        X = X.round()
    if kind == "rare levels":
        X[:, 1:] = np.arange(n_rows)[:, None] == [3, 5, 7]
        X[8:12, 1] = 1
    if kind == "redundant":
        X[:, 3] = X[:, 0] - X[:, 1]
    y = X @ rng.normal(size=4) + rng.standard_t(2, n_rows)
    if kind == "discrete":
        y = y.round()
    if kind == "mostly zero":
        y *= rng.random(n_rows) < 0.35
    if kind == "outliers":
        y[::17] = 1e15
    return (X + 2) * [1, 100, 0.01, 5], y, rng.uniform(0.2, 3, n_rows) if seed % 2 else None


def imbalance(model, X, weights, low, high):
    """The least error in the optimality conditions, with each row's slope from low to high."""
    shares = np.full(len(X), 1 / len(X)) if weights is None else weights / weights.sum()
    centred = X - shares @ X
    deviation = np.sqrt(shares @ centred**2)
    rows = np.column_stack([np.ones(len(X)), centred / deviation]) * shares[:, None]
    beta, free = model.coef * deviation, high > low
    least = np.where(beta == 0, -np.inf if model.positive else -model.l1, model.l1 * np.sign(beta))
    most = np.where(beta == 0, model.l1, model.l1 * np.sign(beta))
    identity = np.eye(len(beta) + 1)
    found = linprog(
        np.r_[np.zeros(free.sum() + len(beta)), np.ones(2 * len(identity))],
        A_eq=len(X) * np.hstack([rows[free].T, -identity[:, 1:], identity, -identity]),
        b_eq=len(X) * (np.r_[0, model.l2 * beta] - (low * ~free) @ rows),
        bounds=[
            *zip(low[free], high[free], strict=True),
            *zip(least, most, strict=True),
            *[(0, None)] * (2 * len(identity)),
        ],
    )
    return found.fun


@pytest.mark.parametrize("n_rows", [14, 300, 5000])
@pytest.mark.parametrize("kind", KINDS)
def test_a_quantile_fit_has_a_subgradient_of_zero(kind, n_rows):
    for seed, penalty in enumerate(PENALTIES, KINDS.index(kind)):
        X, y, weights = awkward(kind, n_rows, seed)
        level = [0.5, 0.1, 0.8, 0.98][seed % 4] if kind != "outliers" else 0.4
        model = gradfit.fit(X, y, loss="quantile", quantile=level, weights=weights, **penalty)
        residuals = y - model.predict(X)
        low, high = level - (residuals < 1e-9), level - (residuals < -1e-9)
        assert model.outcome == "converged"
        assert imbalance(model, X, weights, low, high) < 1e-6  # In units of one row's weight.
        assert (np.diff(model.history.cost) <= 0).all()
        assert not model.positive or model.coef.min() >= 0
        loss = np.average(residuals * (level - (residuals < 0)), weights=weights)
        assert_allclose(model.loss_figures["mean_loss"], loss, rtol=1e-9)
        below = np.average(residuals < -1e-9, weights=weights)
        assert_allclose(model.loss_figures["share_below"], below, atol=1e-12)


@pytest.mark.parametrize("kind", ["plain", "discrete", "rare levels", "redundant", "outliers"])
@pytest.mark.parametrize("seed", range(len(PENALTIES)))
def test_a_huber_fit_is_stationary(kind, seed):
    X, y, weights = awkward(kind, 200, seed)
    model = gradfit.fit(X, y, loss="huber", weights=weights, **PENALTIES[seed])
    residuals = y - model.predict(X)

    def scale_slope(scale):
        return 1 - np.average(np.clip(residuals / scale, -1.35, 1.35) ** 2, weights=weights)

    scale = brentq(scale_slope, 1e-3, 1e3)
    slopes = 2 * np.clip(residuals / scale, -1.35, 1.35)
    assert model.outcome == "converged"
    assert imbalance(model, X, weights, slopes, slopes) < 1e-6
    assert_allclose(model.loss_figures["scale"], scale, rtol=1e-8)
    assert (np.diff(model.history.cost) <= 0).all()


def wide(kind, seed):
    """With more terms than fit in the first working set."""
    X, y, weights = awkward(kind, 30, seed)
    more = np.random.default_rng(seed).normal(size=(30, 130))
    more = more.round() if kind == "discrete" else more
    if kind == "redundant":
        more[:, :4] = X
    return np.hstack([more, X]), y, weights


@pytest.mark.parametrize("kind", ["plain", "discrete", "mostly zero", "redundant", "outliers"])
@pytest.mark.parametrize("loss", LOSSES)
def test_a_wide_fit_meets_the_conditions_of_every_term(kind, loss):
    stronger = 4 if loss == "huber" else 1
    penalties = [{"l1": 0.15 * stronger}, {"l1": 0.02, "l2": 0.5}, {"l2": 30}]
    for seed, penalty in enumerate([*penalties, {"l1": 0.05 * stronger, "positive": True}]):
        X, y, weights = wide(kind, seed)
        if kind == "outliers":
            y = y.clip(max=1e5)  # The fit may have to reach them.
        level = {"quantile": 0.3} if loss == "quantile" else {}
        given = sparse.csr_array(X) if seed % 2 else X
        model = gradfit.fit(given, y, loss=loss, weights=weights, **level, **penalty)
        residuals, scale = y - model.predict(X), model.loss_figures.get("scale", 0)
        above, below = (0.3, 0.7) if level else (2.7, 2.7)
        low, high = (np.where(residuals < edge, -below, above) for edge in (1e-8, -1e-8))
        if scale > 1e-8:
            low = high = 2 * np.clip(residuals / scale, -1.35, 1.35)
            assert_allclose(np.average(low**2, weights=weights), 4)
        assert model.outcome == "converged"
        assert imbalance(model, X, weights, low, high) < 1e-6
        assert model.duality_gap < 1e-8 * model.cost
        assert (np.diff(model.history.cost) <= 0).all()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("limits", [{}, {"_MOST_FACTORED": 0, "_FIRST_PATIENCE": 1}])
@pytest.mark.parametrize("loss", LOSSES)
def test_the_wide_descent_finds_the_cost_of_the_narrow(loss, limits, form, monkeypatch):
    X, y, weights = awkward("rare levels", 40, 1)
    cases = [{}, {"l2": 0.1, "fit_intercept": False}, {"l1": 0.02, "standardize_penalty": False}]
    narrow = [gradfit.fit(X, y, loss=loss, weights=weights, **each) for each in cases]
    monkeypatch.setattr("gradfit.fitting.route.MOST_MOMENT_TERMS", 0)
    for name, value in limits.items():
        monkeypatch.setattr(f"gradfit.losses.wide.newton_system.{name}", value)
    for each, expected in zip(cases, narrow, strict=True):
        model = gradfit.fit(form(X), y, loss=loss, weights=weights, **each)
        assert (model.outcome, model.phases[0][0]) == ("converged", "multipliers")
        assert_allclose(model.cost, expected.cost, rtol=1e-11)


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize("most_factored", [0, 100])
def test_wide_rows_that_cannot_be_copied_are_read_in_passes(most_factored, monkeypatch):
    X, y, weights = wide("plain", 1)
    held = gradfit.fit(X, y, loss="huber", l2=30, weights=weights)
    monkeypatch.setattr("gradfit.losses.standard_matrix._MOST_HELD_CELLS", 0)
    monkeypatch.setattr("gradfit.losses.wide.newton_system._MOST_FACTORED", most_factored)
    monkeypatch.setattr("gradfit.losses.wide.newton_system._CHUNK_CELLS", 1500)
    assert_allclose(gradfit.fit(X, y, loss="huber", l2=30, weights=weights).theta, held.theta, 1e-6)


def test_a_wide_fit_that_gives_up_says_so_and_bounds_its_cost(monkeypatch):
    X, y, _ = wide("plain", 0)
    best = gradfit.fit(X, y, loss="quantile", l1=0.1)
    monkeypatch.setattr("gradfit.losses.wide.multipliers._MOST_STEPS", 3)
    with pytest.warns(gradfit.ConvergenceWarning):
        model = gradfit.fit(X, y, loss="quantile", l1=0.1)
    assert model.outcome == "stalled"
    assert 0 < model.cost - best.cost <= model.duality_gap


@pytest.mark.parametrize("shape", [(120, 4), (15, 40)])
@pytest.mark.parametrize("l1", [0, 0.05])
def test_the_quantile_cost_is_scikit_learns(shape, l1):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape)
    y = X[:, 0] + rng.normal(size=len(X))
    peer = QuantileRegressor(quantile=0.3, alpha=l1).fit(X / X.std(axis=0), y)
    residuals = y - peer.predict(X / X.std(axis=0))
    cost = np.mean(residuals * (0.3 - (residuals < 0))) + l1 * np.abs(peer.coef_).sum()
    model = gradfit.fit(X, y, loss="quantile", quantile=0.3, l1=l1)
    assert_allclose(model.cost, cost, rtol=1e-9, atol=1e-12)
    if l1:
        assert ((model.coef == 0) == (np.abs(peer.coef_) < 1e-12)).all()


def test_hubers_ridge_is_scikit_learns():
    X, y, _ = awkward("plain", 150, 0)
    peer = HuberRegressor(alpha=150 * 0.2 / 2, tol=1e-12, max_iter=9999)
    peer.fit((X - X.mean(axis=0)) / X.std(axis=0), y)
    model = gradfit.fit(X, y, loss="huber", l2=0.2)
    assert_allclose(model.coef * X.std(axis=0), peer.coef_, atol=1e-3)  # The peer stops early.


def test_hubers_lasso_without_a_scale_is_the_medians():
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(12, 30)), rng.normal(size=12)
    huber = gradfit.fit(X, y, loss="huber", l1=0.054)
    assert huber.outcome == "converged"
    assert_allclose(huber.cost, 5.4 * gradfit.fit(X, y, loss="quantile", l1=0.01).cost, rtol=1e-9)


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize("kind", ["plain", "mostly zero", "rare levels"])
def test_folded_sparse_rows_give_the_cost_of_all_rows(kind, monkeypatch):
    X, y, weights = awkward(kind, 600, 1)
    whole = gradfit.fit(X, y, loss="quantile", weights=weights, l1=0.001)
    monkeypatch.setattr(rounds, "_LEAST_KEPT", 1)
    monkeypatch.setattr("gradfit.losses.piecewise.program._MOST_DENSIFIED_CELLS", 0)
    folded = gradfit.fit(sparse.csr_array(X), y, loss="quantile", weights=weights, l1=0.001)
    assert folded.outcome == "converged"
    assert_allclose(folded.cost, whole.cost, rtol=1e-12)


def test_tied_rows_are_not_all_kept(monkeypatch):
    X, y, _ = awkward("mostly zero", 40_000, 0)
    heights, minimise = [], rounds.optimum_of

    def measured(regression, groups, *others):
        heights.append(len(groups.keys))
        return minimise(regression, groups, *others)

    monkeypatch.setattr(rounds, "optimum_of", measured)
    model = gradfit.fit(X, y, loss="quantile")
    assert model.outcome == "converged"
    assert not model.theta.any()
    assert max(heights) < 9000


@pytest.mark.parametrize(
    ("loss", "shape", "steps"),
    [
        ("huber", (12, 20), "wide.multipliers"),
        ("quantile", (12, 20), "wide.multipliers"),
        ("huber", (30, 2), "smooth"),
        ("quantile", (30, 2), "piecewise.interior_point"),
    ],
)
def test_folds_that_give_up_are_counted(loss, shape, steps, monkeypatch):
    X, y = np.hsplit(np.random.default_rng(0).normal(size=(shape[0], shape[1] + 1)), [-1])
    options = {"loss": loss, "l2": 0.1, "cv": 3}
    assert not any("stopped short" in note for note in gradfit.fit(X, y[:, 0], **options).notes)
    monkeypatch.setattr(f"gradfit.losses.{steps}._MOST_STEPS", 1)
    with pytest.warns(gradfit.ConvergenceWarning) as warned:
        model = gradfit.fit(X, y[:, 0], **options)
    assert str(warned[0].message).startswith("In cross-validation, 3 descents stopped short")
    assert str(warned[0].message) in model.notes


def test_a_fit_that_is_not_proved_says_so(monkeypatch):
    monkeypatch.setattr("gradfit.losses.piecewise.interior_point._vertex", lambda *_: None)
    with pytest.warns(gradfit.ConvergenceWarning):
        model = gradfit.fit(*awkward("plain", 30, 0)[:2], loss="quantile")
    assert model.outcome == "stalled"


@pytest.mark.parametrize("name", LOSSES)
def test_the_functions_of_a_loss_agree(name):
    loss, u, step = LOSSES[name](Options()), np.linspace(-3.01, 3, 50), 1e-6
    slope = loss.slope(u)
    assert_allclose((loss.value(u + step) - loss.value(u - step)) / 2 / step, slope, atol=1e-8)
    assert_allclose((loss.slope(u + step) - slope) / step, loss.curvature(u), atol=1e-5)
    shares, scales = np.full(50, 1 / 50), np.geomspace(0.1, 10, 999)[:, None]
    best = loss.best_scale(u, shares) or 1
    assert (
        best * loss.value(u / best).mean()
        <= (scales * loss.value(u / scales)).mean(1).min() + 1e-14
    )
    assert_allclose(loss.value(u) - u * slope, loss.scale_slope(slope), atol=1e-14)


@pytest.mark.parametrize("seed", range(6))
def test_positive_huber_on_nearly_redundant_columns_is_the_best_of_all_subsets(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(80, 3)) + 1e6 * rng.uniform(0.5, 2, 3)
    y = X @ [1, 0.5, 0] + 1e-4 * rng.normal(size=80)
    options = {"loss": "huber", "fit_intercept": False}
    subsets = [gradfit.fit(X[:, :n_used], y, **options) for n_used in (2, 3)]
    best = min((each for each in subsets if each.coef.min() > 0), key=lambda each: each.cost)
    model = gradfit.fit(X, y, positive=True, **options)
    assert_allclose(model.coef[model.coef != 0], best.coef, atol=1e-8)
