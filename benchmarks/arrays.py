"""Least squares on arrays, through the function and the estimator."""

import contextlib
import tracemalloc
from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd
import scipy.sparse
import statsmodels.api as sm
import statsmodels.formula.api as smf
from glum import GeneralizedLinearRegressor
from sklearn.linear_model import LinearRegression, Ridge, SGDRegressor

import gradfit
from benchmarks.harness import Row, against, best_time, case, made_up, process


def direct_solvers(X, y, weights=None, glum=False):
    peers = {"Ridge (Cholesky)": lambda: Ridge(1e-9, solver="cholesky").fit(X, y, weights)}
    with contextlib.suppress(ImportError):  # It exists for x86 only.
        from sklearnex.linear_model import LinearRegression as Intel

        peers["scikit-learn-intelex"] = lambda: Intel().fit(X, y, weights)
    if glum:
        peers["glum"] = lambda: GeneralizedLinearRegressor(alpha=0).fit(X, y, weights)
    return peers


def both_interfaces(n_rows, n_columns, target):
    X, y = made_up(n_rows, n_columns)
    peers = direct_solvers(X, y, glum=n_columns <= 100)
    row = against(f"{n_rows:,} × {n_columns:,}", lambda: gradfit.fit(X, y), peers, target)
    tracemalloc.start()
    gradfit.fit(X, y)
    remark = f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB beside {X.nbytes / 1e6:.0f}"
    tracemalloc.stop()
    yield Row(row.work, row.ours, row.peer, row.theirs, target, remark)
    estimator = best_time(lambda: gradfit.GDRegressor().fit(X, y))
    yield Row("the same, `GDRegressor`", estimator, row.peer, row.theirs)


@case
def tall():
    yield from both_interfaces(10_000_000, 10, 2)


@case
def medium():
    yield from both_interfaces(1_000_000, 100, 2)


@case
def broad():
    yield from both_interfaces(100_000, 1000, 1.2)


@case
def wide():
    yield from both_interfaces(50_000, 4000, 2)


@case
def sparse():
    rng = np.random.default_rng(0)
    n_rows, n_columns = 1_000_000, 100_000
    columns = (n_columns * rng.random(20 * n_rows) ** 3).astype(np.int32)
    values = rng.uniform(0.5, 2, len(columns))
    bounds = np.arange(n_rows + 1, dtype=np.int32) * 20
    X = scipy.sparse.csr_array((values, columns, bounds), shape=(n_rows, n_columns))
    X.sum_duplicates()
    y = X @ rng.standard_normal(n_columns) + rng.standard_normal(n_rows)
    peers = {
        f"Ridge ({solver})": lambda solver=solver: Ridge(1, solver=solver, tol=1e-8).fit(X, y)
        for solver in ("lsqr", "sparse_cg")
    }
    options = {"l2": 1 / n_rows, "standardize_penalty": False}
    work = "1,000,000 × 100,000, 20 a row, ridge"
    yield against(work, lambda: gradfit.fit(X, y, **options), peers, 20)


@case
def small():
    X, y = made_up(47, 2)
    frame = pd.DataFrame({"area": X[:, 0], "rooms": X[:, 1], "price": y})
    peer = {"LinearRegression": lambda: LinearRegression().fit(X, y)}
    yield against("47 × 2", lambda: gradfit.fit(X, y), peer, 1)
    yield against("the same, `GDRegressor`", lambda: gradfit.GDRegressor().fit(X, y), peer)
    formula = {"statsmodels formula": lambda: smf.ols("price ~ area + rooms", frame).fit()}
    yield against("the same, a frame", lambda: gradfit.fit(frame), formula, 3)


@case
def shapes():
    sizes = [(5_000_000, 1), (4_000_000, 3), (2_000_000, 17), (700_000, 40), (150_000, 250)]
    for n_rows, n_columns in [*sizes, (20_000, 2000), (100_000, 8)]:
        X, y = made_up(n_rows, n_columns)
        work = f"{n_rows:,} × {n_columns:,}"
        yield against(work, lambda X=X, y=y: gradfit.fit(X, y), direct_solvers(X, y))


