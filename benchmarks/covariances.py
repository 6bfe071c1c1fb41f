"""Each covariance, and scoring and diagnosing, on a million rows."""

from functools import partial

import numpy as np
import pandas as pd
import pyfixest
import statsmodels.api as sm
from statsmodels.stats.diagnostic import het_breuschpagan, linear_reset
from statsmodels.stats.stattools import durbin_watson

import gradfit
from benchmarks.harness import against, case, made_up

N_ROWS, N_COLUMNS, LAGS = 1_000_000, 10, 30


@case
def covariances():
    """Each time is that of the whole fit. gradfit and pyfixest start from the same frame."""
    X, y = made_up(N_ROWS, N_COLUMNS)
    groups = np.random.default_rng(1).integers(0, [20_000, 50], (N_ROWS, 2))
    names, rows = [f"x{column}" for column in range(N_COLUMNS)], sm.add_constant(X)
    table = pd.DataFrame(X, columns=names)
    table = table.assign(y=y, firm=groups[:, 0], year=groups[:, 1], time=np.arange(N_ROWS))
    formula = f"y ~ {' + '.join(names)}"

    def statsmodels(kind, **settings):
        return lambda: sm.OLS(y, rows).fit(cov_type=kind, cov_kwds=settings)

    def fixest(kind, **settings):
        return lambda: pyfixest.feols(formula, table, kind, vcov_kwargs=settings or None)

    for work, options, *peers in [
        ("HC1", {"covariance": "robust"}, statsmodels("HC1"), fixest("HC1")),
        ("HC3", {"covariance": "hc3"}, statsmodels("HC3"), fixest("HC3")),
        (
            f"Newey-West, {LAGS} lags",
            {"covariance": "hac", "lags": LAGS},
            statsmodels("HAC", maxlags=LAGS),
            fixest("NW", lag=LAGS, time_id="time"),
        ),
        (
            "20,000 clusters",
            {"cluster": "firm"},
            statsmodels("cluster", groups=groups[:, 0]),
            fixest({"CRV1": "firm"}),
        ),
        (
            "20,000 by 50 clusters",
            {"cluster": ["firm", "year"]},
            statsmodels("cluster", groups=groups),
            fixest({"CRV1": "firm + year"}),
        ),
    ]:
        ours = partial(gradfit.fit, table, formula=formula, **options)
        peers = dict(zip(["statsmodels", "pyfixest"], peers, strict=True))
        yield against(f"{N_ROWS:,} × {N_COLUMNS}, {work}", ours, peers, 2)


def score_with_statsmodels(fitted, rows, y):
    prediction = fitted.get_prediction(rows)
    errors, (lower, upper) = y - prediction.predicted_mean, prediction.conf_int(obs=True).T
    square, covered = np.mean(errors**2), np.mean((lower <= y) & (y <= upper))
    return 1 - square / y.var(), np.abs(errors).mean(), np.median(np.abs(errors / y)), covered


def diagnose_with_statsmodels(fitted, rows):
    """Without the external studentized residuals, for which it would refit once for each row."""
    worst = np.argpartition(fitted.get_influence().cooks_distance[0], -10)[-10:]
    checks = het_breuschpagan(fitted.resid, rows), linear_reset(fitted, use_f=True)
    return worst, checks, durbin_watson(fitted.resid)


@case
def judging():
    X, y = made_up(N_ROWS, N_COLUMNS)
    rows, size = sm.add_constant(X), f"{N_ROWS:,} × {N_COLUMNS}"
    model, fitted = gradfit.fit(X, y), sm.OLS(y, rows).fit()
    peer = {"statsmodels": partial(score_with_statsmodels, fitted, rows, y)}
    yield against(f"`score`, {size}", partial(model.score, X, y), peer, 2)
    peer = {"statsmodels": partial(diagnose_with_statsmodels, fitted, rows)}
    yield against(f"`diagnose`, {size}", partial(model.diagnose, X, y), peer, 2)
