"""The SQL gives what `predict` gives, in SQLite and in DuckDB, on a made-up table."""

import sqlite3

import duckdb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gradfit
from gradfit.analysis.sql import to_sql

pytestmark = pytest.mark.filterwarnings("ignore::gradfit.DataWarning")
ODD_NAME, ODD_LEVEL = "a\"g'e {0} --", "o'n\"; --{1}\\"


def made_up(n_rows, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({name: rng.uniform(1, 5, n_rows) for name in ("x", "z", ODD_NAME)})
    table["a"] = rng.choice(["East", "北区", ODD_LEVEL, None], n_rows)
    table["b"] = rng.choice(["new", "old"], n_rows)
    table["k"] = rng.choice([2, 9, 10], n_rows)
    hours = pd.to_timedelta(rng.integers(0, 10**6, n_rows), "h")
    table["day"] = pd.Timestamp("1895-01-01 00:20:05") + hours
    return table.assign(y=table["x"] ** 2 + rng.uniform(1, 2, n_rows))


TRAIN = made_up(300, 0).query("a != 'East' or b != 'old'")
NEW = made_up(60, 1)
NEW.loc[:5, "x"] = [np.nan, 0, -1, -2, 3, 3]
NEW.loc[4:7, "z"] = [0, np.nan, -0.5, np.nan]
NEW.loc[8:10, "a"] = ["moon", " eAST ", ""]
NEW.loc[11, "k"], NEW.loc[12, "day"], NEW.loc[13, "k"] = 7, pd.NaT, np.nan
NEW.loc[14:15, "day"] = pd.to_datetime(["2000-02-29", "1900-03-01"])


def in_sqlite(expression, table):
    database = sqlite3.connect(":memory:")
    table.to_sql("t", database)
    return database.execute(f"SELECT {expression} FROM t").fetchall()


def in_duckdb(expression, table):
    return duckdb.from_df(table).query("t", f"SELECT {expression} FROM t").fetchall()


def assert_agrees(model, table):
    expected = model.predict(table)
    for run, own in ((in_sqlite, "sqlite"), (in_duckdb, "duckdb")):
        for dialect in ("ansi", own):
            found = [value for (value,) in run(to_sql(model, dialect), table)]
            assert [value is None for value in found] == np.isnan(expected).tolist()
            assert_allclose(np.array(found, dtype=float), expected, rtol=1e-11)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"degree": 3, "categorical": "k"},
        {"fit_intercept": False, "missing": "mean", "match_case": True},
        {"formula": "y ~ log(x):b + I(x / z) + C(z > 3) + I(a == 'east')", "missing": "mean"},
        {"l1": 0.3},
        {"formula": "y ~ x | a + k"},
        {"formula": "log(y) ~ x + k | b:k + a:b"},
        {"formula": "log(y) ~ log(x) + sqrt(z) + I(x / z) + I(k / 4) + I(x^z) + I(-x^-2)"},
        {"formula": "y ~ log2(x) + log10(z) + log1p(x) + exp(z) + abs(x) + sin(x) * cos(z)"},
        {"formula": "y ~ a * b + x:C(k) + C(z > 3):x + day:b"},
        {"formula": "y ~ k + C(k):x + C(b)"},
        {"formula": "y ~ I(x > 2 or z < 2) + I(not k in (2, 9) and z >= 3) + I(a == 'east')"},
        {"formula": "y ~ I(day < '1950-06-01') + I(b != 'NEW')"},
    ],
)
def test_sql_gives_the_predictions_and_null_for_nan(options):
    assert_agrees(gradfit.fit(TRAIN, **options), NEW)


def test_declared_levels_stay_apart():
    table = pd.DataFrame({"g": ["AA", "Aa", "aa", "aa "] * 3, "y": [1, 2, 4, 8] * 3})
    assert_agrees(gradfit.fit(table.astype({"g": "category"})), table)


@pytest.mark.parametrize(
    "labels",
    [
        [0.25, 1.5, -3],
        [2**60, 2**60 + 1, 7],
        pd.to_datetime(["1969-03-01 00:00", "2024-03-05 00:00", "2024-03-05 07:10"]),
        pd.Categorical(["AA", "Aa", "it's"]),
    ],
)
def test_absorbed_labels_of_any_kind(labels):
    table = pd.DataFrame({"g": labels}).iloc[[0, 1, 2] * 3]
    table = table.assign(x=np.arange(9) ** 2, y=[1, 2, 4, 2, 3, 5, 9, 4, 7])
    assert_agrees(gradfit.fit(table, formula="y ~ x | g"), table)


def test_dates_as_levels():
    days = pd.to_datetime(["1969-03-01 00:00", "2024-03-05 00:00", "2024-03-05 07:10"] * 2)
    table = pd.DataFrame({"day": days, "y": [1, 2, 4, 2, 3, 5]})
    model = gradfit.fit(table, formula="y ~ C(day)")
    assert model.terms == ("C(day)[2024-03-05]", "C(day)[2024-03-05T07:10:00]")
    assert_agrees(model, table)


def test_a_marker_for_missing_values_is_null():
    table = pd.DataFrame({"x": [1, 2, -200, 4], "y": [2, 5, 6, 9]})
    assert_agrees(gradfit.fit(table, na_values=-200), table)


def test_a_wide_model_is_not_too_deep():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((3, 1100))).add_prefix("c")
    model = gradfit.fit(table, l2=1)
    assert_allclose(np.ravel(in_sqlite(to_sql(model), table)), model.predict(table))


def test_what_cannot_be_written_is_refused():
    with pytest.raises(gradfit.DataError, match="ansi, duckdb"):
        to_sql(gradfit.fit(TRAIN), "oracle")
    with pytest.raises(gradfit.DataError, match="too deeply"):
        to_sql(gradfit.fit(TRAIN, features="sqrt(" * 25 + "x" + ")" * 25))
    with pytest.raises(gradfit.DataError, match="NUL"):
        to_sql(gradfit.fit(TRAIN.replace("new", "a\0b")))
