"""Settle each category's levels and baseline, from the counts of its spellings."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from gradfit.design.choosing.planning import Plan
from gradfit.design.choosing.unusable import mostly_distinct
from gradfit.design.design import MOST_COMBINATIONS, Design
from gradfit.design.levels import MOST_LEVELS, Level, LevelCounts, LevelIndex
from gradfit.errors import DataError
from gradfit.inputs.names import ambiguous_case, is_short_code
from gradfit.messages import Message, Private

# A spelling with less than this share of the commonest one's rows is taken for a typing error.
_COMMON = 0.1


def with_levels(
    plan: Plan,
    counts: Mapping[str, LevelCounts],
    combinations: Mapping[str, Collection[tuple[str, ...]]],
    n_rows: int,
    notes: list[Message],
) -> Design:
    """The plan's design with its levels. Notes on them are appended to `notes`.

    `combinations` has, for each interaction, the spellings that occur together in a row.
    """
    design, levels = plan.design, dict[str, Sequence[str]]()
    for name, found in counts.items():
        declared = column.levels if (column := design.column_of(name)) else None
        spelt = found.levels(design.match_case, declared)
        n_levels = len(spelt) * found.stride
        if name in plan.optional and n_levels > max(n_rows / 2, 2):
            notes.append(mostly_distinct(name))
            continue
        if n_levels > MOST_LEVELS:
            raise DataError(
                "Column {name:q} has more than {most} levels, which is the limit. Exclude it, or "
                "group its values.",
                name=name,
                most=MOST_LEVELS,
            )
        notes += _on_spellings(name, spelt, design.match_case)
        levels[name] = _baseline_first(plan, name, [level.name for level in spelt])
    gone = counts.keys() - levels.keys()
    design = _keeping(
        replace(design, levels={**design.levels, **levels}),
        [name for name in design.features if gone.isdisjoint(design.variables_of(name))],
    )
    if design.n_combinations > MOST_COMBINATIONS:
        raise DataError(
            "The interactions would have {n} terms, and the limit is {most}. Cross fewer "
            "categories, or group their levels.",
            n=design.n_combinations,
            most=MOST_COMBINATIONS,
        )
    design = replace(design, unseen_combinations=dict(_unseen(design, combinations)))
    design = _without_empty_features(design, notes)
    notes += _on_unseen(design)
    if list(design.numeric) != list(plan.design.numeric):
        # The rows were screened, and will be read, for the numbers that the plan had.
        raise DataError(
            "The feature {name:q} cannot be fitted, as a category in it has only one level or is "
            "mostly distinct. Take it out.",
            name=next(name for name in plan.design.features if name not in design.features),
        )
    if unused := plan.baselines.keys() - design.baselines.keys():
        raise DataError(
            "baseline has no effect on {name:q}: it has one level, or each of its levels gets a "
            "term, as in a model without an intercept. Leave it unset.",
            name=min(unused),
        )
    return design


def _on_spellings(name: str, levels: Sequence[Level], match_case: bool | None) -> Iterator[Message]:
    """Notes on the spellings that became one level, and on levels that look like missing values."""
    merged = []
    for level in levels:
        if len(level.spellings) > 1 and len(cases := level.cases()) > 1:
            spellings = [text for text, _ in cases]
            is_common = cases[1][1] >= max(_COMMON * cases[0][1], 2)
            if match_case is None and is_common and is_short_code(level.key):
                raise ambiguous_case(name, sorted(spellings))
            merged.append(
                Message("{name:q} (also {others:q})", name=level.name, others=spellings[1:])
            )
    if merged and len(levels) > 1:
        yield Message(
            "In {name:q}, spellings that differ only in case are one level: {merged}. Set "
            "match_case (--match-case) to keep them apart.",
            name=name,
            merged=merged,
        )
    if len(levels) > 1 and (blanks := [each.name for each in levels if each.is_blank]):
        yield Message(
            "In {name:q}, kept as a level of its own: {blanks:q}.",
            name=name,
            blanks=[each or Message("the empty cell") for each in blanks],
        )


def _baseline_first(plan: Plan, name: str, levels: list[str]) -> tuple[str, ...]:
    if name in plan.baselines:
        position = LevelIndex(levels, plan.design.match_case).position(plan.baselines[name])
        if position < 0:
            raise DataError(
                "The baseline {level:q} is not a level of {name:q} in the rows that are fitted. "
                "The levels are {levels:q20}.",
                level=plan.baselines[name],
                name=name,
                levels=levels,
            )
        levels.insert(0, levels.pop(position))
    return tuple(levels)


def _unseen(
    design: Design, combinations: Mapping[str, Collection[tuple[str, ...]]]
) -> Iterator[tuple[str, tuple[int, ...]]]:
    for feature in filter(design.interactions.__contains__, combinations):
        categories = [name for name in design.interactions[feature] if name in design.levels]
        numbered, size = np.zeros(len(combinations[feature]), dtype=np.intp), 1
        for name, texts in zip(categories, zip(*combinations[feature], strict=True), strict=True):
            numbered += size * np.array([*map(design.indexes[name].position, texts)])
            size *= len(design.levels[name])
        if len(unseen := np.setdiff1d(np.arange(size), numbered)):
            yield feature, tuple(unseen.tolist())


def _on_unseen(design: Design) -> Iterator[Message]:
    sizes = {name: len(coding.offsets) for name, coding in design.codings.items()}
    if lacking := [
        Message("{n} of {size} in {name:q}", n=len(unseen), size=sizes[name], name=name)
        for name, unseen in design.unseen_combinations.items()
    ]:
        yield Message(
            "Combinations of levels that no row has get no term, and cannot be predicted: "
            "{lacking}.",
            lacking=lacking,
        )


def _without_empty_features(design: Design, notes: list[Message]) -> Design:
    empty = {name for name, coding in design.codings.items() if not coding.n_terms}
    constant = {name for name, levels in design.levels.items() if len(levels) == 1}
    for name in filter(empty.__contains__, design.features):
        if name in constant:
            level = Private(design.levels[name][0], Message("the same value"))
            notes.append(
                Message("Left out {name:q}: every row has {level:q}.", name=name, level=level)
            )
        elif constant.isdisjoint(design.variables_of(name)):
            notes.append(
                Message("Left out {name:q}: in these rows, the other features cover it.", name=name)
            )
    if not empty:
        return design
    return _keeping(design, [name for name in design.features if name not in empty])


def _keeping(design: Design, features: Sequence[str]) -> Design:
    """The design with these features, and only what they use."""
    kept = set(features)
    variables = {name for feature in features for name in design.variables_of(feature)}
    return replace(
        design,
        features=tuple(features),
        columns={name: design.columns[name] for name in design.columns_of(features)},
        interactions={name: each for name, each in design.interactions.items() if name in kept},
        levels={name: each for name, each in design.levels.items() if name in variables},
        unseen_combinations={k: x for k, x in design.unseen_combinations.items() if k in kept},
    )
