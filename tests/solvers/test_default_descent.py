"""The default is a descent: it follows the gradient, and the direct solution only checks it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import exact_fit, gap_between, made_up

import gradfit
from gradfit.objectives.normal_equations import NormalEquations
from gradfit.objectives.on_rows import OnRows
from gradfit.objectives.scaling import ScaledObjective
from gradfit.solvers import direct


def test_its_steps_are_the_textbooks_conjugate_gradient():
    X, y = made_up(200, 5)
    Z = np.column_stack([np.ones(200), (X - X.mean(axis=0)) / X.std(axis=0)])
    theta, residual = np.zeros(6), Z.T @ y
    direction, costs = residual, []
    for _ in range(4):
        length = residual @ residual / np.sum((Z @ direction) ** 2)
        theta, before = theta + length * direction, residual
        residual = Z.T @ (y - Z @ theta)
        direction = residual + residual @ residual / (before @ before) * direction
        costs.append(np.mean((Z @ theta - y) ** 2) / 2)
    model = gradfit.fit(X, y)
    assert_allclose(model.history.cost[1:5], costs, rtol=1e-9)
    assert model.phases[0][0] == "conjugate"
    assert model.digits >= 13


@pytest.mark.parametrize("options", [{}, {"l2": 0.1}, {"l1": 0.1}])
def test_it_takes_the_same_steps_if_the_direct_solution_is_wrong(options, monkeypatch):
    X, y = made_up(200, 5)
    honest, solve = gradfit.fit(X, y, **options), direct.direct_solution

    def wrong(*arguments):
        optimum = solve(*arguments)
        return direct.replace(optimum, beta=optimum.beta + 1)

    monkeypatch.setattr(direct, "direct_solution", wrong)
    with pytest.warns(gradfit.ConvergenceWarning):
        model = gradfit.fit(X, y, **options)
    assert model.outcome == "stalled"
    assert_allclose(model.history.theta, honest.history.theta, rtol=1e-13)


def test_it_fails_with_a_broken_gradient(monkeypatch):
    def broken(self, scaling):
        return ScaledObjective(lambda theta: theta + 1, lambda direction: direction)

    X, y = made_up(200, 5)
    monkeypatch.setattr(NormalEquations, "scaled", broken)
    model = gradfit.fit(X, y, max_iter=1)
    assert model.gap > 1

    monkeypatch.undo()
    monkeypatch.setattr("gradfit.fitting.route.MOST_MOMENT_TERMS", 0)
    monkeypatch.setattr(OnRows, "gradient", lambda self, beta: np.full(len(beta), np.nan))
    with pytest.warns(gradfit.ConvergenceWarning):
        model = gradfit.fit(X, y)
    assert gap_between(model.theta, exact_fit(X, y), X, y) > 1


def test_scaling_changes_its_path_and_not_its_end():
    X, y = made_up(200, 5)
    standard, unscaled = (gradfit.fit(X, y, scaling=each) for each in ("standard", "none"))
    assert unscaled.history.cost[3] > standard.history.cost[3]
    assert_allclose(unscaled.theta, standard.theta, rtol=1e-13)


@pytest.mark.parametrize("method", ["batch", "conjugate"])
def test_with_redundant_columns_exact_is_the_optimum_that_was_reached(method):
    X, y = made_up(60, 2)
    X = np.column_stack([X, X[:, 0] - 3 * X[:, 1]])
    model = gradfit.fit(X, y, method=method, initial="random")
    assert_allclose(model.exact, model.theta, rtol=1e-7)
    assert_allclose(model.surface.optimum, model.surface.path[-1], rtol=1e-7)
    assert not np.allclose(model.theta, gradfit.fit(X, y, initial="random").theta)


def test_a_divergence_runs_until_it_is_plain_and_names_unscaled_columns():
    X, y = made_up(40, 3)
    with pytest.raises(gradfit.DivergenceError, match="must be below") as caught:
        gradfit.fit(X, y, learning_rate=1.6)
    history = caught.value.history
    assert len(history.cost) > 10
    assert history.cost[-1] > 100 * history.cost[0]
    assert_allclose(history.cost[-1], np.mean((caught.value.result.predict(X) - y) ** 2) / 2)
    with pytest.raises(gradfit.DivergenceError, match="unscaled"):
        gradfit.fit(X * 1000, y, learning_rate=0.01, scaling="none")


@pytest.mark.parametrize("options", [{}, {"momentum": 0.5, "scaling": "minmax"}, {"batch_size": 8}])
def test_the_table_of_steps_holds_each_points_gradient(options, tmp_path):
    X, y = made_up(40, 2)
    gradfit.fit(X, y, max_iter=3, **options).save(tmp_path / "model.json")
    table = gradfit.load(tmp_path / "model.json").steps()
    minmax = options.get("scaling") == "minmax"
    Z = (X - X.min(axis=0)) / np.ptp(X, axis=0) if minmax else (X - X.mean(axis=0)) / X.std(axis=0)
    Z = np.column_stack([np.ones(40), Z])
    _, cost, *columns = (table[name] for name in table.columns)
    errors = np.transpose(columns[:3]) @ Z.T - y
    assert_allclose(cost, np.mean(errors**2, axis=1) / 2)
    assert_allclose(np.transpose(columns[3:]), errors @ Z / 40, atol=1e-12)


def test_a_stochastic_path_holds_each_early_update():
    x, y = np.arange(1.0, 6), np.arange(5.0, 14, 2)
    options = {"scaling": "none", "learning_rate": 0.01, "shuffle": False, "max_iter": 2, "tol": 0}
    model, theta, passed = gradfit.fit(x, y, method="stochastic", **options), np.zeros(2), []
    for value, target in zip(x, y, strict=True):
        theta = theta - 0.01 * (theta @ [1, value] - target) * np.array([1, value])
        passed.append(theta)
    assert_allclose(model.surface.path[1:6], passed)
    assert_allclose(model.surface.path[model.surface.path_index], model.history.theta, atol=1e-15)
