"""Restartable sources of typed chunks: text, workbooks, Parquet and frames."""

from gradfit.tables.footer import is_total_label, total_labels
from gradfit.tables.opening import is_table, open_table
from gradfit.tables.partitions import open_partitions
from gradfit.tables.table import Chunk, Column, Labels, Reading, Table

__all__ = [
    "Chunk",
    "Column",
    "Labels",
    "Reading",
    "Table",
    "is_table",
    "is_total_label",
    "open_partitions",
    "open_table",
    "total_labels",
]
