import shutil

import pytest

from gradfit.views.pages import pictures

_BROWSERS = ("chromium", "chromium-browser", "google-chrome")


@pytest.fixture(scope="session")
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
def without_pictures(monkeypatch):
    """Drawing takes nearly all of a page's time, and the form needs none of it."""
    blank = pictures.Picture("data:,", "", 5, 4, [0, 0, 5, 4])
    monkeypatch.setattr(pictures, "still", lambda *_: blank)
    monkeypatch.setattr(pictures.Player, "add", lambda *_: None)


@pytest.fixture
def open_report(browser, tmp_path):
    """Open a model's or a comparison's page. The test fails if it complains, or asks for a file."""
    page, path, trouble = browser.new_page(), tmp_path / "report.html", []

    def requested(request):
        if not request.url.startswith((tmp_path.as_uri(), "data:")):
            trouble.append(request.url)

    def open_page(subject, **given):
        subject.report(path, **given)
        assert path.stat().st_size < 3_000_000
        page.goto(path.as_uri())
        return page

    page.set_default_timeout(10_000)
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", trouble.append)
    page.on("request", requested)
    yield open_page
    page.close()
    assert trouble == []
