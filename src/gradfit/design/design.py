"""What a model learnt about its columns, and the terms that follow from it.

A variable is a number or a category that each row has: a column, or something worked out from
columns. A feature is one variable, or an interaction of several. It has one or more terms, which
are the columns of `X`.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import Floats
from gradfit.backends.extent import Extent
from gradfit.cached import cached_property
from gradfit.design.absorbed import Absorbed
from gradfit.design.coding import Coder, Coding
from gradfit.design.levels import LevelIndex, cell_values
from gradfit.design.powers import Powers
from gradfit.inputs import expressions
from gradfit.tables.chunks import Column

MOST_COMBINATIONS = 1_000_000
"""The limit on combinations of levels, in all of a model's interactions together."""
# With more indicator columns than this, a block is sparse, so that levels cost no memory.
_MOST_DENSE_INDICATORS = 32
NUMBER = Column("number")


@dataclass(frozen=True, eq=False)
class Design:
    """How rows of a table become rows of `X`. Its columns are in the order of `terms`."""

    target: str
    features: Sequence[str]
    intercept: bool
    columns: Mapping[str, Column] = field(default_factory=dict)
    """The columns that the features use. Empty for a matrix, whose features are its columns."""
    layout: Sequence[str] = ()
    """All columns of the training table, to match a file without a header by position."""
    named: bool = False
    """Whether the training columns had names, and so are not matched by position."""
    response: str | None = None
    """The target's column, if it came from the table."""
    log_target: bool = False
    weights: str | None = None
    other_columns: Mapping[str, Column] = field(default_factory=dict)
    """How the columns of the target and the weights are read."""
    interactions: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The variables of each feature that has several."""
    levels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The levels of each variable that is a category, with the baseline first."""
    unseen_combinations: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """By interaction, the combinations that no training row had, as indexes of `Coding.offsets`."""
    match_case: bool | None = None
    powers: Powers | None = None
    fill: Floats | None = None
    """For each of `numeric`, the mean that replaces a missing number."""
    ranges: Mapping[str, Floats] = field(default_factory=dict)
    """The lowest, mean and highest value in training of each of `indirect`, where known."""
    absorbed: Absorbed | None = None

    @property
    def degree(self) -> int:
        return self.powers.degree if self.powers else 1

    @property
    def plain(self) -> bool:
        """Whether `X` is just the numeric features, as they are."""
        return not (self.levels or self.interactions) and self.powers is None and self.fill is None

    @property
    def inputs(self) -> Mapping[str, Column]:
        """The columns that the features need."""
        return self.columns or dict.fromkeys(self.features, NUMBER)

    @property
    def all_inputs(self) -> Mapping[str, Column]:
        """The columns that a prediction needs: `inputs`, and then those that are absorbed."""
        return {**self.inputs, **self.absorbed.columns} if self.absorbed else self.inputs

    @property
    def units(self) -> dict[str, str]:
        """By column, the target's included, the unit that its cells were written with."""
        columns = {**self.columns, **self.other_columns}
        return {name: column.unit for name, column in columns.items() if column.unit}

    @cached_property
    def indirect(self) -> Sequence[str]:
        """The columns of numbers or dates that the features use, but that are not features."""
        features = set(self.features)
        unlisted = (name for name in self.columns if name not in features)
        return [name for name in unlisted if self.columns[name].kind != "text"]

    def with_ranges(self, extent: Extent | None) -> "Design":
        """`extent` is that of `Records.indirect`."""
        if extent is None:
            return self
        found = zip(self.indirect, np.c_[extent.low, extent.mean, extent.high], strict=True)
        return replace(self, ranges={name: row for name, row in found if np.isfinite(row).all()})

    def variables_of(self, feature: str) -> Sequence[str]:
        return self.interactions.get(feature) or (feature,)

    def columns_of(self, features: Iterable[str]) -> list[str]:
        """The inputs that these features are worked out from."""
        terms = self._variables
        variables = (name for feature in features for name in self.variables_of(feature))
        used = (column for name in variables for column in expressions.columns_of(terms[name]))
        return list(dict.fromkeys(used))

    @cached_property
    def _variables(self) -> Mapping[str, expressions.Term]:
        return {**dict(zip(self.numeric, self.formulas, strict=True)), **self.sources}

    @cached_property
    def groups(self) -> Mapping[str, Sequence[str]]:
        """Each feature alone, but terms of one column, such as x and log(x), as one group."""
        by_number: dict[str, list[str]] = {}
        for name in self.features if {*self.features} - {*self.inputs} else ():
            if name not in self.codings and len(columns := self.columns_of([name])) == 1:
                by_number.setdefault(columns[0], []).append(name)
        shared = {
            name: column
            for column, names in by_number.items()
            if len(names) > 1 and self.columns[column].kind != "text"
            for name in names
        }
        groups: dict[str, list[str]] = {}
        for name in self.features:
            groups.setdefault(shared.get(name, name), []).append(name)
        return groups

    @cached_property
    def numeric(self) -> Sequence[str]:
        """The columns of `Records.numbers`: numeric variables, and what categories are made of."""
        if not self.levels and not self.interactions:
            return self.features
        variables = [name for feature in self.features for name in self.variables_of(feature)]
        numeric = [name for name in variables if name not in self.levels]
        used = [name for term in self.sources.values() for name in expressions.columns_of(term)]
        numeric += [name for name in used if self.columns[name].kind != "text"]
        return list(dict.fromkeys(numeric))

    @cached_property
    def only_in_categories(self) -> set[str]:
        """Those of `numeric` that are no variables. A gap in one is a level, and is not filled."""
        variables = (name for feature in self.features for name in self.variables_of(feature))
        return {*self.numeric}.difference(variables)

    @cached_property
    def formulas(self) -> Sequence[expressions.Term]:
        """Each of `numeric`, parsed."""
        return [self._parsed(name) for name in self.numeric] if self.columns else self.features

    @cached_property
    def sources(self) -> Mapping[str, expressions.Term]:
        """What gives each category its level: a column, or the term inside `C(...)`."""
        return {
            name: name if name in self.columns else self._parsed(name[2:-1]) for name in self.levels
        }

    def column_of(self, category: str) -> Column | None:
        """The column whose cells are its levels, unless they are worked out by a term."""
        return self.columns[source] if isinstance(source := self.sources[category], str) else None

    def _parsed(self, text: str) -> expressions.Term:
        term = text if text in self.columns else expressions.parse(text, self.columns)
        if isinstance(term, str):
            return term
        return expressions.typed(term, text, self.columns, self.match_case, in_model=True)

    @property
    def n_combinations(self) -> int:
        """The combinations of levels in all interactions, counted without building any term."""
        return sum(
            math.prod(len(self.levels[name]) for name in variables if name in self.levels)
            for variables in self.interactions.values()
        )

    @cached_property
    def codings(self) -> Mapping[str, Coding]:
        """The coding of each category and interaction. Any other feature is a plain number."""
        if not self.levels and not self.interactions:
            return {}
        coded = [name for name in self.features if name in self.levels or name in self.interactions]
        factors = {
            name: [repr(each) for each in expressions.operands_of(formula, "multiply")]
            for name, formula in zip(self.numeric, self.formulas, strict=True)
            if self.interactions
        }

        def product(feature: str) -> tuple[str, ...]:
            variables = self.variables_of(feature)
            return tuple(sorted(each for name in variables for each in factors.get(name, ())))

        def n_categories(feature: str) -> int:
            return sum(name in self.levels for name in self.variables_of(feature))

        numbers = [product(name) for name in self.features if name in factors]
        coder = Coder(self.levels, [*numbers, ()] if self.intercept else numbers)
        codings = {
            name: coder.code(
                self.variables_of(name), product(name), self.unseen_combinations.get(name, ())
            )
            for name in sorted(coded, key=n_categories)
        }
        return {name: codings[name] for name in coded}

    @cached_property
    def baselines(self) -> dict[str, str]:
        """For each category that has one, the level that its others are compared with."""
        contrasted = {name for coding in self.codings.values() for name in coding.contrasted}
        return {name: levels[0] for name, levels in self.levels.items() if name in contrasted}

    @cached_property
    def terms(self) -> tuple[str, ...]:
        if not self.codings and self.powers is None:
            return tuple(self.features)
        return tuple(name for feature in self.features for name in self._terms_of(feature))

    def _terms_of(self, feature: str) -> Iterator[str]:
        if coding := self.codings.get(feature):
            for cell in coding.cells.tolist():
                level = dict(zip(coding.categories, cell, strict=True))
                yield ":".join(
                    f"{name}[{self.levels[name][level[name]]}]" if name in level else name
                    for name in self.variables_of(feature)
                )
            return
        yield feature
        base = feature if not self.columns or feature in self.columns else f"({feature})"
        yield from (f"{base}^{power}" for power in range(2, self.degree + 1))

    @cached_property
    def spans(self) -> Mapping[str, slice]:
        """Where each feature is in `terms`."""
        codings = self.codings
        sizes = (
            codings[name].n_terms if name in codings else self.degree for name in self.features
        )
        bounds = pairwise(accumulate(sizes, initial=0))
        return {name: slice(*each) for name, each in zip(self.features, bounds, strict=True)}

    @cached_property
    def starts(self) -> Mapping[str, int]:
        return {name: span.start for name, span in self.spans.items()}

    @cached_property
    def numeric_starts(self) -> NDArray[np.intp]:
        """The first term of each of `numeric`, or −1 if it is not a feature by itself."""
        if not self.codings:
            return np.arange(len(self.features)) * self.degree
        return np.array([self.starts.get(name, -1) for name in self.numeric], dtype=np.intp)

    @cached_property
    def indexes(self) -> Mapping[str, LevelIndex]:
        return {name: LevelIndex(each, self.match_case) for name, each in self.levels.items()}

    @cached_property
    def level_values(self) -> Mapping[str, Floats]:
        """The `cell_values` of the levels of each category, and of each absorbed column of text."""
        texts: dict[str, Iterable[str]] = {**self.levels}
        if absorbed := self.absorbed:
            pairs = zip(absorbed.names, absorbed.levels, strict=True)
            texts |= {name: x for name, (x, *more) in pairs if x.dtype == object and not more}
        return {name: cell_values(each) for name, each in texts.items()}

    @property
    def sparse(self) -> bool:
        sizes = (len(coding.offsets) for coding in self.codings.values() if coding.categories)
        return sum(sizes) > _MOST_DENSE_INDICATORS

    @property
    def entries_per_row(self) -> int:
        """How many numbers an encoded row holds."""
        if not self.sparse:
            return len(self.terms)
        return (len(self.features) - len(self.codings)) * self.degree + len(self.codings)

    def expand(self, theta: NDArray[Any]) -> NDArray[Any]:
        """Turn parameters of `X`'s columns into those of ordinary powers, along the first axis.

        The arithmetic is that of `theta`: floats, or exact fractions.
        """
        return self.powers.rebased(theta, self.numeric_starts) if self.powers else theta

    def contract(self, theta: Floats) -> Floats:
        """The inverse of `expand`."""
        if self.powers is None:
            return theta
        return self.powers.rebased(theta, self.numeric_starts, inverse=True)
