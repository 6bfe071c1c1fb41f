import numpy as np
import pytest
from views.cases import houses

import gradfit


def test_each_list_goes_only_to_the_methods_that_take_it():
    lists = {"method": ["momentum", "minibatch"], "momentum": [0.5, 0.9], "batch_size": [5, 20]}
    comparison = gradfit.compare(houses(), features=["area"], max_iter=4, **lists)
    assert [run.label for run in comparison.runs] == [
        *("momentum, momentum 0.5", "momentum, momentum 0.9"),
        *(f"minibatch, momentum {m}, batch size {n}" for m in (0.5, 0.9) for n in (5, 20)),
    ]
    assert comparison.table()["batch_size"] == pytest.approx(
        [np.nan] * 2 + [5, 20] * 2, nan_ok=True
    )
    for run in comparison.runs:
        assert run.model.theta == pytest.approx(gradfit.fit(houses(), **run.options).theta)


def test_a_run_that_diverges_has_a_history_and_no_model():
    (run,) = gradfit.compare(houses(), features=["area"], learning_rate=3).runs
    assert (run.outcome, run.model) == ("diverged", None)
    assert run.result.history.cost[-1] > run.result.history.cost[0]
    assert gradfit.fit(houses(), **{**run.options, "learning_rate": run.safe_rate}).finished
