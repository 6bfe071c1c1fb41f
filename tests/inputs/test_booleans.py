"""A boolean means the same however it arrives, at fit and at predict."""

import sqlite3

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from oracles import exact_fit, made_up

import gradfit

pytestmark = pytest.mark.filterwarnings("ignore::gradfit.DataWarning")

X, Y = made_up(24, 2)
FLAGS = X[:, 1] > np.median(X[:, 1])
X[:, 1] = FLAGS
FORMS = {
    "list": list,
    "numbers": lambda flags: np.array(flags, float),
    "text": lambda flags: ["" if flag is None else str(flag).upper() for flag in flags],
    "nullable": lambda flags: pd.array(flags, "boolean"),
    "categorical": pd.Categorical,
    "arrow": pa.array,
    "dictionary": lambda flags: pa.array(flags).dictionary_encode(),
    "polars": pl.Series,
}


def table(form, flags=None):
    return {"x": X[:, 0], "b": FORMS[form](flags or FLAGS.tolist()), "y": Y}


@pytest.mark.parametrize("form", FORMS)
def test_it_is_one_or_zero_and_a_gap_is_a_missing_number(form):
    model = gradfit.fit(table(form, [None, *FLAGS[1:].tolist()]))
    assert model.terms == ("x", "b")
    assert_allclose(model.theta, exact_fit(X[1:], Y[1:]))


@pytest.mark.parametrize("options", [{}, {"categorical": "b", "baseline": {"b": True}}])
@pytest.mark.parametrize("fitted", ["numbers", "categorical"])
def test_new_rows_may_come_in_any_form(fitted, options):
    model, theta = gradfit.fit(table(fitted), **options), exact_fit(X, Y)
    for form in FORMS:
        assert_allclose(model.predict(table(form)), theta[0] + X @ theta[1:], err_msg=form)


@pytest.mark.parametrize("categorical", [(), "b"])
@pytest.mark.parametrize("form", ["numbers", "text", "categorical"])
def test_it_is_a_condition(form, categorical):
    low = X[:, 0] < (middle := np.median(X[:, 0]))
    conditions = {
        "b": FLAGS,
        "not b": ~FLAGS,
        f"b and x < {middle}": FLAGS & low,
        "b == 1": FLAGS,
        "b != True": ~FLAGS,
        "b > 0": FLAGS,
    }
    for where, kept in conditions.items():
        model = gradfit.fit(table(form), where=where, categorical=categorical)
        assert model.coef[0] == pytest.approx(np.polyfit(X[kept, 0], Y[kept], 1)[0]), where


def test_a_category_may_have_both_true_and_one():
    model = gradfit.fit({"b": ["true", "1", "false", "0"] * 6, "y": Y}, categorical="b")
    means = Y.reshape(6, 4).mean(axis=0)
    assert_allclose(model.predict({"b": ["TRUE", "1.0", "false", "0"]}), means)


def test_sql_finds_the_level_true_in_a_database_that_stores_one():
    model = gradfit.fit(table("list"), categorical="b")
    query = f"SELECT {model.to_sql('sqlite')} FROM (SELECT 2 AS x, TRUE AS b)"
    database = sqlite3.connect(":memory:")
    assert_allclose(database.execute(query).fetchone(), model.predict({"x": 2, "b": True}))
    database.close()
