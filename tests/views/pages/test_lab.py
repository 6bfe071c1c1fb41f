"""The page of a comparison, in Chromium."""

import pytest
from views.cases import houses

import gradfit


def press(page, setting, value):
    page.get_by_role("group", name=setting).get_by_role("button", name=value, exact=True).click()


def pressed(page):
    return page.locator("[aria-pressed=true]:visible").all_inner_texts()


def marks(page):
    return [mark.get_attribute("d") for mark in page.locator("figure:visible .mark").all()]


def test_with_no_list_every_method_and_scaling_goes_from_slow_to_diverging(open_report):
    page = open_report(gradfit.compare(houses(), features=["area"]))
    page.set_viewport_size({"width": 1366, "height": 620})
    boxes = [figure.bounding_box() for figure in page.locator("figure:visible").all()]
    assert len(boxes) == 3
    assert max(box["y"] + box["height"] for box in boxes) <= 620
    rates = page.get_by_role("group", name="rate").get_by_role("button")
    for method in ("batch", "stochastic"):
        for scaling in ("minmax", "none"):
            press(page, "method", method)
            press(page, "scaling", scaling)
            rates.first.click()
            assert "still short" in page.locator("#verdict").inner_text()
            rates.last.click()
            assert "diverged" in page.locator("#verdict").inner_text()
            assert pressed(page)[:2] == [method, scaling]
    press(page, "method", "conjugate")
    assert pressed(page) == ["conjugate", "none"]


def test_the_page_plays_the_runs_that_the_package_made(open_report):
    lists = {"scaling": ["standard", "minmax"], "learning_rate": [0.3, 9]}
    comparison = gradfit.compare(houses(), features=["area"], tol=1e-3, **lists)
    page, seen = open_report(comparison), set()
    for run in comparison.runs:
        press(page, "scaling", run.options["scaling"])
        press(page, "rate", f"{run.options['learning_rate']:g}")
        page.get_by_role("button", name="Pause").wait_for()
        page.locator("#slider").fill("1")
        assert page.locator("#caption").inner_text().startswith(f"step 1 of {run.result.n_iter:,} ")
        seen.update(marks(page))
    assert len(seen) == 3 * len(comparison.runs)
    assert page.locator("figure:last-child .others").get_attribute("d").count("M") == 4


def test_too_many_runs_are_refused():
    comparison = gradfit.compare([1, 2, 3], [2, 4, 7], method="batch", max_iter=range(1, 202))
    with pytest.raises(gradfit.DataError, match="at most 200 runs"):
        comparison.report()
