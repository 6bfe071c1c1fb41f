"""The rows that sway a fit the most, and checks on its residuals."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfit.analysis.influence import Influence, Reference
from gradfit.analysis.residual_checks import checks_of
from gradfit.analysis.residual_sums import Residuals, ResidualSums
from gradfit.analysis.summing import summed
from gradfit.backends.arrays import Floats, to_host
from gradfit.backends.blocks import Block
from gradfit.design.training import Training
from gradfit.errors import DataError
from gradfit.inputs.records import Records
from gradfit.language import Worded, in_own_language
from gradfit.messages import Message
from gradfit.results.drawn_rows import open_as_fitted
from gradfit.results.fitted_values import optimum_values, require_leverage, stopped_short
from gradfit.results.prediction import warn_of
from gradfit.results.result import Result
from gradfit.table import Table
from gradfit.tables import Reading
from gradfit.tables.chunks import texts_at
from gradfit.wording import encodable, paragraph

_MOST_TERMS = 8000
_MOST_LOCATED = 100  # Finding a line's number reads the file up to it.


@dataclass(frozen=True, repr=False)
class Diagnosis(Worded):
    """With a log target, `actual` and `fitted` are in the original units, and the rest in logs."""

    rows: Table
    """By Cook's distance: `row`, `actual`, `fitted`, `studentized`, `leverage` and `cooks`. After
    `row` come its `place` in a file, and an identifying column, if there are such."""
    checks: Table
    """`check`, `statistic`, `p`, and `advice`, which is empty unless the check failed."""
    n_rows: int
    notes: tuple[Message, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        tables = {"rows": self.rows.to_dict(), "checks": self.checks.to_dict()}
        return {"n_rows": self.n_rows, **tables, "notes": list(self.notes)}

    @in_own_language
    def __repr__(self) -> str:
        checks = self.checks
        advice = [
            Message("{check}: {advice}", check=name, advice=text)
            for name, text in zip(checks["check"], checks["advice"], strict=True)
            if text
        ]
        remarks = [paragraph(each, "- ") for each in (*advice, *self.notes)]
        parts = [
            encodable(Message("The most influential of {n:# row|# rows}", n=self.n_rows)),
            self.rows.text(all=True),
            Table({name: checks[name] for name in ("check", "statistic", "p")}).text(),
            encodable("\n".join(remarks)),
        ]
        return "\n\n".join(filter(None, parts))


def diagnose(
    result: Result, data: Any, y: Any, reading: Reading, top: int = 10, weights: Any = None
) -> Diagnosis:
    """Two passes: one for the checks, and one for the rows. Rows are chosen as the fit's were."""
    if isinstance(top, bool) or not isinstance(top, int | np.integer) or top < 0:
        raise DataError("top must be a whole number, 0 or more, not {top:q}.", top=repr(top))
    rows = _opened(result, data, y, reading, weights)
    residuals = _residuals_of(result)
    sums, notes = summed(rows, partial(_sums, residuals))
    warn_of(notes)
    reference = Reference.of(residuals, sums, _are_training_rows(result, residuals, sums))
    worst, _ = summed(rows, partial(_worst_of_part, result, reference, top, rows.identifier))
    figures = dict(worst.columns)
    leading: dict[str, Any] = {"row": figures.pop("row")}
    if rows.paths:
        # The folder is needed only to tell several files apart.
        places = [locate() if rows.paths[1:] else locate().shared() for locate in worst.places]
        leading["place"] = places + [None] * (len(leading["row"]) - len(places))
    if rows.identifier is not None:
        is_taken = rows.identifier in (*leading, *figures)
        leading[rows.identifier + "_" * is_taken] = figures.pop("")
    checks = checks_of(result, sums, in_order=True, exact=reference.is_exact())
    notes += _notes(result, reference)
    return Diagnosis(Table(leading | figures), checks, sums.n_rows, tuple(notes))


def diagnose_block(
    result: Result, block: Block, top: int = 10, in_order: bool = False, is_training: bool = True
) -> Diagnosis:
    """As `diagnose`, on rows in memory, which may be a sample. `row` counts within the block.

    `is_training` says that the model was fitted to these rows, among others.
    """
    residuals = _residuals_of(result)
    sums = residuals.sums(block)
    reference = Reference.of(residuals, sums, is_training)
    checks = checks_of(result, sums, in_order=in_order, exact=reference.is_exact())
    notes = _notes(result, reference)
    rows = Table(_worst(result, reference, top, block)[1])
    return Diagnosis(rows, checks, len(block), tuple(notes))


def influence(result: Result, block: Block, is_training: bool = True) -> Influence:
    """Of every row of a block in memory, as in `diagnose_block`."""
    residuals = _residuals_of(result)
    sums = residuals.sums(block) if residuals.bread is None else None
    return Reference.of(residuals, sums, is_training).influence(block)


