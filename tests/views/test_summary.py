import io
import sys

import numpy as np
import pytest
from views.cases import fitted, houses, named, of_houses, with_levels

import gradfit
from gradfit.wording import width, wrapped

pytestmark = pytest.mark.filterwarnings("ignore::gradfit.DataWarning")


def words(model, **given):
    return " ".join(str(model.summary(**given)).split())


def test_it_says_what_ran_and_how_well_that_agrees():
    model = fitted("many")
    assert f"Converged in {model.n_iter} conjugate-gradient steps" in words(model)
    assert f"agrees with the direct solution to {int(model.digits)} digits" in words(model)
    assert "optimum's" not in words(model)


def test_an_unfinished_descent_says_which_figures_are_the_optimums():
    model, optimum = of_houses(learning_rate=0.1, max_iter=5), fitted("many")
    assert words(model).startswith("Warnings")
    assert "are the optimum's" in words(model)
    area = next(line for line in str(model.summary()).splitlines() if line.startswith("area "))
    expected = [model.coef[0], optimum.coef[0], optimum.stderr[0]]
    assert list(map(float, area.split()[1:4])) == pytest.approx(expected, rel=1e-3)


def test_a_quantile_has_its_own_figures_in_place_of_r2():
    model = fitted("quantile")
    assert f"quantile 0.9 pseudo-R² {model.loss_figures['pseudo_r2']:.4g}" in words(model)
    assert "residual s.d." not in words(model)


def test_absorbed_effects_are_in_the_equation_and_the_figures():
    model = fitted("absorbed")
    assert model.equation().endswith("·area + effect[district]")
    assert f"within R² {model.within_r2:.4g}" in words(model)
    assert "Absorbed: district (3 levels)." in words(model)
    assert model.to_dict()["absorbed"] == {"district": 3}


def test_a_long_category_is_folded_and_the_numeric_term_after_it_is_kept():
    model = with_levels(90)
    assert f'shop[…] 89 terms, against baseline "s0" size {model.coef[-1]:.6g}' in words(model)
    assert "--all" in words(model)
    whole = words(model, all=True)
    assert "shop[s0] baseline" in whole
    assert all(term in whole for term in model.terms)


def test_a_warning_comes_before_forty_baselines():
    rng = np.random.default_rng(0)
    table = {f"c{k}": rng.choice([*"abcd"], 400) for k in range(40)}
    table |= {"x": np.r_[np.nan, rng.normal(size=399)], "y": rng.normal(size=400)}
    lines = str(gradfit.fit(table).summary()).splitlines()
    assert lines[0] == "Warnings"
    assert "1 of 400 rows" in lines[1]
    assert sum(line.startswith("x ") for line in lines) == 1
    assert len(lines) < 90


@pytest.mark.parametrize("encoding", ["gbk", "cp1252", "ascii"])
def test_everything_prints_in_a_narrow_code_page(encoding, monkeypatch):
    model, table = named("面积", "age", "price €"), houses()
    comparison = gradfit.compare(table, features=["area"], method="conjugate")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding))
    print(model, model.summary(), model.coefficients(), model.drivers(), comparison, flush=True)
    printed = sys.stdout.buffer.getvalue().decode(encoding)
    assert ("面积" if encoding == "gbk" else "<U+9762><U+79EF>") in printed


def test_names_stay_text_in_a_terminal_and_a_notebook():
    summary = named("\x1b[2J", "<b id=x>", "price").summary()
    assert "\x1b" not in str(summary)
    assert "<b id=x>" not in summary._repr_html_()


def test_chinese_wraps_by_its_width_and_no_line_starts_with_a_comma():
    text = "梯度下降，学习率（learning rate）太大。" * 9
    for room in range(12, 30):
        lines = wrapped(text, room)
        assert "".join(lines).replace(" ", "") == text.replace(" ", "")
        assert max(map(width, lines)) <= room
        assert not any(line.startswith(("，", "。", "）")) for line in lines)


def test_a_wide_lasso_shows_the_terms_that_it_chose():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 400))
    text = str(gradfit.fit(X, 5 * X[:, 350] + rng.normal(size=50), l1=2).summary())
    assert [line.split()[0] for line in text.splitlines() if line.startswith("x")] == ["x351"]
    assert "399 more" in text
