"""Quantile regression, against statsmodels and, where R is installed, quantreg."""

from functools import partial

import statsmodels.api as sm
from sklearn.linear_model import QuantileRegressor

import gradfit
from benchmarks.harness import against, case, made_up
from benchmarks.lasso import standardised, wide_data
from benchmarks.r_peers import beside_r


def _row(X, y, level):
    rows = sm.add_constant((X - X.mean(axis=0)) / X.std(axis=0))
    row = against(
        f"{len(y):,} × {X.shape[1]}, at {level}",
        lambda: gradfit.fit(X, y, loss="quantile", quantile=level),
        {"statsmodels": lambda: sm.QuantReg(y, rows).fit(level)},
        4,
    )
    call = f'quantreg::rq.fit(X, y, tau = {level}, method = "pfn")'
    return beside_r(row, "quantreg `pfn`", call, (rows, y))


@case
def quantile():
    X, y = made_up(1_000_000, 20)
    for level in (0.5, 0.9):
        yield _row(X, y, level)


@case
def wide_quantile():
    X, y = wide_data(200, 2000, 10)
    peer = {"QuantileRegressor": partial(QuantileRegressor(alpha=0.05).fit, standardised(X), y)}
    ours = partial(gradfit.fit, X, y, loss="quantile", l1=0.05)
    yield against("200 × 2,000, a median with `l1`", ours, peer, 2)
