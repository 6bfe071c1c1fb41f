"""The options with which a model is fitted again, to other data."""

import os
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

from gradfit.errors import DataError
from gradfit.results.result import Result
from gradfit.tables import InapplicableOptionError, paths_of

_IN_A_FORMULA = ("target", "features", "exclude", "fit_intercept", "absorb")
_OF_FILES = ("encoding", "separator", "header", "sheet")
T = TypeVar("T")


def refit_options(result: Result, data: Any, y: Any, changes: Mapping[str, Any]) -> dict[str, Any]:
    if result.settings is None:
        raise DataError(
            "This model was saved without its options, by an older gradfit. Fit it again with them."
        )
    design, replaced = result.design, set(changes)
    replaced.update(_IN_A_FORMULA if changes.get("formula") else ())
    replaced.update(() if paths_of(data) else _OF_FILES)
    options = {name: value for name, value in result.settings.items() if name not in replaced}
    if arrays := [name for name, value in options.items() if value is None]:
        raise DataError(
            "The model was fitted with an array for {names}, which it does not keep. Give the same "
            "for the new rows, or None.",
            names=arrays,
        )
    options |= changes
    # The target was the last column, which in the new table may be another.
    if y is None and design.named and design.response and not options.get("formula"):
        options.setdefault("target", design.target)
    return options


def with_those_that_apply(
    options: Mapping[str, Any], given: Collection[str], data: Any, run: Callable[..., T]
) -> T:
    """`run(**options)`, less any saved option that the data refuses, as a workbook does `encoding`.

    Those that the user has just `given` stay. So do all for a pipe, which can be opened only once.
    """
    try:
        return run(**options)
    except InapplicableOptionError as error:
        is_saved = error.option in options and error.option not in given
        if not is_saved or not all(os.path.isfile(os.path.expanduser(x)) for x in paths_of(data)):
            raise
        options = {name: value for name, value in options.items() if name != error.option}
    return with_those_that_apply(options, given, data, run)
