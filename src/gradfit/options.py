"""Every option of a fit, declared once. The flags and the estimator's parameters follow it."""

import difflib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any

from gradfit.errors import DataError
from gradfit.wording import listed, printable

MOST_DEGREE = 20
STOCHASTIC = ("stochastic", "minibatch")


@dataclass(frozen=True)
class Rule:
    """The values that an option takes."""

    kind: type
    """What the command line parses it as."""
    wording: str
    allows: Callable[[Any], bool]


def _number(wording: str, within: Callable[[Any], bool], kind: type = float) -> Rule:
    def allows(value: Any) -> bool:
        is_number = isinstance(value, Integral if kind is int else Real)
        return is_number and not isinstance(value, bool) and within(value)

    return Rule(kind, wording, allows)


def _whole(least: int) -> Rule:
    return _number(f"a whole number, {least} or more", lambda value: value >= least, int)


def _one_of(*choices: str) -> Rule:
    wording = f"one of {', '.join(choices)}"
    return Rule(str, wording, lambda value: isinstance(value, str) and value in choices)


_POSITIVE = _number("a positive number", lambda value: 0 < value < math.inf)
_NOT_NEGATIVE = _number("a number, 0 or more", lambda value: 0 <= value < math.inf)
_FRACTION = _number("at least 0 and below 1", lambda value: 0 <= value < 1)
_DEGREE = _number(f"a whole number from 1 to {MOST_DEGREE}", lambda v: 1 <= v <= MOST_DEGREE, int)
_PENALTY = Rule(
    str,
    'a number, 0 or more, or "auto"',
    lambda value: value == "auto" if isinstance(value, str) else _NOT_NEGATIVE.allows(value),
)
_SWITCH = Rule(bool, "True or False", lambda value: isinstance(value, bool))
_TEXT = Rule(str, "text", lambda value: isinstance(value, str))
_NAMES = Rule(list, "a list of names", lambda v: all(isinstance(name, str) for name in v))
_FOLDS = Rule(
    int,
    "a whole number, 2 or more, or a list of (train, test) row numbers",
    lambda value: _whole(2).allows(value) or (isinstance(value, list) and bool(value)),
)
_CHECKED_WITH_THE_DATA = Rule(str, "", lambda value: True)


def _option(default: Any, rule: Rule, group: str, meaning: str) -> Any:
    return field(default=default, metadata={"rule": rule, "group": group, "meaning": meaning})


