"""Which rows a fit uses, how they are grouped and numbered, and what it says of doubtful ones."""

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
from gradfit.design.new_rows import open_with_target
from gradfit.design.training_input import open_training
from gradfit.inputs.keys import MISSING, label_keys, number_keys
from gradfit.options import Options
from gradfit.tables import Reading
from gradfit.tables.formats import frames

FRAME = pd.read_csv(HOUSES)
NUMBERS = ["area", "rooms", "age"]


@pytest.fixture(autouse=True)
def _dask_in_this_thread():
    with dask.config.set(scheduler="sync"):
        yield


@pytest.fixture(params=["frame", "chunks", "file", "dask"])
def routed(request, tmp_path, monkeypatch):
    def by_route(table):
        if request.param == "chunks":
            monkeypatch.setattr(frames, "CHUNK_ROWS", 9)
        if request.param == "file":
            table.to_csv(tmp_path / "rows.csv", index=False)
            return tmp_path / "rows.csv"
        return dd.from_pandas(table, npartitions=3) if request.param == "dask" else table

    return by_route


def warning_of(*arguments, **options):
    with pytest.warns(DataWarning) as caught:
        model = gradfit.fit(*arguments, **options)
    (warning,) = caught
    return model, str(warning.message)


def test_where_keeps_the_rows_that_pandas_keeps(routed):
    table = FRAME.assign(age=FRAME["age"].mask(FRAME.index == 3))
    condition = 'age < 25 and district != "north"'
    kept = table.query(condition)
    model, warning = warning_of(routed(table), features=["area"], where=condition)
    assert_allclose(model.theta, np.polyfit(kept["area"], kept["price"], 1)[::-1])
    assert f"Left out {80 - len(kept)} of 80 rows" in warning


def test_where_spares_a_term_its_undefined_rows_and_works_on_a_matrix():
    model, _ = warning_of(FRAME, features=["log(age - 10)"], where="age > 10")
    assert model.n_rows == (FRAME["age"] > 10).sum()
    model, _ = warning_of(FRAME[NUMBERS].to_numpy(), FRAME["price"].to_numpy(), where="x3 > 10")
    assert model.n_rows == (FRAME["age"] > 10).sum()


def test_where_may_ask_for_the_subtotals_themselves():
    table = {"sex": ["男", "女", "合计"] * 4, "x": range(12), "y": np.arange(12) ** 2}
    assert warning_of(table, features=["x"], where='sex == "合计"')[0].n_rows == 4


@pytest.mark.parametrize("categorical", [(), ("year", "new")])
@pytest.mark.parametrize("where", ["year > 2021", "new"])
def test_where_does_not_test_a_summary_row(where, categorical):
    table = FRAME[:30].assign(year=[2021, 2022, 2023] * 10, new=[False, True, True] * 10)
    table = table[["year", "new", "area", "price"]]
    total = pd.DataFrame([{**table.sum(), "year": "Total"}])
    table = pd.concat([table.astype(object), total.astype(object)], ignore_index=True)
    assert warning_of(table, where=where, categorical=categorical)[0].n_rows == 20


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("age + 1", "condition"),
        ("age", '"age" is not a condition'),
        ("not district", '"district" is not a condition'),
        ("age < 0", "80 of 80"),
    ],
)
def test_a_useless_where_is_refused(where, message):
    with pytest.raises(DataError, match=message):
        gradfit.fit(FRAME, where=where)


def test_all_losses_make_one_warning():
    table = FRAME.assign(w=1.0 * (FRAME.index != 5), age=FRAME["age"].mask(FRAME.index == 6))
    table.loc[80] = {**table.sum(numeric_only=True), "district": "Total", "w": np.nan}
    model, warning = warning_of(table, weights="w", where="area != 43")
    assert model.n_rows == 78 - (FRAME["area"] == 43).sum()
    assert all(each in warning for each in ("summarises", "where", "missing", "weight of zero"))


def test_keys_are_equal_just_where_labels_are():
    keys = label_keys(["North", "north", "ab", "ba", "3", "", "NA"])
    assert keys[0] == keys[1]
    assert len({*keys[1:5]}) == 4
    assert (keys[5:] == MISSING).all()
    # Other company sends a label through the slower of the two normalisations.
    assert_array_equal(label_keys(["ＮＯＲＴＨ", "3.0", "北 区"])[:2], keys[[0, 4]])
    assert len({*label_keys(["North", "north"], match_case=True)}) == 2
    assert len({*label_keys([f"{n:07}" for n in range(50_000)])}) == 50_000
    assert_array_equal(number_keys(np.array([3.0, -0.0, np.nan])), [3, 0, MISSING])


