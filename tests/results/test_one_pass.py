"""Predictions on many rows, with the compiled pass and without."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gradfit


@pytest.mark.usefixtures("either_kernel")
@pytest.mark.parametrize(("kind", "order"), [("f8", "C"), ("i4", "C"), ("f4", "F")])
def test_every_cell_of_a_long_matrix_is_checked(kind, order):
    rng = np.random.default_rng(0)
    X = rng.integers(1000, 2000, (40_001, 3)).astype(kind, order=order)
    model = gradfit.fit(X[:500], X[:500] @ [1.0, -2.0, 3.0] + rng.normal(size=500))
    assert_allclose(model.predict(X), model.intercept + X @ model.coef, rtol=1e-12)
    for row, column, value in [(0, 0, 5000), (20_000, 1, -900), (40_000, 2, 5000)]:
        new = X.copy(order)
        new[row, column] = value
        with pytest.warns(gradfit.DataWarning, match=f'"x{column + 1}" is far outside .* in 1'):
            assert_allclose(model.predict(new), model.intercept + new @ model.coef, rtol=1e-12)
    new = X.astype(float)
    new[7, 1], new[8, 1] = np.nan, 5000
    with pytest.warns(gradfit.DataWarning, match='"x2" is missing in 1.*far outside'):
        assert np.flatnonzero(np.isnan(model.predict(new))).tolist() == [7]
