"""The caller's data is taken for what it is, and its rows are paired as the caller means."""

import warnings

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from oracles import HOUSES

import gradfit
from gradfit import DataError, DataWarning

FRAME = pd.read_csv(HOUSES)
MODEL = gradfit.fit(FRAME)


@pytest.mark.parametrize("name", ["y", "weights", "cluster"])
def test_indexes_in_another_order_are_refused(name):
    given = {"y": FRAME["price"], "weights": FRAME["rooms"], "cluster": FRAME["age"]}
    with pytest.raises(DataError, match=f'"{name}" have the same labels in another order'):
        gradfit.fit(FRAME[["area"]], **given | {name: given[name].sort_values()})


def test_other_labels_are_paired_by_position():
    model = gradfit.fit(FRAME[["area"]], FRAME["price"].set_axis(FRAME.index + 1))
    assert_allclose(model.theta, np.polyfit(FRAME["area"], FRAME["price"], 1)[::-1])


@pytest.mark.parametrize("X", [np.arange(6.0), {"x": range(6)}])
def test_a_masked_target_is_missing(X):
    with pytest.warns(DataWarning, match="1 of 6"):
        assert_allclose(gradfit.fit(X, np.ma.masked_equal([0, 2, 4, 6, 8, -9], -9)).coef, [2])


@pytest.mark.parametrize("unit", ["s", "ns"])
@pytest.mark.parametrize("form", [pd.Series, np.asarray, list])
def test_a_duration_is_in_days(form, unit):
    wait = form(pd.to_timedelta(3 * np.arange(8), "D").as_unit(unit))
    assert_allclose(gradfit.fit(np.arange(8), wait).coef, [3])
    assert_allclose(gradfit.fit(wait, np.arange(8)).coef, [1 / 3])


def test_a_column_of_text_is_not_taken_for_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "north").write_text("x,y\n1,2\n")
    model = gradfit.fit(["north", "south", "north", "south"], [1, 5, 3, 7])
    assert_allclose(model.predict(["north"]), [2])


def test_a_dask_column_may_be_named_like_an_attribute():
    table = FRAME.rename(columns={"area": "chunks", "age": "columns"})
    with dask.config.set(scheduler="sync"):
        parts = dd.from_pandas(table, npartitions=2)
        assert_allclose(gradfit.fit(parts).predict(parts).compute(), MODEL.predict(FRAME))


@pytest.mark.parametrize("heights", [(30, 30, 20), (0, 50, 0, 30)])
@pytest.mark.parametrize("recut", ["y", "weights", "cluster"])
def test_vectors_beside_a_dask_array_may_be_cut_elsewhere(recut, heights):
    X = FRAME[["area", "age"]].to_numpy()
    given = {"y": FRAME["price"], "weights": FRAME["rooms"], "cluster": FRAME.index % 7}
    lazy = {
        name: da.from_array(each.to_numpy(), 17 if name == recut else (heights,))
        for name, each in given.items()
    }
    with dask.config.set(scheduler="sync"):
        model = gradfit.fit(da.from_array(X, (heights, 2)), **lazy)
    assert_allclose(model.cov, gradfit.fit(X, **given).cov)


def test_na_values_hold_for_a_matrix_its_target_and_its_new_rows():
    with pytest.warns(DataWarning, match="2 of 5"):
        model = gradfit.fit(np.array([1, 2, 3, -9, 5]), [2, 4, -9, 8, 10], na_values=-9)
    with pytest.warns(DataWarning, match="missing"):
        assert_allclose(model.predict(np.array([4, -9])), [8, np.nan])


def test_a_device_without_float64_is_computed_on_the_host():
    xp = pytest.importorskip("array_api_strict")
    if "no_float64" not in repr(xp.__array_namespace_info__().devices()):
        pytest.skip("This version has no such device.")
    device, x = xp.Device("no_float64"), np.arange(9, dtype=np.float32)
    model = gradfit.fit(xp.asarray(x, device=device), xp.asarray(3 * x + 1, device=device))
    assert_allclose(model.theta, [1, 3], rtol=1e-12)


