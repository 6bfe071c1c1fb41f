"""When a compiled kernel is worth using, and how those for Numba are compiled."""

import sys
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import Any, TypeVar, cast

import numpy as np

from gradfit.backends.arrays import Array

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

_LEAST_CELLS = 1 << 17
# Loading Numba takes a few tenths of a second, which the kernels win back on this many cells.
_CELLS_PER_LOAD = 400_000_000
# A process that has fitted this much already is likely to go on.
_CELLS_OF_A_HABIT = 20_000_000
_cells_so_far = 0


def pays(cells: int, *, loading_anyway: bool = False) -> bool:
    """Whether a pass over so many cells should be compiled.

    The compiled and the plain sums differ only in rounding. Small data always gets the plain.
    """
    global _cells_so_far
    if cells < _LEAST_CELLS:
        return False
    before, _cells_so_far = _cells_so_far, _cells_so_far + cells
    return loading_anyway or cells >= _CELLS_PER_LOAD or before >= _CELLS_OF_A_HABIT


def compilable(X: Array) -> bool:
    return isinstance(X, np.ndarray) and X.dtype.isnative and X.dtype.char not in "eg"


def fusable(X: Array) -> bool:
    """Whether this PyTorch array suits the Triton kernel, which is tuned and tested on Hopper."""
    if not getattr(X, "is_cuda", False) or X.numel() < _LEAST_CELLS or X.shape[1] > 250:
        return False
    generation = sys.modules["torch"].cuda.get_device_capability(X.device)[0]
    return generation == 9 and _has_float64_triton()


@cache
def _has_float64_triton() -> bool:
    if find_spec("triton") is None:
        return False
    import triton

    return tuple(map(int, triton.__version__.split(".")[:2])) >= (3, 6)


def kernel(*, fastmath: bool | None = None) -> Callable[[Kernel], Kernel]:
    """Compile a serial kernel that releases the GIL. By default it may reorder sums, no more."""
    import numba

    def compiled(function: Kernel) -> Kernel:
        liberties = {"reassoc", "contract", "nsz"} if fastmath is None else fastmath
        settings = {"nogil": True, "fastmath": liberties, "error_model": "numpy"}
        try:
            return cast(Kernel, numba.njit(cache=True, **settings)(function))
        except RuntimeError:  # Nowhere is writable, so each process compiles for itself.
            return cast(Kernel, numba.njit(**settings)(function))

    return compiled


def or_empty(vector: Array | None) -> Array:
    """Kernels take an empty array for a vector that is absent."""
    return np.empty(0) if vector is None else np.ascontiguousarray(vector)


def csr_arrays(X: Array) -> tuple[Array, Array, Array]:
    """Data, indices and row bounds. Unsigned indices spare a kernel the test for negative ones."""
    indices, indptr = (each.view(f"u{each.itemsize}") for each in (X.indices, X.indptr))
    return X.data, indices, indptr
