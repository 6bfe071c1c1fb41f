"""The runs of a report that was given no list: each method and scaling, from slow to diverging."""

from collections.abc import Iterator, Mapping
from typing import Any, get_args

from gradfit.comparison import combinations
from gradfit.comparison.runs import ComparedRun
from gradfit.fitting.problem import Problem
from gradfit.options import STOCHASTIC, TAKEN_BY, Options, ScalingName

_STEPS, _EPOCHS = 500, 30
_TOLERANCE = 1e-4
"""Far less than a pixel, so that no run is played for long after it has stopped moving."""
_MOST_STOCHASTIC_CELLS = 100_000
"""An epoch reads every row, and the grid takes several hundred."""
_SLOW_SHARES = (0.01, 0.1, 0.4)
_GROWTH, _MOST_GROWTHS = 1.5, 16
_VARIED = ("scaling", "learning_rate")


def runs(options: Mapping[str, Any], problem: Problem) -> Iterator[ComparedRun]:
    """The user's own settings stay as they are."""
    each = combinations.of(options)
    small = problem.moments.n_rows * len(problem.design.terms) <= _MOST_STOCHASTIC_CELLS
    if len(each) > 1 and small and _takes_epochs(problem, each[0]):
        each.insert(2, each[0] | {"method": "stochastic"})
    for given in each:
        descent = Options.of(given).descent
        limits: dict[str, Any] = {"max_iter": _EPOCHS if descent in STOCHASTIC else _STEPS}
        limits |= {} if descent in STOCHASTIC else {"tol": _TOLERANCE}
        for scaling in [given["scaling"]] if "scaling" in given else get_args(ScalingName):
            settings = limits | given | {"scaling": scaling}
            if descent in TAKEN_BY["learning_rate"] and "learning_rate" not in given:
                yield from _over_rates(problem, settings)
            else:
                yield ComparedRun.of(problem, settings, _VARIED)


def _takes_epochs(problem: Problem, given: Mapping[str, Any]) -> bool:
    return not Options.of(given).proximal and not problem.rows.blocks.remote


def _over_rates(problem: Problem, given: Mapping[str, Any]) -> Iterator[ComparedRun]:
    """Some rates up to the one that gradfit chooses, and the two either side of divergence."""

    def at(rate: float) -> ComparedRun:
        return ComparedRun.of(problem, {**given, "learning_rate": float(f"{rate:.2g}")}, _VARIED)

    chosen = ComparedRun.of(problem, {**given, "max_iter": 1}, ()).result.learning_rate or 1.0
    yield from (at(chosen * share) for share in _SLOW_SHARES)
    # Rounding to two digits adds at most 5%, which must not pass the chosen rate.
    rising = [at(chosen * 0.95)]
    while rising[-1].outcome != "diverged" and len(rising) < _MOST_GROWTHS:
        rising.append(at(chosen * _GROWTH ** len(rising)))
    yield rising[0]
    yield from rising[1:][-2:]
