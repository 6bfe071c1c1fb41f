"""The form in Firefox, through Mozilla's driver, since Playwright cannot drive a stock build."""

import shutil
import socket

import pytest
from views.cases import houses

import gradfit


@pytest.fixture
def firefox(tmp_path):
    driver = pytest.importorskip("marionette_driver.marionette")
    path = shutil.which("firefox-esr") or pytest.skip("needs Firefox (apt install firefox-esr)")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    session = driver.Marionette(port=port, bin=path, headless=True, gecko_log=str(tmp_path))
    session.start_session()
    yield session
    session.cleanup()


@pytest.mark.usefixtures("without_pictures")
def test_the_form_predicts_refuses_and_survives_back(firefox, tmp_path):
    model = gradfit.fit(houses(), formula="price ~ area*district")
    model.report(tmp_path / "report.html")
    firefox.navigate((tmp_path / "report.html").as_uri())

    def find(selector):
        return firefox.find_element("css selector", selector)

    def enter(text):
        find("#field-1").clear()
        find("#field-1").send_keys(text)

    def figures():
        return [float(find(name).get_attribute("data-value")) for name in ("#prediction", "#lower")]

    enter("2,5")
    assert "cannot be read" in find("#doubts").text
    enter("85.5")
    find("#field-2").send_keys("north")
    row = {"area": [85.5], "district": ["north"]}
    expected = pytest.approx([model.predict(row)[0], model.interval(row)[0, 0]], rel=1e-10)
    assert figures() == expected
    firefox.navigate("about:blank")
    firefox.go_back()
    assert figures() == expected
    firefox.refresh()  # Firefox may keep what was typed, and the figures must then follow it.
    row = {
        "area": [find("#field-1").get_property("value")],
        "district": [find(".choice span").text],
    }
    assert figures()[0] == pytest.approx(model.predict(row)[0])
