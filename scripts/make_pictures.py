"""Redraw the pictures in docs/images from the made-up houses. It needs Chromium on PATH."""

import io
import shutil
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import gradfit

ROOT = Path(__file__).resolve().parent.parent
HOUSES, IMAGES = ROOT / "examples/houses.csv", ROOT / "docs/images"


def photograph(report: Path, chromium: str) -> Image.Image:
    """The report, down to the end of its table of coefficients."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1056, "height": 800}, device_scale_factor=1.5)
        page.goto(report.as_uri())
        bottom = page.locator("table").evaluate("table => table.getBoundingClientRect().bottom")
        page.set_viewport_size({"width": 1056, "height": round(bottom) + 42})
        return Image.open(io.BytesIO(page.screenshot())).convert("RGB")


def main() -> None:
    chromium = shutil.which("chromium") or sys.exit("There is no chromium on PATH. Install it.")
    # Min-max scaling tilts the bowl, so that the path has a valley to find and follow.
    descent = gradfit.fit(HOUSES, features=["area"], scaling="minmax", learning_rate=0.5, tol=1e-3)
    descent.animate(IMAGES / "descent.gif")
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.html")
        gradfit.fit(HOUSES).report(report)
        picture = photograph(report, chromium)
    picture.quantize(256, dither=Image.Dither.NONE).save(IMAGES / "report.png", optimize=True)


if __name__ == "__main__":
    main()
