"""Rows that add up others are left out, wherever they stand and however the table is read."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import HOUSES

import gradfit
from gradfit.inputs import dispatch
from gradfit.tables.formats import frames

pytestmark = pytest.mark.filterwarnings("ignore::gradfit.DataWarning")
FRAME = pd.read_csv(HOUSES).sort_values(["district", "rooms"])
FRAME = FRAME[["district", "area", "rooms", "age", "price"]]


def total(rows, label):
    """As people fill one in: amounts are added, and an age is not."""
    return pd.DataFrame([{"district": label, **rows.sum(numeric_only=True), "age": 20}])


def with_subtotals(label, frame=FRAME, by="district"):
    groups = frame.groupby(by)
    return pd.concat([part for name, rows in groups for part in (rows, total(rows, label(name)))])


def nested():
    districts = [
        pd.concat([with_subtotals(lambda _: "小计", rows, "rooms"), total(rows, f"{name} 汇总")])
        for name, rows in FRAME.groupby("district")
    ]
    return pd.concat([*districts, total(FRAME, "总计")])


SHEETS = {
    "last, unlabelled": pd.concat([FRAME, total(FRAME, "")]),
    "last, oddly labelled": pd.concat([FRAME, total(FRAME, "全年")]),
    "first": pd.concat([total(FRAME, "全市"), FRAME]),
    "first, labelled": pd.concat([total(FRAME, "合计"), FRAME]),
    "小计": with_subtotals(lambda _: "小计"),
    "as Excel writes them": pd.concat(
        [with_subtotals("{} Total".format), total(FRAME, "Grand Total")]
    ),
    "the last closes the table": with_subtotals("{}合计".format),
    "above their groups": with_subtotals("Total {}".format)[::-1],
    "under an unlabelled total": pd.concat([total(FRAME, "city"), with_subtotals("{}小计".format)]),
    "nested": nested(),
    "sorted into the middle": pd.concat([FRAME[:30], total(FRAME, "All"), FRAME[30:]]),
    "a group of one row": with_subtotals("小计-{}".format, by="age"),
}


@pytest.fixture(params=["frame", "csv", "xlsx", "parquet", "long frame", "long csv"])
def as_source(request, tmp_path, monkeypatch):
    kind = request.param.removeprefix("long ")
    if kind != request.param:  # Too long to keep in memory.
        monkeypatch.setattr(dispatch, "_MOST_KEPT_BYTES", 0)
        monkeypatch.setattr(frames, "CHUNK_ROWS", 7)

    def saved(frame):
        path = tmp_path / f"rows.{kind}"
        getattr(frame, "to_excel" if kind == "xlsx" else f"to_{kind}")(path, index=False)
        return path

    return saved if kind != "frame" else lambda frame: frame


@pytest.mark.parametrize("sheet", SHEETS)
def test_totals_give_the_fit_of_the_clean_table(sheet, as_source):
    options = {"target": "log(price)"} if len(sheet) % 2 else {"features": ["area"]}
    model, clean = gradfit.fit(as_source(SHEETS[sheet]), **options), gradfit.fit(FRAME, **options)
    assert (model.terms, model.n_rows) == (clean.terms, clean.n_rows)
    assert_allclose(model.theta, clean.theta, rtol=1e-11)
    assert any("total" in note and note.startswith("Left out") for note in model.notes)


def test_a_category_named_total_is_kept_and_noted(as_source):
    frame = FRAME.replace({"district": {"north": "Total"}})
    model = gradfit.fit(as_source(frame))
    assert model.n_rows == len(frame)
    assert any(note.startswith("Kept") and '"Total"' in note for note in model.notes)


@pytest.mark.parametrize("seed", range(30))
def test_a_category_whose_sums_match_by_chance_is_kept(seed):
    rng = np.random.default_rng(seed)
    is_total = rng.random(40) < 0.4
    x, y = rng.integers(1, 10, (2, 40)) * (1 + is_total)
    table = {"knee": np.where(is_total, "Total knee", "Partial knee"), "x": x, "y": y}
    model = gradfit.fit(table)
    assert model.n_rows == 40
    assert not any(note.startswith("Kept") for note in model.notes)


def test_a_category_that_follows_its_neighbour_closely_is_kept():
    price = np.repeat(np.linspace(50, 60, 100), 2)
    brands = [*"aaaa", "Total", *["b", "Total"] * 100]  # The first Total is a sum, as if by chance.
    table = {
        "brand": brands,
        "x": [1, 2, 3, 4, 10, *range(200)],
        "y": [50, 51, 52, 53, 206, *price],
    }
    assert gradfit.fit(table).n_rows == 205


def test_a_name_like_a_total_does_not_hide_the_real_ones():
    sheet = SHEETS["小计"].reset_index(drop=True)
    sheet.loc[3, "district"] = "Total Wine"
    model = gradfit.fit(sheet)
    assert model.n_rows == len(FRAME)


def test_a_total_is_known_by_its_features_where_the_target_is_a_rate():
    sheet = pd.concat([total(FRAME, "全国"), FRAME])
    assert gradfit.fit(sheet, target="age", features=["area", "price"]).n_rows == len(FRAME)


def test_a_label_far_down_an_unused_column_is_found(as_source):
    long = pd.concat([FRAME] * 50)
    model = gradfit.fit(as_source(with_subtotals(lambda _: "小计", long)), features=["area"])
    assert model.n_rows == len(long)


def test_a_saved_model_draws_no_totals(tmp_path):
    gradfit.fit(FRAME, features=["area"]).save(tmp_path / "model.json")
    figure = gradfit.load(tmp_path / "model.json").plot("fit", data=SHEETS["小计"])
    assert figure.axes[0].get_xlim()[1] < 2 * FRAME["area"].max()


def test_a_label_in_a_numeric_column_is_found():
    model = gradfit.fit({"year": ["合计", 2020, 2021, 2022], "y": [6, 1, 2, 3]})
    assert_allclose(model.coef, [1])


def test_a_target_given_apart_loses_its_total_too():
    sheet = SHEETS["last, unlabelled"]
    model = gradfit.fit(sheet.drop(columns="price"), sheet["price"].to_numpy())
    assert_allclose(model.theta, gradfit.fit(FRAME).theta)


def test_a_closing_total_of_a_few_small_numbers_is_left_out():
    table = {"shop": [*"abcd", "Total"], "x": [1, 2, 4, 3, 10], "y": [2, 5, 7, 3, 17]}
    assert gradfit.fit(table).n_rows == 4


def test_a_closing_total_that_adds_nothing_up_is_kept_with_a_warning():
    sheet = pd.concat([FRAME, FRAME[:1].assign(district="Total")])
    with pytest.warns(gradfit.DataWarning, match="Kept as data"):
        assert gradfit.fit(sheet).n_rows == len(sheet)


def test_totals_can_be_kept(as_source):
    assert gradfit.fit(as_source(SHEETS["小计"]), totals="keep").n_rows == len(FRAME) + 3


def test_a_label_that_every_row_has_singles_none_out():
    assert gradfit.fit(SHEETS["小计"].assign(sex="合计"), target="price").n_rows == len(FRAME)


def test_the_total_of_a_longer_list_is_left_out():
    assert gradfit.fit(pd.concat([FRAME[:20], total(FRAME, "Total")])).n_rows == 20


def test_the_rows_of_describe_are_left_out():
    sheet = pd.concat([FRAME, FRAME.describe().rename_axis("district").reset_index()])
    assert gradfit.fit(sheet).n_rows == len(FRAME)


def test_a_clean_table_is_read_no_more_often_for_being_watched(monkeypatch):
    monkeypatch.setattr(frames, "CHUNK_ROWS", 40)
    monkeypatch.setattr("gradfit.inputs.summaries.summary_rows.find", None)
    assert gradfit.fit(FRAME).n_rows == len(FRAME)


def test_a_row_below_a_total_keeps_its_place_in_messages(as_source):
    sheet = SHEETS["小计"].reset_index(drop=True)
    sheet.loc[70, "area"] = 0
    with pytest.raises(gradfit.DataError, match=r"(line|row) 7[12] "):
        gradfit.fit(as_source(sheet), features=["log(area)", "rooms"])


@pytest.mark.parametrize(
    "table",
    [
        {"x": [1, 2, 3], "y": [2, 4, 6]},
        {"x": 2 ** np.arange(10, 30), "y": 0.003 * 2 ** np.arange(10, 30)},
        {
            "type": [*"PP", "Total", "P", "Total", "P"],
            "x": [1, 2, 3, 3, 4, 4],
            "y": [2, 3, 6, 4, 8, 5],
        },
        {"x": [1, 2, 3, 4, 10], "y": [2, 4, 6, 8, 20]},
        {"x": [1, 2, 3, 4, 5], "y": [1, 2, 3, 4, 10]},
        {"x": [1, -2, 3, 4, -1, 5], "y": [2, -4, 6, 8, -2, 10]},
        {"firm": ["a", "b", "Total", "c"], "x": [1, 2, 3, 4], "y": [2, 4, 6, 8]},
        {
            "firm": ["Total", "a"] * 6,
            "year": np.repeat(range(2019, 2025), 2),
            "y": [1, 2, 2, 1] * 3,
        },
    ],
)
def test_a_sum_that_could_be_chance_is_data(table):
    assert gradfit.fit(table).n_rows == len(table["y"])


@pytest.mark.parametrize("level", ["Average", "Maximum", "Minimum", "Median", "Sum"])
def test_a_last_row_that_cannot_be_its_statistic_is_data(level):
    table = {
        "grade": [*["Good", "Poor"] * 4, level],
        "area": [50, 62, 75, 81, 94, 103, 120, 135, 58],
        "price": [110, 120, 160, 158, 199, 201, 250, 262, 119],
    }
    assert gradfit.fit(table).n_rows == 9


def test_a_lone_total_that_adds_up_only_two_rows_is_data():
    table = {
        "brand": ["Esso", "Jet", "Total", "Aral", "Shell", "Avia"],
        "pumps": [4, 6, 10, 12, 9, 7],
        "staff": [11, 17, 28, 31, 25, 20],
        "sales": [1210, 1830, 3040, 3570, 2790, 2020],
    }
    assert gradfit.fit(table).n_rows == 6


def test_the_margin_of_a_pivot_table_of_means_is_left_out():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(9, 2, (400, 2)), columns=["x", "y"])
    rows["group"] = [f"g{each}" for each in rng.integers(0, 30, 400)]
    assert gradfit.fit(rows.pivot_table(index="group", margins=True).reset_index()).n_rows == 30


def test_a_lone_subtotal_of_a_large_group_is_left_out():
    rows = pd.DataFrame(np.random.default_rng(0).integers(50, 900, (60, 2)), columns=["x", "y"])
    rows.insert(0, "region", ["north"] * 15 + ["south"] * 45)
    subtotal = pd.DataFrame([{"region": "north total", **rows[["x", "y"]][:15].sum()}])
    assert gradfit.fit(pd.concat([rows[:15], subtotal, rows[15:]])).n_rows == 60
