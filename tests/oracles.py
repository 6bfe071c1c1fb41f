"""Made-up data, and answers worked out independently of gradfit."""

import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

ROOT = Path(__file__).resolve().parent.parent
HOUSES = ROOT / "examples" / "houses.csv"


def made_up(n_rows, n_columns, seed=0, noise=1.0):
    """Correlated, off-centre columns in different units, and a noisy target."""
    rng = np.random.default_rng(seed)
    base = rng.normal(size=(n_rows, n_columns)) + 0.6 * rng.normal(size=(n_rows, 1))
    y = 12 + base @ rng.normal(size=n_columns) + noise * rng.normal(size=n_rows)
    return (base + rng.uniform(-4, 4, n_columns)) * 10 ** rng.uniform(-2, 3, n_columns), y


def fractions(array):
    return np.vectorize(Fraction, otypes=[object])(np.asarray(array).astype(object))


def exact_fit(X, y, weights=None, intercept=True):
    """Least squares by elimination in rational arithmetic. The intercept comes first, even if 0."""
    A = fractions(X).reshape(len(y), -1)
    if intercept:
        A = np.column_stack([fractions(np.ones(len(y))), A])
    left = A.T if weights is None else A.T * fractions(weights)
    system = left @ np.column_stack([A, fractions(y)])
    for k in range(len(system)):
        pivot = system[k] / system[k, k]
        system = system - np.outer(system[:, k], pivot)
        system[k] = pivot
    return np.r_[[0.0] * (not intercept), system[:, -1].astype(float)]


def ridge_fit(X, y, l2, unit):
    """Ridge on the columns divided by `unit`, as least squares on extra rows."""
    Z = (X - X.mean(axis=0)) / unit
    rows = np.vstack([Z, np.sqrt(l2 * len(y)) * np.eye(X.shape[1])])
    coef = np.linalg.lstsq(rows, np.r_[y - y.mean(), np.zeros(X.shape[1])])[0] / unit
    return np.r_[y.mean() - X.mean(axis=0) @ coef, coef]


def gap_between(theta, optimum, X, y):
    error = theta - optimum
    return (
        np.abs([error[0] + X.mean(axis=0) @ error[1:], *error[1:] * X.std(axis=0)]).max() / y.std()
    )


def gradfit_command(*arguments, **settings):
    command = [sys.executable, "-m", "gradfit", *map(str, arguments)]
    settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **settings}
    return subprocess.run(command, encoding="utf-8", timeout=120, check=False, **settings)


# Between them, these make every kind of pass over the rows.
SETTINGS = [
    {},
    {"covariance": "robust", "degree": 2},
    {"missing": "mean", "method": "momentum"},
    {"l1": "auto", "cv": 3},
    {"loss": "huber"},
]


def assert_same(model, local):
    assert (model.terms, model.n_rows, model.notes) == (local.terms, local.n_rows, local.notes)
    assert_allclose(model.theta, local.theta, rtol=1e-8)
    assert_allclose(model.cv_rmse or 0, local.cv_rmse or 0, rtol=1e-9)
    if local.stderr is not None:
        assert_allclose(model.stderr, local.stderr, rtol=1e-8)
