import datetime
import pickle
import subprocess
import sys
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gradfit.errors import DataError
from gradfit.tables import Column, Reading, is_table, open_partitions, open_table
from gradfit.tables.formats import workbook
from gradfit.tables.text import cutting

DAY = datetime.date(1970, 1, 11)
COLUMNS = {"n": [1.5, None, 3.0], "t": ["a", None, " b"], "d": [DAY, DAY, None]}
VALUES = {"n": [1.5, None, 3], "t": ["a", "", "b"], "d": [10, 10, None]}
ROWS = list(zip(*COLUMNS.values(), strict=True))


def save_workbook(path, **sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def save_parquet(path, table):
    pq.write_table(table, path, row_group_size=2)
    return path


FILES = {
    "xlsx": lambda path: save_workbook(path, one=[["Title"], [], list(COLUMNS), *ROWS]),
    "parquet": lambda path: save_parquet(path, pa.table(COLUMNS)),
    "csv": lambda path: pl.DataFrame(COLUMNS).write_csv(path) or path,
}
FRAMES = {
    "dict": COLUMNS,
    "rows": [dict(zip(COLUMNS, row, strict=True)) for row in ROWS],
    "pandas": pd.DataFrame(COLUMNS, index=[7, 8, 9]),
    "pandas types": pd.DataFrame(COLUMNS).astype({"n": "Float32", "t": "category", "d": "M8[s]"}),
    "polars": pl.DataFrame(COLUMNS),
    "polars types": pl.DataFrame(COLUMNS).cast({"t": pl.Categorical, "d": pl.Datetime}),
    "arrow": pa.table({**COLUMNS, "n": [Decimal("1.5"), None, Decimal(3)]}),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_frames(kind, read):
    assert is_table(FRAMES[kind])
    assert read(FRAMES[kind]).values == VALUES
    assert read(FRAMES[kind], wanted={"n": Column("text")}).values["n"] == ["1.5", "", "3"]


@pytest.mark.parametrize("kind", FILES)
def test_files_are_read_here_and_elsewhere(kind, read, tmp_path):
    result = read(FILES[kind](tmp_path / "table"))
    assert result.values == VALUES
    table = pickle.loads(pickle.dumps(result.table))
    (run,) = pickle.loads(pickle.dumps(table.portable_runs(result.columns)))
    (task,) = run()
    chunk = pickle.loads(pickle.dumps(task()))
    np.testing.assert_array_equal(chunk.numbers["n"], [1.5, np.nan, 3])
    assert chunk.locate(2).startswith({"xlsx": "row 6", "parquet": "row 3", "csv": "line 4"}[kind])
    cells = next(table.tasks({}, cells=True))().cells.slice(0, 2).to_pydict()
    assert cells == {"n": ["1.5", ""], "t": ["a", ""], "d": ["1970-01-11"] * 2}


def test_what_is_not_a_table():
    assert not any(map(is_table, [[], [[1]], np.eye(2), pd.Series([1]), pl.Series([1]), None]))


def test_frames_keep_their_arrays_and_locate_faults(read):
    values = np.arange(3, dtype=np.float32)
    table = open_table({"a": values}, Reading())
    assert np.shares_memory(next(table.tasks(table.describe(["a"])))().numbers["a"], values)
    assert read({"a": 1, "b": "n"}).values == {"a": [1], "b": ["n"]}
    assert read(pd.DataFrame(np.eye(2))).table.names == ["x1", "x2"]
    assert read({"a": ["n", "Total"], "b": [1, 1]}).values["b"] == [1]
    with pytest.raises(DataError, match=r'"a".*"inf".*row 2'):
        read({"a": [1, np.inf]})
    with pytest.raises(DataError, match='"b" has 1 value'):
        read({"a": [1, 2], "b": [1]})


def test_several_files_are_matched_by_name(read, save):
    first = save("a,b\n1.5,2\n")
    assert read([first, save("B;A\n4;3,5\n")]).values == {"a": [1.5, 3.5], "b": [2, 4]}
    with pytest.raises(DataError, match='lacks "b" and has "c"'):
        read([first, save("a,c\n1,2\n")])


def test_sheets_and_formulas(read, tmp_path):
    rows = [["a", "b"], ["x\ny", 1], ["z", "=B2*2"]]
    path = save_workbook(tmp_path / "book.xlsx", empty=[], first=[["c"], [1.234]], second=rows)
    result = read(path)
    assert result.values == {"c": [1.234]}
    assert '"second"' in result.notes
    assert read(path, sheet=2, decimal=",").values == {"c": [1.234]}
    with pytest.raises(DataError, match="formula with no saved value in row 3"):
        read(path, sheet="Second")


def test_partitions_pull_heads_only_in_doubt():
    def heads():
        yield pd.DataFrame({"a": ["1,234"] * 1_000, "b": 1})
        yield pd.DataFrame({"a": ["1,5"], "b": 1})
        raise AssertionError("The doubt was settled.")

    table = open_partitions(heads, Reading())
    convert = pickle.loads(pickle.dumps(table.converter(table.describe(table.names))))
    chunk = convert(pd.DataFrame({"a": ["2,345"], "b": 1}), 4)
    assert chunk.numbers["a"].tolist() == [2.345]
    assert "partition 4" in chunk.locate(0)


def test_a_small_piped_table_loads_little():
    script = """
import sys
from gradfit.tables import Reading, open_table
assert "pyarrow" not in sys.modules
table = open_table("-", Reading())
assert [task().n_rows for task in table.tasks(table.describe(table.names))] == [2]
assert not {"pandas", "pyarrow.compute", "openpyxl"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], input=b"a,b\n1.5,n\n,s\n", check=True)


@pytest.mark.parametrize(
    "options",
    [
        *[{"sheet": 1}, {"encoding": "nothing"}, {"encoding": "hex"}, {"separator": "ab"}],
        *[{"decimal": ";"}, {"header": 0}, {"date_format": "%Q"}, {"date_format": "%d.%m.%Y"}],
    ],
)
def test_an_option_without_effect_is_refused(options, read, save):
    for data in save("a,b\n1,2\n"), {"a": [1]}:
        with pytest.raises(DataError, match=next(iter(options))):
            read(data, **options)


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16"])
def test_encodings(encoding, read, save):
    path = save("面积\t价格\n1\t2\n".encode(encoding))
    assert read(path, encoding=encoding).values == {"面积": [1], "价格": [2]}


def test_paths_that_are_not_files(read, tmp_path):
    for path, message in [(tmp_path, "folder"), (tmp_path / "none.csv", "no file")]:
        with pytest.raises(DataError, match=message):
            read(path)


def test_limits(read, save, tmp_path, monkeypatch):
    for start in "", "a,b\n" + "1,2\n" * 20_000:
        with pytest.raises(DataError, match="64 MiB"):
            read(save(start + "1" * (cutting.MAX_LINE + 1) + "\n"))
        with pytest.raises(DataError, match="100,000 columns"):
            read(save(start + "1," * 3_000_000 + "1\n"))
    monkeypatch.setattr(workbook, "MAX_UNPACKED", 1_000)
    with pytest.raises(DataError, match="unpacks"):
        read(FILES["xlsx"](tmp_path / "book.xlsx"))
