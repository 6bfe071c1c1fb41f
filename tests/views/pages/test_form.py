"""The report's form, in Chromium, against `predict` and `interval`."""

import numpy as np
import pytest
from views.cases import fitted, houses, named, of_houses, with_levels

import gradfit

pytestmark = pytest.mark.usefixtures("without_pictures")

HOUSE = {"area": 101.5, "age": 12, "district": "north", "sold": "2022-03-05"}
EVERY_OPERATION = (
    "log(area) - log2(area)/3 + log10(age + 1)*log1p(age)",
    "exp(-age/40) + sqrt(area) + abs(+age - 20)^1.5",
    "sin(area)*cos(age)",
    '(area > 90 and age <= 12) + (district == "north" or not area < 70) + (age in (3, 12))',
)


def enter(page, row):
    for name, value in row.items():
        field = page.get_by_label(name, exact=True)
        if field.evaluate("field => field.tagName") == "SELECT":
            field.select_option(label=value)
        else:
            field.fill(str(value))


def shown(page, *names):
    return [float(page.locator(f"#{name}").get_attribute("data-value")) for name in names]


def doubts(page):
    return page.locator("#doubts").inner_text()


def as_table(row):
    return {name: [value] for name, value in row.items()}


def of_formula(formula, **options):
    return gradfit.fit(houses(), formula=formula, **options)


@pytest.mark.parametrize(
    "fit",
    [
        pytest.param(lambda: of_houses("area", "district", "age", degree=3), id="powers"),
        pytest.param(lambda: of_houses(*EVERY_OPERATION, covariance="robust"), id="terms"),
        pytest.param(lambda: of_houses("sold", "district", target="log(price)"), id="log target"),
        pytest.param(lambda: of_houses(fit_intercept=False, weights="age"), id="no intercept"),
        pytest.param(lambda: of_houses(learning_rate=0.1, max_iter=9), id="unfinished"),
        pytest.param(lambda: of_formula("price ~ area*district*age", degree=2), id="interactions"),
        pytest.param(
            lambda: of_formula(
                "price ~ C(age > 20):district + log(area):district", baseline={"district": "south"}
            ),
            id="categories of terms",
        ),
    ],
)
def test_the_form_agrees_with_the_model(fit, open_report):
    model = fit()
    page, row = open_report(model), {name: HOUSE[name] for name in model.design.inputs}
    enter(page, row)
    assert shown(page, "prediction") == pytest.approx(model.predict(as_table(row)), rel=1e-10)
    for level, kind in [(0.95, "prediction"), (0.8, "mean")]:
        page.locator("#critical").select_option(label=f"{level:.0%}")
        page.locator("#kind").select_option(kind)
        expected = model.interval(as_table(row), level, kind)[0]
        assert shown(page, "lower", "upper") == pytest.approx(expected, rel=1e-10)


def test_the_interval_allows_for_a_level_that_the_form_does_not_offer(open_report):
    x = np.where(np.arange(30) % 3, np.arange(30.0), np.nan)
    model = gradfit.fit({"x": x, "y": np.arange(30) % 7}, formula="y ~ C(x > 9)", missing="mean")
    enter(page := open_report(model), {"x": 20})
    assert shown(page, "lower", "upper") == pytest.approx(model.interval({"x": 20})[0], rel=1e-10)


def test_a_quantile_has_an_interval_only_for_its_fitted_value(open_report):
    model = fitted("quantile")
    page = open_report(model)
    enter(page, {"area": 85})
    assert page.locator("#kind option").count() == 1
    expected = model.interval({"area": [85]}, kind="mean")[0]
    assert shown(page, "lower", "upper") == pytest.approx(expected)
    assert "rows lie below their prediction" in page.locator(".headline").inner_text()


def test_the_form_takes_a_time_of_day(open_report):
    when = np.datetime64("2024-03-01T08:30") + np.arange(20) * np.timedelta64(95, "m")
    model = gradfit.fit({"when": when, "load": np.arange(20.0) ** 1.5})
    page = open_report(model)
    assert doubts(page) == ""
    enter(page, {"when": str(when[7])})
    assert shown(page, "prediction") == pytest.approx(model.predict({"when": when[7:8]}))


def test_after_back_the_prediction_is_that_of_the_fields(open_report, tmp_path):
    model, row = fitted("many"), {"area": 85, "age": 12, "district": "north"}
    page = open_report(model)
    enter(page, row)
    (tmp_path / "other.html").write_text("<link rel=icon href=data:,>")
    page.goto((tmp_path / "other.html").as_uri())
    page.go_back()
    assert page.get_by_label("area").input_value() == "85"
    assert page.locator(".choice span").inner_text() == "north"
    assert shown(page, "prediction") == pytest.approx(model.predict(as_table(row)))


def test_a_number_is_read_whole_or_not_at_all(open_report):
    model = fitted("line")
    page = open_report(model)
    for text in ("2,5", "85 m2", "1,250", "8 5", "0x55", "85..", "Infinity", "1e999"):
        enter(page, {"area": text})
        assert f"“{text}” cannot be read" in doubts(page)
        assert page.locator("#prediction").inner_text() == "–"
    for text in (" 85 ", "８５．５", "+8.5e1", "085."):
        enter(page, {"area": text})
        assert shown(page, "prediction") == pytest.approx(model.predict({"area": [text]}))


