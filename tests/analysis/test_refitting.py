import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import HOUSES

import gradfit

TABLE = pd.read_csv(HOUSES)


def test_the_target_stays_though_the_new_table_ends_in_another_column():
    again = gradfit.fit(TABLE).refit(TABLE[["price", "district", "area", "rooms", "age"]])
    assert again.target == "price"


def test_a_formula_replaces_the_saved_columns_and_keeps_the_rest():
    model = gradfit.fit(TABLE, target="price", features=["area"], l2=0.1)
    expected = gradfit.fit(TABLE, formula="price ~ age", l2=0.1)
    assert_allclose(model.refit(TABLE, formula="price ~ age").theta, expected.theta)


def test_a_model_of_a_file_refits_on_a_frame(tmp_path):
    TABLE.to_csv(tmp_path / "houses.csv", sep="|", encoding="utf-16", index=False)
    model = gradfit.fit(tmp_path / "houses.csv", separator="|", encoding="utf-16")
    assert_allclose(model.refit(TABLE).theta, model.theta)
    assert model.diagnose(tmp_path / "houses.csv").n_rows == len(TABLE)


def test_saved_reading_options_that_cannot_apply_are_left_out(tmp_path):
    table = TABLE.assign(age=pd.Timestamp("2020-01-01") + pd.to_timedelta(TABLE["age"], "D"))
    reading = {"encoding": "gb18030", "decimal": ",", "date_format": "%d.%m.%Y"}
    text, book, typed = (tmp_path / f"houses.{ending}" for ending in ("csv", "xlsx", "parquet"))
    table.to_csv(text, sep=";", index=False, **reading)
    table.to_excel(book, index=False)
    table.to_parquet(typed)
    for model in gradfit.fit(text, separator=";", **reading), gradfit.fit(book, sheet=1):
        for other in book, typed, table:
            assert_allclose(model.refit(other).theta, model.theta)
            assert model.diagnose(other).n_rows == len(TABLE)
    with pytest.raises(gradfit.DataError, match="encoding"):
        model.refit(book, encoding="gb18030")


def test_an_array_of_weights_must_be_given_again():
    weights = np.arange(1.0, 81)
    model = gradfit.fit(TABLE, weights=weights)
    with pytest.raises(gradfit.DataError, match="array for weights"):
        model.refit(TABLE)
    assert_allclose(model.refit(TABLE, weights=weights).theta, model.theta)
    assert_allclose(model.refit(TABLE, weights=None).theta, gradfit.fit(TABLE).theta)
