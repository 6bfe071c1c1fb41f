"""Influence and the checks on residuals, against statsmodels."""

import json

import dask.dataframe
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from oracles import made_up
from statsmodels.stats.diagnostic import het_breuschpagan
from statsmodels.stats.stattools import durbin_watson

import gradfit
from gradfit.analysis.diagnostics import diagnose, influence
from gradfit.tables import Reading

FORMULA = "price ~ area + district"


def sales(seed=0, n_rows=200, n_districts=3):
    rng = np.random.default_rng(seed)
    area = rng.uniform(40, 160, n_rows)
    return pd.DataFrame(
        {
            "area": area,
            "district": [f"d{each % n_districts}" for each in rng.permutation(n_rows)],
            "w": rng.uniform(2, 50, n_rows),
            "price": 2 * area + 10 * rng.normal(size=n_rows),
        }
    )


def assert_agrees(found, rows, y, weights):
    roots = np.sqrt(weights)
    peer = sm.OLS(y * roots, rows * roots[:, None]).fit()
    theirs = peer.get_influence()
    worst = np.argsort(-theirs.cooks_distance[0])[: len(found.rows)]
    assert list(found.rows["row"]) == list(worst + 1)
    internal, df = theirs.resid_studentized_internal, peer.df_resid
    fitted = peer.fittedvalues / roots
    expected = {
        "actual": y,
        "fitted": fitted,
        "studentized": internal * np.sqrt((df - 1) / (df - internal**2)),
        "leverage": theirs.hat_matrix_diag,
        "cooks": theirs.cooks_distance[0],
    }
    for name, values in expected.items():
        assert_allclose(found.rows[name], values[worst], rtol=1e-7)
    powers = (fitted[:, None] / np.abs(fitted).max()) ** [2, 3]
    larger = sm.OLS(y * roots, np.c_[rows, powers] * roots[:, None]).fit()
    spread, reset = het_breuschpagan(peer.resid, sm.add_constant(rows)), larger.compare_f_test(peer)
    statistics = [spread[0], durbin_watson(peer.resid), reset[0]]
    assert_allclose(found.checks["statistic"], statistics, rtol=1e-6)
    assert_allclose(found.checks["p"][[0, 2]], [spread[1], reset[1]], rtol=1e-6)
    assert not found.notes


@pytest.mark.parametrize("n_districts", [3, 40])
@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"covariance": "hc3", "weights": "w"}])
def test_a_saved_model_agrees_by_every_route(options, n_districts, tmp_path):
    table = sales(n_districts=n_districts)
    gradfit.fit(table, formula=FORMULA, **options).save(tmp_path / "model.json")
    table.to_csv(tmp_path / "sales.csv", index=False)
    rows, weights = smf.ols(FORMULA, table).exog, table["w"].to_numpy() ** bool(options)
    for data in (table, tmp_path / "sales.csv", dask.dataframe.from_pandas(table, npartitions=5)):
        found = gradfit.load(tmp_path / "model.json").diagnose(data, top=7)
        assert_agrees(found, rows, table["price"].to_numpy(), weights)


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize("intercept", [True, False])
def test_a_matrix_in_many_parts(intercept):
    X, y = made_up(300, 3)
    found = gradfit.fit(X, y, fit_intercept=intercept).diagnose(X, y, top=150)
    assert_agrees(found, sm.add_constant(X) if intercept else X, y, np.ones(300))


@pytest.mark.filterwarnings("ignore::gradfit.DataWarning")
def test_rows_are_chosen_as_the_fits_were():
    table = sales().assign(street=np.where(np.arange(200) == 5, np.nan, np.arange(200) % 40))
    model = gradfit.fit(table, formula=FORMULA, where="w < 40", cluster="street")
    kept = table.query("w < 40").dropna()
    cooks = smf.ols(FORMULA, kept).fit().get_influence().cooks_distance[0]
    found = model.diagnose(table, top=1).rows
    assert found["row"][0] == kept.index[np.argmax(cooks)] + 1
    assert_allclose(found["cooks"], cooks.max())
    assert model.diagnose(table[["area", "district", "price"]]).n_rows == 200
    assert model.diagnose(table.drop(columns="street")).n_rows == (table["w"] < 40).sum()
    assert model.score(table).n_rows == 200


def test_weights_beside_a_matrix():
    (X, y), weights = made_up(100, 2), np.linspace(1, 9, 100)
    found = diagnose(gradfit.fit(X, y, weights=weights), X, y, Reading(), weights=weights)
    assert_agrees(found, sm.add_constant(X), y, weights)


