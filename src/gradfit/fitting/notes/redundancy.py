"""Name the columns that repeat one another, and find the parameters that this leaves open."""

import numpy as np
from numpy.typing import NDArray

from gradfit.backends.arrays import Floats
from gradfit.design.design import Design
from gradfit.inference.coordinates import BATCH
from gradfit.inference.null_space import NEGLIGIBLE
from gradfit.messages import Message
from gradfit.objectives.standardization import Standardization, theta_of
from gradfit.wording import number


def redundancies(
    design: Design, standardization: Standardization, null: Floats, n_rows: int
) -> tuple[NDArray[np.bool_], list[Message]]:
    """For each entry of theta, whether it is identified; and a note on those that are not."""
    if not null.size:
        return standardization.nonconstant, []
    n_free = int(standardization.nonconstant.sum())
    if n_free > n_rows:
        return np.zeros_like(standardization.nonconstant), [too_few_rows(n_free, n_rows)]
    # In the user's terms, each null vector is a combination of columns that is zero in every row.
    basis = _echelon(null)
    relations, sizes = np.zeros((2, *basis.shape))
    for at in range(0, len(basis), BATCH):
        columns = np.eye(len(basis), min(BATCH, len(basis) - at), -at)
        columns /= standardization.scale[:, None]
        to_theta = design.expand(theta_of(columns, standardization.origin))
        rows = to_theta.any(axis=1)
        relations[rows] += to_theta[rows] @ basis[at : at + BATCH]
        sizes[rows] += np.abs(to_theta[rows]) @ np.abs(basis[at : at + BATCH])
    relations[np.abs(relations) <= NEGLIGIBLE * sizes] = 0.0
    relations[0] *= design.absorbed is None  # Effects include the constant.
    involved = relations.any(axis=1)
    most = 12 if relations.shape[1] <= 3 else 4
    note = Message(
        "Redundant columns: {relations:10}. The data cannot tell apart the effects of {terms:q20}, "
        "so they share them and have no standard error. That does not affect the prediction for a "
        "row that keeps these relations. For any other row, it is one of many that fit equally "
        "well, and has no finite interval.",
        relations=[_relation(design, relation, most) for relation in relations.T[::-1]],
        terms=[design.terms[index] for index in np.flatnonzero(involved[1:])],
    )
    return standardization.nonconstant & ~involved, [note]


def too_few_rows(n_parameters: int, n_rows: int) -> Message:
    return Message(
        "There are more columns than rows ({n_parameters} parameters for {n_rows} rows), so many "
        "fits are equally good, and R² means little. The default takes the one with the smallest "
        "standardised coefficients. Consider l1 or l2.",
        n_parameters=n_parameters,
        n_rows=n_rows,
    )


def _echelon(null: Floats) -> Floats:
    """A basis in which each vector expresses one late column by earlier ones."""
    basis, done = null.copy(), 0
    for row in reversed(range(len(basis))):
        if done == basis.shape[1]:
            break
        pivot = done + int(np.abs(basis[row, done:]).argmax())
        if abs(basis[row, pivot]) > NEGLIGIBLE:
            basis[:, [done, pivot]] = basis[:, [pivot, done]]
            leading = basis[:, done] / basis[row, done]
            basis -= np.outer(leading, basis[row])
            basis[:, done], done = leading, done + 1
    basis[np.abs(basis) <= NEGLIGIBLE * np.abs(basis).max(axis=0)] = 0.0
    return basis


def _relation(design: Design, relation: Floats, most: int) -> str:
    *others, subject = np.flatnonzero(relation)
    pieces = []
    for index in others[:most]:
        value = -relation[index] / relation[subject]
        size = number(abs(value))
        if index:
            size = f"{size}·{design.terms[index - 1]}".removeprefix("1·")
        pieces.append(f"{'-' if value < 0 else '+'} {size}")
    right = " ".join(pieces).removeprefix("+ ") + " + …" * (len(others) > most)
    if design.absorbed:
        right += " + " + Message("absorbed effects")
    return f"{design.terms[subject - 1]} = {right or 0}"
