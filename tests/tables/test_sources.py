import datetime
import pickle
import subprocess
import sys
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import xlsxwriter
import xlwt

from gradfit import fit
from gradfit.errors import DataError
from gradfit.tables import Column, Reading, is_table, open_partitions, open_table
from gradfit.tables.formats import archive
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


def save_xls(path, rows, merged=()):
    book = xlwt.Workbook()
    sheet = book.add_sheet("one", cell_overwrite_ok=True)
    for r, row in enumerate(rows):
        for c, value in enumerate(row):
            shown = "yyyy-mm-dd" if isinstance(value, datetime.date) else "general"
            sheet.write(r, c, value, xlwt.easyxf(num_format_str=shown))
    for cells in merged:
        left, top, right, bottom = openpyxl.utils.range_boundaries(cells)
        sheet.merge(top - 1, bottom - 1, left - 1, right - 1)
    book.save(path)
    return path


def save_xlsx(path, rows, merged):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(path)
    return path


def save_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as out:
        for name, content in members.items():
            out.writestr(name, content)
    return path


def save_labelled(write, path, columns, **options):
    write(pd.DataFrame(columns), str(path), **options)
    return path


FILES = {
    "xls": lambda path: save_xls(path, [list(COLUMNS), *ROWS]),
    "zip": lambda path: save_zip(
        path, {"in/t.csv": pl.DataFrame(COLUMNS).write_csv(), "说明.txt": "", "in/._t.csv": ""}
    ),
    "stata": lambda path: save_labelled(pyreadstat.write_dta, path, COLUMNS),
    "spss": lambda path: save_labelled(pyreadstat.write_sav, path, COLUMNS),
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
    places = {"xlsx": "row 6", "xls": "row 4", "csv": "line 4", "zip": "line 4 of in/t.csv in"}
    assert chunk.locate(2).startswith(places.get(kind, "row 3"))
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
    assert read({"a": ["n", "Total"], "b": [1, 1]}).values["b"] == [1, 1]
    with pytest.raises(DataError, match=r'"a".*"inf".*row 2'):
        read({"a": [1, np.inf]})
    with pytest.raises(DataError, match='"b" has 1 value'):
        read({"a": [1, 2], "b": [1]})


def test_several_files_are_matched_by_name(read, save):
    first = save("a,b\n1.5,2\n")
    assert read([first, save("B;A\n4;3,5\n")]).values == {"a": [1.5, 3.5], "b": [2, 4]}
    with pytest.raises(DataError, match=r'lacks "b". It also has "c"'):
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


@pytest.mark.parametrize("save_book", [save_xlsx, save_xls])
def test_merged_cells(save_book, read, tmp_path):
    rows = [
        ["Made-up incomes"],
        ["单位：元", None, None, "日期：3月"],
        ["地区", "农村", None, "城镇", None],
        [None, 2019, 2020, 2019, 2020],
        ["甲", 1, 2, 3, 4],
        [None, 5, None, 7, 8],
        ["乙", 9, 10, 11, None],
        ["Source: made up"],
    ]
    merged = ["A1:E1", "A2:B2", "A3:A4", "B3:C3", "D3:E3", "A5:A6", "C5:C6", "D7:E7", "A8:E8"]
    assert read(save_book(tmp_path / "book", rows, merged)).values == {
        "地区": ["甲", "甲", "乙"],
        **{"农村 2019": [1, 5, 9], "农村 2020": [2, 2, 10]},
        **{"城镇 2019": [3, 7, 11], "城镇 2020": [4, 8, 11]},
    }
    quarters = [["town", 2024, None, "all"], [None, 1, 2, None], ["a", 5, 6, 11]]
    path = save_book(tmp_path / "quarters", quarters, ["A1:A2", "B1:C1", "D1:D2"])
    assert read(path).table.names == ["town", "2024 1", "2024 2", "all"]
    grouped = [["size", None, "id"], ["area", "rooms"], [50, 2, 1]]
    path = save_book(tmp_path / "grouped", grouped, ["A1:B1"])
    assert read(path, {"area": Column("number")}).table.names == ["area", "size rooms", "id"]
    widened = [["name", None, "n"], ["a", None, 1], ["b", None, 2]]
    path = save_book(tmp_path / "widened", widened, ["A1:B1", "A2:B2", "A3:B3"])
    assert read(path).values == {"name": ["a", "b"], "n": [1, 2]}


def test_what_a_workbook_does_not_store_as_values(read, tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        chart = book.add_chart({"type": "line"})
        chart.add_series({"values": "=data!$A$2:$A$3"})
        book.add_chartsheet("chart").set_chart(chart)
        sheet = book.add_worksheet("data")
        sheet.write_row(0, 0, ["n", "day", "saved", "unsaved"])
        for row in 1, 2:
            sheet.write(row, 0, row)
            sheet.write(row, 1, 25_569 + row, book.add_format({"num_format": 31}))
            sheet.write_formula(row, 2, f"=A{row + 1}-1", None, row - 1)
            sheet.write_formula(row, 3, f"=A{row + 1}*2")
        sheet.set_row(2, None, None, {"hidden": True})
    wanted = read(path, sheet=2, wanted={"n": Column("number")}).table.describe(["day", "saved"])
    result = read(path, wanted=wanted)
    assert result.values == {"day": [1, 2], "saved": [0, 1]}
    assert "1 row that is hidden" in result.notes
    with pytest.raises(DataError, match=r'"unsaved" has a formula with no saved value in row 2'):
        read(path)
    with pytest.raises(DataError, match=r'no sheet "1" with cells.*"data"'):
        read(path, sheet=1)


def test_value_labels_are_categories_and_declared_gaps_are_missing(read, tmp_path):
    path = save_labelled(
        pyreadstat.write_sav,
        tmp_path / "survey",
        {"size": [2, 1, 9], "age": [30, 97, 99]},
        variable_value_labels={"size": {1: "small", 2: "large", 9: "refused"}, "age": {97: "97+"}},
        missing_ranges={"size": [9], "age": [99]},
    )
    result = read(path)
    assert result.values == {"size": ["large", "small", ""], "age": [30, 97, None]}
    assert result.columns["size"].levels == ("small", "large")
    assert 'labels of "age"' in result.notes


def test_archives(read, tmp_path):
    book = FILES["xlsx"](tmp_path / "book").read_bytes()
    assert read(save_zip(tmp_path / "one", {"book.xlsx": book})).values == VALUES
    for members, message in [
        ({"a.csv": "1", "b.csv": "2"}, '2 files.*"a.csv" and "b.csv"'),
        ({"content.xml": "", "META-INF/manifest.xml": ""}, "OpenDocument"),
        ({"inner.zip": (tmp_path / "one").read_bytes()}, "itself a zip"),
    ]:
        with pytest.raises(DataError, match=message):
            read(save_zip(tmp_path / "other", members))


def test_declared_levels_keep_their_order(read, tmp_path):
    frame = pd.DataFrame({"a": pd.Categorical(["high", "low"], ["low", "mid", "high"])})
    frame.to_parquet(tmp_path / "table")
    enum = pl.DataFrame({"a": ["high", "low"]}, {"a": pl.Enum(["low", "mid", "high"])})
    for data in frame, enum, tmp_path / "table":
        assert read(data).columns["a"].levels == ("low", "mid", "high")
    unordered = pl.DataFrame({"a": ["low", "high"]}, {"a": pl.Categorical})
    assert read(unordered).columns["a"].levels == ("high", "low")


def test_durations_are_days_by_every_route(read):
    hours = [datetime.timedelta(hours=36), None]
    nanoseconds = np.array(hours, "m8[ns]")
    for values in hours, nanoseconds, [*nanoseconds], pd.Series(hours), pl.Series(hours):
        assert read({"a": values}).values["a"] == [1.5, None]


def test_series_whose_indexes_disagree_are_refused(read):
    a = pd.Series([3, 1, 2])
    with pytest.raises(DataError, match="same labels in another order"):
        fit({"a": a.sort_values(), "b": a})
    assert read({"a": a[1:], "b": a[:2]}).values == {"a": [1, 2], "b": [3, 1]}


def test_long_streams_know_their_length(read):
    frame = pl.DataFrame({"a": np.arange(70_000)})
    for data in frame.lazy(), frame.to_arrow().to_reader():
        result = read(data)
        assert result.table.n_rows == len(result.values["a"]) == 70_000


def test_parquet_checksums_and_far_dates(read, tmp_path):
    path, day = tmp_path / "table", datetime.datetime(9999, 12, 31)
    pq.write_table(pa.table({"a": [day]}), path, use_deprecated_int96_timestamps=True)
    assert read(path).values["a"] == [(day - datetime.datetime(1970, 1, 1)).days]
    options = {"compression": "none", "write_statistics": False, "write_page_checksum": True}
    pq.write_table(pa.table({"a": [1.5, 2.5]}), path, **options)
    path.write_bytes(path.read_bytes().replace(np.float64(1.5).tobytes(), np.float64(7).tobytes()))
    with pytest.raises(DataError, match="checksum"):
        read(path)


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_file_that_is_replaced_between_passes_is_noticed(kind, read, tmp_path):
    result = read(FILES[kind](tmp_path / "table"))
    FILES[kind](tmp_path / "newer").replace(tmp_path / "table")
    with pytest.raises(DataError, match="changed while"):
        list(result.table.tasks(result.columns))


def test_partitions_pull_heads_only_in_doubt():
    def heads(n_rows):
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
import numpy, pyarrow
from gradfit.tables import arrow
times = arrow.from_numpy(numpy.array([1_001])).view(pyarrow.timestamp("ns"))
cells = next(open_table({"a": times}, Reading()).tasks({}, cells=True))().cells
assert cells["a"].to_pylist() == ["1970-01-01 00:00:00.000001"] and "pandas" not in sys.modules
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
    monkeypatch.setattr(archive, "MAX_UNPACKED", 1_000)
    with pytest.raises(DataError, match="unpacks"):
        read(FILES["xlsx"](tmp_path / "book.xlsx"))
