"""On made-up tables: one with summary rows equals its clean twin, and a clean one loses nothing."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gradfit
from gradfit.inputs import dispatch
from gradfit.inputs.summaries import segments
from gradfit.tables.formats import frames

pytestmark = pytest.mark.filterwarnings("ignore::gradfit.DataWarning")
LABELS = {
    "sum": ["Total", "TOTAL:", "All", "Sum", "Grand Total", "Overall", "合 计", "全国", "Gesamt"],
    "mean": ["Average", "Mean", "avg", "平均值", "All"],
    "max": ["Max", "Maximum", "最大值"],
    "min": ["Min", "最小值"],
    "count": ["Count", "计数"],
    "median": ["Median", "中位数"],
    "std": ["Std. Dev.", "标准差"],
}
NAMES = ["Total", "Max", "Min", "All", "Total Wine", "Count", "All Saints", "全国"]


def made_up(rng, small=False):
    n_rows = int(rng.integers(12, 60))
    table = pd.DataFrame({"shop": [f"s{row}" for row in range(n_rows)]})
    table["region"] = np.sort(rng.choice(list("abc"), n_rows))
    for name in ("staff", "area", "profit"):
        if small:
            table[name] = rng.integers(0, rng.integers(3, 10), n_rows)
        else:  # About one value in 40 is negative.
            unit = 10.0 ** rng.integers(1, 5)
            table[name] = (unit * rng.normal(2, 1, n_rows)).round(rng.integers(0, 3))
    return table


def summary(rng, rows, statistic, label, column="shop"):
    values = rows.select_dtypes("number").agg(statistic)
    if statistic == "sum" and rng.random() < 0.5:  # It was added up before the rows were rounded.
        values = (values * (1 + rng.uniform(-1e-3, 1e-3, len(values)))).round(2)
    return pd.DataFrame([{"shop": "", "region": "", column: label, **values.round(2)}])


def messy_twin(rng, table):
    parts, style = [table], rng.choice(["closing", "block", "opening", "groups"])
    if style == "groups":
        statistic = rng.choice(["sum", "mean"])
        forms = (
            ["{} Total", "Total", "Subtotal", "{}小计"] if statistic == "sum" else ["{} Average"]
        )
        form, column, order = rng.choice(forms), rng.choice(["shop", "region"]), rng.choice([1, -1])
        parts = [
            part
            for name, rows in table.groupby("region")
            for part in (rows, summary(rng, rows, statistic, form.format(name), column))[::order]
        ]
    statistics = [rng.choice(["sum", "mean", "max"])]
    if style == "block":
        statistics += list(
            rng.permutation(sorted(LABELS.keys() - {*statistics}))[: rng.integers(1, 6)]
        )
    ends = [summary(rng, table, each, rng.choice(LABELS[each])) for each in statistics]
    return pd.concat([*ends, *parts] if style == "opening" else [*parts, *ends], ignore_index=True)


def clean_with_names(rng):
    table = made_up(rng, small=rng.random() < 0.5)
    if rng.random() < 0.5:
        table.loc[rng.choice([0, len(table) - 1, rng.integers(len(table))]), "shop"] = rng.choice(
            NAMES
        )
    else:
        table["region"] = rng.choice([rng.choice([*NAMES, "Average"]), "b", "c"], len(table))
    return table


@pytest.fixture(params=["frame", "short chunks", "file", "long files", "dask"])
def fit(request, tmp_path, monkeypatch):
    """Fits a frame by one route."""
    route = request.param
    if route == "short chunks":
        monkeypatch.setattr(frames, "CHUNK_ROWS", 5)
    if route == "long files":
        monkeypatch.setattr(dispatch, "_MOST_KEPT_BYTES", 0)

    def by_route(table, **options):
        data = table
        if "file" in route:
            parts = [table] if route == "file" else [table[:7], table[7:]]
            data = [tmp_path / f"{number}.csv" for number in range(len(parts))]
            for path, part in zip(data, parts, strict=True):
                part.to_csv(path, index=False)
        elif route == "dask":
            data = dd.from_pandas(table, npartitions=3)
        with dask.config.set(scheduler="sync"):
            return gradfit.fit(data, **options)

    return by_route


@pytest.mark.parametrize("seed", range(8))
def test_a_table_with_summary_rows_equals_its_clean_twin(seed, fit):
    rng = np.random.default_rng(seed)
    table = made_up(rng)
    model, clean = fit(messy_twin(rng, table), exclude="shop"), gradfit.fit(table, exclude="shop")
    assert (model.terms, model.n_rows) == (clean.terms, len(table))
    assert_allclose(model.theta, clean.theta, rtol=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_a_clean_table_loses_nothing(seed, fit):
    table = clean_with_names(np.random.default_rng(seed))
    assert fit(table, exclude="shop").n_rows == len(table)


@pytest.mark.parametrize(
    ("statistic", "label"), [("max", "Max"), ("min", "Min"), ("max", "最大值")]
)
def test_an_extreme_of_small_whole_numbers_is_left_out(statistic, label):
    rng = np.random.default_rng(0)
    for _ in range(10):
        table = made_up(rng, small=True)
        sheet = pd.concat([table, summary(rng, table, statistic, label)])
        assert gradfit.fit(sheet, exclude="shop").n_rows == len(table)


def test_subtotals_past_the_checked_ones_go_by_their_label(fit, monkeypatch):
    monkeypatch.setattr(segments, "_MOST_SEGMENTS", 8)
    monkeypatch.setattr(segments, "_LAST_SEGMENTS", 3)
    rng = np.random.default_rng(0)
    groups = [made_up(rng)[:4] for _ in range(12)]
    sheet = pd.concat(
        [part for rows in groups for part in (rows, summary(rng, rows, "sum", "Total"))]
    )
    model = fit(sheet.reset_index(drop=True), features=["staff", "area"])
    assert model.n_rows == 48
    assert any("Left out 12 rows" in note for note in model.notes)
