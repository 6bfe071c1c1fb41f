"""From the sums by level to the effects on each column, and to the rows less those effects."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import EPSILON, Floats
from gradfit.backends.blocks import Block
from gradfit.backends.kernels import compiling
from gradfit.backends.parts import Parts
from gradfit.design.absorbed import Absorbed, spelt
from gradfit.effects.column_effects import column_effects
from gradfit.effects.effect_leverage import EffectLeverage, is_within_limits, on_limits
from gradfit.effects.fitted import FixedEffects
from gradfit.effects.level_sums import LevelSums
from gradfit.effects.system import ReducedSystem
from gradfit.effects.within import Within, nested_in_clusters
from gradfit.errors import DataError
from gradfit.inference.least_squares import AbsorbedParameters
from gradfit.messages import Message
from gradfit.moments.moments import FullMoments, Moments, full_moments
from gradfit.moments.scan import Scan
from gradfit.options import Options
from gradfit.solvers.driver import Run

# A column that keeps less than this share of its standard deviation is explained by the effects.
_EXPLAINED = 1e-9


@dataclass(frozen=True, eq=False)
class Absorption:
    """Its vectors have an entry for each of [y, x]."""

    absorbed: Absorbed
    moments: Moments
    """Of the rows as they were."""
    within: Within
    level_weights: Sequence[Floats]
    errors: Floats
    """Estimates of the root mean square error in the rows less their effects."""
    run: Run
    n_absorbed: AbsorbedParameters
    sets: Sequence[NDArray[np.int64]] | None
    leverage: EffectLeverage | None
    notes: Sequence[Message]

    @classmethod
    def of(
        cls, by_level: LevelSums, scan: Scan, options: Options, clusters: Sequence[str]
    ) -> tuple["Absorption", Parts[Block], FullMoments]:
        """With the rows less their effects, and their moments. It uses `by_level` up.

        `clusters` has the names of the cluster columns, if they were given by name.
        """
        moments, factors = scan.moments, range(len(by_level.numberings))
        absorbed = replace(by_level.absorbed, levels=[by_level.levels(each) for each in factors])
        notes = list(_notes_on_levels(by_level, absorbed, options.match_case is None))
        level_weights = [sums[:, len(by_level.shift)].copy() for sums in by_level.sums]
        system = ReducedSystem.of(by_level)
        leverage = _leverage(system, level_weights, len(by_level.shift) - 1, options)
        tables, errors, run = column_effects(by_level, system, moments)
        within = Within(
            by_level.absorbed,
            by_level.numberings,
            by_level.shift,
            tables,
            [_factor_of(absorbed, name) for name in clusters],
            leverage=leverage if options.errors == "hc3" else None,
        )
        within, blocks, left = _less_effects(within, by_level.kept, scan)
        columns = range(scan.sample.rows.roles.get("cluster", np.empty((0, 0))).shape[1])
        nested = [
            at
            for at, factor in enumerate(system.order)
            if set(clusters) & set(absorbed.factors[factor])
            or any(nested_in_clusters(blocks, system.sizes[at], factor, x) for x in columns)
        ]
        counts = AbsorbedParameters(system.n_parameters(factors), system.n_parameters(nested))
        notes += _notes_on_links(absorbed, system)
        sets = system.connected_sets()
        found = cls(
            absorbed, moments, within, level_weights, errors, run, counts, sets, leverage, notes
        )
        return found, blocks, left

    @property
    def deviations(self) -> Floats:
        return np.sqrt(self.moments.squares / self.moments.weight)

    @property
    def explained(self) -> NDArray[np.bool_]:
        """The columns that vary, but only as the effects do."""
        cleared = False if self.within.explained is None else self.within.explained
        return np.asarray((self.moments.low != self.moments.high) & cleared)

    @property
    def noise(self) -> Floats:
        """How far the rows less their effects may be from exact, the data's rounding included."""
        size = np.maximum(self.moments.high, -self.moments.low)
        return 10 * self.errors + 100 * EPSILON * self.deviations + EPSILON * size

    def effects(self, coef: Floats, within_r2: float) -> FixedEffects:
        keeps_leverage = is_within_limits(self.absorbed.sizes, len(coef))
        values, variances, on_terms = [], [], []
        for table, weights in zip(self.within.tables, self.level_weights, strict=True):
            table, shares = table[:, : len(coef) + 1], weights / self.moments.weight
            effects = table @ np.r_[1.0, -coef]
            values.append(effects - shares @ effects)
            variances.append(shares @ values[-1] ** 2)
            if keeps_leverage:
                on_terms.append(table[:, 1:] - shares @ table[:, 1:])
        found = FixedEffects(values, np.sqrt(variances), within_r2, self.sets)
        return replace(found, on_terms=on_terms, leverage=self.leverage) if on_terms else found


