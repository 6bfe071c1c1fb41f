"""The fitted model. Each method is a thin call of prediction, analysis, a view or storage."""

from dataclasses import fields, replace
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, Self, cast

import gradfit
from gradfit import atomic
from gradfit.analysis import coefficients, drivers, hypotheses
from gradfit.analysis.refitting import refit_options, with_those_that_apply
from gradfit.atomic import AnyPath
from gradfit.backends.arrays import Array, Floats
from gradfit.errors import DataError
from gradfit.inputs.dispatch import reading_of
from gradfit.language import Method, in_own_language, speaking
from gradfit.messages import Message
from gradfit.options import Options
from gradfit.results import prediction, storage
from gradfit.results.intervals import Interval
from gradfit.results.result import Result
from gradfit.table import Table
from gradfit.tables import Reading, paths_of
from gradfit.views.equation import equation
from gradfit.views.json_data import to_dict
from gradfit.views.notebook import Embedded
from gradfit.views.summary import Summary
from gradfit.wording import encodable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from gradfit.analysis.diagnostics import Diagnosis
    from gradfit.analysis.scoring import Score


def _speaks(method: Method) -> Method:
    """The method's words and errors are in the model's language, or in that given as `language`."""

    @wraps(method)
    def speak(model: "Model", /, *arguments: Any, language: Any = None, **keywords: Any) -> Any:
        model = model.in_language(language)
        with speaking(model.language):
            return method(model, *arguments, **keywords)

    return cast(Method, speak)


