"""Quantile regression, against statsmodels and, where R is installed, quantreg."""

import statsmodels.api as sm

import gradfit
from benchmarks.harness import against, case, made_up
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
