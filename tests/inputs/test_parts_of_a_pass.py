"""What a pass gathers beside the moments does not depend on where the rows are cut."""

from functools import reduce
from operator import add

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gradfit
from gradfit.moments.column_ends import ColumnEnds, Seen


@pytest.mark.parametrize("seed", range(30))
def test_the_ends_of_a_column_are_those_of_its_sorted_values(seed):
    rng = np.random.default_rng(seed)
    values = rng.lognormal(0, rng.choice([0.3, 2]), 300).round(rng.choice([0, 3]))
    seen, weights = Seen.of(np.sort(values[:20])), rng.uniform(1, 2, 300)
    values[20:][rng.random(280) < 0.1] = np.nan
    parts = np.split(rng.permutation(300), np.sort(rng.integers(0, 300, 4)))
    found = reduce(add, (ColumnEnds.of(values[at], weights[at], seen) for at in parts))
    distinct = np.unique(values[~np.isnan(values)])
    assert_array_equal(found.values, np.union1d(distinct[:4], distinct[-4:]))
    groups = [[each] for each in found.values] + [distinct[4:-4]]
    for sums, group in zip(found.sums.T, groups, strict=True):
        rows = np.isin(values, group)
        moments = [weights[rows] @ (values[rows] - seen.median) ** k for k in range(3)]
        assert_allclose(sums, [rows.sum(), *moments], atol=1e-9)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("share", [0.5, 1e-5])
def test_a_long_matrix_with_gaps_in_one_half_is_fitted_and_sampled_evenly(order, share):
    rng = np.random.default_rng(0)
    X = np.asarray(rng.normal(size=(200_000, 2)), order=order)
    X[:, 0] = np.arange(len(X))
    y = X @ [1e-5, 2] + rng.normal(size=len(X))
    X[rng.choice(100_000, int(share * 200_000 * 0.9), replace=False), 1] = np.nan
    kept = ~np.isnan(X[:, 1])
    with pytest.warns(gradfit.DataWarning, match="missing"):
        model = gradfit.fit(X, y)
    expected = np.linalg.lstsq(np.c_[np.ones(kept.sum()), X[kept]], y[kept])[0]
    assert_allclose(model.theta, expected, rtol=1e-8)
    sample = model.training_sample.sample.rows.X
    assert len(np.unique(sample[:, 0])) == 2000
    assert_allclose(np.mean(sample[:, 0] < 100_000), kept[:100_000].sum() / kept.sum(), atol=0.01)


@pytest.mark.parametrize("gap", [0, np.nan])
def test_a_dominating_row_far_down_is_named(gap, monkeypatch):
    monkeypatch.setattr("gradfit.fitting.notes.suspect_values._PIECE_CELLS", 100)
    X = np.random.default_rng(0).normal(size=(500, 2))
    y = X.sum(axis=1)
    X[3, 0] += gap
    X[444, 1] = 1234.56
    with pytest.warns(gradfit.DataWarning, match='variance of "x2": row 445'):
        gradfit.fit(X, y)
