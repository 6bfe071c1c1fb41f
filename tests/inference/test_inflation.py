"""Variance inflation is judged by feature, against the features that share no column with it."""

import numpy as np
import pytest

import gradfit

_rng = np.random.default_rng(0)
TABLE = {
    "year": _rng.uniform(1990, 2020, 600),
    "area": _rng.uniform(100, 120, 600),
    "district": _rng.choice([*"abc"], 600, p=[0.01, 0.5, 0.49]),
    "y": _rng.normal(size=600),
}


def note_on(table, **options):
    return " ".join(note for note in gradfit.fit(table, **options).notes if "VIF" in note)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"degree": 3},
        {"formula": "y ~ year + I(year^2) + log(year) + area"},
        {"formula": "y ~ year * area + district"},
    ],
)
def test_overlap_by_nature_raises_no_alarm(options):
    assert not note_on(TABLE, **options)


def test_a_near_twin_is_named_beside_powers_and_interactions():
    table = TABLE | {"rooms": TABLE["area"] / 30 + 0.01 * _rng.normal(size=600)}
    inflation = 1 / (1 - np.corrcoef(table["area"], table["rooms"])[0, 1] ** 2)
    assert f'"area" ({inflation:.3g})' in note_on(table, formula="y ~ area + I(area^2) + rooms")
    note = note_on(table, formula="y ~ area + rooms + year * district")
    assert '"rooms"' in note
    assert "district" not in note


def test_a_category_has_its_generalised_factor():
    noisy = np.random.default_rng(1).choice([*"xyz"], 600)
    table = {"p": noisy, "q": np.r_[[*"xyzxyz"], noisy[6:]], "y": TABLE["y"]}
    dummies = np.array([table[name] == level for name in "pq" for level in "yz"], dtype=float)
    R, det = np.corrcoef(dummies), np.linalg.det
    expected = np.sqrt(det(R[:2, :2]) * det(R[2:, 2:]) / det(R))
    assert f'"p" ({expected:.3g})' in note_on(table)
