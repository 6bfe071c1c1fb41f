"""Keep encoded rows for a descent that reads them many times, so that a file is parsed once."""

import pickle
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from gradfit.backends import threads
from gradfit.backends.arrays import CACHED_CELLS, entries_per_row
from gradfit.backends.blocks import Block
from gradfit.backends.kernels import compiling
from gradfit.backends.parts import Parts
from gradfit.errors import DataError
from gradfit.inputs import matrices
from gradfit.inputs.records import Records
from gradfit.moments.rows import Rows

_USUAL_PASSES = 10
_MOST_KEPT_CELLS = 1 << 22
_PIECE_CELLS = 1 << 13
_PIECES_PER_BUFFER = 128


@dataclass(frozen=True)
class Stored:
    """Rows that are cheap to read again."""

    rows: Rows
    shuffle_buffers: Callable[[np.random.Generator | None], Iterator[Block]]
    """All rows, a memory's worth at a time. Given a generator, each draws on the whole data."""


@dataclass(frozen=True)
class RowStore:
    """Keeps one set of rows for as long as `stack` is open."""

    stack: ExitStack
    in_memory: bool
    """Whether their source is."""
    seed: int
    _kept: dict[bool, Stored] = field(default_factory=dict)

    def stored(self, rows: Rows, mix: bool) -> Stored:
        if mix not in self._kept:
            kept = _stored(rows, self.in_memory, self.seed if mix else None)
            self._kept[mix] = self.stack.enter_context(kept)
        return self._kept[mix]

    def for_many_passes(self, rows: Rows) -> Rows:
        # Between passes, BLAS's idle threads would spin on the cores that the next one needs.
        if rows.n_cells > CACHED_CELLS:
            self.stack.enter_context(threads.serial_blas.held())
        rows = rows if rows.blocks.remote else self.stored(rows, mix=False).rows
        compiled = rows.compiled or compiling.pays(_USUAL_PASSES * rows.n_cells, is_quick=True)
        return replace(rows, compiled=compiled)


@contextmanager
def _stored(rows: Rows, in_memory: bool, seed: int | None) -> Iterator[Stored]:
    """Hold the rows in memory or in a nameless file. With a `seed`, a file's pieces are mixed."""
    if rows.whole is None and (in_memory or rows.n_cells <= _MOST_KEPT_CELLS):
        joined = Block.join([block for block in rows.blocks if len(block)])
        if isinstance(joined.X, np.ndarray):
            joined = joined.apply(np.ascontiguousarray)
        parts = Parts.of(list(matrices.in_parts(joined).map(_as_block)))
        rows = replace(rows, blocks=parts, whole=joined, in_memory=True)
    if (whole := rows.whole) is not None:
        yield Stored(rows, lambda rng: iter([whole]))
        return
    with closing(_Spool()) as spool:
        for pieces in rows.blocks.map(partial(_cut, seed)):
            spool.extend(pieces)
        yield Stored(
            replace(rows, blocks=spool.shuffle_buffers(None)),
            lambda rng: iter(spool.shuffle_buffers(rng)),
        )


def _as_block(records: Records) -> Block:
    return Block(records.numbers, records.y, records.weights)


@contextmanager
def _explaining_failure() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(
            "This descent keeps the rows in a temporary file, which failed: {reason}. "
            "Free some space, or point TMPDIR at a folder that has room.",
            reason=error.strerror,
        ) from error


def _cut(seed: int | None, block: Block) -> list[bytes]:
    """Small pieces, so that a shuffle buffer holds rows from every region of a sorted file."""
    if not len(block):
        return []
    order = np.arange(len(block))
    if seed is not None:
        order = np.random.default_rng(seed).permutation(order)
    height = max(1, _PIECE_CELLS // (entries_per_row(block.X) + 1))
    return [
        pickle.dumps(piece.apply(lambda array: array.copy()), protocol=5)
        for piece in block.take(order).split(height)
    ]


class _Spool:
    """Pieces in a file that only this process can reach."""

    @_explaining_failure()
    def __init__(self) -> None:
        self._file, self._lock, self._bounds = tempfile.TemporaryFile(), threading.Lock(), [0]  # noqa: SIM115

    def close(self) -> None:
        with suppress(OSError):  # On a full disk, it would fail again at what `extend` left.
            self._file.close()

    @_explaining_failure()
    def extend(self, pieces: Sequence[bytes]) -> None:
        for piece in pieces:
            self._bounds.append(self._bounds[-1] + self._file.write(piece))
        self._file.flush()

    def shuffle_buffers(self, rng: np.random.Generator | None) -> Parts[Block]:
        order = np.arange(len(self._bounds) - 1)
        groups = np.array_split(
            order if rng is None else rng.permutation(order), -(-len(order) // _PIECES_PER_BUFFER)
        )
        return Parts(lambda: (partial(self._read, group.tolist()) for group in groups), len(groups))

    def _read(self, numbers: Sequence[int]) -> Block:
        return Block.join([pickle.loads(self._piece(number)) for number in numbers])

    def _piece(self, number: int) -> bytes:
        with self._lock:
            self._file.seek(self._bounds[number])
            return self._file.read(self._bounds[number + 1] - self._bounds[number])
