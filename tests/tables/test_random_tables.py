import contextlib
import csv
import datetime
import gzip
import io
import random

import pytest

from gradfit.errors import DataError
from gradfit.tables import Column
from gradfit.tables.text import arrow_csv

KINDS = ["plain", "money", "whole", "text", "date"]
LABELS = ["north", "a,b;c", 'say "hi"', "two\nlines", "北京", "None", "x|y", "São Paulo"]
PIECES = [
    *',,,;;\t|  \n\n\n\r""#.-%()$e\0，年',
    *["1", "23", "1,234", "0.5", "a", "b c", "NA", "Total", "m²", "2024-03-05", "1/2/2024"],
    *["inf", "sep=;\n", "\ufeff", "---", "Note:", "１", "\u00a0", "K", "万", "kg"],
]


def random_cell(rng, kind, mark, may_be_missing):
    """A value, and a way to write it."""
    if kind == "text":
        return (label := rng.choice(LABELS)), label
    if may_be_missing and rng.random() < 0.1:
        return None, rng.choice(["", "NA", "n/a", "?", " - "])
    if kind == "date":
        days = rng.randrange(30_000)
        return days, (datetime.date(1970, 1, 1) + datetime.timedelta(days)).strftime("%d %b %Y")
    value = rng.randrange(-(10**8), 10**8) / 100
    written = {"plain": f"{value:.2f}", "money": f"{value:,.2f} €", "whole": f"{value:.0f}"}[kind]
    value = float(written) if kind == "whole" else value
    return value, written.translate(str.maketrans(".,", ",.")) if mark == "," else written


