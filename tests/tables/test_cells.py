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
    assert read({"a": [cell, "0"]}).values["a"] == [value, 0]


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


def test_new_dates_keep_the_order_learnt_in_training(read, read_new):
    columns = read({"a": ["25/03/2024"]}).columns
    assert read_new({"a": ["05/03/2024"]}, columns)["a"] == [MARCH_5]
    with pytest.raises(DataError, match=r'"03/25/2024".*row 2'):
        read_new({"a": ["05/03/2024", "03/25/2024"]}, columns)
    mostly_other = {"a": ["03/05/2024", "03/25/2024", "03/26/2024"]}
    assert read_new(mostly_other, columns)["a"][0] == MARCH_5
    columns = read({"a": ["2024|25|03"]}, date_format="%Y|%d|%m").columns
    assert read_new({"a": ["2024|05|03"]}, columns)["a"] == [MARCH_5]


@pytest.mark.parametrize("training", ["a;b\n10.500,0;1\n", "a;b\n10;1,5\n"])
def test_new_numbers_keep_the_mark_learnt_in_training(training, read, read_new, save):
    columns = {"a": read(save(training)).columns["a"]}
    for new in {"a": ["50.000"]}, save("a\n50.000\n"):
        assert read_new(new, columns)["a"] == [50_000]
        assert read_new(new, columns, decimal=".")["a"] == [50]
    assert read_new({"a": [50.125, "7"]}, columns)["a"] == [50.125, 7]
    assert read_new({"a": ["7.5"]}, columns)["a"] == [7.5]
    with pytest.raises(DataError, match="decimal mark"):
        read_new({"a": ["50.000", "7.5"]}, columns)


@pytest.mark.parametrize(
    ("cells", "unit", "values"),
    [
        ("650万|89.5万", "万", [650, 89.5]),
        ("650万|700|820万", "万", [650, 700, 820]),
        ("650万|700万元|800万元", "万元", [650, 700, 800]),
        ("650万|1.2亿", "", [6.5e6, 1.2e8]),
        ("9500|1.2万|3万", "", [9_500, 12_000, 30_000]),
        ("810K|1.2M|2B|7", "", [810e3, 1.2e6, 2e9, 7]),
        ("$810K|$1.2m|$5", "$", [810e3, 1.2e6, 5]),
        ("5.5 Lakh|1 Crore", "", [550e3, 1e7]),
        ("23.4 kmpl|20 KMPL|19", "kmpl", [23.4, 20, 19]),
        ("89.5平米|70㎡|60m2|50平米", "平米", [89.5, 70, 60, 50]),
        ("单价23456元/平米|单价9000元/平米", "元/平米", [23_456, 9_000]),
        ("5 m|7 m|900", "m", [5, 7, 900]),
        ("1 year|2 years|3 years", "years", [1, 2, 3]),
        ("-5°C|7°C", "°C", [-5, 7]),
        ("$5|6 USD|$7|8", "$", [5, 6, 7, 8]),
        ("5%|0|(7%)", "%", [0.05, 0, -0.07]),
        ("1.234 €|999 €", "€", [1_234, 999]),
        ("1,248 CC|998 CC", "CC", [1_248, 998]),
        ("1.234 kg|5 kg", "kg", [1.234, 5]),
        ("Rs. 1,500.5|Rs. 20", "Rs.", [1_500.5, 20]),
        ("74 bhp|null bhp| bhp|5 bhp|6 bhp", "bhp", [74, None, None, 5, 6]),
        ("5|.|..|***|:|/|None", "", [5, *[None] * 6]),
    ],
)
def test_units(cells, unit, values, read, read_new):
    result = read({"a": cells.split("|")})
    assert (result.columns["a"].unit, result.values["a"]) == (unit, values)
    for cell, value in zip(cells.split("|"), values, strict=True):
        assert read_new({"a": [cell]}, result.columns)["a"] == [value]


@pytest.mark.parametrize(
    "cells",
    ["$1|€2", "$1K|€2M", "5%|10", "20 kmpl|20 km/kg", "500 m|2 km", "3 MW|5 mW", "1万元|2万人"],
)
def test_units_that_do_not_convert_are_never_pooled(cells, read):
    column = read({"a": cells.split("|")}).columns["a"]
    assert column.kind == "text"
    assert "cannot be converted" in column.problem


@pytest.mark.parametrize(
    "cells",
    [
        *["4wd|fwd|4wd|4wd", "1室|2室|别墅|1室|2室|2室", "-19|20-|30-"],
        *["50-|55-|60-", "50-|55-|60+", "1st|2nd|3rd", "1A|1B|2A", "1号线|2号线", "1月|2月"],
        *[
            "3室1厅|2室1厅",
            "None|*|None",
            "1 Elm|2 Oak|3 Ash|4 Fir|5 Yew",
            "s1|s2",
            "12-inch|9-inch",
        ],
    ],
)
def test_names_with_digits_stay_categories(cells, read):
    result = read({"a": cells.split("|")})
    assert result.values["a"] == cells.split("|")
    assert result.columns["a"].problem is None


