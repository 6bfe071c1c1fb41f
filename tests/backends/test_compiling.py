"""The compiled kernels: that they agree with the plain ones, and run whatever the cache holds."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from gradfit.backends.blocks import Block
from gradfit.backends.kernels.compiling import kernel
from gradfit.backends.sums import sums_of


def doubled(values):
    return 2 * values.sum()


def test_a_damaged_cache_is_replaced_and_an_unwritable_one_is_done_without(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert kernel()(doubled)(np.ones(2)) == 4
    for suffix in ("nbc", "nbi"):
        (path,) = tmp_path.rglob(f"*.{suffix}")
        path.write_bytes(path.read_bytes()[:40])
        assert kernel()(doubled)(np.ones(2)) == 4
        mended = kernel()(doubled)
        assert mended(np.ones(2)) == 4
        assert mended.stats.cache_hits
    path.unlink()
    path.mkdir()
    assert kernel()(doubled)(np.ones(2)) == 4


def test_kernels_run_as_plain_python():
    code = "import gradfit; print(*gradfit.fit([1, 2, 3], [3, 5, 7], method='stochastic').theta)"
    environment = {**os.environ, "NUMBA_DISABLE_JIT": "1"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert_allclose([float(each) for each in printed.split()], [1, 2], atol=0.01)


@pytest.mark.parametrize("n_columns", [1, 7, 14, 15, 40])
@pytest.mark.parametrize(("kind", "weighted"), [("f8", False), ("f4", True), ("i2", False)])
def test_long_blocks_have_the_same_sums_by_every_kernel(n_columns, kind, weighted):
    rng = np.random.default_rng(n_columns)
    n_rows = 250_003 // n_columns
    X, y = rng.normal(900, 90, (n_rows, n_columns)).astype(kind), rng.normal(size=n_rows)
    weights = rng.uniform(1, 2, n_rows) if weighted else np.ones(n_rows)
    both = np.column_stack([y, X])
    shifted = both - both[0]
    for compiled in (False, True):
        found = sums_of(Block(X, y, weights if weighted else None), both[0], False, compiled)
        assert_allclose(found.weight, weights.sum())
        assert_allclose(found.total, weights @ shifted, rtol=1e-9)
        assert_allclose(found.products, shifted.T * weights @ shifted, rtol=1e-9)
        assert_array_equal([found.low, found.high], [both.min(axis=0), both.max(axis=0)])


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("compiled", [False, True])
def test_diagonal_sums_are_the_first_row_and_the_diagonal_of_the_products(form, compiled):
    rng = np.random.default_rng(0)
    X, y = (
        rng.normal(9, 1, (203, 7)) * (rng.random((203, 7)) < np.linspace(0, 1, 7)),
        rng.random(203),
    )
    both, weights = np.column_stack([y, X]), rng.uniform(1, 2, 203)
    shift = both.mean(axis=0) * (np.arange(8) % 3 != 2) * 1.1
    products = (both - shift).T * weights @ (both - shift)
    found = sums_of(Block(form(X), y, weights), shift, True, compiled)
    assert_allclose(found.total, weights @ (both - shift))
    assert_allclose(found.products, [products[0], products.diagonal()])
    assert_array_equal([found.low, found.high], [both.min(axis=0), both.max(axis=0)])
