import contextlib
import csv
import datetime
import gzip
import io
import random

import pytest

from gradfit.errors import DataError
from gradfit.tables import Column

KINDS = ["plain", "money", "whole", "text", "date"]
LABELS = ["north", "a,b;c", 'say "hi"', "two\nlines", "北京", "None", "x|y", "São Paulo"]
PIECES = [
    *',,,;;\t|  \n\n\n\r""#.-%()$e\0，年',
    *["1", "23", "1,234", "0.5", "a", "b c", "NA", "Total", "m²", "2024-03-05", "1/2/2024"],
    *["inf", "sep=;\n", "\ufeff", "---", "Note:", "１", "\u00a0"],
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
def test_random_dialects_read_back(seed, read, save, cut_blocks):
    rng = random.Random(seed)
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
    writer.writerows([["Total", *["1"] * (len(kinds) - 1)]] * rng.randint(0, 1))
    data = out.getvalue().encode()
    result = read(save(gzip.compress(data) if rng.random() < 0.2 else data))
    assert result.values == {name: [row[at][0] for row in rows] for at, name in enumerate(names)}


@pytest.mark.parametrize("seed", range(5))
def test_junk_gives_a_table_or_a_data_error(seed, read, save, cut_blocks):
    rng = random.Random(seed)
    for _ in range(100):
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
