"""Every option of a fit, declared once. The flags, the signatures and their docs follow it."""

import difflib
import inspect
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, ParamSpec, Protocol, TypeVar, cast, get_args

from gradfit import option_rules as rules
from gradfit.errors import DataError
from gradfit.messages import Message

MOST_DEGREE = 20
STOCHASTIC = ("stochastic", "minibatch")

Missing = Literal["drop", "mean", "error"]
MethodName = Literal["auto", "batch", "momentum", "conjugate", "stochastic", "minibatch"]
Schedule = Literal["constant", "inverse", "inverse_sqrt", "exponential"]
ScalingName = Literal["standard", "minmax", "none"]
Covariance = Literal["classical", "robust", "hc3", "hac"]
LossName = Literal["squared", "huber", "quantile"]
Totals = Literal["drop", "keep"]
Language = Literal["en", "zh"]
Names = str | Sequence[str]


def _option(default: Any, rule: Any, group: str, meaning: Message) -> Any:
    """`rule` is a `Rule`, or a Literal type whose values are the choices."""
    rule = rule if isinstance(rule, rules.Rule) else rules.one_of(*get_args(rule))
    return field(default=default, metadata={"rule": rule, "group": group, "meaning": meaning})


# fmt: off
@dataclass(frozen=True, kw_only=True)
class Options:
    """The settings of one fit. None means that gradfit chooses. Build it with `Options.of`."""

    formula: str | None = _option(None, rules.TEXT, "Columns", Message(
        "The whole model, as in R: price ~ area * district + log(lot)."))
    target: str | None = _option(None, rules.TEXT, "Columns", Message(
        "Column to predict, or log(column). Default: the last."))
    features: Names | None = _option(None, rules.NAMES, "Columns", Message(
        "Column or term, such as log(lot) or area*rooms. Default: all other usable columns."))
    exclude: Names = _option((), rules.NAMES, "Columns", Message("Column to leave out."))
    categorical: Names = _option((), rules.NAMES, "Columns", Message(
        "Column to read as categories."))
    baseline: Mapping[str, Any] | None = _option(None, rules.PAIRS, "Columns", Message(
        "A category, and the level that its others are compared with. Default: the first."))
    match_case: bool | None = _option(None, rules.SWITCH, "Columns", Message(
        "Whether Aa and aa are different levels. Default: no, but short codes raise an error."))
    absorb: Names = _option((), rules.NAMES, "Columns", Message(
        "Category whose effects are fitted but not listed, such as worker or firm:year."))
    degree: int = _option(1, rules.whole(1, MOST_DEGREE), "Columns", Message(
        "Highest power of each numeric feature."))
    fit_intercept: bool = _option(True, rules.SWITCH, "Columns", Message("Fit an intercept."))

    where: str | None = _option(None, rules.TEXT, "Rows", Message(
        'Keep the rows for which this holds, such as: year < 2010 and district != "north".'))
    missing: Missing = _option("drop", Missing, "Rows", Message(
        "A missing number: drop the row, fill with the mean, or stop with an error."))
    totals: Totals = _option("drop", Totals, "Rows", Message(
        "Rows that summarise others, such as totals and means: drop or keep."))
    weights: Any = _option(None, rules.CHECKED_WITH_THE_DATA, "Rows", Message(
        "Column with each row's relative precision; 0 leaves the row out."))

    method: MethodName = _option("auto", MethodName, "Descent", Message(
        "auto, batch, momentum, conjugate, stochastic or minibatch."))
    learning_rate: float | None = _option(None, rules.POSITIVE, "Descent", Message(
        "Step size on the scaled columns. Default: from the data."))
    momentum: float | None = _option(None, rules.FRACTION, "Descent", Message(
        "Share of the last step that carries into the next."))
    batch_size: int | None = _option(None, rules.whole(1), "Descent", Message(
        "Rows in a mini-batch."))
    schedule: Schedule | None = _option(None, Schedule, "Descent", Message(
        "How the rate decays: constant, inverse, inverse_sqrt or exponential."))
    shuffle: bool | None = _option(None, rules.SWITCH, "Descent", Message(
        "Shuffle the rows before each epoch. Default: yes."))
    random_state: int | None = _option(None, rules.whole(0), "Descent", Message(
        "Seed. Default: 0."))
    scaling: ScalingName = _option("standard", ScalingName, "Descent", Message(
        "standard, minmax or none. It changes the path, never the optimum."))
    initial: Any = _option(None, rules.CHECKED_WITH_THE_DATA, "Descent", Message(
        "Start: one number for every parameter, a whole theta (1,2,3), or random. Default: 0."))

    tol: float | None = _option(None, rules.NOT_NEGATIVE, "Stopping", Message(
        "Stop at this gap; 0 turns the rule off. Default: 1e-10 or less; 1e-3 for stochastic or "
        "subgradient steps."))
    min_step: float | None = _option(None, rules.POSITIVE, "Stopping", Message(
        "Stop when no scaled parameter moved by this much."))
    target_cost: float | None = _option(None, rules.NOT_NEGATIVE, "Stopping", Message(
        "Stop when the cost is at most this."))
    max_iter: int | None = _option(None, rules.whole(1), "Stopping", Message(
        "Most steps; for stochastic methods, epochs."))

    covariance: Covariance = _option("classical", Covariance, "Model", Message(
        "Standard errors: classical, robust (HC1), hc3, or hac (Newey-West, in row order)."))
    lags: int | None = _option(None, rules.whole(0), "Model", Message(
        "Lags of the hac covariance. Default: from the number of rows."))
    cluster: Any = _option(None, rules.NAMES_OR_ARRAY, "Model", Message(
        "Column whose groups have correlated errors, for clustered standard errors. At most two."))
    l1: float | Literal["auto"] = _option(0, rules.PENALTY, "Model", Message(
        "Lasso penalty, or auto."))
    l2: float | Literal["auto"] = _option(0, rules.PENALTY, "Model", Message(
        "Ridge penalty, or auto."))
    standardize_penalty: bool = _option(True, rules.SWITCH, "Model", Message(
        "Penalise the coefficients of standardised columns."))
    positive: bool = _option(False, rules.SWITCH, "Model", Message(
        "Keep coefficients non-negative."))
    loss: LossName = _option("squared", LossName, "Model", Message(
        "squared; huber, to resist outliers; or quantile, for a median or another quantile."))
    quantile: float | None = _option(None, rules.PROBABILITY, "Model", Message(
        "With loss quantile, the share of the targets that lie below the fit. Default: 0.5."))
    cv: int | list[tuple[Any, Any]] | None = _option(None, rules.FOLDS, "Model", Message(
        "Folds for the held-out error."))

    encoding: str | None = _option(None, rules.TEXT, "Reading", Message(
        "Text encoding, such as gb18030. Default: UTF-8."))
    separator: str | None = _option(None, rules.TEXT, "Reading", Message(
        "What stands between cells."))
    decimal: str | None = _option(None, rules.TEXT, "Reading", Message("Decimal mark: . or ,"))
    header: bool | None = _option(None, rules.SWITCH, "Reading", Message(
        "Whether the table has a header."))
    sheet: str | int | None = _option(None, rules.CHECKED_WITH_THE_DATA, "Reading", Message(
        "Sheet of a workbook."))
    date_format: str | None = _option(None, rules.TEXT, "Reading", Message("Such as %d/%m/%Y."))
    na_values: str | float | Sequence[str | float] = _option((), rules.CELLS, "Reading", Message(
        "A further cell that means missing, such as -200."))
    skip_bad_rows: bool = _option(False, rules.SWITCH, "Reading", Message(
        "Leave out ragged rows, and rows with a cell that cannot be read."))
    transpose: bool = _option(False, rules.SWITCH, "Reading", Message(
        "The variables are in rows, named by the first column."))
    scheduler: str | None = _option(None, rules.TEXT, "Reading", Message(
        "Address of a Dask scheduler whose workers read the files."))

    language: Language | None = _option(None, Language, "Other", Message(
        "en for English, or zh for Chinese. Default: GRADFIT_LANGUAGE; for a command, then the "
        "locale."))
    # fmt: on

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Options":
        """Check each value and their combination. A value of None leaves the default.

        Afterwards, every option that takes names or cells holds a tuple of strings.
        """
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
    def errors(self) -> str:
        """The covariance, which is `cluster` if there are clusters."""
        return self.covariance if self.cluster is None else "cluster"

    @property
    def tolerance(self) -> float:
        if self.tol is not None:
            return self.tol
        by_subgradients = self.loss == "quantile" and self.descent != "auto"
        return 1e-3 if self.descent in STOCHASTIC or by_subgradients else 1e-10

    @property
    def folds(self) -> int | None:
        if isinstance(self.cv, list):
            return len(self.cv)
        return self.cv or (5 if "auto" in (self.l1, self.l2) else None)

    @property
    def proximal(self) -> bool:
        """Whether the cost is not differentiable, so that the optimum has no closed form."""
        return bool(self.l1) or self.positive

    @property
    def penalised(self) -> bool:
        return self.proximal or bool(self.l2)

    @property
    def seed(self) -> int:
        return self.random_state or 0

    def settings(self) -> dict[str, Any]:
        """Those that were set, as plain data to fit other rows with. An array holds None."""
        given = {k: v for k, v in vars(self).items() if v is not DECLARED[k].default}
        given.pop("scheduler", None)  # An address is private, and no part of the model.
        given.pop("language", None)  # The model keeps it apart, since it can be changed.
        return {name: _as_setting(name, value) for name, value in given.items()}

    def _refuse_conflicts(self) -> None:
        method = self.descent
        for name, methods in TAKEN_BY.items():
            if getattr(self, name) is not None and method not in methods:
                raise DataError(
                    "{name} has no effect on method {method}. It applies to {methods}: choose such "
                    "a method, or leave {name} unset.",
                    name=name, method=method, methods=methods,
                )  # fmt: skip
        if self.proximal and method not in ("auto", "batch", "momentum"):
            raise DataError(
                "l1 and positive need proximal steps, which method {method} does not take. "
                "Use method auto, batch or momentum.",
                method=method,
            )
        if self.loss == "quantile" and method == "conjugate":
            raise DataError(
                "Method conjugate takes its directions from the curvature, and the pinball loss "
                "has none. Use method auto, batch, momentum, stochastic or minibatch."
            )
        if self.quantile is not None and self.loss != "quantile":
            raise DataError("quantile has no effect without loss quantile. Give that too.")
        if self.errors != "classical" and self.penalised:
            raise DataError(
                "covariance and cluster have no effect here: only a fit without l1, l2 or positive "
                "has valid standard errors. Leave them unset."
            )
        if self.errors == "hc3" and self.loss != "squared":
            raise DataError(
                "covariance hc3 rests on the leverages of least squares, which do not hold for "
                "loss {loss}. Leave it unset: that loss has sandwich standard errors.",
                loss=self.loss,
            )
        if self.cluster is not None and self.covariance not in ("classical", "robust"):
            raise DataError(
                "cluster and covariance {covariance} each choose the standard errors. Give one.",
                covariance=self.covariance,
            )
        if self.lags is not None and self.errors != "hac":
            raise DataError("lags has no effect without covariance hac. Give that too.")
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