@case
def layouts():
    X, y = made_up(2_000_000, 17)
    forms = {
        "2,000,000 × 17, Fortran order": np.asfortranarray(X),
        "float32": X.astype(np.float32),
        "int32": (100 * X).astype(np.int32),
        "a pandas frame and y": pd.DataFrame(X).add_prefix("c"),
    }
    for work, data in forms.items():
        yield against(work, lambda data=data: gradfit.fit(data, y), direct_solvers(data, y))
    table = data.assign(y=y)
    yield against("a pandas frame alone", lambda: gradfit.fit(table), direct_solvers(data, y))
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    yield against(
        "weights", lambda: gradfit.fit(X, y, weights=weights), direct_solvers(X, y, weights)
    )


@case
def growth():
    X, y = made_up(20_000_000, 10)
    tenth = best_time(lambda: gradfit.fit(X[:2_000_000], y[:2_000_000]))
    whole = best_time(lambda: gradfit.fit(X, y))
    yield Row("20,000,000 × 10", whole, "11 × gradfit on a tenth", 11 * tenth, 1)


@case
def first_call():
    def timed(n_rows, n_columns, imports, call):
        script = (
            f"import time; from benchmarks.harness import made_up; {imports};"
            f"X, y = made_up({n_rows}, {n_columns}); started = time.perf_counter(); {call};"
            "print(time.perf_counter() - started)"
        )
        return float(process("-c", script)[0])

    peers = {
        "scikit-learn-intelex": (
            "from sklearnex.linear_model import LinearRegression as L",
            "L().fit(X, y)",
        ),
        "Ridge (Cholesky)": (
            "from sklearn.linear_model import Ridge",
            "Ridge(1e-9, solver='cholesky').fit(X, y)",
        ),
    }
    if not find_spec("sklearnex"):
        del peers["scikit-learn-intelex"]
    for *shape, target in [(8_000_000, 13, 1), (900_000, 117, 2), (1_000_000, 10, None)]:
        codes = [("from gradfit import fit", "fit(X, y)"), *peers.values()]
        ours, *others = np.min([[timed(*shape, *code) for code in codes] for _ in range(5)], axis=0)
        theirs, peer = min(zip(others, peers, strict=True))
        yield Row("{:,} × {}".format(*shape), ours, peer, theirs, target)


@case
def modest():
    for seed in (0, 1):  # About half of all seeds need a second pass for 13 digits.
        X, y = made_up(5000, 12, seed)
        n_passes = "two passes" if "rows" in dict(gradfit.fit(X, y).phases) else "one pass"
        ours = partial(gradfit.fit, X, y)
        yield against(f"5,000 × 12, {n_passes}", ours, direct_solvers(X, y), 1)


@case
def targets():
    X, y = made_up(200_000, 50)
    Y = y[:, None] + np.random.default_rng(0).standard_normal((len(y), 40))
    work = "`GDRegressor`, 200,000 × 50, 40 targets"
    yield against(work, lambda: gradfit.GDRegressor().fit(X, Y).coef_, direct_solvers(X, Y), 2)


@case
def batches():
    X, y = made_up(20_000, 50)

    def batch_by_batch(estimator, X):
        for start in range(0, len(X), 100):
            estimator.partial_fit(X[start : start + 100], y[start : start + 100])
        return estimator.coef_

    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    peer = {"SGDRegressor": lambda: batch_by_batch(SGDRegressor(), Z)}
    work = "`partial_fit`, 200 batches of 100 × 50"
    yield against(work, lambda: batch_by_batch(gradfit.GDRegressor(), X), peer, 1)


@case
def predicting():
    X, y = made_up(2_000_000, 17)
    rows = sm.add_constant(X)
    model, peer, fitted = gradfit.fit(X, y), LinearRegression().fit(X, y), sm.OLS(y, rows).fit()
    yield against(
        "predict", lambda: model.predict(X), {"LinearRegression": lambda: peer.predict(X)}
    )
    one = {"LinearRegression": lambda: peer.predict(X[:1])}
    yield against("predict one row", lambda: model.predict(X[:1]), one)
    bounds = {"statsmodels": lambda: fitted.get_prediction(rows).conf_int(obs=True)}
    yield against("intervals", lambda: model.interval(X), bounds)
    x = np.ascontiguousarray(X[:, 0])
    cubic = {"numpy.polynomial": lambda: np.polynomial.Polynomial.fit(x, y, 3)}
    yield against("a cubic on 2,000,000 rows", lambda: gradfit.fit(x, y, degree=3), cubic)
