"""The features that the options ask for, and the variables that they consist of."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from gradfit.errors import DataError
from gradfit.inputs import expressions
from gradfit.inputs.expressions import Formula, Term, columns_of
from gradfit.inputs.names import column_finder
from gradfit.messages import Message
from gradfit.options import Options
from gradfit.tables.chunks import Column


def requested(options: Options, names: Collection[str], others: Sequence[str]) -> Formula:
    """`formula`, `features` or the default, as one formula. `others` are the default columns."""
    if options.formula is not None:
        return expressions.parse_formula(
            expressions.split_target(options.formula)[1], names, others
        )
    if options.features is None:
        return Formula([(name,) for name in others], {})
    find, variables, notes = column_finder(names), dict[str, Term](), []
    for text in options.features:
        term = expressions.parse(text, names, find)
        name = term if isinstance(term, str) else text
        if name in variables:
            raise DataError("The feature {name:q} is given twice. Give it once.", name=name)
        variables[name] = term
        if len(_summands(term)) > 1:
            notes.append(
                Message(
                    "The feature {name:q} is one sum, with one coefficient. For a coefficient "
                    "each, list the features separately or use formula (--formula).",
                    name=name,
                )
            )
    return Formula([(name,) for name in variables], variables, notes=notes)


def _summands(term: Term) -> list[Term]:
    """The parts of a sum that use a column."""
    parts = expressions.operands_of(term, "add")
    return [part for part in parts if any(columns_of(part))]


@dataclass(frozen=True)
class Features:
    """Features whose categories are known."""

    variables_of: Mapping[str, Sequence[str]]
    terms: Mapping[str, Term]
    """Each variable that is not a column, parsed."""
    categories: Collection[str]

    @classmethod
    def of(cls, formula: Formula, columns: Mapping[str, Column], products: bool) -> "Features":
        """With `products`, a variable such as `district*area` becomes an interaction."""
        text = {name for name, column in columns.items() if column.kind == "text"}
        terms = dict(formula.variables)
        variables_of: dict[str, Sequence[str]] = {}
        for variables in formula.features:
            name = ":".join(variables)
            term = terms[name] if products and name not in columns else None
            if term and text.intersection(expressions.operands_of(term, "multiply")):
                terms |= (factors := dict(_factors(name, columns)))
                variables = tuple(factors)
            elif term and text.intersection(_summands(term)):
                raise DataError(
                    "The feature {name:q} is one sum, and a category cannot be added up. List the "
                    "features separately, or use formula (--formula).",
                    name=name,
                )
            if variables_of.setdefault(name, variables) != variables:
                raise DataError(
                    "The column {name:q} is named like an interaction. Rename it.", name=name
                )
        return cls(variables_of, terms, text | {*formula.categories})

    def columns(self, features: Iterable[str]) -> Iterator[str]:
        for feature in features:
            for name in self.variables_of[feature]:
                yield from columns_of(self.terms.get(name, name))

    def without(self, columns: Collection[str]) -> "Features":
        kept = {
            name: variables
            for name, variables in self.variables_of.items()
            if not any(column in columns for column in self.columns([name]))
        }
        return replace(self, variables_of=kept)


def _factors(product: str, names: Collection[str]) -> Iterator[tuple[str, Term]]:
    texts = expressions.split_product(product)
    terms = [expressions.parse(text, names) for text in texts]
    if len(set(terms)) < len(terms):
        raise DataError("{name:q} has a factor twice. Write it as a power.", name=product)
    for text, term in zip(texts, terms, strict=True):
        yield term if isinstance(term, str) else text, term
