import io
from statistics import NormalDist

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from views.cases import CASES, fitted, houses, named, of_houses

import gradfit
from gradfit.views import plots
from gradfit.views.plots.style import StyledFigure, heading


def words(figure):
    return "\n".join(text.get_text() for text in figure.findobj(Text))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", CASES)
def test_every_kind_takes_every_shape_of_fit(case):
    for kind in ("fit", "cost", "path", "surface", "residuals", "drivers"):
        figure = fitted(case).plot(kind)
        assert np.isfinite([axes.viewLim.bounds for axes in figure.axes]).all()


@pytest.mark.parametrize(
    ("case", "column"), [("line", "area"), ("curve", "year"), ("weights", "area")]
)
def test_the_line_and_its_bands_are_the_models(case, column):
    model = fitted(case)
    (axes,) = model.plot("fit").axes
    x, y = axes.lines[0].get_data()
    assert (axes.get_xlabel(), axes.get_ylabel()) == (column, model.target)
    assert y == pytest.approx(model.predict({column: x}))
    for band, kind in zip(axes.collections[1:], ("prediction", "mean"), strict=True):
        drawn = np.unique(band.get_paths()[0].vertices[:, 1])
        assert drawn == pytest.approx(np.unique(model.interval({column: x}, kind=kind)))


def test_a_log_target_is_drawn_in_its_own_units():
    model = fitted("log target")
    (axes,) = model.plot("fit").axes
    x, y = axes.lines[0].get_data()
    assert axes.get_ylabel() == "price"
    assert y == pytest.approx(model.predict({"area": np.exp(x)}))
    assert axes.collections[0].get_offsets()[:, 1].data == pytest.approx(houses()["price"])


def test_several_features_give_predicted_against_actual():
    model, table = fitted("many"), houses()
    points = model.plot("fit").axes[0].collections[0].get_offsets().data
    assert points == pytest.approx(np.column_stack([table["price"], model.predict(table)]))


def test_dates_get_a_date_axis():
    figure = fitted("dates").plot("fit")
    figure.draw_without_rendering()
    assert "2022" in [label.get_text() for label in figure.axes[0].get_xticklabels()]


def test_a_fit_without_inference_has_no_band():
    assert "95%" in words(fitted("line").plot("fit"))
    assert "95%" not in words(fitted("raw ridge").plot("fit"))


def test_residuals_are_weighted_and_ranked():
    model, table = fitted("weights"), houses()
    weights = table["age"][kept := table["age"] > 0]
    expected = (table["price"] - model.predict(table))[kept] * np.sqrt(weights / weights.mean())
    plain, ranked = (
        axes.collections[0].get_offsets().data for axes in model.plot("residuals").axes
    )
    assert plain[:, 1] == pytest.approx(expected)
    assert ranked[:, 1] == pytest.approx(np.sort(expected))
    assert ranked[0, 0] == pytest.approx(NormalDist().inv_cdf(0.625 / (len(weights) + 0.25)))


def test_the_cost_plot_shows_convergence_on_a_logarithmic_scale():
    model = of_houses("area", learning_rate=0.5)
    plain, excess = model.plot("cost").axes
    assert plain.lines[-1].get_ydata() == pytest.approx(model.history.cost)
    left = excess.lines[-1].get_ydata()
    assert excess.get_yscale() == "log"
    assert left[1:10] / left[:9] == pytest.approx(0.25)  # (1 − rate)², on a round bowl.


@pytest.mark.parametrize("kind", ["path", "surface"])
def test_a_bowl_says_what_it_is(kind):
    assert "Slice" not in words(fitted("line").plot(kind))
    assert "Slice at the optimum: 2 of 5 parameters" in words(fitted("many").plot(kind))
    assert "quadratic approximation" in words(fitted("huber").plot(kind))
    assert "No parameter" in words(fitted("nothing moves").plot(kind))


def test_a_sample_says_so():
    assert "A sample of 2,000 of the 3,000 rows" in words(fitted("wide").plot("fit"))
    assert "sample" not in words(fitted("line").plot("fit"))


def test_the_penalty_plot_marks_the_chosen_weight():
    model = fitted("lasso")
    figure = model.plot("penalty")
    assert [axes.lines[0].get_xdata()[0] for axes in figure.axes] == [model.l1, model.l1]
    assert set(model.terms) <= set(words(figure).splitlines())
    with pytest.raises(gradfit.DataError, match='l1="auto"'):
        fitted("raw ridge").plot("penalty")


def test_an_unknown_kind_is_refused_with_the_choices():
    with pytest.raises(gradfit.DataError, match="fit, cost, path"):
        fitted("line").plot("pie")


def test_a_loaded_model_needs_data_only_for_points(tmp_path):
    fitted("lasso").save(tmp_path / "model.json")
    model = gradfit.load(tmp_path / "model.json")
    for kind in ("cost", "path", "surface", "penalty"):
        assert isinstance(model.plot(kind), Figure)
    with pytest.raises(gradfit.DataError, match="data="):
        model.plot("residuals")
    assert len(model.plot("fit", data=houses()).axes[0].collections[0].get_offsets()) == 60