# fmt: off
@dataclass(frozen=True)
class Options:
    """The settings of one fit. None means that gradfit chooses. Build it with `Options.of`."""

    target: str | None = _option(
        None, _TEXT, "Columns", "Column to predict, or log(column). Default: the last.")
    features: Sequence[str] | None = _option(
        None, _NAMES, "Columns",
        "Column or term, such as log(lot) or area*rooms. Default: all other usable columns.")
    exclude: Sequence[str] = _option((), _NAMES, "Columns", "Column to leave out.")
    categorical: Sequence[str] = _option((), _NAMES, "Columns", "Column to read as categories.")
    degree: int = _option(1, _DEGREE, "Columns", "Highest power of each numeric feature.")
    missing: str = _option(
        "drop", _one_of("drop", "mean", "error"), "Columns",
        "A missing number: drop the row, fill with the mean, or stop with an error.")
    weights: Any = _option(
        None, _CHECKED_WITH_THE_DATA, "Columns",
        "Column with each row's relative precision; 0 leaves the row out.")
    fit_intercept: bool = _option(True, _SWITCH, "Columns", "Fit an intercept.")

    method: str = _option(
        "auto", _one_of("auto", "batch", "momentum", "conjugate", *STOCHASTIC), "Descent",
        "auto, batch, momentum, conjugate, stochastic or minibatch.")
    learning_rate: float | None = _option(
        None, _POSITIVE, "Descent", "Step size on the scaled columns. Default: from the data.")
    momentum: float | None = _option(
        None, _FRACTION, "Descent", "Share of the last step that carries into the next.")
    batch_size: int | None = _option(None, _whole(1), "Descent", "Rows in a mini-batch.")
    schedule: str | None = _option(
        None, _one_of("constant", "inverse", "inverse_sqrt", "exponential"), "Descent",
        "How the rate decays: constant, inverse, inverse_sqrt or exponential.")
    shuffle: bool | None = _option(
        None, _SWITCH, "Descent", "Shuffle the rows before each epoch. Default: yes.")
    random_state: int | None = _option(None, _whole(0), "Descent", "Seed. Default: 0.")
    scaling: str = _option(
        "standard", _one_of("standard", "minmax", "none"), "Descent",
        "standard, minmax or none. It changes the path, never the optimum.")
    initial: Any = _option(
        None, _CHECKED_WITH_THE_DATA, "Descent",
        "Start: one number for every parameter, a whole theta (1,2,3), or random. Default: 0.")

    tol: float | None = _option(
        None, _NOT_NEGATIVE, "Stopping",
        "Stop at this gap; 0 turns the rule off. Default: 1e-10, or 1e-3 for stochastic methods.")
    min_step: float | None = _option(
        None, _POSITIVE, "Stopping", "Stop when no scaled parameter moved by this much.")
    target_cost: float | None = _option(
        None, _NOT_NEGATIVE, "Stopping", "Stop when the cost is at most this.")
    max_iter: int | None = _option(
        None, _whole(1), "Stopping", "Most steps; for stochastic methods, epochs.")

    covariance: str = _option(
        "classical", _one_of("classical", "robust"), "Model",
        "Standard errors: classical or robust (HC1).")
    l1: float | str = _option(0, _PENALTY, "Model", "Lasso penalty, or auto.")
    l2: float | str = _option(0, _PENALTY, "Model", "Ridge penalty, or auto.")
    standardize_penalty: bool = _option(
        True, _SWITCH, "Model", "Penalise the coefficients of standardised columns.")
    positive: bool = _option(False, _SWITCH, "Model", "Keep coefficients non-negative.")
    loss: str = _option(
        "squared", _one_of("squared", "huber"), "Model", "squared, or huber to resist outliers.")
    cv: int | list[tuple[Any, Any]] | None = _option(
        None, _FOLDS, "Model", "Folds for the held-out error.")

    encoding: str | None = _option(
        None, _TEXT, "Reading", "Text encoding, such as gb18030. Default: UTF-8.")
    separator: str | None = _option(None, _TEXT, "Reading", "What stands between cells.")
    decimal: str | None = _option(None, _TEXT, "Reading", "Decimal mark: . or ,")
    header: bool | None = _option(None, _SWITCH, "Reading", "Whether the table has a header.")
    sheet: str | int | None = _option(
        None, _CHECKED_WITH_THE_DATA, "Reading", "Sheet of a workbook.")
    date_format: str | None = _option(None, _TEXT, "Reading", "Such as %d/%m/%Y.")
    scheduler: str | None = _option(
        None, _TEXT, "Reading", "Address of a Dask scheduler whose workers read the files.")
    # fmt: on

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Options":
        """Check each value and their combination. A value of None leaves the default."""
        if not given:
            return _DEFAULTS
        values = {name: checked(name, value) for name, value in given.items()}
        options = cls(**{name: value for name, value in values.items() if value is not None})
        options._refuse_conflicts()
        return options

    @property
    def descent(self) -> str:
        """The method, once the settings that imply one are taken into account."""
        if self.method != "auto":
            return self.method
        if self.batch_size is not None:
            return "minibatch"
        if self.momentum is not None:
            return "momentum"
        return "auto" if self.learning_rate is None else "batch"

    @property
    def tolerance(self) -> float:
        if self.tol is not None:
            return self.tol
        return 1e-3 if self.descent in STOCHASTIC else 1e-10

    @property
    def folds(self) -> int | None:
        if isinstance(self.cv, list):
            return len(self.cv)
        return self.cv or (5 if "auto" in (self.l1, self.l2) else None)

    @property
    def proximal(self) -> bool:
        """Whether the cost has corners, so that the optimum has no closed form."""
        return bool(self.l1) or self.positive

    @property
    def penalised(self) -> bool:
        return self.proximal or bool(self.l2)

    @property
    def seed(self) -> int:
        return self.random_state or 0

    def _refuse_conflicts(self) -> None:
        method = self.descent
        for name, methods in TAKEN_BY.items():
            if getattr(self, name) is not None and method not in methods:
                raise DataError(
                    f"{name} has no effect on method {method}. It applies to "
                    f"{listed(methods)}: choose such a method, or leave {name} unset."
                )
        if self.proximal and method not in ("auto", "batch", "momentum"):
            raise DataError(
                f"l1 and positive need proximal steps, which method {method} does not take. "
                "Use method auto, batch or momentum."
            )
        if self.loss == "huber" and (self.penalised or self.cv or method != "auto"):
            raise DataError(
                "loss huber has a descent of its own, and cannot be combined with l1, l2, "
                "positive, cv, a method or a learning_rate. Leave those unset."
            )
        if self.covariance == "robust" and (self.penalised or self.loss == "huber"):
            raise DataError(
                "covariance has no effect here: a fit with l1, l2, positive or loss huber has "
                "no valid standard errors. Leave covariance unset."
            )
        if not self.standardize_penalty and not (self.l1 or self.l2):
            raise DataError("standardize_penalty has no effect without l1 or l2. Leave it unset.")


DECLARED = {declared.name: declared for declared in fields(Options)}
TAKEN_BY = {
    "learning_rate": ("batch", "momentum", *STOCHASTIC),
    "schedule": ("batch", "momentum", *STOCHASTIC),
    "momentum": ("momentum", *STOCHASTIC),
    "batch_size": ("minibatch",),
    "shuffle": STOCHASTIC,
}
_DEFAULTS = Options()


def checked(name: str, value: Any) -> Any:
    """One option's value in its plain form, if it is one that the option takes."""
    if name not in DECLARED:
        close = difflib.get_close_matches(name, DECLARED, 1)
        hint = f"Did you mean {close[0]}?" if close else f"The options are {', '.join(DECLARED)}."
        raise DataError(f"There is no option {printable(name)}. {hint}")
    if value is None:
        return None
    rule: Rule = DECLARED[name].metadata["rule"]
    if getattr(value, "shape", None) == ():
        value = value.item()  # A NumPy scalar, as a parameter grid makes them.
    if rule is _NAMES:
        value = tuple(value) if hasattr(value, "__iter__") and type(value) is not str else (value,)
    if not rule.allows(value):
        raise DataError(f"{name} must be {rule.wording}, not {printable(repr(value)[:60])}.")
    return value
