"""The fitted model. Its methods are doors to prediction, views and storage."""

from typing import TYPE_CHECKING, Any

from gradfit import atomic
from gradfit.atomic import AnyPath
from gradfit.backends.arrays import Array
from gradfit.design.training_input import paths_of, reading_of
from gradfit.errors import DataError
from gradfit.options import Options
from gradfit.results import prediction, storage
from gradfit.results.intervals import Interval
from gradfit.results.result import Result
from gradfit.tables import Reading
from gradfit.views.equation import equation, to_dict
from gradfit.views.summary import Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Model(Result):
    """A linear model, with the record of the descent that found it. It is immutable.

    >>> import gradfit
    >>> model = gradfit.fit({"area": [50, 70, 90, 120], "price": [110, 148, 192, 250]})
    >>> model.terms, model.outcome
    (('area',), 'converged')
    >>> model.predict({"area": [100]}).round(1)
    array([210.3])
    """

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"A Model is immutable, so {name} cannot be set.")

    def predict(self, new: Any, **reading: Any) -> Array:
        """One prediction for each row of a table or a matrix, in the target's units.

        A row with a missing number or an unseen level gets NaN. A Dask or GPU input gives an array
        of its own kind. `reading` takes the options for files, such as `encoding`.
        """
        return prediction.predict(self, new, None, _reading(reading))

    def interval(
        self, new: Any, level: float = 0.95, kind: str = "prediction", **reading: Any
    ) -> Array:
        """Lower and upper bounds, shape (rows, 2), for a new observation or for the `mean`."""
        return prediction.predict(self, new, Interval(level, kind), _reading(reading))

    def summary(self) -> Summary:
        """The equation, the fit, the coefficients and the notes, to print or for a notebook."""
        return Summary(self)

    def equation(self) -> str:
        return equation(self)

    def to_dict(self) -> dict[str, Any]:
        """The main figures as strict JSON data, with None for what is not a finite number."""
        return to_dict(self)

    def plot(
        self, kind: str = "fit", *, data: Any = None, y: Any = None, **reading: Any
    ) -> "Figure":
        """Draw `fit`, `cost`, `path`, `surface`, `residuals` or `penalty`.

        A loaded model has no points to draw, and takes them from `data` (and `y`).
        """
        from gradfit.views import plots

        return plots.plot(self._observing(data, y, reading), kind)

    def animate(self, path: AnyPath, *, data: Any = None, y: Any = None, **reading: Any) -> None:
        """Write a GIF of the line settling onto the points, beside the path and the cost."""
        from gradfit.views import animation

        self._write(path, animation.render(self._observing(data, y, reading)), data)

    def report(self, path: AnyPath, *, data: Any = None, y: Any = None, **reading: Any) -> None:
        """Write one HTML file that works offline: the fit, its plots and a form to predict."""
        from gradfit.views import report

        self._write(path, report.render(self._observing(data, y, reading)), data)

    def save(self, path: AnyPath) -> None:
        """Write the model as JSON, whole or not at all. `gradfit.load` opens it."""
        self._write(path, storage.encoded(self))

    def _write(self, path: AnyPath, content: bytes, data: Any = None) -> None:
        inputs = self.training_sample.paths if self.training_sample else ()
        atomic.refuse_overwriting(path, [*inputs, *paths_of(data)])
        atomic.write(path, content)

    def _observing(self, data: Any, y: Any, reading: dict[str, Any]) -> Result:
        from gradfit.results.observing import observing

        return observing(self, data, y, _reading(reading))

    def __repr__(self) -> str:
        return f"<gradfit.Model {equation(self, most_terms=6)}>"

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def load(path: AnyPath) -> Model:
    """Open a model that `Model.save` or `--save` wrote."""
    return Model(**vars(storage.read(path)))


def _reading(given: dict[str, Any]) -> Reading:
    options = Options.of(given)
    for name in given:
        if name not in vars(Reading()):
            raise DataError(f"{name} is an option of the fit, not of reading a file.")
    return reading_of(options)