def _opened(result: Result, data: Any, y: Any, reading: Reading, weights: Any) -> Training:
    open_rows = partial(open_as_fitted, result, data, y, reading, weights=weights, identify=True)
    settings = result.settings or {}
    for names in ("where", "cluster"), ("where",), ("cluster",):
        if all(map(settings.get, names)):
            with suppress(DataError):  # New rows need not have the columns that these name.
                return open_rows(**{name: settings[name] for name in names})
    return open_rows()


def _residuals_of(result: Result) -> Residuals:
    require_leverage(result)
    residuals = Residuals.of(result)
    if (n_terms := len(residuals.shift)) > _MOST_TERMS:
        raise DataError(
            "A diagnosis needs the products of every pair of terms, so it takes at most {most} "
            "terms, and this model uses {n_terms}. Use score instead.",
            most=_MOST_TERMS,
            n_terms=n_terms,
        )
    return residuals


def _sums(residuals: Residuals, _: Records, block: Block) -> ResidualSums:
    return residuals.sums(block)


def _are_training_rows(result: Result, residuals: Residuals, sums: ResidualSums) -> bool:
    """They are taken to be, if they are as many and have the same residual variance."""
    if sums.n_rows != result.n_rows or (inference := result.inference) is None:
        return sums.n_rows == result.n_rows
    variance = sums.squares * sums.n_rows / sums.weight / (sums.n_rows - inference.n_parameters)
    rounding = 1e-12 * (abs(residuals.fitted_origin) + residuals.fitted_unit)
    found = math.sqrt(variance) * residuals.unit
    return math.isclose(found, inference.sigma, rel_tol=1e-6, abs_tol=rounding)


def _notes(result: Result, reference: Reference) -> list[Message]:
    if reference.is_exact():
        return [Message("The model fits exactly, so there are no errors to diagnose.")]
    notes = []
    if not reference.least_squares:
        notes.append(
            Message(
                "The residuals are the model's own, but leverage is measured among these rows, as "
                "for least squares on them. Take the figures as a guide, and not as tests."
            )
        )
    elif not reference.includes_rows:
        notes.append(
            Message(
                "These rows, or their weights, are not those of the fit. Each row's figures are "
                "those that it would have if it alone were added to the fit."
            )
        )
    if result.fixed_effects:
        notes.append(
            Message(
                "With absorbed effects there is no RESET check, and Breusch-Pagan's does not "
                "compare one level's errors with another's. The plot of residuals shows both."
            )
        )
    if result.inference is not None and stopped_short(result):
        notes.append(Message("The descent stopped short. These figures are the optimum's."))
    return notes


@dataclass(frozen=True)
class _Worst:
    """The rows with the largest Cook's distances so far. It adds with `+`."""

    top: int
    columns: dict[str, NDArray[Any]]
    """The identifier's name here is the empty string, which no figure has."""
    places: list[Callable[[], Message]]
    """Each finds a row in its file. Only the first rows have one."""

    def __add__(self, later: "_Worst") -> "_Worst":
        both = {
            name: np.concatenate([each, later.columns[name]]) for name, each in self.columns.items()
        }
        chosen = _largest(both["cooks"], self.top)
        places = dict([*enumerate(self.places), *enumerate(later.places, len(self.columns["row"]))])
        kept = {name: each[chosen] for name, each in both.items()}
        return _Worst(self.top, kept, [places[at] for at in chosen[:_MOST_LOCATED]])


def _largest(values: Floats, count: int) -> NDArray[np.intp]:
    """Their positions, the largest first. The earlier wins a tie, and NaN comes last."""
    keys = np.where(np.isnan(values), np.inf, -values)
    last = min(count, len(keys) - 1)
    near = np.flatnonzero(keys <= np.partition(keys, last)[last]) if len(keys) else np.arange(0)
    return near[np.argsort(keys[near], kind="stable")[:count]]


def _worst(
    result: Result, reference: Reference, top: int, block: Block
) -> tuple[NDArray[np.intp], dict[str, NDArray[Any]]]:
    """The rows' positions in the block, and their figures."""
    found = reference.influence(block)
    chosen = _largest(found.cooks, top)
    rows = block.take(chosen)
    actual, fitted = to_host(rows.y), to_host(optimum_values(result, rows))
    if result.design.log_target:
        # Fourteen digits undo the rounding in exp(log(y)), and give the user's own number back.
        actual, fitted = np.array([float(f"{y:.14g}") for y in np.exp(actual)]), np.exp(fitted)
    return chosen, {
        "row": to_host(rows.roles["row"])[:, 0] if "row" in rows.roles else chosen + 1,
        "actual": actual,
        "fitted": fitted,
        "studentized": found.studentized[chosen],
        "leverage": found.leverage[chosen],
        "cooks": found.cooks[chosen],
    }


def _worst_of_part(
    result: Result,
    reference: Reference,
    top: int,
    identifier: str | None,
    records: Records,
    block: Block,
) -> _Worst:
    chosen, columns = _worst(result, reference, top, block)
    if identifier is not None:
        labels = records.labels[identifier]
        columns[""] = np.array(texts_at(labels.levels, labels.codes[chosen]), dtype=object)
    located = chosen[:_MOST_LOCATED].tolist()
    return _Worst(top, columns, [partial(records.locate, at) for at in located])
