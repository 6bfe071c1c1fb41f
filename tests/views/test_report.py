"""The report, in a real browser. `open_report` also checks its size, console and requests."""

import numpy as np
import pytest
from views.cases import fitted, houses, named, of_houses, with_levels

import gradfit

HOUSE = {"area": 101.5, "age": 12, "district": "north", "sold": "2022-03-05"}
EVERY_OPERATION = (
    "log(area) - log2(area)/3 + log10(age + 1)*log1p(age)",
    "exp(-age/40) + sqrt(area) + abs(+age - 20)^1.5",
    "sin(area)*cos(age)",
)


def enter(page, row):
    for name, value in row.items():
        field = page.get_by_label(name, exact=True)
        if name in ("district", "shop"):
            field.select_option(label=value)
        else:
            field.fill(str(value))


def shown(page, *names):
    return [float(page.locator(f"#{name}").get_attribute("data-value")) for name in names]


def as_table(row):
    return {name: [value] for name, value in row.items()}


@pytest.mark.parametrize(
    "fit",
    [
        pytest.param(lambda: of_houses("area", "district", "age", degree=3), id="powers"),
        pytest.param(lambda: of_houses(*EVERY_OPERATION, covariance="robust"), id="terms"),
        pytest.param(lambda: of_houses("sold", "district", target="log(price)"), id="log target"),
        pytest.param(lambda: of_houses(fit_intercept=False, weights="age"), id="no intercept"),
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


def test_the_form_takes_a_time_of_day(open_report):
    when = np.datetime64("2024-03-01T08:30") + np.arange(20) * np.timedelta64(95, "m")
    model = gradfit.fit({"when": when, "load": np.arange(20.0) ** 1.5})
    page = open_report(model)
    assert page.locator("#doubts").inner_text() == ""
    enter(page, {"when": str(when[7])})
    assert shown(page, "prediction") == pytest.approx(model.predict({"when": when[7:8]}))


def test_the_form_says_what_is_wrong_with_a_row(open_report):
    page = open_report(of_houses("log(area)", "age", "district"))
    doubts = page.locator("#doubts")
    assert doubts.inner_text() == "Enter area."
    enter(page, {"area": 100, "district": "centre"})
    assert doubts.inner_text() == ""
    enter(page, {"age": 400})
    assert doubts.inner_text() == "age is outside the training range."
    assert np.isfinite(shown(page, "prediction"))
    enter(page, {"area": 0, "age": 10})
    assert "log(area) is undefined" in doubts.inner_text()
    assert np.isnan(shown(page, "prediction", "lower")).all()


def test_the_slider_moves_the_line_and_play_moves_the_slider(open_report):
    page = open_report(fitted("line"))
    assert "Untuned batch descent" in page.locator("#player").inner_text()
    seen = set()
    for frame in ("0", "3", "9"):
        page.locator("#slider").fill(frame)
        assert page.locator("#caption").inner_text().startswith(f"step {frame} of")
        seen |= {mark.get_attribute("d") for mark in page.locator(".line, .trail").all()}
    assert len(seen) == 9
    page.get_by_role("button", name="Play").click()
    page.locator("#caption", has_not_text="step 9 of").wait_for()


def test_names_stay_text(open_report):
    names = ("</script><b id=x>", '"><img src=x> {{ 1 }} 面积', "<!--<script>")
    page = open_report(named(*names))
    assert page.locator("#x").count() == 0
    assert page.locator(".fields label").all_inner_texts() == list(names[:2])
    assert names[2] in page.title()
    enter(page, {names[0]: 9999})
    assert page.locator("#doubts").inner_text().startswith(names[0])


def test_it_fits_a_phone_and_prints_without_its_controls(open_report):
    page = open_report(fitted("long names"))
    page.set_viewport_size({"width": 340, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    page.emulate_media(media="print")
    assert page.locator("#slider").is_hidden()


def test_a_loaded_model_has_all_but_the_points(open_report, tmp_path):
    fitted("lasso").save(tmp_path / "model.json")
    page = open_report(gradfit.load(tmp_path / "model.json"))
    headings = ["Fit", "Predict", "Coefficients", "Notes", "Penalty", "Descent"]
    assert page.locator("h2").all_inner_texts() == headings
    text = page.locator("main").inner_text()
    assert "--data" in text
    assert "gives no interval" in text
    row = {name: houses()[name][0] for name in ("area", "age", "district")}
    enter(page, row)
    assert shown(page, "prediction") == pytest.approx(fitted("lasso").predict(as_table(row)))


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
        ("nothing moves", "0 steps"),
    ],
)
def test_it_says_what_it_leaves_out(case, words, open_report):
    assert words in open_report(fitted(case)).locator("main").inner_text()
