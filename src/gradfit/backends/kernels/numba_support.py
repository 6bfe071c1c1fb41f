"""What the kernels need beyond `numba.njit`: a cache that cannot fail, and a prefetch."""

from contextlib import suppress
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

CACHE_LINE = 64


class _ExpendableCache(FunctionCache):  # type: ignore[misc]
    """A damaged entry is compiled anew, and one that cannot be written is done without."""

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:  # Unpickling a damaged file can raise nearly anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):
            super().save_overload(*arguments)


def with_cache(dispatcher: Any) -> Any:
    """As `cache=True`, which has no setting for what to do about a bad cache."""
    with suppress(RuntimeError):  # No folder is writable, so each process compiles for itself.
        dispatcher._cache = _ExpendableCache(dispatcher.py_func)
    return dispatcher


def _prefetch(typing_context: Any, address: Any) -> Any:
    """Ask for this memory now, and do not wait for it. An invalid address is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, integer = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, integer, integer, integer])
        call = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        # To read, to keep in every cache, as data.
        builder.call(call, [builder.inttoptr(arguments[0], pointer), *map(integer, (0, 3, 1))])

    return types.void(types.int64), generate


prefetch = (lambda address: None) if config.DISABLE_JIT else intrinsic(_prefetch)