def test_a_series_is_one_row_if_it_runs_across_columns():
    assert_allclose(MODEL.predict(FRAME.iloc[3]), MODEL.predict(FRAME[3:4]))
    single = gradfit.fit(FRAME, features=["area"])
    assert_allclose(single.predict(FRAME.iloc[3]), single.predict(FRAME[3:4]))
    assert_allclose(single.predict(FRAME["area"]), single.predict(FRAME))


def test_predict_has_a_row_for_a_total(tmp_path):
    table = FRAME[:5].copy()
    table.loc[5] = {**table.sum(numeric_only=True), "district": "Total"}
    table.to_csv(tmp_path / "new.csv", index=False)
    with pytest.warns(DataWarning, match="1 of 6"):
        assert_array_equal(np.isnan(MODEL.predict(tmp_path / "new.csv")), np.arange(6) == 5)


def test_a_model_that_filled_gaps_fills_them_again():
    table = FRAME.assign(age=FRAME["age"].mask(FRAME.index < 9))
    model = gradfit.fit(table, missing="mean")
    assert_allclose(model.predict(table), model.predict(table.fillna(table["age"].mean())))


@pytest.mark.parametrize("n_levels", [2, 40])
def test_a_column_whose_coefficients_are_zero_is_not_required(n_levels):
    rng = np.random.default_rng(0)
    table = FRAME.assign(noise=rng.normal(size=80), street=np.arange(80) % n_levels)
    model = gradfit.fit(
        table, target="price", features=["area", "noise", "street"], categorical="street", l1=3e4
    )
    assert np.flatnonzero(model.coef).tolist() == [0]
    with warnings.catch_warnings(action="error"):
        for new in (table[["area"]], table.assign(noise=np.nan, street="new")):
            assert_allclose(model.predict(new), model.predict(table))
    with pytest.raises(DataError, match="area"):
        model.predict(table[["noise"]])


@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.csr_array])
def test_a_gap_under_a_zero_coefficient_does_not_spoil_a_matrix(kind):
    model = gradfit.fit([[1, 5], [2, 5], [3, 5]], [2, 4, 6])
    assert_allclose(model.predict(kind(np.array([[2.5, np.nan]]))), [5])


@pytest.mark.parametrize("options", [{}, {"degree": 2}, {"features": ["log(age + 1)"]}])
def test_predict_warns_only_far_outside_the_training_range(options):
    model = gradfit.fit(FRAME, **options)
    with warnings.catch_warnings(action="error"):
        model.predict(FRAME.assign(age=FRAME["age"].max() + 5))
    with pytest.warns(DataWarning, match='2 of 2 rows: "age" is far outside [^"]*$'):
        assert np.isfinite(model.predict(FRAME[:2].assign(age=2012))).all()


def test_an_interval_follows_the_weight_however_it_is_given():
    table = FRAME.assign(w=FRAME["rooms"] / 2)
    named = gradfit.fit(table, target="price", features=["area"], weights="w")
    X, w = table[["area"]].to_numpy(), table["w"].to_numpy()
    bounds = gradfit.fit(X, table["price"].to_numpy(), weights=w).interval(X, weights=w)
    assert_allclose(named.interval(table), bounds)
    assert_allclose(
        named.interval(table.drop(columns="w")), named.interval(table.assign(w=w.mean()))
    )
    with pytest.raises(DataError, match="weight in row 1 "):
        named.interval(table.assign(w=-1))


@pytest.mark.usefixtures("either_kernel")
def test_one_far_row_among_many_is_warned_of():
    X = np.random.default_rng(0).random((1001, 3))
    model = gradfit.fit(X, X.sum(axis=1))
    with warnings.catch_warnings(action="error"):
        model.predict(X)
    X[-1, 2], X[3, 0] = 5, np.nan
    with pytest.warns(gradfit.DataWarning, match='"x3" is far outside'):
        model.predict(X)
