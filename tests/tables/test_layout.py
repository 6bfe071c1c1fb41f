import gzip

import pytest

from gradfit.errors import DataError
from gradfit.tables import Column, Reading, open_table

ROWS = "50,100.5\n62,125\n75,150.25\n"
CLEAN = "area,price\n" + ROWS
VALUES = {"area": [50, 62, 75], "price": [100.5, 125, 150.25]}
NUMBER, TEXT = Column("number"), Column("text")
SAME_AS_CLEAN = {
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "full-width commas": CLEAN.replace(",", "，"),
    "full-width semicolons": CLEAN.replace(",", "；"),
    "sep line": "sep=:\n" + CLEAN.replace(",", ":"),
    "aligned": " area   price\n   50   100.5\n   62\t125  \n   75  150.25",
    "numpy header": "# area price\n" + ROWS.replace(",", " "),
    "markdown": "| area | price |\n|---|---|\n| 50 | 100.5 |\n| 62 | 125 |\n| 75 | 150.25 |\n",
    "padded quotes": '"area", "price"\n50, "100.5"\n62, "125"\n75, "150.25"\n',
    "empty rows": CLEAN.replace("\n62", "\n,\n  \n,,,\n\n62") + ",\n,\n",
    "empty columns": "".join(f",{line.replace(',', ',,')},\n" for line in CLEAN.split()),
    "some trailing separators": CLEAN.replace("125", "125,,"),
    "gzip": gzip.compress(CLEAN.encode()),
}
NOTED = {
    "Sales": "Sales, spring\n\n" + CLEAN,
    "2024": "Year,2024\nRows,3\n\n" + CLEAN,
    "made up": "# made up\n" + CLEAN,
    "checked": CLEAN.replace("62", "# checked\n62"),
    "m²": "area,price\nm²,€\n" + ROWS,
    "(kg)": "area,price\n,(kg)\n" + ROWS,
    "size": "size,money\n" + CLEAN,
    "合计": CLEAN + "合计,375.75\n",
    "Source": CLEAN + "Total,375.75\n\nSource: a survey, 2020\n",
    "合计（万元）": CLEAN + "合计（万元）,375.75\n",
    "全市合计": CLEAN + "全市合计,375.75\n平均,125.25\n",
    "Subtotal": CLEAN + "Subtotal,375.75\nGrand total,375.75\n",
    "制表人": CLEAN + "制表人：张三,\n",
    "共3条": CLEAN + "共3条记录\n",
    "(3 rows)": CLEAN + "(3 rows)\n",
    "元/平方米": "area,price\n套,元/平方米\n" + ROWS,
    "单位": "area,price\n单位：亩,单位：亿元\n" + ROWS,
    "lower of two": "size,money\n" + CLEAN,
    "rounded": CLEAN + "All figures are rounded\n",
}


@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_same_as_clean(form, read, save):
    result = read(save(SAME_AS_CLEAN[form]))
    assert (result.values, result.notes) == (VALUES, "")


@pytest.mark.parametrize("word", NOTED)
def test_what_is_skipped_is_noted(word, read, save):
    result = read(save(NOTED[word]))
    assert result.values == VALUES
    assert word in result.notes


@pytest.mark.parametrize(
    ("content", "names", "has_row_labels"),
    [
        (ROWS, ["x1", "x2"], False),
        ("#DIV/0!,1\n" + ROWS, ["x1", "x2"], False),
        ('"","a"\n"1",5\n"2",7\n', ["x1", "a"], True),
        ('"a" "b"\n"1" 5 6\n"2" 7 8\n', ["x1", "a", "b"], True),
        (",x1\nn,5\nn,7\n", ["x1_", "x1"], False),
        ("land,2019,2020\nn,5,6\ns,7,8\n", ["land", "2019", "2020"], False),
        ("区,2024年1月,2024年2月\n东,5,6\n西,7,8\n", ["区", "2024年1月", "2024年2月"], False),
        ("n,2024-01-05,2024-02-05\ns,2024-01-06,2024-02-07\n", ["x1", "x2", "x3"], False),
        ("floor area  price\n50  100\n60  120\n", ["floor area", "price"], False),
        ("room\tprice\n" + "Type 1\t5\n" * 9, ["room", "price"], False),
    ],
)
def test_names(content, names, has_row_labels, save):
    table = open_table(save(content), Reading())
    assert (list(table.names), table.has_row_labels) == (names, has_row_labels)


