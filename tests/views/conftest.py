import os
import shutil

import pytest

_BROWSERS = ("chromium", "chromium-browser", "google-chrome")


@pytest.fixture(scope="session")
def lacking():
    """Call it with what this machine lacks. The test is skipped, but never in CI."""
    return lambda what: (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="module")
def browser(lacking):
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, _BROWSERS)), None)
    if path is None:
        lacking("Chromium on PATH (apt install chromium)")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path)
        yield chromium.new_context(offline=True)
        chromium.close()


@pytest.fixture
def open_report(browser, tmp_path):
    """Open a model's report. The test fails if the page complains, or asks for anything."""
    page, path, trouble = browser.new_page(), tmp_path / "report.html", []

    def requested(request):
        if request.url != path.as_uri() and not request.url.startswith("data:"):
            trouble.append(request.url)

    def open_page(model):
        model.report(path)
        assert path.stat().st_size < 3_000_000
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", trouble.append)
        page.on("request", requested)
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert trouble == []
