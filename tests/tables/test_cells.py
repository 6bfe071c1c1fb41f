import datetime

import numpy as np
import pandas as pd
import pytest

from gradfit.errors import DataError
from gradfit.tables import Column
from gradfit.tables.writing import csv_bytes

MARCH_5 = (datetime.date(2024, 3, 5) - datetime.date(1970, 1, 1)).days


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *[("12%", 0.12), ("(1.5)", -1.5), ("−2", -2), ("１２．５", 12.5), ("5-", -5)],
        *[("$1,200", 1200), ("-€ 1.234,5", -1234.5), ("1\u00a0234,5", 1234.5), ("0,123", 0.123)],
        *[("12,34,567", 1234567), ("1'000", 1000), ("1,5E+03", 1500), ("1.234", 1.234)],
        *[(" n/a ", None), ("#N/A", None), ("?", None), ("-", None)],
    ],
)
def test_numbers(cell, value, read):
    assert read({"a": [cell, "7"]}).values["a"] == [value, 7]


@pytest.mark.parametrize(
    ("cell", "fraction"),
    [
        *[("2024-03-05", 0), ("2024/3/5", 0), ("2024年3月5日", 0), ("5 Mar 2024", 0)],
        *[("March 5th, 2024", 0), ("05-Mar-24", 0), ("2024-03-05 6:00 PM", 0.75)],
        ("2024-03-05T14:00:00.000+02:00", 0.5),
        *[("2024/3/5 下午6:00:00", 0.75), ("2024/3/5 上午12:00", 0), ("2024-3-5 6 PM", 0.75)],
        *[("2024年3月5日晚上9点", 0.875), ("2024年3月5日 中午12时0分", 0.5), ("24年3月5日", 0)],
        *[("2024-03-05 星期二", 0), ("2024年3月5日（周二）6:00", 0.25), ("2024/03/05(火)", 0)],
        *[("2024/3/5下午3:00", 0.625), ("2024년 3월 5일 (화) 오후 3시 0분", 0.625)],
        *[("2024. 3. 5.", 0), ("2024. 3. 5. 오후 3:00", 0.625), ("2024年3月5日18:00", 0.75)],
    ],
)
def test_dates(cell, fraction, read):
    assert read({"a": [cell, ""]}).values["a"] == [MARCH_5 + fraction, None]


@pytest.mark.parametrize(
    ("early", "late", "first"),
    [
        ("1,234", "0,5", 1.234),
        ("1.234", "1.234,5", 1234),
        ("7", "1,5", 7),
        ("", "3", None),
        ("05/03/2024", "25/03/2024", MARCH_5),
        ("03/05/2024", "03/25/2024", MARCH_5),
    ],
)
def test_a_late_cell_settles_the_column(early, late, first, read, save, cut_blocks):
    cut_blocks(3_000)
    result = read(save("a;b\n" + f"{early};1\n" * 1_500 + f"{late};1\n"))
    assert result.values["a"][0] == first
    assert result.values["a"][-1] is not None


@pytest.mark.parametrize(
    ("cell", "flag", "options", "value"),
    [
        ("1,234", "--decimal", {"decimal": "."}, 1234),
        ("1.234", "--decimal", {"decimal": ","}, 1234),
        ("05/03/2024", "--date-format", {"date_format": "%d/%m/%Y"}, MARCH_5),
    ],
)
def test_a_doubt_names_the_option_that_settles_it(cell, flag, options, value, read, save):
    path = save(f"a;b\n{cell};1\n")
    with pytest.raises(DataError, match=f"line 2.*{flag}"):
        read(path)
    assert read(path, **options).values["a"] == [value]


def test_the_order_learnt_in_training_yields_to_the_file(read):
    wanted = {"a": Column("date", day_first=True)}
    assert read({"a": ["05/03/2024"]}, wanted=wanted).values["a"] == [MARCH_5]
    assert read({"a": ["03/05/2024", "03/25/2024"]}, wanted=wanted).values["a"][0] == MARCH_5


@pytest.mark.parametrize("spelling", ["24/03/{:02}", "24/3/{}", "24-03-{:02}"])
def test_a_short_year_that_may_come_first_asks_for_the_format(spelling, read):
    cells = {"a": [spelling.format(day) for day in range(5, 29)]}
    with pytest.raises(DataError, match=r"year could be first.*--date-format"):
        read(cells)
    found = read(cells, date_format="%y/%m/%d".replace("/", spelling[2]))
    assert found.values["a"] == list(range(MARCH_5, MARCH_5 + 24))


def test_a_short_year_comes_last_where_that_keeps_the_dates_together(read):
    cells = {"a": [f"{day:02}/03/24" for day in range(5, 29)]}
    assert read(cells).values["a"] == list(range(MARCH_5, MARCH_5 + 24))


@pytest.mark.parametrize(("step", "n_rows"), [("10min", 4032), ("MS", 30), ("W", 800), ("D", 400)])
def test_a_series_with_the_year_first_is_never_misread(step, n_rows, read):
    dates = pd.date_range("2013-03-01", periods=n_rows, freq=step)
    with pytest.raises(DataError, match="year could be first"):
        read({"a": dates.strftime("%y/%m/%d %H:%M").tolist()})


@pytest.mark.parametrize("spelling", ["%d/%m/%y", "%m/%d/%y"])
@pytest.mark.parametrize(("step", "n_rows"), [("ME", 120), ("QE", 50), ("YE", 14), ("W", 700)])
def test_a_series_with_the_year_last_is_read(step, n_rows, spelling, read):
    dates = pd.date_range("2010-01-01", periods=n_rows, freq=step)
    days = (dates - pd.Timestamp(0)).days.tolist()
    assert read({"a": dates.strftime(spelling).tolist()}).values["a"] == days


def test_new_rows_with_a_short_year_need_the_order_learnt_in_training(read):
    assert read({"a": ["25/03/24"]}, wanted={"a": Column("date", True)}).values["a"] == [
        MARCH_5 + 20
    ]
    with pytest.raises(DataError, match="year could be first"):
        read({"a": ["24/03/25"]}, wanted={"a": Column("date")})


@pytest.mark.parametrize("cell", ["7O", "0x10", "1e999", "None"])
def test_stray_text_matters_only_in_a_wanted_column(cell, read, save):
    path = save("a,b\n" + "1,2\n" * 3_000 + f"{cell},2\n")
    with pytest.raises(DataError, match=f'"a".*"{cell}".*line 3,002'):
        read(path)
    assert len(read(path, wanted={"b": Column("number")}).values["b"]) == 3_001


def test_written_text_cannot_become_a_formula():
    cells = ["=1+1", "-5", "-1,5", " @a", "-", '12"', "-1+2"]
    numbers = np.array([0.1, np.nan, 1e-300, 3, -2.5, 1 / 3, 12345678901])
    assert csv_bytes({"+a": cells, "p": numbers}, header=True).decode().splitlines() == [
        *["'+a,p", "'=1+1,0.1", "-5,", '"-1,5",1e-300', "' @a,3", "-,-2.5"],
        *['"12""",0.3333333333333333', "'-1+2,12345678901"],
    ]
    assert csv_bytes({"p": np.array([np.nan])}, header=False) == b'""\n'
    assert csv_bytes({"a": [], "p": np.zeros(0)}, header=True) == b"a,p\n"
