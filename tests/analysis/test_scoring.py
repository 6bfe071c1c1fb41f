"""Scores against the model's own predictions and intervals."""

import json

import dask.dataframe
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import made_up

import gradfit
from gradfit.analysis import median


def sales(seed, n_rows=300):
    rng = np.random.default_rng(seed)
    area, weight = rng.uniform(40, 160, n_rows), rng.uniform(0.2, 5, n_rows)
    price = 2000 * area * np.exp(0.1 * rng.normal(size=n_rows) / np.sqrt(weight))
    kind = rng.choice(["flat", "house"], n_rows)
    return pd.DataFrame({"area": area, "kind": kind, "w": weight, "price": price})


def figures(score):
    return [score.n_rows, score.r2, score.rmse, score.mae, score.median_percent_error]


def expected_figures(actual, predicted):
    errors = np.abs(actual - predicted)
    square = np.mean(errors**2)
    percent = 100 * np.median(errors / np.abs(actual))
    return [len(actual), 1 - square / np.var(actual), square**0.5, errors.mean(), percent]


@pytest.mark.parametrize("options", [{}, {"target": "log(price)"}, {"weights": "w"}])
def test_a_score_by_every_route(options, tmp_path):
    model, new = gradfit.fit(sales(0, 12), **options), sales(1)
    lower, upper = model.interval(new).T
    covered = np.mean((lower <= new["price"]) & (new["price"] <= upper))
    new.to_csv(tmp_path / "new.csv", index=False)
    for data in (new, tmp_path / "new.csv", dask.dataframe.from_pandas(new, npartitions=4)):
        score = model.score(data)
        assert_allclose(figures(score), expected_figures(new["price"], model.predict(new)))
        assert score.coverage == covered


def test_rows_that_cannot_be_scored_are_counted():
    model, new = gradfit.fit(sales(0), l2=0.1), sales(1)
    new.loc[0, "price"], new.loc[1, "area"], new.loc[2, "kind"] = np.nan, np.nan, "barn"
    with pytest.warns(gradfit.DataWarning) as caught:
        score = model.score(new)
    assert len(caught) == 1
    assert_allclose(figures(score), figures(model.score(new[3:])))
    assert json.loads(json.dumps(score.to_dict(), allow_nan=False))["coverage"] is None
    assert "297 rows" in str(score)
    with pytest.raises(gradfit.DataError, match="None of the rows"):
        model.score(new[:3])


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize("n_rows", [500, 501])
def test_more_rows_than_are_kept_have_the_same_score(n_rows, monkeypatch):
    monkeypatch.setattr(median, "_MOST_KEPT", 3)
    X, y = made_up(n_rows, 2)
    model = gradfit.fit(X, y)
    assert_allclose(figures(model.score(X, y)), expected_figures(y, model.predict(X)))


@pytest.mark.parametrize("values", [[0.0] * 9, [1.0, 2.0] * 8, [0.1, 0.1 + 1e-16, np.inf] * 5])
def test_the_median_of_heavy_ties(values, monkeypatch):
    monkeypatch.setattr(median, "_MOST_KEPT", 3)

    def a_pass(bins):
        return bins.of(np.array(values[:5])) + bins.of(np.array(values[5:]))

    assert median.median(a_pass(median.Histogram()), len(values), a_pass) == np.median(values)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_target_that_is_mostly_zero_is_scored_quietly():
    x, y = np.arange(7.0), np.array([0, 0, 0, 0, 1, 0, 2.0])
    model = gradfit.fit(x, y)
    assert_allclose(model.score(x, y).r2, model.r2)
