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
from gradfit.tables.cells.typed import declared_kind, declared_levels
from gradfit.tables.chunks import Reading
from gradfit.tables.formats.frames import row_locator
from gradfit.tables.source import (
    Hint,
    LazyBlock,
    Outline,
    Purpose,
    RawBlock,
    Request,
    name_columns,
    no_table,
    refuse_for_typed,
)
from gradfit.tables.streams import File

BATCH_CELLS = 1 << 19
PORTABLE_CELLS = 1 << 22
_SAMPLE_ROWS = 4_096
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


def open_source(file: File, request: Request) -> "ParquetSource":
    return ParquetSource(file, request.reading)


class ParquetSource:
    def __init__(self, file: File, reading: Reading) -> None:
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
            raise no_table(file.title)
        stored = [field.name for field in fields]
        has_header = stored != list(map(str, range(len(stored))))
        names = name_columns(stored if has_header else [""] * len(stored), file.title)
        self._stored = dict(zip(names, stored, strict=True))
        kinds = {name: declared_kind(field.type) for name, field in zip(names, fields, strict=True)}
        self._n_rows = sum(self._group_rows)
        coded = [n for n, f in zip(names, fields, strict=True) if pa.types.is_dictionary(f.type)]
        self.outline = Outline(
            file.title,
            names,
            has_header,
            first_is_unnamed=stored[0] in ("", "Unnamed: 0"),
            n_bytes=8 * len(names) * self._n_rows,
            n_rows=self._n_rows,
            levels=self._levels(coded, from_pandas=schema.pandas_metadata is not None),
            kinds={name: kind for name, kind in kinds.items() if kind},
        )
        refuse_for_typed(reading, self.outline)

    def parts(self, purpose: Purpose, names: Sequence[str]) -> Iterator[LazyBlock]:
        if purpose == "portable":
            yield from self._portable_parts()
            return
        start = 0
        for batch in self._batches(
            names, _SAMPLE_ROWS if purpose == "sample" else BATCH_CELLS // 4
        ):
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
        columns = {name: arrow.whole(batch.column(self._stored[name])) for name in hints}
        return RawBlock(batch.num_rows, columns, row_locator(self._file.title, start))

    def _batches(self, names: Sequence[str], most_rows: int) -> Iterator[Any]:
        columns = [self._stored[name] for name in names or list(self._stored)[:1]]
        n_rows = min(max(BATCH_CELLS // len(columns), 256), most_rows)
        with self._open() as parquet:
            for batch in parquet.iter_batches(n_rows, None, columns, use_threads=False):
                batch.validate(full=True)  # Damage may leave text that is not UTF-8.
                yield batch

    def _levels(self, names: Sequence[str], *, from_pandas: bool) -> dict[str, tuple[str, ...]]:
        """The levels of categorical columns. pandas writes them all, in their declared order."""
        for batch in self._batches(names, 1) if names else ():
            columns = {name: batch.column(self._stored[name]) for name in names}
            return {n: declared_levels(cells, from_pandas) or () for n, cells in columns.items()}
        return {}

    @contextmanager
    def _open(self) -> Iterator[Any]:
        with self._file.open() as stream:
            place = self._file.place
            try:
                # Reading ahead, or without a buffer, would hold whole row groups in memory.
                source = pa.OSFile(place) if isinstance(place, str) else stream
                with source:
                    yield pq.ParquetFile(
                        source,
                        pre_buffer=False,
                        buffer_size=1 << 16,
                        page_checksum_verification=True,
                        coerce_int96_timestamp_unit="us",  # Nanoseconds wrap round after 2262.
                    )
            except (pa.ArrowException, OSError, ValueError) as error:
                raise DataError(
                    "{source} is a damaged Parquet file ({reason}). Download or export it again.",
                    source=self._file.title,
                    reason=str(error).strip()[:200],
                ) from error
