"""Restartable sources of typed chunks: text, workbooks, Parquet and frames."""

from gradfit.tables.cells.values import as_days
from gradfit.tables.chunks import Chunk, Column, Labels, Reading
from gradfit.tables.input_table import InputTable
from gradfit.tables.opening import is_table, open_table, paths_of
from gradfit.tables.partitions import open_partitions
from gradfit.tables.skipped import Skipped
from gradfit.tables.source import InapplicableOptionError, LateUnitError

__all__ = [
    "Chunk",
    "Column",
    "InapplicableOptionError",
    "InputTable",
    "Labels",
    "LateUnitError",
    "Reading",
    "Skipped",
    "as_days",
    "is_table",
    "open_partitions",
    "open_table",
    "paths_of",
]