def _as_setting(name: str, value: Any) -> Any:
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {k: v if isinstance(v, int | float) else str(v) for k, v in value.items()}
    if name == "initial":
        return [float(each) for each in value]
    is_names = isinstance(value, tuple) and all(isinstance(each, str) for each in value)
    return list(value) if is_names and (name != "cluster" or len(value) <= 2) else None


def checked(name: str, value: Any) -> Any:
    """One option's value in its plain form, if it is one that the option takes."""
    if name not in DECLARED:
        if close := difflib.get_close_matches(name, DECLARED, 1):
            raise DataError(
                "There is no option {name}. Did you mean {close}?", name=name, close=close
            )
        raise DataError(
            "There is no option {name}. The options are {known:99}.", name=name, known=[*DECLARED]
        )
    return None if value is None else DECLARED[name].metadata["rule"].checked(name, value)


P = ParamSpec("P")
R = TypeVar("R", covariant=True)


class TakesOptions(Protocol[P, R]):
    def __call__(self, data: Any, y: Any = None, *args: P.args, **kwargs: P.kwargs) -> R: ...


def takes(declaration: Callable[P, Options]) -> Callable[[Callable[..., R]], TakesOptions[P, R]]:
    """Spell out a function's `**options`: for type checkers, for completion and in its docs."""

    def spelt_out(function: Any) -> TakesOptions[P, R]:
        own, declared = inspect.signature(function), inspect.signature(declaration)
        *leading, _ = own.parameters.values()
        function.__signature__ = own.replace(parameters=[*leading, *declared.parameters.values()])
        lines = [f"{name}: {each.metadata['meaning']}" for name, each in DECLARED.items()]
        listing = textwrap.indent("\n".join(lines), "    ")
        function.__doc__ = f"{inspect.getdoc(function)}\n\nOptions:\n{listing}"
        return cast(TakesOptions[P, R], function)

    return spelt_out
