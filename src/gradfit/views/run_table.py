"""Several runs on one problem: a label for each, and a table of them all."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from gradfit.grid import Grid
from gradfit.messages import Message
from gradfit.results.result import Result
from gradfit.table import Table
from gradfit.views.descent_words import seconds
from gradfit.views.labels import NumberStyle
from gradfit.wording import number

Runs = Sequence[tuple[Mapping[str, Any], Result]]
"""Each run's distinguishing options, and its result."""


def settings_label(settings: Mapping[str, Any]) -> Message:
    """Such as `batch, rate 0.1, up to 200 steps`."""
    return Message("{all:clauses}", all=[_setting(*each) for each in settings.items()])


def _setting(name: str, value: Any) -> str:
    match name:
        case "scaling":
            return Message("scaling {scaling}", scaling=value)
        case "learning_rate":
            return Message("rate {rate:g}", rate=value)
        case "momentum":
            return Message("momentum {momentum:g}", momentum=value)
        case "batch_size":
            return Message("batch size {n}", n=value)
        case "max_iter":
            return Message("up to {n:# step|# steps}", n=value)
    return str(value)


def table(runs: Runs) -> Table:
    columns: dict[str, list[Any]] = {"method": [result.method for _, result in runs]}
    for name in ("scaling", "learning_rate", "momentum", "batch_size"):
        if name == "learning_rate" or any(name in varied for varied, _ in runs):
            columns[name] = [_used(name, *run) for run in runs]
    for name in ("outcome", "n_iter", "seconds", "cost", "gap"):
        columns[name] = [getattr(result, name) for _, result in runs]
    return Table(columns)


def _used(name: str, varied: Mapping[str, Any], result: Result) -> Any:
    """NaN for a setting that the run's method does not have."""
    value = varied.get(name, getattr(result, name, None))
    return math.nan if value is None else value


def setting_names() -> dict[str, Message]:
    """The options that may differ between runs, in the order in which a reader chooses them."""
    return {
        "method": Message("method"),
        "scaling": Message("scaling"),
        "momentum": Message("momentum"),
        "batch_size": Message("batch size"),
        "max_iter": Message("step limit"),
        "learning_rate": Message("rate"),
    }


def grid(
    table: Table, safe_rates: Sequence[float | None] = (), style: NumberStyle = number
) -> Grid:
    names = setting_names()
    columns: dict[str, tuple[Message, Any]] = {
        "method": (names["method"], str),
        "scaling": (names["scaling"], str),
        "learning_rate": (names["learning_rate"], "{:.4g}".format),
        "momentum": (names["momentum"], "{:.4g}".format),
        "batch_size": (names["batch_size"], "{:,.0f}".format),
        "outcome": (Message("outcome"), str),
        "n_iter": (Message("steps"), "{:,}".format),
        "seconds": (Message("time"), seconds),
        "cost": (Message("cost"), lambda cost: style(cost, 6)),
        "gap": (Message("gap"), "{:.2g}".format),
    }
    cells = {
        name: ["" if value != value else columns[name][1](value) for value in table[name]]
        for name in table
    }
    outcomes = {
        "converged": Message("converged"),
        "diverged": Message("diverged"),
        "stalled": Message("stalled"),
    }  # The others are the names of options.
    cells["outcome"] = [outcomes.get(outcome, outcome) for outcome in cells["outcome"]]
    for row, rate in enumerate(safe_rates):
        if rate is not None:
            cells["outcome"][row] = Message("diverged ({rate:g} works)", rate=rate)
    left = [at for at, name in enumerate(table) if columns[name][1] is str]
    return Grid([columns[name][0] for name in table], list(zip(*cells.values(), strict=True)), left)