@pytest.mark.parametrize("labels", ["s{}", "{}", "11010119900307{:04}"])
def test_clusters_are_the_same_by_every_route(labels, routed):
    groups = np.arange(80) % 7
    table = FRAME.assign(street=[labels.format(each) for each in groups])
    table.loc[4, "street"] = None
    model, warning = warning_of(routed(table), cluster="street", exclude="district")
    kept = FRAME.drop(index=4)
    arrays = kept[NUMBERS].to_numpy(), kept["price"].to_numpy()
    assert_allclose(model.stderr, gradfit.fit(*arrays, cluster=np.delete(groups, 4)).stderr)
    assert "1 of 80 rows for a missing label" in warning


@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.csr_array, da.from_array, pd.DataFrame])
def test_labels_beside_a_matrix_may_be_text_with_gaps(kind):
    labels = np.array([[f"a{row % 7}", f"b{row % 9}"] for row in range(80)], object)
    labels[4, 1] = None
    X = kind(FRAME[NUMBERS].to_numpy())
    model, _ = warning_of(X, FRAME["price"].to_numpy(), cluster=labels)
    table = FRAME.assign(a=labels[:, 0], b=labels[:, 1]).drop(index=4)
    assert_allclose(model.stderr, gradfit.fit(table, features=NUMBERS, cluster=["a", "b"]).stderr)


def test_identified_rows_keep_their_numbers_and_names(routed):
    table = FRAME.assign(listing=[f"A-{row + 1}" for row in range(80)])
    table.loc[80] = {**table.sum(numeric_only=True), "listing": "Total"}
    design = gradfit.fit(FRAME).design
    options = Options.of({"target": "price", "where": "age > 10", "exclude": "listing"})
    for rows in (
        open_training(routed(table), None, options, identify=True),
        open_with_target(design, routed(table), None, Reading(), where="age > 10", identify=True),
    ):

        def named(records, column=rows.identifier):
            labels = records.labels[column]
            texts = [labels.levels[code] for code in labels.codes]
            return list(zip(records.roles["row"][:, 0], texts, strict=True))

        expected = np.flatnonzero(FRAME["age"] > 10) + 1
        assert rows.records.reduce(named) == [(row, f"A-{row}") for row in expected]


@pytest.mark.parametrize("options", [{}, {"degree": 2}, {"missing": "mean"}])
def test_a_dominating_row_is_named_and_kept(options, routed):
    table = FRAME.assign(area=FRAME["area"].mask(FRAME.index == 2, 9500))
    model, warning = warning_of(routed(table), **options)
    assert model.n_rows == 80
    assert '"area": line 4 ' in warning or '"area": row 3 ' in warning


@pytest.mark.parametrize("options", [{}, {"degree": 2}])
@pytest.mark.parametrize(("column", "value"), [("age", -999), ("rooms", 99), ("area", -200)])
def test_a_placeholder_is_named_and_its_cure_works(column, value, options, routed):
    table = FRAME.assign(**{column: FRAME[column].mask(FRAME.index % 20 == 0, value)})
    warning = warning_of(routed(table), **options)[1]
    assert f"The value {value} is repeated" in warning
    assert f'4 in "{column}"' in warning
    warning = warning_of(routed(table), na_values=[value], **options)[1]
    assert "repeated" not in warning


@pytest.mark.parametrize("values", [(-999, -99), (-999, 9999), (9998, 9999), (-200, -999, 999)])
def test_each_of_several_placeholders_in_a_column_is_named(values, routed):
    areas = FRAME["area"].to_numpy().copy()
    areas[: 3 * len(values)] = values * 3
    warning = warning_of(routed(FRAME.assign(area=areas)))[1]
    assert all(f"The value {value} is repeated" in warning for value in values)


def test_a_long_tail_costs_no_further_pass(monkeypatch):
    monkeypatch.setattr("gradfit.fitting.notes.suspect_values._look", None)
    prices = np.random.default_rng(0).lognormal(10, 1, (100_000, 2)).round()
    assert gradfit.fit(*prices.T).n_rows == 100_000


def test_ordinary_columns_raise_no_caution():
    rng = np.random.default_rng(0)
    for n_rows in (10, 30, 300):
        table = {
            "rare": np.arange(n_rows) == 3,
            "sign": rng.choice([-1, 0, 1], n_rows),
            "dose": rng.choice([0, 1, 10, 100], n_rows),
            "marks": rng.integers(60, 100, n_rows),
            "y": rng.normal(size=n_rows),
        }
        with warnings.catch_warnings(action="error"):
            assert gradfit.fit(table).n_rows == n_rows


def test_parts_that_encoding_would_widen_are_cut_without_losing_count(monkeypatch):
    options = {"degree": 6, "features": ["area"], "where": "age > 5"}
    whole, warning = warning_of(FRAME, **options)
    monkeypatch.setattr("gradfit.design.training._MOST_PIECE_CELLS", 0)
    monkeypatch.setattr("gradfit.design.training._LEAST_PIECE_ROWS", 7)
    assert max(map(len, open_training(FRAME, None, Options.of(options)).records)) == 7
    cut, same_warning = warning_of(FRAME, **options)
    assert same_warning == warning
    assert_allclose(cut.predict(FRAME[:30]), whole.predict(FRAME)[:30])
