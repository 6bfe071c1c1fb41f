"""The window. Each test has a process of its own, since pyplot chooses a toolkit only once."""

import importlib.util
import os
import shutil
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(
    sys.platform != "linux", reason="other systems always have a screen"
)

SHOW_AND_CLOSE = """
import gradfit
from gradfit.views.plots import window

figure = gradfit.fit([1, 2, 3], [2, 4, 7]).plot("fit")

def close(event):
    toplevel = figure.canvas.manager.window
    print(toplevel.title())
    toplevel.after(0, toplevel.tk.eval, toplevel.protocol("WM_DELETE_WINDOW"))
    figure.canvas.mpl_disconnect(listener)

listener = figure.canvas.mpl_connect("draw_event", close)
window.require_display()
window.show(figure)
"""


def run(*command, **variables):
    unset = ("DISPLAY", "WAYLAND_DISPLAY", "MPLBACKEND")
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    return subprocess.run(
        command, env=environment | variables, capture_output=True, text=True, timeout=60
    )


@pytest.mark.parametrize("variables", [{}, {"MPLBACKEND": "tkagg"}])
def test_without_a_display_show_is_refused_before_the_fit(variables):
    done = run(sys.executable, "-m", "gradfit", "fit", "unread.csv", "--show", **variables)
    assert done.returncode == 1
    assert done.stderr.startswith("Error: Cannot open a window. There is no display here.")


def test_a_window_opens_on_a_virtual_screen_and_show_returns_when_it_closes():
    if not (shutil.which("xvfb-run") and importlib.util.find_spec("_tkinter")):
        pytest.skip("needs xvfb-run and Tk (apt install xvfb xauth python3-tk)")
    done = run("xvfb-run", "-a", sys.executable, "-c", SHOW_AND_CLOSE, MPLBACKEND="tkagg")
    assert (done.returncode, done.stdout, done.stderr) == (0, "gradfit\n", "")
