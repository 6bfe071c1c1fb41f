"""The numbers that a fit leaves behind. `gradfit.Model` adds what can be done with them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gradfit.backends.arrays import Array, Floats, frozen
from gradfit.backends.blocks import Block
from gradfit.cached import cached_property
from gradfit.design.design import Design
from gradfit.design.training import Training
from gradfit.effects.fitted import FixedEffects
from gradfit.errors import DataError
from gradfit.inference.sampling_distribution import Inference, standard_errors
from gradfit.inference.tails import f_tail, t_tails
from gradfit.language import checked_language, in_own_language
from gradfit.messages import Message
from gradfit.moments.moments import Moments
from gradfit.moments.sample import Sample
from gradfit.results.cost_surface import CostSurface
from gradfit.results.penalty_path import PenaltyPath
from gradfit.solvers.history import MOST_TABULATED_TERMS, History
from gradfit.table import Table


@dataclass(frozen=True)
class TrainingSample:
    """What pictures need of the training rows. It stays in memory, and is never saved."""

    sample: Sample
    moments: Moments
    r2: float
    """Of the model on all of these rows."""
    paths: tuple[str, ...] = ()
    """The files that the rows came from, which no output may overwrite."""
    reopen: Callable[[], Training | None] | None = None
    """Opens all the rows again, if they are still there."""
    own: bool = True
    """Whether these are the rows of the fit."""
    extremes: Block | None = None
    """Those with the largest residuals, largest first, once `with_drawn_rows` has found them."""

    @property
    def n_rows(self) -> int:
        return self.moments.n_rows


@dataclass(frozen=True, eq=False)
class Predictor:
    """The fit in the form that predicts without cancellation: level + (x − origin)·coef.

    `x` is a row as `encode` gives it, and each vector here has an entry for each column.
    """

    level: float
    coef: Floats
    origin: Floats
    mean: Floats
    low: Floats
    high: Floats


def _optional() -> Any:
    """A default of None. As a class attribute, it would be found before a deferred value."""
    return field(default_factory=lambda: None)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """Every number is in the user's units."""

    design: Design
    predictor: Predictor
    theta: Floats
    """The intercept, then `coef`."""
    exact: Floats | None = _optional()
    """The direct solution's theta, where there is one. For another loss, the optimum's."""
    inference: Inference | None = _optional()
    n_rows: int
    r2: float
    residual_sd: float
    cost: float
    cv_rmse: float | None = None
    cv_rmse_original: float | None = None
    """For a log target, in the units before the logarithm."""
    cv_loss: float | None = None
    """The mean held-out loss, if that is not the squared one."""
    loss: str
    loss_figures: Mapping[str, float] | None = None
    """The figures of a loss other than the squared one, such as `mean_loss`."""
    l1: float
    l2: float
    standardize_penalty: bool
    positive: bool
    method: str
    scaling: str
    learning_rate: float | None = None
    momentum: float | None = None
    outcome: str
    """`converged`, `stalled`, `min_step`, `target_cost`, `max_iter` or, in an error, `diverged`."""
    n_iter: int
    phases: tuple[tuple[str, int], ...] = ()
    """Each kind of step that was taken, and how many."""
    seconds: float
    gap: float
    """The largest distance from the optimum, in standard deviations of the target."""
    duality_gap: float | None = None
    """For a lasso on wide data, a proven bound on how far `cost` is above its minimum."""
    history: History
    surface: CostSurface
    penalty_path: PenaltyPath | None = None
    importance: Floats | None = _optional()
    """The standard deviation of each of `design.groups`' part of the prediction."""
    settings: Mapping[str, Any] | None = _optional()
    """The options that were set. One that was an array, such as weights, holds None."""
    notes: tuple[Message, ...]
    language: str | None = None
    """That of its notes, pictures and errors. None leaves the choice to each reader."""
    fixed_effects: FixedEffects | None = None
    """Those of `design.absorbed`."""
    training_sample: TrainingSample | None = None

    def __post_init__(self) -> None:
        history, predictor = self.history, self.predictor
        for array in (self.theta, self.exact, predictor.coef, *vars(history).values()):
            if array is not None:
                frozen(array)
        vars(self)["notes"] = tuple(note.reworded(self.language) for note in self.notes)

    @classmethod
    def deferring(cls, known: dict[str, Any], rest: Callable[[], dict[str, Any]]) -> Self:
        """With the `known` fields. `rest` gives the others, when one of them is first read."""
        result = cls.__new__(cls)
        vars(result).update(known, _rest=rest)
        frozen(result.theta)
        frozen(result.predictor.coef)
        return result

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name in _FIELDS and (rest := vars(self).get("_rest")):
                known = {key: each for key, each in vars(self).items() if key in _FIELDS}
                vars(self).update(vars(Result(**known | rest())), _rest=None)
            return object.__getattribute__(self, name)

    def in_language(self, language: str | None) -> Self:
        """The same model, with its notes and all it says in `en` or `zh`. None keeps its own."""
        return self if language is None else replace(self, language=checked_language(language))

    def __getstate__(self) -> dict[str, Any]:
        """A pickle, like a model file, holds no training rows and no private text."""
        state = {each.name: getattr(self, each.name) for each in fields(self)}
        notes = tuple(note.shared() for note in self.notes)
        return state | {"training_sample": None, "notes": notes}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    @property
    def target(self) -> str:
        return self.design.target

    @property
    def terms(self) -> tuple[str, ...]:
        return self.design.terms

    @property
    def intercept(self) -> float:
        return float(self.theta[0])

    @property
    def coef(self) -> Floats:
        """In the order of `terms`."""
        return self.theta[1:]

    @property
    def digits(self) -> int | None:
        """To how many digits every parameter agrees with `exact`, apart from any that is zero."""
        if self.exact is None or self.loss != "squared":
            return None
        predictor = self.predictor
        sizes = np.abs(self.exact) * np.r_[1.0, np.maximum(predictor.high, -predictor.low)]
        judged = sizes > 1e-12 * sizes.max()
        errors = np.abs(self.theta[judged] / self.exact[judged] - 1)
        return max(0, int(-math.log10(errors.max(initial=1e-15))))

    @property
    def finished(self) -> bool:
        """Whether the parameters are the optimum's, as far as a printed figure can show."""
        return self.gap < 1e-7 or (self.digits or 0) >= 7

    @property
    def has_prediction_intervals(self) -> bool:
        """Whether `interval` can bound a new row. Its refusal gives the reason if not."""
        if self.inference is None or self.loss != "squared":
            return False
        effects = self.fixed_effects
        return not effects or bool(effects.leverage and self.inference.covariance == "classical")

    @in_own_language
    def steps(self) -> Table:
        """Each step's cost, parameters and gradient, on the scaled columns that the method used."""
        history = self.history
        if history.scaled is None or history.gradient is None:
            raise DataError(
                "This model has no table of steps. A fit keeps one for up to {most} terms.",
                most=MOST_TABULATED_TERMS,
            )
        names = list(enumerate(["intercept", *self.terms]))[not self.design.intercept :]
        columns = {"step": history.step, "cost": history.cost}
        columns |= {f"theta{at} ({name})": history.scaled[:, at] for at, name in names}
        return Table(columns | {f"gradient{at}": history.gradient[:, at] for at, _ in names})

    @cached_property
    def theta_stderr(self) -> Floats | None:
        """Standard errors of the optimum, in the order of `theta`; NaN where not identified."""
        if self.inference is None:
            return None
        errors = standard_errors(self.design, self.predictor.origin, self.inference.root)
        if eliminated := self.inference.eliminated:
            errors = np.hypot(errors, eliminated.theta_errors(self.design))
        return frozen(np.where(self.inference.identified, errors, np.nan))

    @property
    def stderr(self) -> Floats | None:
        return None if self.theta_stderr is None else self.theta_stderr[1:]

    @property
    def intercept_stderr(self) -> float | None:
        return None if self.theta_stderr is None else float(self.theta_stderr[0])

    @property
    def t_values(self) -> Floats | None:
        """In the order of `theta`, as are `p_values` and the rows of `conf_int`."""
        if self.theta_stderr is None or self.exact is None:
            return None
        with np.errstate(all="ignore"):
            return self.exact / self.theta_stderr

    @property
    def p_values(self) -> Floats | None:
        if self.inference is None or (t_values := self.t_values) is None:
            return None
        return t_tails(t_values, self.inference.df)

    @in_own_language
    def conf_int(self, level: float = 0.95) -> Floats | None:
        """Confidence intervals of the parameters: a row of lower and upper bound for each."""
        if self.inference is None or self.theta_stderr is None or self.exact is None:
            return None
        half = self.inference.critical(checked_level(level)) * self.theta_stderr
        return np.column_stack([self.exact - half, self.exact + half])

    @property
    def within_r2(self) -> float | None:
        """The R² of the features on the rows less their absorbed effects."""
        return self.fixed_effects.within_r2 if self.fixed_effects else None

    @in_own_language
    def effects(self, column: str) -> Table:
        """Each level of an absorbed factor, such as `firm` or `firm:year`, and its effect."""
        if not (self.fixed_effects and self.design.absorbed):
            raise DataError(
                "This model absorbs nothing, so it has no effects. Fit it with absorb (--absorb)."
            )
        return self.fixed_effects.table(self.design.absorbed, column)

    def absorbed_parts(self, roles: Mapping[str, Array]) -> dict[str, Floats]:
        """By absorbed factor, its effect on rows with these roles. NaN for an unknown level."""
        if not (self.fixed_effects and (absorbed := self.design.absorbed)):
            return {}
        return dict(zip(absorbed.names, self.fixed_effects.parts(absorbed, roles), strict=True))

    @property
    def adj_r2(self) -> float | None:
        if self.inference is None or self.loss != "squared":
            return None
        df = self.n_rows - self.inference.n_parameters
        return 1 - (1 - self.r2) * (self.n_rows - self.design.intercept) / df

    @property
    def f_value(self) -> float | None:
        """For the hypothesis that every coefficient is zero."""
        return self.inference.f_value if self.inference else None

    @property
    def f_p_value(self) -> float | None:
        if (inference := self.inference) is None:
            return None
        n_slopes = inference.rank - self.design.intercept
        return f_tail(inference.f_value, n_slopes, inference.df)

    @property
    def aic(self) -> float | None:
        """As statsmodels counts it: the residual variance is not among the parameters."""
        return self._criterion(2.0)

    @property
    def bic(self) -> float | None:
        return self._criterion(math.log(self.n_rows))

    def _criterion(self, per_parameter: float) -> float | None:
        if self.inference is None or self.loss != "squared":
            return None
        return per_parameter * self.inference.n_parameters - 2 * self.inference.log_likelihood


_FIELDS = {each.name for each in fields(Result)}


def checked_level(level: float) -> float:
    if not isinstance(level, float | np.floating) or not 0 < level < 1:
        raise DataError(
            "The level must lie between 0 and 1, such as 0.95, not {level}.", level=repr(level)
        )
    return float(level)
