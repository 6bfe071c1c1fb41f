"""Users' names in pictures: literal, in a font that has them, and of a size that fits."""

import copy
import io
import os
import shutil
import subprocess

import pytest
from matplotlib.font_manager import FontManager, fontManager, json_dump
from oracles import gradfit_command
from views.cases import fitted, named

from gradfit.views.labels import shortened
from gradfit.views.pages import report
from gradfit.views.plots import PANELS, fonts
from gradfit.wording import width


@pytest.fixture
def forget_fonts():
    caches = (fonts._families_for, fonts._register_new_fonts, fonts._advise)
    for cache in caches:
        cache.cache_clear()
    yield
    for cache in caches:
        cache.cache_clear()


@pytest.fixture
def cjk_font(lacking):
    if not shutil.which("fc-list") or not subprocess.check_output(["fc-list", ":lang=zh"]):
        lacking("a Chinese font (apt install fonts-noto-cjk)")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", PANELS)
def test_a_name_is_never_mathematics(kind):
    model = named(r"_a$\nothing$", "$b_^$\n", r"$\frac$", l1="auto")
    model.plot(kind).savefig(io.BytesIO(), format="svg")


def test_a_legend_keeps_a_name_that_starts_with_an_underscore():
    legend = named("_area", "price", l2="auto").plot("penalty").axes[1].get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["_area"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("format", ["png", "svg", "pdf"])
def test_chinese_is_drawn_through_the_users_own_savefig(format, cjk_font, caplog):
    figure = named("面积", "房价").plot("fit")
    figure.savefig(io.BytesIO(), format=format)
    assert figure.axes[0].get_xlabel() == "面积"
    assert [record for record in caplog.records if record.levelname == "WARNING"] == []


def test_a_font_installed_after_matplotlibs_cache_is_found_quietly(cjk_font, tmp_path):
    earlier = copy.copy(fontManager)
    earlier.ttflist = [font for font in fontManager.ttflist if fonts._lacking(font, {"面"})]
    json_dump(earlier, tmp_path / f"fontlist-v{FontManager.__version__}.json")
    (tmp_path / "houses.csv").write_text("面积,房价\n50,110\n70,148\n90,192\n", "utf-8")
    environment = {**os.environ, "MPLCONFIGDIR": str(tmp_path)}
    done = gradfit_command("fit", "houses.csv", "--plot", "fit.svg", cwd=tmp_path, env=environment)
    assert (done.returncode, done.stderr) == (0, "")
    assert "<!-- 面积 -->" in (tmp_path / "fit.svg").read_text("utf-8")


def test_without_a_font_one_note_says_what_to_install(forget_fonts, monkeypatch):
    own = [font for font in fonts._regular_fonts() if "mpl-data" in font.fname]
    monkeypatch.setattr(fonts, "_installed", lambda: iter(own))
    with pytest.warns(UserWarning, match="fonts-noto-cjk") as caught:
        page = report.render(named("面积", "房价"))
    assert len(caught) == 1
    assert "房价" in page.decode()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["fit", "path", "residuals"])
def test_long_names_leave_room_for_the_picture(kind):
    figure = fitted("long names").plot(kind)
    figure.draw_without_rendering()
    assert figure.axes[0].get_position().height > 0.6
    assert figure.get_tightbbox().width <= figure.get_figwidth()


@pytest.mark.parametrize("name", ["x" * 99 + "]", "区" * 99 + "]"], ids=["narrow", "wide"])
def test_a_shortened_name_keeps_its_end(name):
    assert width(shortened(name, 20)) <= 20
    assert shortened(name, 20).endswith("]")
