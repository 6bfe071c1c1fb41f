"""From the sums by level to the effects on each column, and to the rows less those effects."""

from collections.abc import Iterator, Mapping, Sequence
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
from gradfit.effects.fitted import FixedEffects
from gradfit.effects.level_sums import LevelSums
from gradfit.effects.system import ReducedSystem
from gradfit.effects.within import Within, nested_in_clusters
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
        n_single = [int(np.count_nonzero(by_level.counts(each) == 1)) for each in factors]
        notes, ask = list[Message](), options.match_case is None
        for name, levels, each in zip(
            absorbed.names, absorbed.levels, by_level.spellings, strict=True
        ):
            notes += each.notes(name, partial(spelt, levels), ask)
        level_weights = [sums[:, len(by_level.shift)].copy() for sums in by_level.sums]
        system = ReducedSystem.of(by_level)
        tables, errors, run = column_effects(by_level, system, moments)

        cluster_factors = [_factor_of(absorbed, name) for name in clusters]
        within = Within(
            by_level.absorbed, by_level.numberings, by_level.shift, tables, cluster_factors
        )
        if options.errors == "hc3":
            within = replace(within, leverages=1 / level_weights[0] - 1 / moments.weight)
        if by_level.kept is None:
            blocks = within.of(scan.rows.blocks.map(within.numbered), scan.rows.sparse)
        else:
            blocks = within.of(Parts.of(by_level.kept), scan.rows.sparse).kept()
        compiled = compiling.pays(scan.rows.n_cells, loading_anyway=True)
        left = blocks.reduce(partial(full_moments, compiled=compiled), Message("Sweeping"))
        assert left is not None
        mean = np.abs(moments.shift + moments.offset)
        noise = _EXPLAINED * np.sqrt(moments.squares / moments.weight) + 4 * EPSILON * mean
        if (explained := np.sqrt(left.squares / left.weight) <= noise).any():
            within = replace(within, explained=explained)
            blocks, left = blocks.map(within.cleared), _cleared(left, ~explained)

        columns = range(scan.sample.rows.roles.get("cluster", np.empty((0, 0))).shape[1])
        nested = [
            at
            for at, factor in enumerate(system.order)
            if set(clusters) & set(absorbed.factors[factor])
            or any(nested_in_clusters(blocks, system.sizes[at], factor, x) for x in columns)
        ]
        n_absorbed = AbsorbedParameters(system.n_parameters(factors), system.n_parameters(nested))
        notes += _notes(absorbed, system, n_single)
        sets = system.connected_sets()
        found = cls(absorbed, moments, within, level_weights, errors, run, n_absorbed, sets, notes)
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
        values, variances = [], []
        for table, weights in zip(self.within.tables, self.level_weights, strict=True):
            effects = table[:, : len(coef) + 1] @ np.r_[1.0, -coef]
            values.append(effects - weights @ effects / self.moments.weight)
            variances.append(weights @ values[-1] ** 2 / self.moments.weight)
        return FixedEffects(values, np.sqrt(variances), within_r2, self.sets)


def _factor_of(absorbed: Absorbed, column: str) -> int | None:
    return next((at for at, names in enumerate(absorbed.factors) if [*names] == [column]), None)


def _cleared(moments: FullMoments, kept: NDArray[np.bool_]) -> FullMoments:
    vectors: Mapping[str, Floats] = {
        name: np.where(kept, getattr(moments, name), 0.0)
        for name in ("shift", "offset", "low", "high")
    }
    return FullMoments(
        **{**vars(moments), **vectors, "cross": moments.cross * kept * kept[:, None]}
    )


def _notes(absorbed: Absorbed, system: ReducedSystem, n_single: Sequence[int]) -> Iterator[Message]:
    names = [absorbed.names[factor] for factor in system.order]
    if any(n_single):
        pairs = zip(absorbed.names, n_single, strict=True)
        yield Message(
            "Levels with only one row: {counts}. Such a row is fitted exactly, and tells nothing "
            "of the coefficients. It is kept, and counts among the rows and in R².",
            counts=[Message("{n} in {name:q}", n=n, name=name) for name, n in pairs if n],
        )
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