def test_near_twins_far_from_zero():
    rng = np.random.default_rng(0)
    start = 1.7e9 + rng.uniform(0, 3e7, 300)
    X = np.c_[start, start + rng.uniform(0, 50, 300)]
    length = X[:, 1] - start
    y = length + rng.normal(size=300)
    rows = sm.add_constant(np.c_[(start - 1.7e9) / 1e7, length])
    assert_agrees(gradfit.fit(X, y).diagnose(X, y), rows, y, np.ones(300))


def test_a_new_row_is_judged_as_if_it_were_added():
    table, new = sales(), sales(1, 20)
    found = gradfit.fit(table, formula=FORMULA).diagnose(new, top=1)
    joined = pd.concat([table, new.iloc[found.rows["row"] - 1]])
    theirs = smf.ols(FORMULA, joined).fit().get_influence()
    assert_allclose(found.rows["studentized"], theirs.resid_studentized_external[-1])
    assert_allclose(found.rows["leverage"], theirs.hat_matrix_diag[-1])
    assert_allclose(found.rows["cooks"], theirs.cooks_distance[0][-1])
    assert "added to the fit" in found.notes[0]


def test_a_row_has_its_line_and_its_identifier_past_rows_left_out(tmp_path):
    table = sales().assign(ref=[f"H-{row:04}" for row in range(200)])
    table.loc[3, "area"], table.loc[41, "price"] = np.nan, 900.5
    path = tmp_path / "sales.csv"
    path.write_text("Made-up sales\n\n" + table.to_csv(index=False))
    with pytest.warns(gradfit.DataWarning):
        found = gradfit.fit(path, formula="log(price) ~ log(area)").diagnose(path, top=2)
    first = {name: values[0] for name, values in found.to_dict()["rows"].items()}
    assert (first["row"], first["ref"], first["actual"]) == (42, "H-0041", 900.5)
    assert "line 45" in first["place"]
    assert "H-0041" in str(found)
    json.dumps(found.to_dict(), allow_nan=False)


@pytest.mark.parametrize("fault", ["breusch_pagan", "durbin_watson", "reset", None])
def test_only_a_failed_check_has_advice(fault):
    x, noise = np.random.default_rng(0).uniform([[1], [-1]], [[9], [1]], (2, 500))
    errors = {
        "breusch_pagan": x * noise,
        "durbin_watson": noise + np.roll(noise, 1),
        "reset": noise + 0.05 * x**2,
        None: noise,
    }
    table = {"x": x, "y": x + errors[fault]}
    checks = gradfit.fit(table).diagnose(table).checks
    assert list(checks["check"][checks["advice"] != ""]) == [fault] * bool(fault)


@pytest.mark.parametrize("options", [{"l2": 1e-12}, {"l1": 8.0}, {"loss": "huber"}])
def test_other_estimators_get_their_own_residuals(options):
    table = sales()
    table.loc[41, "price"] += 300
    model = gradfit.fit(table, formula=FORMULA, **options)
    found = model.diagnose(table, top=1)
    used = smf.ols("price ~ area" if "l1" in options else FORMULA, table).fit()
    assert_allclose(found.rows["fitted"], model.predict(table)[41])
    assert_allclose(found.rows["leverage"], used.get_influence().hat_matrix_diag[41])
    assert "guide" in found.notes[0]


def test_figures_that_do_not_exist_are_not_shown():
    table = sales()
    table.loc[0, "district"] = "alone"
    rows = gradfit.fit(table, formula=FORMULA).diagnose(table, top=500).rows
    assert (len(rows), rows["row"][-1], rows["leverage"][-1]) == (200, 1, 1)
    assert np.isnan(rows["cooks"][-1])
    categories = gradfit.fit(table, formula="price ~ district").diagnose(table, top=0)
    assert list(np.isnan(categories.checks["p"])) == [False, False, True]
    exact = {"x": np.arange(9) / 10, "y": np.arange(9) * 0.3}
    found = gradfit.fit(exact).diagnose(exact)
    assert np.isnan([*found.checks["p"], *found.rows["studentized"]]).all()


def test_the_influence_of_the_sample_is_that_of_a_diagnosis():
    table = sales()
    model = gradfit.fit(table, formula=FORMULA, weights="w")
    cooks = influence(model, model.training_sample.sample.rows).cooks
    assert_allclose(np.sort(cooks)[::-1], model.diagnose(table, top=200).rows["cooks"])