@pytest.mark.parametrize(
    ("early", "late"), [("$5", "€5"), ("5", "5%"), ("5%", "5"), ("5 kg", "5 lb")]
)
def test_a_late_cell_in_another_unit_is_an_error(early, late, read):
    with pytest.raises(DataError, match="row 2,001 of the data, which is not in the unit"):
        read({"a": [early] * 2_000 + [late]})


def test_a_late_multiplier_counts_for_the_whole_column(read):
    assert read({"a": ["2万"] * 2_000 + ["9500"]}).values["a"][-2:] == [20_000, 9_500]
    assert read({"a": ["950"] * 2_000 + ["1.5K"]}).values["a"][-2:] == [950, 1_500]


def test_new_cells_convert_to_the_models_unit(read, read_new):
    columns = read({"a": ["650万元"]}).columns
    assert read_new({"a": ["1.2亿", "5000元", "7"]}, columns)["a"] == [12_000, 0.5, 7]
    with pytest.raises(DataError, match="万元"):
        read_new({"a": ["$5"]}, columns)


def test_a_column_saved_without_a_unit_takes_any_currency_or_percentage(read_new):
    cells = {"a": ["$5", "€6", "7%", "8-", "20240305"]}
    assert read_new(cells, {"a": Column("number")})["a"] == [5, 6, 0.07, -8, 20240305]


@pytest.mark.parametrize("cell", ["20240305", 20240305, 20240305.0])
def test_packed_dates(cell, read, read_new):
    result = read({"a": [None, cell]})
    assert result.values["a"] == [None, MARCH_5]
    assert result.columns["a"] == Column("date", date_format="%Y%m%d")
    assert read_new({"a": ["2024-03-05", cell]}, result.columns)["a"] == [MARCH_5] * 2
    assert read({"a": [cell, type(cell)(20241305)]}).values["a"] == [20240305, 20241305]


def test_cells_wrapped_for_excel_are_what_they_hold_and_codes_stay_text(read, save):
    rows = [
        ["paid", "day", "shop", "zip", "order"],
        ["-12.5", "1970-01-03", "北", "01234", "202401010000000001"],
        ["", "1970-01-04", "南", "20500", "202401010000000002"],
    ]
    path = save("".join(",".join(f'="{cell}"' for cell in row) + "\n" for row in rows))
    expected = {name: cells for name, *cells in zip(*rows, strict=True)}
    assert read(path).values == expected | {"paid": [-12.5, None], "day": [2, 3]}
    assert read({"a": ['="x"', '="Total"']}, wanted={"a": Column("caption")}).captions == {
        1: "Total"
    }
    assert csv_bytes({"a": ['="1"', '=""']}, header=False).count(b"'=") == 2


def test_leading_zeros_get_a_note(read):
    assert "leading zeros" in read({"a": ["01234", "20001"]}).notes
    assert read({"a": ["0", "0.5", "10"]}).notes == ""


def test_na_values_hold_in_every_kind_of_column_and_in_new_rows(read, read_new):
    table = {
        "written": ["-200.0", "Refused", "refused", "1"],
        "typed": np.array([-200, 1, 2, 3], np.float32),
        "day": ["-200", "20240305", "20240305", "20240305"],
        "word": ["refused", "a", "b", "c"],
    }
    result = read(table, na_values=("-200", "refused"))
    assert result.values == read_new(table, result.columns)
    assert result.values == {
        "written": [None, None, None, 1],
        "typed": [None, 1, 2, 3],
        "day": [None, *[MARCH_5] * 3],
        "word": ["", "a", "b", "c"],
    }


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


@pytest.mark.parametrize("cell", ["7O", "0x10", "1e999", "soon"])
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


def test_a_terminal_gets_no_control_characters():
    written = csv_bytes({"a\x07": ["\x1b[2J北京", "x\ry\x9b"]}, header=True, terminal=True)
    assert written.decode().split("\n") == ["a\\x07", "\\x1b[2J北京", '"x\\ry\\x9b"', ""]


@pytest.mark.parametrize(("form", "date_format"), [("{}.{}", "%Y.%m"), ("{}{:02}", "%Y%m")])
def test_years_and_months_written_as_numbers_get_advice_that_works(read, form, date_format):
    table = {"month": [form.format(2024, month) for month in range(1, 13)]}
    table["price"] = [form.format(5230, month) for month in range(1, 13)]
    assert f'"{date_format}"' in read(table).notes
    days = np.arange("2024-01", "2025-01", dtype="datetime64[M]").astype("datetime64[D]")
    result = read(table, date_format=date_format)
    assert result.values["month"] == days.astype(int).tolist()
    assert result.columns["price"].kind == "number"
    assert not read({"year": [f"2024.{tenth}" for tenth in range(1, 10)]}).notes


def test_a_count_among_booleans_is_a_number_but_a_boolean_among_numbers_is_not(read):
    assert read({"a": ["TRUE", "FALSE", "TRUE", "2"]}).values["a"] == [1, 0, 1, 2]
    with pytest.raises(DataError, match="TRUE"):
        read({"a": ["1.5", "2.5", "TRUE"]})
