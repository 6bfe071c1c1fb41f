"""A table with one very large category gives, by elimination, the model that its moments would."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gradfit
from gradfit.fitting import route


def listings(seed, n_rows=500, n_estates=90):
    rng = np.random.default_rng(seed)
    estate, area = rng.integers(0, n_estates, n_rows), rng.lognormal(4.5, 0.4, n_rows)
    floor, year = rng.geometric(0.5, n_rows), rng.integers(2015, 2020, n_rows)
    price = 5 * area + 80 * np.sin(estate) + 4 * floor + 30 * rng.normal(size=n_rows)
    columns = {"area": area, "district": [f"d{each % 4}" for each in estate], "year": year}
    columns |= {"estate": [f"e{each}" for each in estate], "floor": [f"f{each}" for each in floor]}
    columns |= {"age": year - 1990 - estate % 17, "one": 1.0, "w": rng.uniform(0.5, 2, n_rows)}
    return pd.DataFrame(columns | {"price": price})


def eliminating(monkeypatch, table, **options):
    with monkeypatch.context() as patched:
        patched.setattr(route, "_ALWAYS_MOMENTS", 30)
        model = gradfit.fit(table, target="price", **options)
    assert model.phases[0][0] == "effects"
    return model


@pytest.mark.parametrize(
    "options",
    [
        {"exclude": "w"},
        {"weights": "w", "baseline": {"estate": "e7"}},
        {"features": ["area", "estate", "floor"], "weights": "w"},
        {"features": ["estate", "area", "district"], "degree": 2},
        {"features": ["estate"]},
    ],
)
def test_the_model_is_that_of_the_ordinary_route(options, monkeypatch, tmp_path):
    table = listings(0)
    eliminating(monkeypatch, table, **options).save(tmp_path / "model.json")
    model, theirs = gradfit.load(tmp_path / "model.json"), gradfit.fit(table, **options)
    assert model.terms == theirs.terms
    assert model.notes == tuple(note for note in theirs.notes if "VIF" not in note)
    assert_allclose(model.theta, theirs.theta, rtol=1e-8, atol=1e-8)
    assert_allclose(model.history.theta[-1], model.theta, rtol=1e-9, atol=1e-9)
    assert_allclose(model.theta_stderr, theirs.theta_stderr, rtol=1e-8)
    assert_allclose(model.cov, theirs.cov, rtol=1e-7, atol=1e-7)
    for name in ("r2", "adj_r2", "f_value", "aic", "residual_sd", "importance", "cost"):
        assert_allclose(getattr(model, name), getattr(theirs, name), rtol=1e-8, err_msg=name)
    assert_allclose(model.interval(table), theirs.interval(table), rtol=1e-8)
    for name in ("df", "f"):
        assert_allclose(model.anova()[name], theirs.anova()[name], rtol=1e-7)
    same_district = "estate[e4] = estate[e8]"
    if "features" in options:
        assert_allclose(model.test(same_district).f_value, theirs.test(same_district).f_value)


def test_dask_and_pictures(monkeypatch):
    table = listings(1)
    model = eliminating(monkeypatch, table, exclude="w")
    remote = eliminating(monkeypatch, dd.from_pandas(table, npartitions=3), exclude="w")
    assert_allclose(remote.theta, model.theta, rtol=1e-9)
    theirs = gradfit.fit(table, exclude="w")
    assert_allclose(model.diagnose(table).rows["cooks"], theirs.diagnose(table).rows["cooks"])
    assert b"estate" in model.report().content


def test_a_descent_that_the_user_shaped_keeps_all_the_terms(monkeypatch):
    monkeypatch.setattr(route, "_ALWAYS_MOMENTS", 30)
    assert "effects" not in dict(gradfit.fit(listings(0), max_iter=3).phases)
    runs = gradfit.compare(listings(0), method=["auto", "conjugate"]).runs
    assert ["effects" in dict(run.model.phases) for run in runs] == [True, False]
