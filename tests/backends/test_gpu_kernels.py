"""The Triton kernel, run on a Hopper GPU or by Triton's interpreter."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gradfit.backends.blocks import Block

triton = pytest.importorskip("triton", minversion="3.6")
gpu = pytest.importorskip("gradfit.backends.sums.gpu")
INTERPRETED = triton.knobs.runtime.interpret


@pytest.mark.parametrize(
    ("kind", "order", "weighted"), [("f8", "C", False), ("f8", "F", True), ("i2", "C", True)]
)
@pytest.mark.parametrize("n_columns", [1, 14, 15, 30, 31, 46, 47, 79, 100, 110, 111, 130])
def test_products_and_ranges_agree_with_numpy(n_columns, kind, order, weighted):
    torch = pytest.importorskip("torch")
    if not (INTERPRETED or (torch.cuda.is_available() and gpu_is_hopper(torch))):
        pytest.skip("no Hopper GPU, and TRITON_INTERPRET is not 1")
    rng = np.random.default_rng(n_columns)
    n_rows = 65 + n_columns if INTERPRETED else 40_001
    X = rng.normal(1000, 100, (n_rows, n_columns)).astype(kind, order=order)
    y, weights = rng.normal(size=n_rows), rng.uniform(1, 2, n_rows)
    block = Block(X, y, weights if weighted else None)
    both = np.column_stack([y, X])
    shift = both[:5].mean(axis=0)

    device = "cpu" if INTERPRETED else "cuda"
    there = block.apply(lambda array: torch.as_tensor(array, device=device))
    lower, low, high = gpu.fused_products(there, shift)

    A = np.column_stack([both - shift, np.ones(n_rows)])
    expected = A.T @ (A * weights[:, None] if weighted else A)
    scale = np.sqrt(np.outer(expected.diagonal(), expected.diagonal()))
    found = lower[: len(scale), : len(scale)]
    assert_allclose(np.tril(found) / scale, np.tril(expected) / scale, atol=1e-13)  # Sums' order.
    assert_array_equal([low, high], [both.min(axis=0), both.max(axis=0)])


def gpu_is_hopper(torch):
    return torch.cuda.get_device_capability()[0] == 9
