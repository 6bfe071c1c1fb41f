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
    "1 comment: line 3": CLEAN.replace("62", "# checked\n62"),
    "m²": "area,price\nm²,€\n" + ROWS,
    "(kg)": "area,price\n,(kg)\n" + ROWS,
    "size": "size,money\n" + CLEAN,
    "Source": CLEAN + "\nSource: a survey, 2020\n",
    "summary row whose": CLEAN + "Total,all,375.75\n",
    "repeats the header": CLEAN.replace("62", "area,price\n62"),
    "2 rows that repeat": "area,price\nm²,€\n" + ROWS.replace("62", "\n\ufeffarea,price\nm²,€\n62"),
    "starts at line 6": CLEAN + "\nBy year\narea,price\n2001,11\n2002,13\n",
    "year, low, high": CLEAN + ",\nyear,low,high\n" + "2001,11,12\n" * 20,
    "By town": CLEAN + "\nBy town\ntown,2019,2020\nn,1,2\n",
    "s, N": "area,price\ns,N\n" + ROWS,
    "furlong": "area,price\nfurlong,furlong\n" + ROWS,
    "in, order": "area price\n# in order\n" + ROWS.replace(",", " "),
    "制表人": CLEAN + "制表人：张三,\n",
    "共3条": CLEAN + "共3条记录\n",
    "Closing": CLEAN + "\nClosing balance:,375.75\n",
    "共3笔": CLEAN + "-----\n共3笔记录\n已收入:3笔,375.75元\n导出时间:[2024-01-01 10:00:00]\n",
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


def test_a_last_row_with_a_colon_in_its_name_is_data(read, save):
    path = save("shop,x,unused\nEast: a,1,5\nEast: b,2,6\nEast: c,3,7\n\nWest: a,4,unknown\n")
    assert read(path, wanted={"x": Column("number")}).values == {"x": [1, 2, 3, 4]}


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
        ("# level air temp\n2001 1 5 6\n2001 2 7 8\n", ["x1", "x2", "x3", "x4"], False),
        ("# level temp\n1 5 6\n2 7 8\n", ["#", "level", "temp"], False),
        ("#,level\n4,5\n9,7\n", ["#", "level"], False),
        ("# level, temp\n1,2,3\n2,4,5\n", ["x1", "x2", "x3"], False),
        ("50平米,213万\n62平米,251万\n", ["x1", "x2"], False),
        ("区,2019年,2020年\n东,5万,6万\n西,7万,8万\n", ["区", "2019年", "2020年"], False),
        ("Setting,Value\nrate,9\ngain,2\nn,5\n\nt,a,b\n" + "1,2,3\n" * 4, ["t", "a", "b"], False),
        ("Sales, spring\nshop,a,b\nn,1,2\nshop,a,b\ns,3,4\n", ["shop", "a", "b"], False),
        ("t,V\n1,5\n2,7\n", ["t", "V"], False),
        (
            "区,农村,,城镇,\n,收,支,收,支\n东,1,2,3,4\n",
            ["区", "农村 收", "农村 支", "城镇 收", "城镇 支"],
            False,
        ),
        ("engine,power\n50 CC,7 bhp\n60 CC,8 bhp\n", ["engine", "power"], False),
        ("room\tprice\n" + "Type 1\t5\n" * 9, ["room", "price"], False),
    ],
)
def test_names(content, names, has_row_labels, save):
    table = open_table(save(content), Reading())
    assert (list(table.names), table.has_row_labels) == (names, has_row_labels)


def test_inch_marks_and_line_breaks_are_text(read, save):
    result = read(save('part,n\n12" pipe,1\n"a\n""b""",2\n3" nail,3\n'))
    assert result.values["part"] == ['12" pipe', 'a\n"b"', '3" nail']


