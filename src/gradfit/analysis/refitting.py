"""The options with which a model is fitted again, to other data."""

from collections.abc import Mapping
from typing import Any

from gradfit.errors import DataError
from gradfit.results.result import Result
from gradfit.tables import paths_of

_IN_A_FORMULA = ("target", "features", "exclude", "fit_intercept", "absorb")
_OF_FILES = ("encoding", "separator", "header", "sheet")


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
