"""A table like an analyst's: skewed whole numbers, categories and gaps, where others are normal."""

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

import gradfit
from benchmarks.arrays import direct_solvers
from benchmarks.files import fit_command, folder, peak, with_pandas
from benchmarks.harness import against, case


def made_up_listings(n_rows):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "town": rng.choice([f"town {k}" for k in range(40)], n_rows),
            "kind": rng.choice(["flat", "house", "villa"], n_rows),
            "views": rng.lognormal(3, 2, n_rows).round(),
            "income": rng.lognormal(10, 1, n_rows).round(-2),
            "rooms": rng.poisson(3, n_rows),
            "area": rng.gamma(9, 10, n_rows).round(1),
            "debt": rng.exponential(500, n_rows).round() * (rng.random(n_rows) < 0.1),
            "latitude": rng.normal(31.2, 0.1, n_rows).round(6),
        }
    )
    table["y"] = (3 * table.area + table.income / 1000 + 20 * rng.standard_t(3, n_rows)).round()
    table.loc[rng.random(n_rows) < 0.02, "income"] = np.nan
    return table


def with_dummies(table):
    complete = table.dropna()
    X = pd.get_dummies(complete.drop(columns="y"), drop_first=True)
    return Ridge(1e-9, solver="cholesky").fit(X, complete.y)


@case
def skewed():
    table = made_up_listings(700_000)
    peers = {"pandas + Ridge": lambda: with_dummies(table)}
    yield against("700,000 rows, a frame", lambda: gradfit.fit(table), peers)
    numbers = table.dropna().select_dtypes("number")
    y, X = numbers.pop("y").to_numpy(), np.ascontiguousarray(numbers)
    yield against("its six numbers, an array", lambda: gradfit.fit(X, y), direct_solvers(X, y))
    with folder() as here:
        table.to_csv(path := here / "listings.csv", index=False)
        peers = with_pandas(path, "read_csv(sys.argv[1]).dropna()")
        yield against("as a CSV file", fit_command(path), peers, remark=peak(path))
