"""The report, in Chromium. `open_report` also checks its size, console and requests."""

import re

import numpy as np
import pytest
from views.cases import fitted, houses, of_houses

import gradfit
from gradfit.views.pages.findings import findings_of

LAPTOP, PHONE = {"width": 1366, "height": 620}, {"width": 360, "height": 640}


def bottom(locator):
    box = locator.bounding_box()
    return box["y"] + box["height"]


@pytest.mark.usefixtures("without_pictures")
@pytest.mark.filterwarnings("ignore::gradfit.DataWarning")
def test_the_first_screen_has_the_drivers_the_usual_error_and_the_warning(open_report):
    table = houses()
    table["age"][3] = np.nan
    model = gradfit.fit(table, exclude="sold")
    page = open_report(model)
    assert f"about {model.residual_sd:.3g}." in page.locator(".headline").inner_text()
    assert "1 of 60 rows" in page.locator("#warnings").inner_text()
    assert page.locator("#drivers b").all_inner_texts() == list(model.drivers()["feature"])
    for size in (LAPTOP, PHONE):
        page.set_viewport_size(size)
        assert bottom(page.locator("#drivers ol")) <= size["height"]
        assert bottom(page.locator("#accuracy")) <= size["height"]


def test_the_usual_error_has_a_currency_sign_in_front():
    model = gradfit.fit({"x": [1, 2, 3, 4], "price": ["$10,000", "$50,000", "$40,000", "$90,000"]})
    assert findings_of(model).usual_error == "A prediction is usually off by about $17,700."


@pytest.mark.usefixtures("without_pictures")
def test_a_log_target_is_off_by_a_percentage(open_report):
    model = fitted("log target")
    expected = f"is usually off by about {np.expm1(model.residual_sd):.0%}."
    assert expected in open_report(model).locator(".headline").inner_text()


@pytest.mark.usefixtures("without_pictures")
def test_an_unfinished_descent_says_whose_figures_these_are(open_report):
    model = of_houses(learning_rate=0.1, max_iter=9, cv=3)
    page = open_report(model)
    assert "are the optimum's" in page.locator("#warnings").inner_text()
    assert (
        f"about {float(f'{model.residual_sd:.3g}'):,g}." in page.locator(".headline").inner_text()
    )


@pytest.mark.usefixtures("without_pictures")
def test_the_worst_rows_and_the_checks_hold_no_cell_of_an_unused_column(open_report):
    table = {"owner": [f"private-{k}" for k in range(60)], **houses()}
    table["price"][41] *= 3
    page = open_report(gradfit.fit(table, features=["area", "age"]), data=table)
    assert page.locator("#worst td").first.inner_text() == "42"
    assert page.locator("#checks tbody tr").count() == 3
    assert "private-" not in page.content()


@pytest.mark.usefixtures("without_pictures")
def test_no_page_holds_skipped_text_or_a_folder(tmp_path):
    path = tmp_path / "client_zq" / "table.csv"
    path.parent.mkdir()
    path.write_text("Export for account 55501234\n\nx,y\n1,2\n2,5\n3,5\n4,9\n")
    model, comparison = gradfit.fit(path), gradfit.compare(path, learning_rate=[0.1, 1])
    for subject in (model, comparison):
        assert "55501234" in " ".join(subject.notes)
        page = subject.report().content.decode()
        assert "table.csv" in page
        assert "55501234" not in page
        assert "client_zq" not in page


@pytest.mark.usefixtures("without_pictures")
def test_numbers_have_one_style_and_a_phone_cuts_none(open_report):
    table = houses()
    page = open_report(gradfit.fit(table | {"price": table["price"] * 1000}, exclude="sold"))
    assert re.findall(r"(?<![.\d])\d{4,}", page.locator("main").inner_text()) == []
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    edges = page.locator("td").evaluate_all("all => all.map(e => e.getBoundingClientRect().right)")
    assert max(edges) <= PHONE["width"]


def test_the_descent_plays_on_one_screen_and_survives_back(open_report, tmp_path):
    page = open_report(fitted("line"))
    page.set_viewport_size(LAPTOP)
    assert page.locator("#player").bounding_box()["height"] <= LAPTOP["height"]
    assert "Untuned batch descent" in page.locator("#player").inner_text()
    seen = set()
    for frame in ("0", "3", "9"):
        page.locator("#slider").fill(frame)
        assert page.locator("#caption").inner_text().startswith(f"step {frame} of")
        seen |= {mark.get_attribute("d") for mark in page.locator(".mark").all()}
    assert len(seen) == 9
    (tmp_path / "other.html").write_text("<link rel=icon href=data:,>")
    page.goto((tmp_path / "other.html").as_uri())
    page.go_back()
    assert page.locator("#slider").input_value() == "9"
    assert page.locator("#caption").inner_text().startswith("step 9 of")
    page.get_by_role("button", name="Play").click()
    page.locator("#caption", has_not_text="step 9 of").wait_for()


@pytest.mark.usefixtures("without_pictures")
def test_long_names_fit_a_phone_and_print_has_no_controls(open_report):
    page = open_report(fitted("long names"))
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    page.emulate_media(media="print")
    assert page.locator("#slider").is_hidden()


def test_a_loaded_model_has_all_but_the_rows(open_report, tmp_path):
    fitted("lasso").save(tmp_path / "model.json")
    page = open_report(gradfit.load(tmp_path / "model.json"))
    assert page.locator("h2").all_inner_texts() == [
        *("What matters most", "Predict", "Fit", "Equation and coefficients"),
        *("Penalty", "Notes", "Descent"),
    ]
    assert "--data" in page.locator("main").inner_text()
    assert "gives no interval" in page.locator("#form").inner_text()


def test_a_divergence_shows_its_steps_and_no_model(open_report):
    with pytest.raises(gradfit.DivergenceError) as caught:
        of_houses("area", learning_rate=2.5)
    page = open_report(caught.value.result)
    assert "there is no model" in page.locator("#warnings").inner_text()
    assert page.locator("#form, #coefficients, #drivers").count() == 0
    assert page.locator("#player figure").count() == 3


@pytest.mark.usefixtures("without_pictures")
def test_the_form_works_in_a_notebooks_frame(browser):
    with browser.new_page() as page:
        page.set_content(fitted("line").report()._repr_html_())
        frame = page.frame_locator("iframe")
        frame.get_by_label("area").fill("85")
        found = float(frame.locator("#prediction").get_attribute("data-value"))
    assert found == pytest.approx(fitted("line").predict({"area": [85]})[0])


@pytest.mark.usefixtures("without_pictures")
def test_a_model_that_cannot_move_has_a_page(open_report):
    assert "0 steps" in open_report(fitted("nothing moves")).locator("main").inner_text()