def _leverage(
    system: ReducedSystem, level_weights: Sequence[Floats], n_terms: int, options: Options
) -> EffectLeverage | None:
    """That of a single factor is one number a level, so HC3 has it at any size."""
    is_needed = options.errors == "hc3"
    if is_within_limits(system.sizes, n_terms) or (is_needed and len(system.sizes) == 1):
        return EffectLeverage.of(system, level_weights)
    if is_needed:
        raise DataError(
            "hc3 needs each row's leverage. {limits} Set covariance to robust, or use cluster.",
            limits=on_limits(),
        )
    return None


def _less_effects(
    within: Within, kept: Sequence[Block] | None, scan: Scan
) -> tuple[Within, Parts[Block], FullMoments]:
    """The rows and their moments, with zeros in the columns of which only rounding is left."""
    moments = scan.moments
    if kept is None:
        blocks = within.of(scan.rows.blocks.map(within.numbered), scan.rows.sparse)
    else:
        blocks = within.of(Parts.of(kept), scan.rows.sparse).kept()
    compiled = compiling.pays(scan.rows.n_cells, loading_anyway=True)
    left = blocks.reduce(partial(full_moments, compiled=compiled), Message("Sweeping"))
    assert left is not None
    mean = np.abs(moments.shift + moments.offset)
    noise = _EXPLAINED * np.sqrt(moments.squares / moments.weight) + 4 * EPSILON * mean
    if not (explained := np.sqrt(left.squares / left.weight) <= noise).any():
        return within, blocks, left
    within = replace(within, explained=explained)
    return within, blocks.map(within.cleared), _cleared(left, ~explained)


def _factor_of(absorbed: Absorbed, column: str) -> int | None:
    return next((at for at, names in enumerate(absorbed.factors) if [*names] == [column]), None)


def _cleared(moments: FullMoments, kept: NDArray[np.bool_]) -> FullMoments:
    vectors = {name: getattr(moments, name) * kept for name in ("shift", "offset", "low", "high")}
    return replace(moments, **vectors, cross=moments.cross * kept * kept[:, None])


def _notes_on_levels(by_level: LevelSums, absorbed: Absorbed, ask: bool) -> Iterator[Message]:
    """`ask` is as for `Spellings.notes`."""
    singles = []
    for factor, name in enumerate(absorbed.names):
        levels = partial(spelt, absorbed.levels[factor])
        yield from by_level.spellings[factor].notes(name, levels, ask)
        if n := int(np.count_nonzero(by_level.counts(factor) == 1)):
            singles.append(Message("{n} in {name:q}", n=n, name=name))
    if singles:
        yield Message(
            "Levels with only one row: {counts}. Such a row is fitted exactly, and tells nothing "
            "of the coefficients. It is kept, and counts among the rows and in R².",
            counts=singles,
        )


def _notes_on_links(absorbed: Absorbed, system: ReducedSystem) -> Iterator[Message]:
    names = [absorbed.names[factor] for factor in system.order]
    everything = range(len(names))
    if determined := [names[at] for at in everything[1:] if not system.n_added(at, everything)]:
        yield Message(
            "Another absorbed factor determines {names:q}, whose effects are therefore zero.",
            names=determined,
        )
    if system.connected_sets() is not None:
        yield Message(
            "The levels of {names:q} fall into {n} sets that no row links. Effects can be compared "
            "only within a set.",
            names=names[:2], n=int(system.components[0, 1].max()) + 1,
        )  # fmt: skip
