"""The named methods, the penalties and Huber's loss."""

from functools import partial

import numpy as np
import statsmodels.api as sm
from sklearn.linear_model import (
    HuberRegressor,
    Lasso,
    LassoCV,
    LinearRegression,
    RidgeCV,
    SGDRegressor,
)

import gradfit
from benchmarks.harness import against, case, made_up


def standardised(X):
    """The peers get this for nothing; gradfit gets the raw columns."""
    return (X - X.mean(axis=0)) / X.std(axis=0)


def loop_over_rows(Z, y, n_steps):
    rows, theta = np.column_stack([np.ones(len(y)), Z]), np.zeros(Z.shape[1] + 1)
    for _ in range(n_steps):
        theta -= 0.01 * (rows @ theta - y) @ rows / len(y)


@case
def textbook():
    for n_rows, n_columns, target in [(1_000_000, 10, 200), (47, 2, 1)]:
        X, y = made_up(n_rows, n_columns)
        ours = partial(gradfit.fit, X, y, learning_rate=0.01, max_iter=1500, tol=0)
        peer = {"a NumPy loop": partial(loop_over_rows, standardised(X), y, 1500)}
        yield against(f"1,500 batch steps, {n_rows:,} × {n_columns}", ours, peer, target)


@case
def stochastic():
    for n_rows, n_columns, target in [(2_000_000, 10, 2), (500_000, 100, 2.5)]:
        X, y = made_up(n_rows, n_columns)
        peer = {"SGDRegressor": partial(SGDRegressor(max_iter=5, tol=None).fit, standardised(X), y)}
        ours = partial(gradfit.fit, X, y, method="stochastic", max_iter=5, tol=0)
        yield against(f"5 epochs, {n_rows:,} × {n_columns}", ours, peer, target)


@case
def untuned():
    X, y = made_up(500_000, 17)
    peer = {"SGDRegressor": partial(SGDRegressor().fit, standardised(X), y)}
    for method in ("batch", "momentum", "conjugate", "stochastic", "minibatch"):
        yield against(f"500,000 × 17, {method}", partial(gradfit.fit, X, y, method=method), peer)


@case
def lasso():
    X, y = made_up(500_000, 100)
    Z = standardised(X)
    peer = {"Lasso (precompute)": lambda: Lasso(0.1, precompute=True).fit(Z, y)}
    yield against("500,000 × 100", lambda: gradfit.fit(X, y, l1=0.1), peer, 3)
    peer = {"LassoCV": lambda: LassoCV().fit(Z, y)}
    yield against('`l1="auto"`', lambda: gradfit.fit(X, y, l1="auto"), peer, 20)
    peer = {"RidgeCV": lambda: RidgeCV(np.geomspace(1, 1e8, 50)).fit(Z, y)}
    yield against('`l2="auto"`', lambda: gradfit.fit(X, y, l2="auto"), peer)
    peer = {"LinearRegression": lambda: LinearRegression(positive=True).fit(Z, y)}
    yield against("`positive`", lambda: gradfit.fit(X, y, positive=True), peer)


@case
def huber():
    X, y = made_up(500_000, 20)
    y[::20] += 100
    Z = standardised(X)
    peers = {
        "HuberRegressor": lambda: HuberRegressor(alpha=0).fit(Z, y),
        "statsmodels RLM": lambda: sm.RLM(y, sm.add_constant(Z)).fit(),
    }
    yield against("500,000 × 20", lambda: gradfit.fit(X, y, loss="huber"), peers, 4)
