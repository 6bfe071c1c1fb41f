"""Fixed effects on made-up panels of workers and firms, and a table with one huge category."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import gradfit
from benchmarks.harness import Row, against, best_time, case, made_up, process
from benchmarks.r_peers import beside_r

YEARS, WORKERS_PER_FIRM = 10, 23
FEATURES = [f"x{column}" for column in range(5)]
FACTORS = ["worker", "firm", "year"]


def workers_and_firms(n_rows, sticky=False):
    """Sorted by worker. If `sticky`, one in twenty moves each year, and to a nearby firm."""
    rng, n_workers = np.random.default_rng(0), n_rows // YEARS
    n_firms, (worker, year) = n_workers // WORKERS_PER_FIRM, np.divmod(np.arange(n_rows), YEARS)
    firm = rng.integers(0, n_firms, (n_workers, YEARS))
    if sticky:
        moves = (rng.random(firm.shape) < 0.05) * rng.choice([-3, -2, -1, 1, 2, 3], firm.shape)
        firm = (firm[:, :1] + moves.cumsum(axis=1)) % n_firms
    firm, (X, y) = firm.ravel(), made_up(n_rows, len(FEATURES))
    effects = rng.normal(size=n_workers)[worker] + rng.normal(size=n_firms)[firm] + year / 3
    X += np.outer(effects, X.std(axis=0) / 2)
    columns = {"worker": worker, "firm": firm, "year": 2010 + year, "y": y + effects}
    return pd.DataFrame(columns | dict(zip(FEATURES, X.T, strict=True)))


def listings(n_rows=20_000, n_estates=4500):
    """Estates nested in districts, and small categories with rare levels."""
    rng = np.random.default_rng(0)
    estate = np.r_[np.arange(n_estates), (n_estates * rng.random(n_rows - n_estates) ** 2)]
    estate, area = rng.permutation(estate.astype(int)), rng.lognormal(4.5, 0.4, n_rows)
    columns = {"area": area, "age": estate % 30 + rng.integers(0, 3, n_rows)}
    columns |= {"district": [f"d{each % 16}" for each in estate]}
    columns |= {"estate": [f"e{each}" for each in estate]}
    price = 5 * area + 80 * rng.normal(size=n_estates)[estate] + 30 * rng.normal(size=n_rows)
    for name, rate in (("layout", 0.2), ("facing", 0.4), ("floor", 0.7)):
        level = rng.geometric(rate, n_rows)
        columns[name], price = [f"{name}{each}" for each in level], price + 4 * level
    return pd.DataFrame(columns | {"price": price})


def formula_of(n_factors):
    return f"y ~ {' + '.join(FEATURES)} | {' + '.join(FACTORS[:n_factors])}"


def compared(work, table, n_factors, target, sticky=False):
    import pyfixest

    formula = formula_of(n_factors)
    ours = partial(gradfit.fit, table, formula=formula, cluster="worker")
    # Its default, alternating projections, takes minutes where few rows link the levels.
    settings = {"demeaner": pyfixest.LsmrDemeaner()} if sticky else {}
    theirs = partial(pyfixest.feols, formula, table, {"CRV1": "worker"}, **settings)
    model = ours()
    apart = np.abs(theirs().coef().to_numpy() / model.coef - 1).max()
    remark = f"agrees with pyfixest to {apart:.0e}"
    row = against(work, ours, {"pyfixest": theirs}, target, remark)
    settings = "cluster = ~worker, nthreads = parallel::detectCores()"
    return beside_r(row, "fixest", f"summary(fixest::feols({formula}, rows, {settings}))", table)


def arrangements(table):
    shuffled = table.sample(frac=1, random_state=0).reset_index(drop=True)
    as_text = {name: name[0] + shuffled[name].astype(str) for name in FACTORS[:2]}
    return {"sorted": table, "shuffled": shuffled, "text keys": shuffled.assign(**as_text)}


@case
def panel():
    """200,000 workers, 8,695 firms and ten years, with errors clustered by worker."""
    tables = arrangements(workers_and_firms(2_000_000))
    for name, table in tables.items():
        yield compared(f"2,000,000 × 5, three factors, {name}", table, 3, 2)
    for name in ("sorted", "shuffled"):
        yield compared(f"two factors, {name}", tables[name], 2, 2)
        yield compared(f"one factor, {name}", tables[name], 1, 3)


@case
def sticky_panel():
    for name, table in arrangements(workers_and_firms(2_000_000, sticky=True)).items():
        yield compared(f"2,000,000 × 5, three factors, {name}", table, 3, 5, sticky=True)


@case
def long_panel():
    """From Parquet, at ten times the rows and the levels."""
    with tempfile.TemporaryDirectory() as folder:
        times, path = [], Path(folder, "panel.parquet")
        for n_rows in (2_000_000, 20_000_000):
            workers_and_firms(n_rows).to_parquet(path)
            ours = partial(gradfit.fit, path, formula=formula_of(3), cluster="worker")
            times.append(best_time(ours))
        _, peak = process("-m", "gradfit", "fit", path, "-f", formula_of(3), "--cluster", "worker")
    work, peer = "20,000,000 × 5, three factors", "11 × gradfit on a tenth"
    yield Row(work, times[1], peer, 11 * times[0], 1, f"{peak:.0f} MB")


@case
def many_levels():
    """No option is set. `lsqr` gives no standard errors, and the target is 20 times its time."""
    from scipy.sparse import csr_array, hstack
    from scipy.sparse.linalg import lsqr

    table = listings()

    def by_lsqr():
        texts = table.select_dtypes(exclude="number")
        dummies = pd.get_dummies(texts, sparse=True, dtype=float).sparse.to_coo()
        X = hstack([csr_array(table[["area", "age"]].to_numpy()), dummies], "csr")
        return lsqr(X / np.sqrt((X * X).sum(axis=0)), table["price"], atol=1e-10, btol=1e-10)

    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "listings.csv"), index=False)
        _, peak = process("-m", "gradfit", "fit", path)
    work, ours = "20,000 rows, 4,500 estates", partial(gradfit.fit, table)
    yield against(work, ours, {"sparse lsqr": by_lsqr}, 0.05, f"{peak:.0f} MB")
