"""Files, through the command line as whole processes; and pictures."""

import gzip
import io
import shutil
import tempfile
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import statsmodels.formula.api as smf
from matplotlib.figure import Figure

import gradfit
from benchmarks.harness import Row, against, best_time, case, made_up, process, python

PANDAS = (
    "import sys, pandas as pd; from sklearn.linear_model import LinearRegression;"
    "table = pd.{}; y = table.pop('y'); model = LinearRegression().fit(pd.get_dummies(table), y);"
)
POLARS = (
    "import sys, numpy as np, polars as pl; A = pl.read_csv(sys.argv[1]).to_numpy();"
    "A = A - A.mean(0); G = A.T @ A; np.linalg.solve(G[:-1, :-1], G[:-1, -1])"
)


@contextmanager
def folder():
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def table(n_rows, n_columns):
    X, y = made_up(n_rows, n_columns)
    return pl.DataFrame(X, [f"c{j}" for j in range(n_columns)]).with_columns(y=y)


def fit_command(*arguments):
    return python("-m", "gradfit", "fit", *arguments)


def with_pandas(path, read="read_csv(sys.argv[1])", then=""):
    return {"pandas + scikit-learn": python("-c", PANDAS.format(read) + then, path)}


def peak(*paths):
    return f"{process('-m', 'gradfit', 'fit', *paths)[1]:.0f} MB"


@case
def file():
    with folder() as here:
        path = here / "clean.csv"
        table(5_000_000, 20).write_csv(path, float_precision=5)
        work = f"{path.stat().st_size / 1e6:.0f} MB CSV, 5,000,000 × 21"
        row = against(work, fit_command(path), with_pandas(path), 2.3, peak(path))
        yield row
        polars = best_time(python("-c", POLARS, path))
        yield replace(
            row, work="beside Polars", peer="Polars + NumPy", theirs=polars, target=1.2, remark=""
        )
        links = [here / f"{number}.csv" for number in range(10)]
        for link in links:
            link.hardlink_to(path)
        ours = best_time(fit_command(*links))
        yield Row("ten such files", ours, "11 × gradfit on one", 11 * row.ours, 1, peak(*links))

        rng, messy = np.random.default_rng(0), here / "messy.csv"
        frame = table(5_000_000, 18).with_columns(
            c0=pl.when(pl.int_range(pl.len()) % 50 != 7).then(pl.col("c0")),
            town=pl.Series([f"town {k}" for k in range(12)]).gather(
                rng.integers(12, size=5_000_000)
            ),
            kind=pl.Series(["flat", "house", "villa"]).gather(rng.integers(3, size=5_000_000)),
        )
        frame.write_csv(messy, separator=";", decimal_comma=True, float_precision=5)
        allowed = 3 * row.ours * messy.stat().st_size / path.stat().st_size
        ours = best_time(fit_command(messy, "-y", "y"))
        work = "decimal commas, categories and gaps"
        yield Row(work, ours, "3 × gradfit on clean bytes", allowed, 1, peak(messy, "-y", "y"))


@case
def start():
    with folder() as here:
        table(47, 2).write_csv(path := here / "small.csv")
        yield against("47-row CSV", fit_command(path), with_pandas(path), 3)


@case
def formats():
    with folder() as here:
        frame = table(1_000_000, 17)
        frame.write_csv(plain := here / "rows.csv", float_precision=5)
        with (
            open(plain, "rb") as source,
            gzip.open(path := here / "rows.csv.gz", "wb", 1) as packed,
        ):
            shutil.copyfileobj(source, packed)
        yield against("gzip, 1,000,000 × 18", fit_command(path), with_pandas(path))
        frame.write_parquet(path := here / "rows.parquet")
        peer = with_pandas(path, "read_parquet(sys.argv[1])")
        yield against("Parquet, 1,000,000 × 18", fit_command(path), peer)
        frame[:20_000].to_pandas().to_excel(path := here / "rows.xlsx", index=False)
        peer = with_pandas(path, "read_excel(sys.argv[1])")
        yield against("xlsx, 20,000 × 18", fit_command(path), peer)

        gradfit.fit(plain).save(saved := here / "model.json")
        script = (
            "import sys, numpy as np, pandas as pd; table = pd.read_csv(sys.argv[1]);"
            "table['prediction'] = table.to_numpy() @ np.ones(18); table.to_csv(sys.stdout)"
        )
        ours = python("-m", "gradfit", "predict", saved, plain)
        yield against(
            "predict CSV to CSV, 1,000,000 × 18", ours, {"pandas": python("-c", script, plain)}
        )


@case
def categories():
    rng = np.random.default_rng(0)
    for n_rows, n_levels in [(1_000_000, 12), (100_000, 300)]:
        frame = table(n_rows, 3).to_pandas()
        frame.insert(
            0, "town", pd.Series(rng.integers(n_levels, size=n_rows)).map("town {}".format)
        )
        peer = {"statsmodels formula": lambda f=frame: smf.ols("y ~ town + c0 + c1 + c2", f).fit()}
        yield against(f"{n_rows:,} rows, {n_levels} levels", lambda f=frame: gradfit.fit(f), peer)


@case
def pictures():
    X, y = made_up(10_000_000, 1)
    model = gradfit.fit(X, y)

    def by_hand(n_rows):
        figure = Figure()
        figure.subplots().plot(X[:n_rows], y[:n_rows], ".", X[:2], model.predict(X[:2]))
        figure.savefig(io.BytesIO())

    for n_rows in (10_000_000, 100):
        fitted = gradfit.fit(X[:n_rows], y[:n_rows])
        peer = {"Matplotlib, bare points": lambda n_rows=n_rows: by_hand(n_rows)}
        yield against(
            f"plot, {n_rows:,} rows", lambda m=fitted: m.plot().savefig(io.BytesIO()), peer
        )
    with folder() as here:
        taken = best_time(lambda: model.report(here / "report.html"))
        size = f"{(here / 'report.html').stat().st_size / 1e6:.1f} MB"
        yield Row("report, 10,000,000 rows", taken, "a limit of 3 s", 3, 1, size)
