"""A hint to the processor, for kernels that would otherwise wait on memory."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

CACHE_LINE = 64


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing_context: Any, address: Any) -> Any:
    """Ask for this memory now, and do not wait for it. An invalid address is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, integer = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, integer, integer, integer])
        call = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        # To read, to keep in every cache, as data.
        builder.call(call, [builder.inttoptr(arguments[0], pointer), *map(integer, (0, 3, 1))])

    return types.void(types.int64), generate