@pytest.mark.parametrize("seed", range(80))
def test_random_dialects_read_back(seed, read, save, cut_blocks, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(arrow_csv, "MOST_SEPARATE", 1 + 1_000 * (seed % 2))
    cut_blocks(rng.choice([40, 200, 1_000, 100_000]))
    kinds = [
        "plain",
        *rng.choices(["plain", "money", "whole", "text", "date"], k=rng.randint(1, 4)),
    ]
    mark, has_header = rng.choice(".,"), rng.random() < 0.7
    names = [
        f"name {c}" if has_header else f"x{i + 1}" for i, c in enumerate("abcde"[: len(kinds)])
    ]
    rows = [
        [random_cell(rng, kind, mark, at > 0 and row > 0) for at, kind in enumerate(kinds)]
        for row in range(rng.randint(3, 60))
    ]
    out = io.StringIO()
    writer = csv.writer(
        out,
        delimiter=rng.choice(",;\t|"),
        lineterminator=rng.choice(["\n", "\r\n"]),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )
    writer.writerows([["A title"], []] * rng.randint(0, 1) + [names] * has_header)
    for row in rows:
        writer.writerow([written for _, written in row])
        writer.writerows([[""] * rng.randint(0, 6)] * (rng.random() < 0.05))
    data = out.getvalue().encode()
    result = read(save(gzip.compress(data) if rng.random() < 0.2 else data))
    assert result.values == {name: [row[at][0] for row in rows] for at, name in enumerate(names)}


def random_table(rng):
    """Names, and rows of values: an identifier, perhaps a category, and whole numbers."""
    has_category, n_numeric = rng.random() < 0.5, rng.randint(2, 4)
    names = [
        "key",
        *["kind"] * has_category,
        *rng.sample(["x", "y", "面积", "mass", "t"], n_numeric),
    ]
    rows = [
        [f"k{row}", *rng.choices(LABELS, k=has_category), *rng.sample(range(1, 999), n_numeric)]
        for row in range(rng.randint(6, 250))
    ]
    return names, rows


def with_units(rng, names, rows, lines):
    unit = rng.choice(["万", " kmpl", "平米", " €", "kg", "K"])
    for line in lines[1:]:
        line[-1] = f"{line[-1]}{unit}"


def with_multipliers(rng, names, rows, lines):
    for at, (row, line) in enumerate(zip(rows, lines[1:], strict=True)):
        suffix, scale = [("K", 10**3), ("M", 10**6), ("", 1)][at % 3]
        row[-1], line[-1] = row[-1] * scale, f"{line[-1]}{suffix}"


def with_gaps(rng, names, rows, lines):
    for at in rng.sample(range(1, len(rows)), 3):
        rows[at][-2], lines[at + 1][-2] = (
            None,
            rng.choice([".", "***", ":", "None", "-200", "-200.0"]),
        )
    return {"na_values": ["-200"]}


def with_repeated_headers(rng, names, rows, lines):
    for _ in range(rng.randint(1, 4)):
        lines.insert(rng.randint(2, len(lines)), names)


def with_a_units_row(rng, names, rows, lines):
    lines.insert(
        1, [rng.choice(["s", "kph", "N"]) if cell != str(cell) else "" for cell in rows[0]]
    )


def with_a_second_table(rng, names, rows, lines):
    other_names, other_rows = random_table(rng)
    lines += [[""] * rng.choice([0, len(names)]), ["By year"], other_names, *other_rows]


def with_bad_rows(rng, names, rows, lines):
    emptied = ["" if isinstance(cell, str) else None for cell in rows[0]]
    numbers_kept = ["" if isinstance(cell, str) else cell for cell in [*rows[0][:-1], None]]
    for bad, row in ([*lines[1], 1, 2], emptied), ([*rows[0][:-1], "7O"], numbers_kept):
        at = rng.randrange(3, len(rows))
        lines.insert(at + 1, bad)
        rows.insert(at, row)
    return {"skip_bad_rows": True}


def with_variables_in_rows(rng, names, rows, lines):
    lines[:] = zip(*lines, strict=True)
    return {"transpose": True}


def with_only_empty_rows(rng, names, rows, lines):
    for _ in range(5):
        lines.insert(rng.randint(1, len(lines)), [])


MESSES = [function for name, function in list(globals().items()) if name.startswith("with_")]


@pytest.mark.parametrize("mess", MESSES)
def test_a_messy_table_equals_its_clean_twin(mess, read, save, cut_blocks):
    for seed in range(8):
        rng = random.Random(seed)
        cut_blocks(rng.choice([200, 1_000, 100_000]))
        names, rows = random_table(rng)
        lines = [names, *map(list, rows)]
        options = mess(rng, names, rows, lines) or {}
        out = io.StringIO()
        csv.writer(out, delimiter=rng.choice(",;\t")).writerows(lines)
        expected = dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
        assert read(save(out.getvalue()), **options).values == expected, seed


@pytest.mark.parametrize("seed", range(20))
def test_a_clean_table_loses_nothing_and_gets_no_note(seed, read, save):
    rng = random.Random(seed)
    names, rows = random_table(rng)
    rows[rng.randrange(len(rows))][0] = "Total"
    rows[rng.randrange(len(rows))][0] = names[0]
    out = io.StringIO()
    csv.writer(out).writerows([names, *rows])
    expected = dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
    for data in save(out.getvalue()), expected:
        result = read(data, skip_bad_rows=seed % 2 == 0)
        assert (result.values, result.notes) == (expected, "")


@pytest.mark.parametrize("seed", range(5))
def test_junk_gives_a_table_or_a_data_error(seed, read, save, cut_blocks):
    rng = random.Random(seed)
    for _ in range(40):
        cut_blocks(rng.choice([7, 1_000]))
        start = rng.choice(["", "", "a,b\n1,2\n3,4\n", "a b\n1 2\n"])
        junk = "".join(rng.choices(PIECES, k=rng.randint(0, 25)))
        expect = rng.choice([None, None, {"a": Column("number")}])
        with contextlib.suppress(DataError):
            result = read(save(start + junk), expect, header=rng.choice([None, None, True, False]))
            assert len(set(map(len, result.values.values()))) == 1
        with contextlib.suppress(DataError):
            cells = ["".join(rng.choices(PIECES, k=rng.randint(0, 4))) for _ in range(3)]
            read({"a": cells}, wanted={"a": Column(rng.choice(["number", "date", "text"]))})