def test_a_comparison_names_every_run_in_its_curves_colour():
    figure = gradfit.compare(houses(), features=["area"], learning_rate=[5, 0.1, 0.5]).plot()
    (legend,) = figure.legends
    labels = ["batch, rate 5: diverged", "batch, rate 0.1", "batch, rate 0.5"]
    assert [text.get_text() for text in legend.get_texts()] == labels
    colours = [line.get_color() for line in figure.axes[0].lines]
    assert [handle.get_color() for handle in legend.legend_handles] == colours
    assert (np.diff(figure.axes[0].lines[0].get_ydata()) > 0).all()


def test_other_rows_are_drawn_under_their_own_r2():
    model, table = fitted("line"), houses()
    table["price"] = table["price"][::-1]
    r2 = 1 - np.mean((table["price"] - model.predict(table)) ** 2) / table["price"].var()
    shown = words(model.plot("fit", data=table))
    assert f"R² {r2:.4g}" in shown
    assert f"{model.r2:.4g}" not in shown


def test_a_sample_keeps_the_outliers_and_ranks_them_among_all_rows():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 20_000))
    noise[[7, 12_345]] = 90, -80
    model = gradfit.fit(x, 3 * x + noise)
    residuals = np.sort(3 * x + noise - model.predict(x[:, None]))
    plain, ranked = (
        axes.collections[0].get_offsets().data for axes in model.plot("residuals").axes
    )
    assert len(plain) == len(np.unique(plain[:, 1])) <= 2050
    assert ranked[[0, 1, -1], 1] == pytest.approx(residuals[[0, 1, -1]])
    assert ranked[0, 0] == pytest.approx(NormalDist().inv_cdf(0.625 / 20_000.25))
    shares = np.searchsorted(residuals, ranked[:, 1]) / 20_000
    # A sample of 2,000 places a quantile to within about 0.01.
    assert list(map(NormalDist().cdf, ranked[:, 0])) == pytest.approx(shares, abs=0.04)


def test_a_stochastic_path_zigzags_within_its_first_epoch():
    model = of_houses("area", method="stochastic", learning_rate=0.05, max_iter=1)
    path = max((line.get_xydata() for line in model.plot("path").axes[0].lines), key=len)
    assert np.count_nonzero(np.diff(np.sign(np.diff(path[:, 1])))) > 10


def test_influence_and_drivers_are_those_of_the_tables():
    model, table = fitted("many"), houses()
    rows, (axes,) = model.diagnose(table, top=60).rows, model.plot("influence").axes
    expected = np.column_stack([rows["leverage"], rows["studentized"]])
    assert axes.collections[0].get_offsets().data == pytest.approx(expected)
    assert f"row {rows['row'][0]}" in words(axes.figure).splitlines()
    (axes,) = model.plot("drivers").axes
    assert [bar.get_width() for bar in axes.patches] == list(model.drivers()["importance"])


@pytest.mark.parametrize("n_rows", [60, 40])
def test_the_influence_of_given_rows_is_that_which_diagnose_finds(n_rows):
    model, table = fitted("many"), {name: cells[:n_rows] for name, cells in houses().items()}
    rows, (axes,) = model.diagnose(table, top=60).rows, model.plot("influence", data=table).axes
    expected = np.column_stack([rows["leverage"], rows["studentized"]])
    assert axes.collections[0].get_offsets().data == pytest.approx(expected)


def test_a_plot_draws_on_the_users_axes():
    figure = Figure()
    top, bottom = figure.subplots(2, 2)
    assert fitted("line").plot("residuals", ax=top) is figure
    fitted("line").plot("cost", ax=bottom[0])
    fitted("many").plot("surface", ax=bottom[1])
    titles = [axes.get_title("left") for axes in (top[1], *bottom)]
    assert titles == ["Normal quantiles", "The cost", "The cost surface"]
    with pytest.raises(gradfit.DataError, match="1 panel"):
        fitted("line").plot("fit", ax=top)


@pytest.mark.parametrize("size", [(7.6, 5.4), (5.4, 4.0)])
def test_the_bowls_labels_stay_in_the_picture(size):
    figure = StyledFigure(size)
    named("a rather long name for the area", "an equally long name for the age", "price").plot(
        "surface", ax=figure.panels(1)
    )
    figure.draw_without_rendering()
    (bowl,) = figure.axes[0].child_axes
    for axis in (bowl.xaxis, bowl.yaxis, bowl.zaxis):
        assert all(
            figure.bbox.contains(*corner) for corner in axis.label.get_window_extent().corners()
        )


@pytest.mark.parametrize(
    ("format", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_saving_leaves_matplotlibs_settings_alone(format, start):
    before, stream = matplotlib.rcParams.copy(), io.BytesIO()
    figure = fitted("line").plot("fit")
    plots.save(figure, stream, format)
    assert stream.getvalue().startswith(start)
    assert figure.canvas.manager is None
    assert dict.items(matplotlib.rcParams) == dict.items(before)


def test_a_figure_shows_in_a_notebook():
    assert fitted("line").plot("cost")._repr_png_().startswith(b"\x89PNG")


def test_a_long_remark_takes_a_second_line_and_keeps_its_numbers():
    axes, remark = Figure((4, 3)).subplots(), "A sample of 2,000 of the 5,390 rows, and the worst"
    heading(axes, "Title", remark)
    assert " ".join(text.get_text() for text in reversed(axes.texts)) == remark
    assert len(axes.texts) == 2
