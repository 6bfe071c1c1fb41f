"""Redraw the pictures in docs/images from the made-up tables. It needs Chromium on PATH."""

import io
import re
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

import gradfit

ROOT = Path(__file__).resolve().parent.parent
HOUSES, IMAGES = ROOT / "examples/houses.csv", ROOT / "docs/images"
SELF_DRAWN = ("worked-examples.md", "judging.md")
"""Pages whose `python` blocks write the plots and the report that they show."""
WIDTH = 1184


def keep(picture: Image.Image, name: str) -> None:
    picture.convert("RGB").save(IMAGES / name, optimize=True)


def photograph(page: Page, last: str, name: str) -> None:
    """The page, down to the end of the element `last`."""
    bottom = page.locator(last).first.evaluate("element => element.getBoundingClientRect().bottom")
    page.set_viewport_size({"width": WIDTH, "height": round(bottom) + 6})
    keep(Image.open(io.BytesIO(page.screenshot())), name)


def main() -> None:
    chromium = shutil.which("chromium") or sys.exit("There is no chromium on PATH. Install it.")
    # Min-max scaling tilts the bowl, so that the path has a valley to find and follow.
    descent = gradfit.fit(HOUSES, features=["area"], scaling="minmax", learning_rate=0.5, tol=1e-3)
    descent.animate(IMAGES / "descent.gif")
    with tempfile.TemporaryDirectory() as folder, chdir(folder), sync_playwright() as playwright:
        shutil.copytree(HOUSES.parent, "examples")
        for name in SELF_DRAWN:
            text = (ROOT / "docs" / name).read_text("utf-8")
            exec("".join(re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)), {})
        for path in Path().glob("*.png"):
            keep(Image.open(path), path.name)
        gradfit.compare(HOUSES, features=["area"]).report("lab.html")
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": WIDTH, "height": 800}, device_scale_factor=1)
        page.goto(Path(folder, "report.html").as_uri())
        photograph(page, ".pair", "report.png")
        page.goto(Path(folder, "lab.html").as_uri())
        page.get_by_role("button", name="minmax").click()
        page.get_by_role("group", name="rate").get_by_role("button").nth(3).click()
        page.locator("#slider").fill("12")
        photograph(page, ".panels", "lab.png")


if __name__ == "__main__":
    main()
