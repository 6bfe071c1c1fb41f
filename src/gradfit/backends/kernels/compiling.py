"""When a compiled kernel is worth using, and how those for Numba are compiled."""

import os
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from gradfit.backends.arrays import Array

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

CELLS_PER_SPARSE_ENTRY = 50
"""A descent on sparse rows gains as much from the kernels as a pass over so many dense cells."""
_LEAST_CELLS = 1 << 17
# Loading Numba takes a few tenths of a second, which the kernels win back on this many cells.
_CELLS_PER_LOAD = 400_000_000
# A process that makes a second pass of this size is likely to make many.
_CELLS_OF_A_LARGE_PASS = 20_000_000
_cells_so_far = 0


def pays(cells: int, *, loading_anyway: bool = False, is_quick: bool = False) -> bool:
    """Whether a pass over so many cells should be compiled.

    The compiled and the plain sums differ only in rounding. Small data always gets the plain.
    Numba is loaded once the work so far would have paid for it, or for a second large pass, unless
    that `is_quick` without it.
    """
    global _cells_so_far
    if cells < _LEAST_CELLS or os.environ.get("NUMBA_DISABLE_JIT", "0") != "0":
        return False
    before, _cells_so_far = _cells_so_far, _cells_so_far + cells
    if loading_anyway or f"{__package__}.numba_support" in sys.modules:
        return True
    is_second = min(before, cells) >= _CELLS_OF_A_LARGE_PASS and not is_quick
    return is_second or _cells_so_far >= _CELLS_PER_LOAD


def compilable(X: Array) -> bool:
    return isinstance(X, np.ndarray) and X.dtype.isnative and X.dtype.char not in "eg"


def kernel(*, fastmath: bool | None = None) -> Callable[[Kernel], Kernel]:
    """Compile a serial kernel that releases the GIL. By default it may reorder sums, no more."""
    import numba

    from gradfit.backends.kernels.numba_support import with_cache

    def compiled(function: Kernel) -> Kernel:
        if numba.config.DISABLE_JIT:
            return function
        liberties = {"reassoc", "contract", "nsz"} if fastmath is None else fastmath
        dispatcher = numba.njit(nogil=True, fastmath=liberties, error_model="numpy")(function)
        return cast(Kernel, with_cache(dispatcher))

    return compiled


def or_empty(vector: Array | None) -> Array:
    """Kernels take an empty array for a vector that is absent."""
    return np.empty(0) if vector is None else np.ascontiguousarray(vector)


def csr_arrays(X: Array) -> tuple[Array, Array, Array]:
    """Data, indices and row bounds. Unsigned indices spare a kernel the test for negative ones."""
    indices, indptr = (each.view(f"u{each.itemsize}") for each in (X.indices, X.indptr))
    return X.data, indices, indptr
