"""Helpers for the tests of reading. All the data in these tests is made up."""

from dataclasses import dataclass
from itertools import count

import pytest

from gradfit.tables import Reading, Skipped, open_table
from gradfit.tables.chunks import COLUMN
from gradfit.tables.text import cutting, text_source


@dataclass
class Result:
    table: object
    columns: dict
    values: dict
    notes: str
    shared_notes: str
    captions: dict
    bad_rows: list


def _read(data, expect=None, wanted=None, **options):
    table = open_table(data, Reading(**options), expect)
    columns = wanted or table.describe(table.names)
    values, notes = {name: [] for name in columns}, list(table.notes)
    captions, bad_rows, skipped, start = {}, [], Skipped(), 0
    for task in table.tasks(columns):
        chunk = task()
        notes += chunk.notes
        skipped += chunk.all_skipped()
        captions |= {start + row: text for row, text in chunk.captions.items()}
        bad_rows += (start + chunk.unread().nonzero()[0]).tolist()
        start += chunk.n_rows
        for name, numbers in chunk.numbers.items():
            values[name] += [None if x != x else x for x in numbers.tolist()]
        for name, labels in chunk.labels.items():
            values[name] += [labels.levels[code] for code in labels.codes]
    notes += skipped.notes()
    shared = " ".join(note.shared() for note in notes)
    return Result(table, columns, values, " ".join(notes), shared, captions, bad_rows)


@pytest.fixture
def read_new():
    """Read rows as a model does that has saved these columns."""

    def read_new(data, columns, **options):
        saved = {name: COLUMN.decode(COLUMN.encode(each)) for name, each in columns.items()}
        return _read(data, saved, saved, **options).values

    return read_new


@pytest.fixture
def read():
    """Read a whole table into lists, with None for a missing number."""
    return _read


@pytest.fixture
def save(tmp_path):
    numbers = count()

    def save(content):
        path = tmp_path / f"table [{next(numbers)}].csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def cut_blocks(monkeypatch):
    """Make the blocks of text files this small."""

    def cut_blocks(size):
        monkeypatch.setattr(
            text_source, "BLOCK_BYTES", dict.fromkeys(text_source.BLOCK_BYTES, size)
        )
        monkeypatch.setattr(cutting, "FOOTER_BYTES", 300)

    return cut_blocks
