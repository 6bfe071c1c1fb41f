import io

import numpy as np
import pytest
from PIL import Image
from views.cases import CASES, fitted, houses, of_houses

import gradfit
from gradfit.views.playback import animation
from gradfit.views.playback.descent_frames import DescentFrames
from gradfit.views.points import FitPoints


def heights(frames):
    return FitPoints.of(frames.result).heights_of(frames.lines())


@pytest.mark.parametrize("case", CASES)
def test_every_playback_runs_from_the_start_to_the_model(case):
    model = fitted(case)
    frames, points = DescentFrames.of(model), FitPoints.of(model)
    entries = frames.entries
    assert (entries[0], entries[-1]) == (0, len(frames.history.step) - 1)
    assert (np.diff(entries) > 0).all()
    assert len(entries) <= 50
    # A replay stops within a thousandth of a standard deviation in each parameter.
    tolerance = 0.01 * (points.actual.std() or 1)
    assert heights(frames)[-1] == pytest.approx(points.heights(), abs=tolerance)


@pytest.mark.parametrize("case", ["line", "many", "curve", "lasso", "raw ridge", "positive"])
def test_a_quick_fit_is_replayed_on_the_same_cost_and_says_so(case):
    model = fitted(case)
    frames = DescentFrames.of(model)
    assert frames.title.startswith("Untuned batch descent")
    assert frames.surface.lowest == pytest.approx(model.cost)
    assert (np.diff(frames.history.cost) < 0).all()
    assert len(frames.entries) >= 30


def test_a_replay_starts_within_sight_of_the_points():
    y = 1e6 + np.arange(9.0) ** 2
    assert heights(DescentFrames.of(gradfit.fit(np.arange(9), y)))[0] == pytest.approx(1e6, abs=100)


def test_a_named_method_shows_its_own_lines():
    model = fitted("curve by momentum")
    frames, years = DescentFrames.of(model), FitPoints.of(model).x
    assert frames.title.startswith("Method momentum")
    thetas = model.history.theta[frames.entries]
    expected = thetas @ np.vander(years, 4, increasing=True).T
    # The ordinary powers of a year cancel in all but their last seven digits or so.
    assert heights(frames) == pytest.approx(expected, abs=1e-4)


def test_a_history_that_rounding_has_lost_is_not_drawn():
    year = np.arange(1900, 2025)
    model = gradfit.fit(year, np.sin(year / 9), degree=10, method="conjugate", max_iter=50)
    assert np.abs(heights(DescentFrames.of(model))).max() < 2


def test_frames_follow_the_motion_of_a_long_descent():
    frames = DescentFrames.of(of_houses("area", learning_rate=0.002))
    moves = np.abs(np.diff(heights(frames)[:, -1]))
    assert frames.history.step[-1] > 10_000
    assert moves.max() < 0.1 * moves.sum()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", ["many", "wide", "nothing moves"])
def test_the_gif_has_a_frame_for_each_stop(case):
    gif = Image.open(io.BytesIO(animation.render(fitted(case))))
    assert gif.n_frames == len(DescentFrames.of(fitted(case)).entries)
    assert gif.convert("RGB").getpixel((0, 0)) == (255, 255, 255)


def test_the_line_moves_in_the_gif():
    gif = Image.open(io.BytesIO(animation.render(fitted("line"))))
    left_panel = (0, 60, gif.width // 3, gif.height)
    first = gif.convert("RGB").crop(left_panel)
    gif.seek(10)
    assert gif.convert("RGB").crop(left_panel) != first


def test_a_loaded_model_is_animated_on_the_data_given(tmp_path):
    fitted("line").save(tmp_path / "model.json")
    model = gradfit.load(tmp_path / "model.json")
    with pytest.raises(gradfit.DataError, match="data="):
        model.animate(tmp_path / "descent.gif")
    model.animate(tmp_path / "descent.gif", data=houses())
    with Image.open(tmp_path / "descent.gif") as gif:
        assert gif.n_frames >= 10