def test_inch_marks_and_line_breaks_are_text(read, save):
    result = read(save('part,n\n12" pipe,1\n"a\n""b""",2\n3" nail,3\n'))
    assert result.values["part"] == ['12" pipe', 'a\n"b"', '3" nail']


def test_total_is_kept_where_it_is_a_category(read, save):
    assert read(save("sex,n\nf,1\nTotal,2\nf,3\nTotal,4\n")).values["n"] == [1, 2, 3, 4]


@pytest.mark.parametrize("n_above", [0, 3, 300])
def test_total_with_data_below_is_kept(n_above, read, save):
    result = read(save("area,n\n" + "n,1\n" * n_above + "Total,9\ns,2\n"))
    assert result.values["n"][-2:] == [9, 2]


def test_only_the_closing_totals_are_left_out(read, save):
    assert read(save("k,n\na,1\n小计,1\nb,2\n合计,3\n")).values["n"] == [1, 1, 2]
    assert len(read(save("k,n\n" + "f,1\n" * 300 + "Total,2\n" * 300)).values["n"]) == 600


@pytest.mark.parametrize("n_words", [600, 1_500])
def test_numbers_after_a_long_run_of_one_word_are_not_categories(n_words, read, save):
    start = "a,b\n" + "待定,1\n" * n_words
    with pytest.raises(DataError, match=r'"待定" in line 2 '):
        read(save(start + "5,1\n" * 2_000))
    with pytest.raises(DataError, match=r'"待定" in line 2 '):
        read([save(start), save("a,b\n" + "5,1\n" * 2_000)])
    assert read(save(start + "5,1\n" * 500)).columns["a"] == TEXT


def test_chinese_times_and_weekdays(read):
    cells = ["1970年1月2日12:00", "1970年1月2日 12时00分", "1970年1月2日 星期五 12时00分00秒"]
    assert read({"day": cells}).values["day"] == [1.5] * 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "80\n90,1\n", "1 cell in line 5"),
        (CLEAN + "80,1,2\n", "3 cells in line 5"),
        ("area,price\n50,5,100,5\n62,5,125,5\n", "4 cells in line 2"),
        ("area,price\n50,100,5\n62,125,5\n", "3 cells in line 2"),
        (CLEAN + '80,"1\n90,2\n', "quote in line 5"),
        ('a,b\n1,"x\n2,"y"\n3,z\n', "quote in line 2"),
        ("a,a\n1,2\n", '"a" is repeated in line 1'),
        ("area,price\n5O,100\n" + ROWS, '"area".*"5O" in line 2'),
        (CLEAN + "#DIV/0!,1\n", '"#DIV/0!".*line 5'),
        ("5O,100\n" + ROWS, '"x1".*"5O" in line 1'),
        ('a,b\n"x\ny",1\n\n,\nz,2\nz,Infinity\n', '"Infinity".*line 7'),
        (gzip.compress(CLEAN.encode() * 9)[:-9], "cut off.*line"),
        ("面积,价格\n1,2\n".encode("gbk"), "line 1.*gb18030"),
        (CLEAN.encode("utf-16"), "utf-16"),
        (b"", "empty"),
        (b"\xd0\xcf\x11\xe0 old", r"\.xls"),
        (b"PK\x03\x04 cut off", "damaged"),
        (b"PAR1\x15 cut off", "damaged"),
        (bytes(range(256)) * 9, "not text"),
    ],
)
def test_faults_are_located(content, message, read, save):
    with pytest.raises(DataError, match=message):
        read(save(content))


@pytest.mark.parametrize(
    ("content", "expect", "values"),
    [
        ("a\n1\n\n3\n\n", {"a": NUMBER}, [[1, None, 3]]),
        ("a\n1,5\n", {"a": NUMBER}, [[1.5]]),
        ("New York\nSan Jose\n", {"city": TEXT}, [["New York", "San Jose"]]),
        ("City\nNew York\n", {"city": TEXT}, [["New York"]]),
        ("n,red\n", {"a": TEXT, "b": TEXT}, [["n"], ["red"]]),
        ("120,,n\n", {"a": NUMBER, "b": NUMBER, "c": TEXT}, [[120], [None], ["n"]]),
    ],
)
def test_a_model_settles_the_layout_of_few_rows(content, expect, values, read, save):
    assert list(read(save(content), expect).values.values()) == values