def test_a_summary_row_is_passed_on_with_its_label(read, save):
    result = read(save("year,shop,n\n2001,a,1\n2002,b,2\n合计,,3\n2 years,Total,3\nChecked\n"))
    assert result.values["year"] == [2001, 2002, None, None]
    assert result.values["n"] == [1, 2, 3, 3]
    assert result.captions == {2: "合计"}
    assert "Checked" in result.notes
    wanted = {"shop": Column("caption"), "n": NUMBER}
    assert read(save("shop,n\na,1\nTotal,1\n"), wanted=wanted).captions == {1: "Total"}


def test_shared_notes_hold_no_skipped_text_and_no_folder(read, save):
    path = save("Account 5550\n\n" + CLEAN + "7O5551,1\n\nCall 5552\n")
    result = read(path, skip_bad_rows=True)
    for secret in "5550", "5551", "5552", path.parent.name:
        assert secret in result.notes
        assert secret not in result.shared_notes


def test_bad_rows_keep_their_place_and_are_counted_and_named(read, save):
    path = save("a,b,\n1,n,\n2\n3,s,\n7O,n,\n4,n,,y\n" + "5,s,\n" * 300 + "6,s,x\n")
    result = read(path, skip_bad_rows=True)
    assert result.bad_rows == [1, 3, 4, 305]
    assert result.values["a"][:6] == [1, None, 3, None, None, 5]
    assert result.values["b"][:6] == ["n", "", "s", "", "", "s"]
    assert "4 bad rows: line 3 " in result.notes
    with pytest.raises(DataError, match=r"line 3 .*skip_bad_rows"):
        read(path)


def test_a_first_row_of_na_values_is_no_header(read, save):
    result = read(save("who,n\nAl,absent\nBo,1\nCy,2\n"), na_values=["absent"])
    assert result.values == {"who": ["Al", "Bo", "Cy"], "n": [None, 1, 2]}


def test_variables_in_rows(read, save):
    path = save("Made-up figures\n\n指标;2019年;2020年\n区;东;东\n收入;1,5;2\n注：估计值\n")
    result = read(path, transpose=True)
    assert result.values == {"指标": [2019, 2020], "区": ["东", "东"], "收入": [1.5, 2]}
    assert "2 rows that hold no variable" in result.notes
    frame = {"year": ["income", "cost"], "2019": [1.125, 3], "2020": [2, 4]}
    assert read(frame, transpose=True).values == {
        "year": [2019, 2020], "income": [1.125, 2], "cost": [3, 4]
    }  # fmt: skip
    table = read(frame).table
    assert "transpose" in table.transpose_advice("Income")
    assert "transpose" in table.transpose_advice()
    assert read(save(CLEAN)).table.transpose_advice() is None


@pytest.mark.parametrize(
    "cell",
    ["a;b " * 150_000, '"' + "a, " * 250_000 + '"', '"' + ("x," * 120_000 + '""\n') * 3 + '"'],
    ids=len,
)
def test_long_cells_are_not_many_columns(cell, read, save):
    assert read(save("a,text,b\n" + f"1,{cell},2\n" * 3)).values["b"] == [2, 2, 2]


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
        ("a,b,c\n" + "1,2,3\n" * 3 + "\nPart two, north\n4,5,6\n", "2 cells in line 6"),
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
        (b"\xd0\xcf\x11\xe0 old", "damaged"),
        ('[{"a": 1, "b": 2}]', "JSON"),
        ("<html><table><tr><td>1</td></tr></table>", "HTML"),
        (gzip.compress(b"X\n\0\0\0\3"), "RData"),
        (b"7z\xbc\xaf\x27\x1c", "7-Zip"),
        ("name,score\nAl,1\nBo,2\nCy,3\n\nDi,absent\nEd,5\n", '"absent" in line 6.*na_values'),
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
        ("1248 CC\n998 CC\n", {"a": Column("number", unit="CC")}, [[1248, 998]]),
        ("n,red\n", {"a": TEXT, "b": TEXT}, [["n"], ["red"]]),
        ("120,,n\n", {"a": NUMBER, "b": NUMBER, "c": TEXT}, [[120], [None], ["n"]]),
    ],
)
def test_a_model_settles_the_layout_of_few_rows(content, expect, values, read, save):
    assert list(read(save(content), expect).values.values()) == values
