"""The same panel gives the same model by every route, whatever its keys look like."""

from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from panels.made_up import panel

import gradfit
from gradfit.backends import regressors
from gradfit.backends.kernels import compiling
from gradfit.effects import level_sums, system
from gradfit.effects.numbering import Numbering
from gradfit.inputs.keys import label_keys
from gradfit.tables import arrow
from gradfit.tables.cells import typed
from gradfit.tables.chunks import Texts

FORMULA = "y ~ x + z | worker + firm:year"
OPTIONS = {"formula": FORMULA, "weights": "w", "cluster": ["team", "firm"]}


@pytest.fixture(scope="module")
def table():
    return panel(0, workers=300, years=6).assign(team=lambda t: t["worker"] // 35)


def assert_same(model, table):
    whole = gradfit.fit(table, **OPTIONS)
    assert_allclose(model.theta, whole.theta, rtol=1e-11)
    assert_allclose(model.stderr, whole.stderr, rtol=1e-8)
    assert_allclose(model.predict(table), whole.predict(table), atol=1e-7)
    assert model.notes == whole.notes


@pytest.mark.parametrize("kept_cells", [0, 1 << 24])
def test_in_many_parts_and_shards(table, monkeypatch, kept_cells):
    with monkeypatch.context() as patched:
        patched.setattr("gradfit.tables.formats.frames.CHUNK_ROWS", 97)
        patched.setattr(level_sums, "_MOST_KEPT_CELLS", kept_cells)
        patched.setattr(level_sums, "_WAITING_CELLS", 200)
        patched.setattr(system, "_LEAST_SHARD_CELLS", 1)
        patched.setattr(system, "_CELLS_PER_LEVEL", 1)
        model = gradfit.fit(table, **OPTIONS)
    assert_same(model, table)


def test_dask_and_files(table, tmp_path):
    assert_same(gradfit.fit(dd.from_pandas(table, npartitions=7), **OPTIONS), table)
    table.to_csv(tmp_path / "panel.csv", index=False)
    assert_same(gradfit.fit(tmp_path / "panel.csv", **OPTIONS), table)


def test_a_matrix_names_its_columns_by_position(table):
    X = table[["x", "worker"]].to_numpy()
    before, y = X.copy(), table["y"].to_numpy(copy=True)
    model = gradfit.fit(X, y, absorb="x2")
    assert_allclose(model.predict(X), gradfit.fit(table, formula="y ~ x | worker").predict(table))
    assert_array_equal(X, before)
    assert_array_equal(y, table["y"])


KEYS = {
    "text": lambda k: "Worker " + k.astype(str),
    "chinese": lambda k: "工人" + k.astype(str) + "　",
    "category": lambda k: pd.Categorical("w" + k.astype(str)),
    "fractions": lambda k: k / 4,
    "long": lambda k: k * 1024 + 2**60,
    "dates": lambda k: pd.Timestamp("2020-01-01") + pd.to_timedelta(k * 6, "h"),
}


@pytest.mark.parametrize("kind", KEYS)
def test_keys_of_any_kind_survive_saving(table, kind, tmp_path, monkeypatch):
    monkeypatch.setattr(typed, "_MANY", 10)
    keyed = table.assign(worker=KEYS[kind](table["worker"]))
    gradfit.fit(keyed, **OPTIONS).save(tmp_path / "model.json")
    model, plain = gradfit.load(tmp_path / "model.json"), gradfit.fit(table, **OPTIONS)
    assert_allclose(model.predict(keyed), plain.predict(table), atol=1e-8)
    assert_allclose(model.stderr, plain.stderr, rtol=1e-9)
    effects, theirs = model.effects("worker"), plain.effects("worker")
    assert_allclose(np.sort(effects["effect"]), np.sort(theirs["effect"]), atol=1e-8)


def test_a_column_may_be_absorbed_and_used_elsewhere(table, tmp_path):
    table.to_csv(path := tmp_path / "panel.csv", index=False)
    with pytest.warns(gradfit.DataWarning, match="where"):
        model = gradfit.fit(path, formula="y ~ x + x:firm | firm + year", where="year > 2001")
    theirs = gradfit.fit(table.query("year > 2001"), formula="y ~ x + x:firm + C(firm) + C(year)")
    assert_allclose(model.coef, theirs.coef[[0, -1]], rtol=1e-9)


def test_absorbed_columns_are_no_default_features_or_target(table):
    rows = table[["x", "y", "firm", "year"]]
    assert gradfit.fit(rows, absorb="firm:YEAR").equation().startswith("y = ")
    assert gradfit.fit(rows, absorb="firm", exclude=["firm", "year"]).terms == ("x",)
    assert gradfit.fit(rows, formula="y ~ . | firm + year").terms == ("x",)


def test_too_many_levels_are_refused_at_the_first_part(table, monkeypatch):
    monkeypatch.setattr(level_sums, "MOST_LEVELS", 100)
    with pytest.raises(gradfit.DataError, match='"worker" has more than 100 levels'):
        gradfit.fit(table, formula=FORMULA)


@pytest.mark.parametrize("stride", [1, 3, 1 << 20, 1 << 50])
def test_numbering_follows_first_appearance(stride):
    rng, numbering = np.random.default_rng(0), Numbering()
    parts = [rng.integers(-(3**k), 3**k, 50 * k) * stride for k in range(1, 8)]
    codes = [np.empty(len(part), np.int32) for part in parts]
    for part, own in zip(parts, codes, strict=True):
        numbering.add(part, own)
    expected, keys = pd.factorize(np.concatenate(parts))
    assert_array_equal(np.concatenate(codes), expected)
    numbering.find(np.array([keys[5], 2**62 + 1]), found := np.empty(2, np.int32))
    assert found.tolist() == [5, -1]


@pytest.mark.parametrize("match_case", [False, True])
def test_compiled_keys_of_texts_are_the_plain_ones(match_case, monkeypatch):
    rng, pieces = np.random.default_rng(0), [*"aZz09. 工ＡÉß😀\t~", ".0", "NA", "null"]
    texts = ["".join(rng.choice(pieces, size)) for size in rng.integers(0, 5, 3000)]
    monkeypatch.setattr(compiling, "pays", lambda cells: True)
    compiled = label_keys(Texts(arrow.from_texts(texts)), match_case)
    assert_array_equal(compiled, label_keys(texts, match_case))


def test_compiled_sums_by_group_are_the_plain_ones(monkeypatch):
    rng = np.random.default_rng(0)
    pieces, groups = [rng.normal(size=(n, 3)) for n in (5, 40)], rng.integers(0, 7, 45)
    plain = regressors.sums_by_group(pieces, groups, 7)
    monkeypatch.setattr(regressors, "CACHED_CELLS", 0)
    assert_array_equal(regressors.sums_by_group(pieces, groups, 7), plain)


@pytest.mark.parametrize("given", [pd.DataFrame, partial(dd.from_pandas, npartitions=5)])
def test_labels_that_differ_only_in_case_are_named(table, given):
    def fit(prefix, **options):
        firms = prefix + (table["firm"] % 10).astype(str)
        firms = firms.mask((table.index > 900) & (firms == f"{prefix}3"), firms.str.upper())
        return gradfit.fit(given(table.assign(firm=firms)), formula="y ~ x | firm", **options)

    assert len((model := fit("firm")).effects("firm")) == 10
    assert any('one level: "firm3" (also "FIRM3")' in note for note in model.notes)
    with pytest.raises(gradfit.DataError, match='"F3" and "f3", which differ only in case'):
        fit("f")
    assert [len(fit("f", match_case=each).effects("firm")) for each in (False, True)] == [10, 11]
