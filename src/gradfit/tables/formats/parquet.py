"""Parquet files, a batch of rows at a time."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from gradfit.errors import DataError
from gradfit.tables import arrow
from gradfit.tables.cells.typed import declared_kind
from gradfit.tables.chunks import Reading
from gradfit.tables.formats.frames import row_locator, total_label
from gradfit.tables.source import (
    Hint,
    LazyBlock,
    Outline,
    Pace,
    RawBlock,
    name_columns,
    refuse_for_typed,
)
from gradfit.tables.streams import File
from gradfit.tables.text.footer import total_note
from gradfit.wording import printable

BATCH_CELLS = 1 << 19
PORTABLE_CELLS = 1 << 22
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


class ParquetSource:
    def __init__(self, file: File, reading: Reading, *, keep_total: bool) -> None:
        self._file = file
        with self._open() as parquet:
            schema, metadata = parquet.schema_arrow, parquet.metadata
            self._group_rows = [
                metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)
            ]
            index = (schema.pandas_metadata or {}).get("index_columns", [])
        # pandas stores its index last, where a named one would pass for the target.
        fields = [field for field in schema if not _UNNAMED_INDEX.fullmatch(field.name)]
        fields.sort(key=lambda field: field.name not in index)
        if not fields:
            raise DataError(f"There are no columns in {file.title}. Check the export.")
        stored = [field.name for field in fields]
        has_header = stored != list(map(str, range(len(stored))))
        names = name_columns(stored if has_header else [""] * len(stored), file.title)
        self._stored = dict(zip(names, stored, strict=True))
        kinds = {name: declared_kind(field.type) for name, field in zip(names, fields, strict=True)}
        self._n_rows = sum(self._group_rows)
        label = None if keep_total else self._total_label([n for n in names if kinds[n] is None])
        notes = [total_note(label, row_locator(file.title, 0)(self._n_rows - 1))] if label else []
        self._n_rows -= len(notes)
        self.outline = Outline(
            file.title,
            names,
            has_header,
            first_is_unnamed=stored[0] in ("", "Unnamed: 0"),
            notes=notes,
            n_bytes=8 * len(names) * self._n_rows,
            kinds={name: kind for name, kind in kinds.items() if kind},
        )
        refuse_for_typed(reading, self.outline)

    def parts(self, pace: Pace, names: Sequence[str]) -> Iterator[LazyBlock]:
        if pace == "portable":
            yield from self._portable_parts()
            return
        start = 0
        for batch in self._batches(range(len(self._group_rows)), names):
            stop = start + batch.num_rows
            yield LazyBlock(partial(self._block, batch, start), stop / sum(self._group_rows))
            start = stop

    def _portable_parts(self) -> Iterator[LazyBlock]:
        starts, first = [0, *accumulate(self._group_rows)], 0
        for stop in range(1, len(starts)):
            is_last = stop == len(starts) - 1
            if is_last or (starts[stop] - starts[first]) * len(self._stored) >= PORTABLE_CELLS:
                load = partial(self._load_groups, range(first, stop), starts[first])
                yield LazyBlock(load, starts[stop] / max(1, starts[-1]))
                first = stop

    def _load_groups(self, groups: range, start: int, hints: Mapping[str, Hint]) -> RawBlock:
        with self._open() as parquet:
            columns = [self._stored[name] for name in hints]
            table = parquet.read_row_groups(groups, columns, use_threads=False)
            table.validate(full=True)
        return self._block(table, start, hints)

    def _block(self, batch: Any, start: int, hints: Mapping[str, Hint]) -> RawBlock:
        batch = batch.slice(0, self._n_rows - start)
        columns = {name: arrow.whole(batch.column(self._stored[name])) for name in hints}
        n_rows = min(batch.num_rows, self._n_rows - start)
        return RawBlock(n_rows, columns, row_locator(self._file.title, start))

    def _batches(self, groups: Sequence[int], names: Sequence[str]) -> Iterator[Any]:
        columns = [self._stored[name] for name in names or list(self._stored)[:1]]
        n_rows = min(max(BATCH_CELLS // len(columns), 256), BATCH_CELLS // 4)
        with self._open() as parquet:
            for batch in parquet.iter_batches(n_rows, groups, columns, use_threads=False):
                batch.validate(full=True)  # Damage may leave text that is not UTF-8.
                yield batch

    def _total_label(self, texts: Sequence[str]) -> str | None:
        if not texts or not self._n_rows:
            return None
        last_group = max(group for group, n_rows in enumerate(self._group_rows) if n_rows)
        ends: list[Any] = []
        for batch in self._batches([last_group], texts[:1]):
            ends[1:] = [batch.column(0)]
        return total_label([pa.chunked_array(ends)])

    @contextmanager
    def _open(self) -> Iterator[Any]:
        with self._file.open() as stream:
            place = self._file.place
            try:
                # Reading ahead, or without a buffer, would hold whole row groups in memory.
                source = pa.OSFile(place) if isinstance(place, str) else stream
                with source:
                    yield pq.ParquetFile(source, pre_buffer=False, buffer_size=1 << 16)
            except (pa.ArrowException, OSError, ValueError) as error:
                raise DataError(
                    f"{self._file.title} is a damaged Parquet file: "
                    f"{printable(str(error).strip()[:200])} Download or export it again."
                ) from error
