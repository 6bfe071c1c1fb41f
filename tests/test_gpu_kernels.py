"""The Triton kernels: compiled for Hopper anywhere, and run on one or by Triton's interpreter."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gradfit.design.blocks import Block

triton = pytest.importorskip("triton", minversion="3.6")
gpu = pytest.importorskip("gradfit.problem.gpu")
INTERPRETED = triton.knobs.runtime.interpret


@pytest.mark.skipif(INTERPRETED, reason="the interpreter compiles nothing")
@pytest.mark.filterwarnings("ignore:TRITON_DEFAULT_FP_FUSION")
@pytest.mark.parametrize("kind", ["fp64", "fp32", "bf16", "u8"])
@pytest.mark.parametrize("size", [12, 102, 200])
def test_every_type_compiles_to_float64_matrix_instructions(size, kind):
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    kernel, width, _, settings = gpu.launch_for(size, by_rows=True)
    warps = settings.pop("num_warps")
    constants = {"column_step": 1, "WEIGHTED": True, "WIDTH": width, **settings}
    types = {"X": f"*{kind}"} | dict.fromkeys(["y", "weights", "shift", "out"], "*fp64")
    types |= dict.fromkeys(constants, "constexpr")
    source = ASTSource(
        kernel, {name: types.get(name, "i32") for name in kernel.arg_names}, constants
    )
    options = {"num_warps": warps, "num_stages": 1}
    compiled = triton.compile(source, GPUTarget("cuda", 90, 32), options)
    assert "row.col.f64.f64.f64.f64" in compiled.asm["ptx"]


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
