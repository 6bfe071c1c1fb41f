"""A target or weights that the caller holds apart from the table, paired with its rows."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from gradfit.backends.arrays import Array, asarray_like, is_dask
from gradfit.backends.parts import Parts
from gradfit.inputs import matrices
from gradfit.inputs.records import Records


def with_vectors(
    records: Parts[Records], y: Any, weights: Any, n_rows: int | None = None
) -> Parts[Records]:
    """Give the records a target or weights that the caller holds apart from the table."""
    given_vectors = {"y": ("The target", y), "weights": ("The weights", weights)}
    for field, (what, given) in list(given_vectors.items()):
        if is_dask(given):
            from gradfit.inputs import remote

            records = remote.with_vector(records, field, what, given)
        if is_dask(given) or given is None:
            del given_vectors[field]
    if not given_vectors:
        return records
    if n_rows is None:
        n_rows = records.reduce(len) or 0
    vectors = {
        field: matrices.as_vector(given, what, n_rows)
        for field, (what, given) in given_vectors.items()
    }
    return records.numbered(len).map(partial(_with_pieces, vectors))


def _with_pieces(vectors: Mapping[str, Array], numbered: tuple[int, Records]) -> Records:
    start, records = numbered
    stop = start + len(records)
    pieces = {name: asarray_like(vector[start:stop], records.y) for name, vector in vectors.items()}
    return replace(records, **pieces)
