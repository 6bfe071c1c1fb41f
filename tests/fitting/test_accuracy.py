"""The default fit against exact fractions, on data that is hard for floating point."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from oracles import exact_fit, fractions, gap_between, made_up

import gradfit
from gradfit.moments.rows import Rows
from gradfit.objectives import normal_equations

DIGITS_13 = 1e-13


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr(normal_equations, "CHEAP_CELLS", 0)


def conditioned(condition, seed, noise=1.0, n_rows=60, n_columns=5):
    rng = np.random.default_rng(seed)
    left = np.linalg.qr(rng.normal(size=(n_rows, n_columns)))[0]
    right = np.linalg.qr(rng.normal(size=(n_columns, n_columns)))[0]
    X = left * np.geomspace(1, 1 / condition, n_columns) @ right
    return X, X @ rng.normal(size=n_columns) + 2 + noise * rng.normal(size=n_rows)


@pytest.mark.usefixtures("either_kernel")
@pytest.mark.parametrize("seed", range(8))
def test_units_and_orders_change_nothing(seed):
    rng = np.random.default_rng(seed)
    X, y = made_up(40, 4, seed)
    X, y = X * 10.0 ** rng.integers(-90, 90, 4), y * 10.0 ** rng.integers(-90, 90)
    weights = rng.uniform(0.1, 9, 40) if seed % 2 else None
    intercept = seed % 4 < 2
    expected = exact_fit(X, y, weights, intercept)
    rows, columns = rng.permutation(40), rng.permutation(4)
    weights = None if weights is None else weights[rows]
    model = gradfit.fit(X[rows][:, columns], y[rows], weights=weights, fit_intercept=intercept)
    assert_allclose(model.theta, expected[[0, *columns + 1]], rtol=DIGITS_13)
    assert np.isfinite(model.stderr).all()


@pytest.mark.usefixtures("either_kernel", "small_parts")
@pytest.mark.parametrize("n_threads", [1, 2, 5])
def test_parts_and_threads_change_nothing(n_threads, monkeypatch):
    monkeypatch.setenv("GRADFIT_THREADS", str(n_threads))
    X, y = made_up(300, 3)
    X[:, 0] = 1.7e12 + np.arange(300) / 7
    assert_allclose(gradfit.fit(X, y).theta, exact_fit(X, y), rtol=DIGITS_13)


@pytest.mark.usefixtures("either_kernel", "small_parts", "as_if_large")
@pytest.mark.parametrize("first", [0.0, 1e9, -1e15])
def test_one_pass_is_right_when_the_first_rows_are_unlike_the_rest(first):
    X, y = made_up(400, 3)
    X[:, 0] += 1e12
    X[:2, 1] = first
    weights = np.r_[1e-24, 1e-24, np.ones(398)]
    for given in (None, weights):
        model = gradfit.fit(X, y, weights=given)
        assert_allclose(model.theta, exact_fit(X, y, given), rtol=1e-10)


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("noise", [0, 1e-9, 1])
@pytest.mark.parametrize("condition", [1e3, 1e6, 1e8, 1e10])
def test_ill_conditioned_columns_are_kept_and_beat_qr(condition, noise, large, request):
    if large:
        request.getfixturevalue("as_if_large")
    X, y = conditioned(condition, 1, noise)
    expected = exact_fit(X, y)
    Q, R = np.linalg.qr(np.column_stack([np.ones(len(y)), X]))
    by_qr = gap_between(np.linalg.solve(R, Q.T @ y), expected, X, y)
    model = gradfit.fit(X, y)
    assert model.outcome == "converged"
    assert np.isfinite(model.stderr).all()
    assert gap_between(model.theta, expected, X, y) <= max(by_qr, 1e-10 * large)


@pytest.mark.parametrize("degree", [2, 5, 9])
@pytest.mark.parametrize("start", [0, 2000])
def test_powers_come_back_as_ordinary_powers(degree, start):
    rng = np.random.default_rng(degree)
    x, y = start + np.arange(25), rng.integers(0, 1000, 25)
    powers = np.column_stack([fractions(x) ** k for k in range(1, degree + 1)])
    model = gradfit.fit({"year": x, "sales": y}, degree=degree)
    assert model.terms[:2] == ("year", "year^2")
    assert_allclose(model.theta, exact_fit(powers, y), rtol=DIGITS_13)
    smooth = np.polynomial.Polynomial.fit(x, y, degree)
    assert_allclose(model.predict({"year": x + 0.5}), smooth(x + 0.5), rtol=1e-9)


def test_powers_without_an_intercept_pass_through_zero():
    x = np.arange(3.0, 15)
    y = np.sqrt(x)
    model = gradfit.fit(x, y, degree=3, fit_intercept=False)
    expected = exact_fit(np.column_stack([x, x**2, x**3]), y, intercept=False)
    assert_allclose(model.theta, expected, rtol=DIGITS_13)


@pytest.mark.usefixtures("either_kernel", "as_if_large")
@pytest.mark.parametrize("kind", ["f2", "f4", "i1", "i8", "u4", ">f8", "bool"])
@pytest.mark.parametrize("order", "CF")
def test_any_type_is_summed_in_float64(kind, order):
    rng = np.random.default_rng(0)
    X = (rng.integers(0, 2, (300, 3)) * rng.uniform(90, 120, (300, 3))).astype(kind, order=order)
    y = rng.normal(size=300).astype("f4")
    X.flags.writeable = False
    assert_allclose(
        gradfit.fit(X, y).theta, exact_fit(X.astype(float), y.astype(float)), rtol=1e-10
    )


@pytest.mark.usefixtures("either_kernel")
@pytest.mark.parametrize("large", [False, True])
def test_the_residual_of_a_nearly_exact_fit_does_not_cancel(large, request):
    if large:
        request.getfixturevalue("as_if_large")
    X, y = made_up(100, 3, noise=1e-8)
    theta = fractions(exact_fit(X, y))
    residual = (fractions(X) @ theta[1:] + theta[0] - fractions(y)).astype(float)
    assert_allclose(gradfit.fit(X, y).residual_sd, np.sqrt(residual @ residual / 96), rtol=1e-6)


def test_exact_data_gives_exact_numbers():
    X = np.random.default_rng(0).integers(0, 50, (30, 3))
    assert_array_equal(gradfit.fit(X, X @ [2, 0, -7]).theta, [0, 2, 0, -7])


def test_easy_data_takes_one_pass(monkeypatch):
    monkeypatch.setattr(Rows, "mean", lambda *_: pytest.fail("a second pass"))
    X, y = made_up(50_000, 6)
    assert gradfit.fit(X, y).gap < 1e-12


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_redundant_columns_are_named_with_their_relation(form):
    X, y = made_up(50, 3)
    model = gradfit.fit(form(np.column_stack([X, 1.8 * X[:, 0] + 32])), y)
    clean = gradfit.fit(X, y)
    assert any("x4 = 32 + 1.8·x1" in note for note in model.notes)
    assert_array_equal(np.isnan(model.theta_stderr), [True, True, False, False, True])
    assert_allclose(model.stderr[1:3], clean.stderr[1:], rtol=1e-9)
    assert_allclose([model.residual_sd, model.aic], [clean.residual_sd, clean.aic], rtol=1e-9)
    assert_allclose(model.coef[0], 1.8 * model.coef[3], rtol=1e-9)  # Equal once standardised.


def test_the_square_of_a_yes_or_no_column_is_redundant():
    rng = np.random.default_rng(0)
    table = {"lift": rng.integers(0, 2, 30), "area": rng.random(30), "rent": rng.random(30)}
    model = gradfit.fit(table, degree=2)
    assert any("lift^2 = lift." in note for note in model.notes)
    assert_array_equal(np.isnan(model.theta_stderr), [False, True, True, False, False])


@pytest.mark.parametrize("method", ["auto", "batch", "conjugate"])
def test_a_constant_column_gets_zero(method):
    X, y = made_up(30, 2)
    model = gradfit.fit(np.column_stack([np.full(30, 0.1), X]), y, method=method, initial=1)
    assert model.coef[0] == 0
    assert np.isnan(model.stderr[0])
    assert any("Constant" in note and "x1" in note for note in model.notes)
    assert_allclose(np.delete(model.theta, 1), exact_fit(X, y), rtol=1e-7)


@pytest.mark.parametrize("options", [{}, {"method": "batch"}, {"l1": "auto"}, {"loss": "huber"}])
@pytest.mark.parametrize("value", [0, 0.3])
def test_a_constant_target(value, options):
    model = gradfit.fit(made_up(20, 2)[0], np.full(20, value), **options)
    assert_allclose(model.theta, [value, 0, 0], atol=1e-8)
    assert model.to_dict()["r2"] is None
    assert "is constant" in str(model.summary())


@pytest.mark.parametrize("n_columns", [12, 700])
def test_more_columns_than_rows_gives_the_least_norm_fit(n_columns):
    X, y = made_up(8, n_columns)
    model = gradfit.fit(X, y)
    expected = np.linalg.pinv((X - X.mean(axis=0)) / X.std(axis=0), 1e-10) @ (y - y.mean())
    assert_allclose(model.coef * X.std(axis=0), expected, atol=1e-8)
    assert model.stderr is None
    assert any("more columns than rows" in note for note in model.notes)


@pytest.mark.parametrize("unit", [1e-300, 1e-142, 1e300])
def test_the_unit_of_the_weights_never_matters(unit):
    X, y = made_up(30, 2)
    X, weights = X * [1e-90, 1e90], np.linspace(1, 2, 30)
    assert_allclose(gradfit.fit(X, y, weights=weights * unit).theta, exact_fit(X, y, weights))


@pytest.mark.parametrize("unit", [1e160, 1e-160])
def test_units_that_cannot_be_squared_are_refused(unit):
    X, y = made_up(20, 2)
    with pytest.raises(gradfit.DataError, match=r'"x2".*too large or too small'):
        gradfit.fit(X * [1, unit], y)
