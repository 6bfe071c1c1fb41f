"""Random combinations of options give one model by every route, or are refused with a reason."""

import dask.dataframe
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import gradfit

pytestmark = pytest.mark.filterwarnings(
    "ignore::gradfit.DataWarning", "ignore::gradfit.ConvergenceWarning"
)

OF_THE_FIT = {
    "degree": [2],
    "fit_intercept": [False],
    "missing": ["mean", "error"],
    "method": ["batch", "momentum", "conjugate", "stochastic", "minibatch"],
    "scaling": ["minmax"],
    "initial": [1, "random"],
    "max_iter": [3, 40],
    "tol": [1e-2],
    "covariance": ["robust", "hc3", "hac"],
    "l1": [0.05, "auto"],
    "l2": [0.1, "auto"],
    "positive": [True],
    "loss": ["huber", "quantile"],
    "cv": [3],
    "random_state": [4],
    "language": ["zh"],
}
SELDOM = {
    "learning_rate": [0.05],
    "momentum": [0.5],
    "batch_size": [16],
    "schedule": ["inverse_sqrt"],
    "shuffle": [False],
    "min_step": [1e-3],
    "target_cost": [1.0],
    "lags": [2],
    "quantile": [0.8],
    "standardize_penalty": [False],
}
OF_THE_TABLE = {
    "baseline": [{"kind": "v"}],
    "categorical": [["b"]],
    "match_case": [True],
    "where": ['a < 7 and kind != "w"'],
    "totals": ["keep"],
    "weights": ["w"],
    "cluster": ["firm", ["firm", "kind"]],
    "absorb": ["firm"],
    "na_values": [-200],
    "skip_bad_rows": [True],
}
COLUMNS = [
    {"target": "y", "features": ["a", "b", "kind"]},
    {"target": "log(y)", "features": ["log(a)", "a*b", "b", "kind"]},
    {"formula": "y ~ a * kind + b"},
    {"target": "y", "exclude": ["w"]},
]


def drawn(rng, choices, chance):
    chosen = [name for name in choices if rng.random() < chance]
    return {name: choices[name][rng.integers(len(choices[name]))] for name in chosen}


def made_up_table(rng, n_rows=90):
    a, b = rng.uniform(1, 9, n_rows).round(3), rng.integers(1, 5, n_rows)
    kind, firm = rng.choice([*"uvw"], n_rows), rng.choice([*"BCDEFGHJ"], n_rows)
    y = 30 + 2 * a - b + 3 * (kind == "v") + (firm < "E") + rng.normal(size=n_rows)
    a[rng.integers(n_rows)] = np.nan if rng.random() < 0.5 else 5
    weights = rng.uniform(1, 3, n_rows).round(2)
    return pd.DataFrame({"a": a, "b": b, "kind": kind, "firm": firm, "w": weights, "y": y.round(4)})


def outcome(*data, **options):
    try:
        return gradfit.fit(*data, **options)
    except (gradfit.DataError, gradfit.DivergenceError) as error:
        return error


def assert_alike(found, expected):
    assert type(found) is type(expected), (found, expected)
    if isinstance(expected, Exception):
        assert found.message.template == expected.message.template
        return
    assert (found.terms, found.n_rows) == (expected.terms, expected.n_rows)
    assert_allclose(found.theta, expected.theta, rtol=1e-5, atol=1e-6)
    assert_allclose([found.r2, found.cv_rmse or 0], [expected.r2, expected.cv_rmse or 0], rtol=1e-5)
    if expected.stderr is not None:
        assert_allclose(found.stderr, expected.stderr, rtol=1e-5)


def assert_survives_saving(model, rows, path):
    model.save(path)
    loaded = gradfit.load(path)
    assert str(loaded.summary()) == str(model.summary())
    assert_array_equal(loaded.predict(rows), model.predict(rows))


@pytest.mark.parametrize("seed", range(60))
def test_a_table(seed, tmp_path):
    rng = np.random.default_rng(seed)
    table, options = made_up_table(rng), dict(COLUMNS[seed % 4])
    options |= (
        drawn(rng, OF_THE_FIT, 0.13) | drawn(rng, SELDOM, 0.02) | drawn(rng, OF_THE_TABLE, 0.15)
    )
    expected = outcome(table, **options)
    table.to_csv(tmp_path / "table.csv", index=False)
    table.to_parquet(tmp_path / "table.parquet")
    routes = [tmp_path / "table.csv", tmp_path / "table.parquet", pl.from_pandas(table)]
    if seed % 6 == 0 and not (
        {"stochastic", "minibatch"} & {options.get("method")} or "batch_size" in options
    ):
        routes.append(dask.dataframe.from_pandas(table, npartitions=2))
    for route in routes:
        assert_alike(outcome(route, **options), expected)
    if isinstance(expected, gradfit.Model):
        assert_survives_saving(expected, table, tmp_path / "model.json")


@pytest.mark.parametrize("seed", range(8))
def test_another_loss_on_a_wide_matrix(seed, tmp_path):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(15, 20))
    y = 3 * X[:, 0] + rng.normal(size=15)
    choices = {k: v for k, v in OF_THE_FIT.items() if k not in ("degree", "covariance", "l1", "l2")}
    options = drawn(rng, choices | {"weights": [rng.uniform(1, 3, 15)]}, 0.25) | {"max_iter": 30}
    options |= {"loss": ["huber", "quantile"][seed % 2], "l1" if seed % 4 < 2 else "l2": 0.21}
    expected = outcome(X, y, **options)
    for route in ({f"x{j + 1}": X[:, j] for j in range(20)}, np.asfortranarray(X)):
        assert_alike(outcome(route, y, **options), expected)
    if isinstance(expected, gradfit.Model):
        assert_survives_saving(expected, X, tmp_path / "model.json")


@pytest.mark.parametrize("seed", range(40))
def test_a_matrix(seed, tmp_path):
    rng = np.random.default_rng(seed)
    table = made_up_table(rng)
    X, y = table[["a", "b", "w"]].to_numpy(), table["y"].to_numpy()
    arrays = {"weights": [table["w"].to_numpy()], "cluster": [np.arange(len(y)) % 9]}
    options = drawn(rng, OF_THE_FIT | arrays, 0.15) | drawn(rng, SELDOM, 0.02)
    expected = outcome(X, y, **options)
    routes = [np.asfortranarray(X), {f"x{j + 1}": X[:, j] for j in range(3)}]
    routes += [scipy.sparse.csr_array(X)] * ("degree" not in options and not options.get("l2"))
    for route in routes:
        assert_alike(outcome(route, y, **options), expected)
    if isinstance(expected, gradfit.Model):
        assert_survives_saving(expected, X, tmp_path / "model.json")
