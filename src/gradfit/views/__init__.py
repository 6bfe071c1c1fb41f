"""Ways to look at a result: text, plots, animation and the report."""

# Stand-ins for attributes that Result and Design are about to gain.
from gradfit.results.cost_surface import CostSurface as _Surface
from gradfit.results.result import Result as _Result
from gradfit.results.result import TrainingSample as _Sample


def _stand_in(owner: type, **getters: object) -> None:
    for name, getter in getters.items():
        if not hasattr(owner, name) and name not in owner.__annotations__:
            setattr(owner, name, property(getter))  # type: ignore[arg-type]


_stand_in(_Result, finished=lambda r: r.gap < 1e-7, phases=lambda r: (), digits=lambda r: None)
_stand_in(
    _Result,
    importance=lambda r: (
        r.training_sample
        and __import__("gradfit.analysis.drivers").analysis.drivers.importances(
            r.design, r.training_sample.moments, r.predictor.coef
        )
    ),
)
_stand_in(_Surface, path_index=lambda s: __import__("numpy").arange(len(s.path)))
_stand_in(
    _Sample, r2=lambda s: float("nan"), own=lambda s: True, n_rows=lambda s: s.sample.n_drawn_from
)