class Model(Result):
    """A linear model, with the record of the descent that found it. It is immutable.

    Its messages are in its `language`. Each method also takes `language="en"` or `"zh"`.

    >>> import gradfit
    >>> model = gradfit.fit({"area": [50, 70, 90, 120], "price": [110, 148, 192, 250]})
    >>> model.terms, model.outcome
    (('area',), 'converged')
    >>> model.predict({"area": [100]}).round(1)
    array([210.3])
    """

    @in_own_language
    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(Message("A Model is immutable, so {name} cannot be set.", name=name))

    @_speaks
    def predict(self, new: Any, **reading: Any) -> Array:
        """One prediction for each row of a table or a matrix, in the target's units.

        A row with a missing number or an unseen level gets NaN. A Dask or GPU input gives an array
        of its own kind. `reading` takes the options for files, such as `encoding`.
        """
        return prediction.predict(self, new, None, _reading(reading))

    @_speaks
    def interval(
        self,
        new: Any,
        level: float = 0.95,
        kind: str = "prediction",
        *,
        weights: Any = None,
        **reading: Any,
    ) -> Array:
        """Lower and upper bounds, shape (rows, 2), for a new observation or for the `mean`.

        For a model that was fitted with an array of weights, `weights` gives those of the new rows.
        """
        return prediction.predict(
            self._portable(), new, Interval(level, kind), _reading(reading), weights=weights
        )

    @property
    def cov(self) -> Floats | None:
        """The covariance of `theta`, or None where there are no standard errors."""
        return coefficients.covariance(self)

    @_speaks
    def coefficients(self, level: float = 0.95) -> Table:
        """Every term, with its coefficient, standard error, t, p and confidence interval."""
        return coefficients.coefficients(self, level)

    @_speaks
    def test(self, *restrictions: str) -> hypotheses.WaldTest:
        """A joint Wald test of equations such as `a = b`. A feature's name tests all its terms."""
        return hypotheses.wald_test(self, *restrictions)

    @_speaks
    def anova(self) -> Table:
        """An F test of each feature (type II), under the model's covariance."""
        return hypotheses.anova(self)

    @_speaks
    def score(self, data: Any, y: Any = None, **reading: Any) -> "Score":
        """How well it predicts these rows, in the target's own units, even for a log target."""
        from gradfit.analysis.scoring import score

        return score(self._portable(), data, y, _reading(reading))

    @_speaks
    def diagnose(
        self, data: Any, y: Any = None, *, top: int = 10, weights: Any = None, **reading: Any
    ) -> "Diagnosis":
        """The `top` rows that sway the fit the most, and checks on its residuals.

        `data` is usually that of the fit, and so is read and filtered with the fit's options.
        A model that was fitted with an array of `weights` needs it again.
        """
        from gradfit.analysis.diagnostics import diagnose

        def run(**options: Any) -> "Diagnosis":
            return diagnose(self._portable(), data, y, _reading(options), top, weights)

        settings = (self.settings or {}) if paths_of(data) else {}
        saved = {name: settings[name] for name in settings.keys() & vars(Reading())}
        return with_those_that_apply(saved | reading, reading, data, run)

    @_speaks
    def refit(self, data: Any, y: Any = None, **changes: Any) -> "Model":
        """Fit other data with the same options. `changes` replace some, and None unsets one."""
        options = refit_options(self, data, y, changes)
        return with_those_that_apply(options, changes, data, partial(gradfit.fit, data, y))

    @_speaks
    def drivers(self) -> Table:
        """Each feature's importance and its meaning in a sentence, the most important first."""
        return drivers.drivers(self)

    @_speaks
    def explain(self, new: Any, **reading: Any) -> Table:
        """Each new row's prediction as a sum: `base`, and each feature's part.

        With a log target, the sum is the prediction's logarithm.
        """
        return drivers.explain(self, new, _reading(reading))

    @_speaks
    def to_sql(self, dialect: str = "ansi") -> str:
        """One SQL expression that gives the prediction, and NULL where `predict` gives NaN."""
        from gradfit.analysis.sql import to_sql

        return to_sql(self, dialect)

    def summary(self, all: bool = False, *, language: str | None = None) -> Summary:
        """Warnings, the equation, the fit, the coefficients and notes, to print or for a notebook.

        On a big model, long categories are folded, unless `all` is set.
        """
        model = self.in_language(language)
        return Summary(model, None) if all else Summary(model)

    @_speaks
    def equation(self) -> str:
        return equation(self)

    @_speaks
    def to_dict(self) -> dict[str, Any]:
        """The main figures as strict JSON data, with None for what is not a finite number."""
        return to_dict(self)

    @_speaks
    def plot(
        self, kind: str = "fit", *, ax: Any = None, data: Any = None, y: Any = None, **reading: Any
    ) -> "Figure":
        """Draw `fit`, `cost`, `path`, `surface`, `residuals`, `influence`, `drivers` or `penalty`.

        `ax` is Matplotlib axes to draw on, or a pair for a plot with two panels. `data` (and `y`)
        gives the rows to draw. A loaded model has none of its own.
        """
        from gradfit.views import plots

        return plots.plot(self._with_rows(data, y, reading, kind in plots.WITH_ROWS), kind, ax)

    @_speaks
    def animate(
        self, path: AnyPath | None = None, *, data: Any = None, y: Any = None, **reading: Any
    ) -> Embedded:
        """A GIF of the line settling onto the points, beside the path and the cost.

        It is written to `path`, if there is one, and displays in a notebook.
        """
        from gradfit.views.playback import animation

        gif = Embedded(animation.render(self._with_rows(data, y, reading, False)), "image/gif")
        if path is not None:
            self._write(path, gif.content, data)
        return gif

    @_speaks
    def report(
        self, path: AnyPath | None = None, *, data: Any = None, y: Any = None, **reading: Any
    ) -> Embedded:
        """One HTML page that works offline: what matters, the fit, its checks, and a form.

        It is written to `path`, if there is one, and displays in a notebook.
        """
        from gradfit.views.pages import report

        page = Embedded(report.render(self._with_rows(data, y, reading, True)), "text/html")
        if path is not None:
            self._write(path, page.content, data)
        return page

    @_speaks
    def save(self, path: AnyPath) -> None:
        """Write the model as JSON, whole or not at all. `gradfit.load` opens it."""
        self._write(path, storage.encoded(self))

    def _write(self, path: AnyPath, content: bytes, data: Any = None) -> None:
        inputs = self.training_sample.paths if self.training_sample else ()
        atomic.refuse_overwriting(path, [*inputs, *paths_of(data)])
        atomic.write(path, content)

    def _with_rows(self, data: Any, y: Any, reading: dict[str, Any], extremes: bool) -> Self:
        from gradfit.results.drawn_rows import with_drawn_rows

        return cast(Self, with_drawn_rows(self, data, y, _reading(reading), extremes=extremes))

    @in_own_language
    def __repr__(self) -> str:
        return encodable(f"<gradfit.Model {equation(self, most_terms=6)}>")

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def __getstate__(self) -> dict[str, Any]:
        """A pickle, like a model file, holds no level's mean of the terms."""
        effects = self.fixed_effects and replace(self.fixed_effects, on_terms=None, leverage=None)
        return super().__getstate__() | {"fixed_effects": effects}

    def _portable(self) -> Result:
        """The same numbers, in a form that keeps those means on its way to a Dask worker."""
        if self.fixed_effects is None:
            return self
        return Result(**{each.name: getattr(self, each.name) for each in fields(self)})


def load(path: AnyPath) -> Model:
    """Open a model that `Model.save` or `--save` wrote."""
    return Model(**vars(storage.read(path)))


def _reading(given: dict[str, Any]) -> Reading:
    options = Options.of(given)
    for name in given:
        if name not in vars(Reading()):
            raise DataError("{name} is an option of the fit, not of reading a file.", name=name)
    return reading_of(options)
