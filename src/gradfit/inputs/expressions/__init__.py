"""Terms such as `log(lot)`, `area*rooms` and `year < 2010`, which can never run code.

`parse` turns text into plain data, `typed` checks that against what the columns hold, and
`evaluate` works it out for some rows. `parse_formula` reads a whole model, whose variables are such
terms.
"""

from gradfit.inputs.expressions.evaluation import evaluate, typed
from gradfit.inputs.expressions.formulas import Formula, parse_formula, split_product, split_target
from gradfit.inputs.expressions.parsing import Term, columns_of, is_condition, operands_of, parse

__all__ = [
    "Formula",
    "Term",
    "columns_of",
    "evaluate",
    "is_condition",
    "operands_of",
    "parse",
    "parse_formula",
    "split_product",
    "split_target",
    "typed",
]