def test_numbers_are_typed_as_the_table_had_them(open_report, tmp_path):
    rows = (f"{40 + 7 * k},5 m²;{k * k % 11},5%;{900 + 25 * k + k % 3}" for k in range(20))
    (tmp_path / "flats.csv").write_text("\n".join(["area;share;price", *rows]), "utf-8")
    model = gradfit.fit(tmp_path / "flats.csv")
    page = open_report(model)
    assert doubts(page) == ""
    for area in ("85,5", "85,5 m²"):
        enter(page, {"area (m²)": area, "share": "2,5%"})
        assert shown(page, "prediction") == pytest.approx(model.theta @ [1, 85.5, 0.025])
    enter(page, {"share": "2,5"})
    assert "cannot be read" in doubts(page)


def test_the_wheel_leaves_a_field_alone(open_report):
    page = open_report(fitted("many"))
    field = page.get_by_label("area")
    field.click()
    before = field.input_value(), page.evaluate("scrollY")
    page.mouse.wheel(0, 120)
    page.wait_for_function(f"() => scrollY > {before[1]}")
    assert field.input_value() == before[0]


def test_every_field_and_level_shows_whole(open_report):
    rng, long = np.random.default_rng(0), "the old town, between the river and the station, " * 2
    table = {f"x{k}": rng.normal(size=90) for k in range(20)}
    page = open_report(
        gradfit.fit(
            {**table, "zone": [long + "east"] * 80 + ["b"] * 10, "y": range(90)}, target="y"
        )
    )
    clipped = """all => all.filter(
        e => e.scrollHeight > e.clientHeight + 1 || e.scrollWidth > e.clientWidth + 1).length"""
    for media, width in ("screen", 1366), ("screen", 340), ("print", 700):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 700})
        assert page.locator("#form div").evaluate_all(clipped) == 0
        assert page.locator(".choice span").inner_text() == long + "east"


def test_a_row_far_out_of_range_gets_no_figure_in_large_type(open_report):
    page = open_report(fitted("many"))
    enter(page, {"age": 45})
    assert doubts(page) == "age is outside the training range."
    assert np.isfinite(shown(page, "prediction", "lower")).all()
    enter(page, {"age": 2012})
    assert doubts(page).startswith("age is far outside the training range.")
    assert page.locator("#prediction").inner_text() == "–"


def test_a_column_that_only_terms_use_has_its_range(open_report):
    table, page = houses(), open_report(of_houses("log(area)", "age/area"))
    assert (
        f"{table['area'].min():g} to {table['area'].max():g}" in page.locator("#form").inner_text()
    )
    assert doubts(page) == ""
    enter(page, {"area": 0})
    assert "log(area) is undefined" in doubts(page)
    assert np.isnan(shown(page, "prediction", "lower")).all()
    enter(page, {"area": ""})
    assert doubts(page) == "Enter area."


def test_a_column_of_zeros_and_ones_starts_at_one_of_them(open_report):
    page = open_report(gradfit.fit({"lift": [0, 0, 1] * 4, "price": np.arange(12.0) ** 2}))
    assert page.get_by_label("lift").input_value() == "0"


def test_a_number_that_is_a_category_starts_at_a_level(open_report):
    table = {"rooms": [1, 5, 5, 2] * 3, "price": np.arange(12.0) ** 2}
    model = gradfit.fit(table, formula="price ~ C(rooms)")
    page = open_report(model)
    assert shown(page, "prediction") == pytest.approx(model.predict({"rooms": [5]}))
    enter(page, {"rooms": 3})
    assert "not seen in training" in doubts(page)


def test_a_combination_that_training_lacked_has_no_prediction(open_report):
    table = {"a": [*"pppqqq"] * 2, "b": [*"uvwuww"] * 2, "y": np.arange(12.0) ** 2}
    page = open_report(gradfit.fit(table, formula="y ~ a*b"))
    enter(page, {"a": "q", "b": "v"})
    assert "not seen in training" in doubts(page)
    assert np.isnan(shown(page, "prediction"))


@pytest.mark.filterwarnings("ignore::gradfit.DataWarning")
def test_a_row_that_breaks_a_redundancy_has_no_interval(open_report):
    x = np.arange(12.0)
    page = open_report(gradfit.fit({"a": x, "b": 2 * x, "y": x + np.sin(x)}))
    enter(page, {"a": 3, "b": 6})
    assert np.isfinite(shown(page, "lower", "upper")).all()
    enter(page, {"b": 7})
    assert "break a relation" in doubts(page)
    assert np.isfinite(shown(page, "prediction", "lower")).tolist() == [True, False]


def test_names_stay_text(open_report):
    names = ("</script><b id=x>", '"><img src=x> {{ 1 }} {name} 面积', "<!--<script>")
    page = open_report(named(*names))
    assert page.locator("#x").count() == 0
    assert page.locator(".fields label").all_inner_texts() == list(names[:2])
    assert names[2] in page.title()
    enter(page, {names[1]: "<b id=x>"})
    assert doubts(page).startswith(f"{names[1]}: “<b id=x>”")


def test_thousands_of_levels_are_cut_to_the_commonest(open_report):
    model = with_levels(9000)
    page, row = open_report(model), {"shop": "s8999", "size": 2.5}
    assert "the 3,000 commonest of 9,000 levels" in page.locator("#form").inner_text()
    enter(page, row)
    assert shown(page, "prediction") == pytest.approx(model.predict(as_table(row)))


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("wide", "too many inputs"),
        ("thinned", "The interval is left out"),
        ("absorbed", "the absorbed levels"),
    ],
)
def test_it_says_what_it_leaves_out(case, words, open_report):
    assert words in open_report(fitted(case)).locator("main").inner_text()
