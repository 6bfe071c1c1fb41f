"""What a feature's coefficients say, in plain sentences. They describe association, not cause."""

import math
import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np

from gradfit.backends.arrays import Floats
from gradfit.cached import cached_property
from gradfit.design.coding import Coding
from gradfit.inputs import expressions
from gradfit.messages import Message, sentences
from gradfit.results.ranges import training_range
from gradfit.results.result import Result

_MOST_LEVELS = 4
_LOGARITHMS = {"log": math.log, "log2": math.log2, "log10": math.log10}


class Meanings:
    def __init__(self, result: Result) -> None:
        self._result, self._design = result, (design := result.design)
        self._position = {name: at for at, name in enumerate(design.numeric)}
        self._inputs, self._units = design.inputs, design.units
        self._target = design.target[4:-1] if design.log_target else design.target
        self._p_values = result.p_values
        sizes = [] if result.importance is None else result.importance.tolist()
        self._importances = dict(zip(design.groups, sizes, strict=False))

    def of(self, group: str) -> Message:
        """`group` is a key of `Design.groups`."""
        design, features = self._design, self._design.groups[group]
        spans = [design.spans[feature] for feature in features]
        if not any(self._result.predictor.coef[span].any() for span in spans):
            return Message("{name} plays no part in the predictions.", name=group)
        if group in design.interactions:
            meaning = self._interaction(group, design.codings[group])
        elif group in design.levels:
            meaning = self._category(group)
        elif len(features) > 1 or design.powers:
            meaning = self._curve(group, features)
        else:
            meaning = self._slope(group)
        caveats = list(self._caveats(group, spans))
        return sentences([meaning, *caveats]) if caveats else meaning

    def _caveats(self, group: str, spans: Sequence[slice]) -> Iterator[Message]:
        inference, p_values = self._result.inference, self._p_values
        if others := [name for name in self._sharing(group) if name != group]:
            yield Message("That leaves out the part of {others:3}.", others=others)
        if inference and not all(inference.identified[1:][span].all() for span in spans):
            yield Message("The data cannot tell this apart from other features.")
        elif p_values is not None:
            p, *further = np.hstack([p_values[1:][span] for span in spans]).tolist()
            if p > 0.05 and not further:
                yield Message("That may be chance (p = {p:.2g}).", p=p)

    @cached_property
    def _groups_by_column(self) -> dict[str, list[str]]:
        by_column: dict[str, list[str]] = {}
        for group, features in self._design.groups.items():
            for column in self._design.columns_of(features):
                by_column.setdefault(column, []).append(group)
        return by_column

    def _sharing(self, group: str) -> list[str]:
        """The groups that use one of the columns whose change this one's sentence measures."""
        variables = self._design.groups[group]
        if group in self._design.interactions:
            coding = self._design.codings[group]
            gives_slopes = _is_slopes(coding) and not coding.contrasted
            variables = coding.numbers if gives_slopes else ()
        columns = self._design.columns_of(variables)
        return list(dict.fromkeys(x for name in columns for x in self._groups_by_column[name]))

    def _slope(self, name: str) -> Message:
        coef = float(self._result.predictor.coef[self._design.starts[name]])
        formula = self._design.formulas[self._position[name]]
        if expressions.is_condition(formula):
            return Message(
                "Where {name} holds, the associated difference in {target} is {change}.",
                name=name,
                target=self._target,
                change=self._change(coef, signed=True),
            )
        if meaning := self._boolean(name, coef):
            return meaning
        match formula:
            case (function, str(column)) if function in _LOGARITHMS:
                name, step, size = column, "1%", _LOGARITHMS[function](1.01)
            case _:
                step, size = self._step(name)
        values = {"step": step, "name": name, "target": self._target}
        if coef > 0:
            return Message(
                "An increase of {step} in {name} is associated with a rise of {change} in "
                "{target}.",
                change=self._change(coef * size),
                **values,
            )
        return Message(
            "An increase of {step} in {name} is associated with a fall of {change} in {target}.",
            change=self._change(coef * size),
            **values,
        )

    def _boolean(self, name: str, change: float) -> Message | None:
        """None unless it is always 0 or 1. `change` is that of the prediction, from 0 to 1."""
        known, importance = training_range(self._result, name), self._importances.get(name)
        if known is None or importance is None or (known[0], known[-1]) != (0, 1):
            return None
        # Of the numbers from 0 to 1 with the mean m, only 0s and 1s have the variance m(1 − m).
        deviation = math.sqrt(max(known[1] * (1 - known[1]), 0))
        if name in self._units or not math.isclose(importance, abs(change) * deviation):
            return None
        return Message(
            "Where {name} is true (1) rather than false (0), the associated difference in "
            "{target} is {change}.",
            name=name,
            target=self._target,
            change=self._change(change, signed=True),
        )

    def _step(self, name: str) -> tuple[str, float]:
        """A round increase that fits in the range of a number, as text and as a value."""
        known = training_range(self._result, name)
        extent = 0.0 if known is None else float(np.ptp(known))
        if name in self._inputs and self._inputs[name].kind == "date":
            return (Message("one year"), 365.25) if extent > 730 else (Message("one day"), 1.0)
        size = 0.01 if self._units.get(name) == "%" else 1.0
        if extent > 0 and not size <= extent < 10_000 * size:
            size = 10.0 ** (math.floor(math.log10(extent)) - 1)
        return in_unit(size, self._units.get(name), is_difference=True), size

    def _category(self, name: str) -> Message:
        levels = self._design.levels[name]
        coef = self._result.predictor.coef[self._design.spans[name]]
        effects = np.r_[[0.0] * (len(levels) - len(coef)), coef]
        if len(levels) == 1:
            return Message("{name} has one level, so it acts as the intercept.", name=name)
        largest = 1 + np.argsort(-np.abs(effects[1:] - effects[0]), kind="stable")[:_MOST_LEVELS]
        differences = [
            Message(
                "{change} for {level:q}",
                change=self._change(effects[at] - effects[0], signed=True),
                level=levels[at],
            )
            for at in largest.tolist()
        ]
        values = {"name": name, "baseline": levels[0], "target": self._target}
        if len(levels) - 1 > _MOST_LEVELS:
            return Message(
                "Compared with {name} {baseline:q}, the largest associated differences in {target} "
                "are {differences}.",
                differences=differences,
                **values,
            )
        return Message(
            "Compared with {name} {baseline:q}, the associated difference in {target} is "
            "{differences}.",
            differences=differences,
            **values,
        )

    def _curve(self, name: str, features: Sequence[str]) -> Message:
        """The features are functions of the column `name`, or are one feature with its powers."""
        if (known := training_range(self._result, name)) is None:
            return Message(
                "{name} is associated with {target} along a curve.", name=name, target=self._target
            )
        grid = np.linspace(known[0], known[-1], 201)
        curve = np.sum([self._part(feature, name, grid) for feature in features], axis=0)
        curve[~np.isfinite(curve)] = curve[0]
        if meaning := self._boolean(name, curve[-1] - curve[0]):
            return meaning
        overall = Message(
            "Going from {low} to {high} in {name} is associated with a change of {change} in "
            "{target}, though not at a steady rate.",
            low=self._value(name, grid[0]),
            high=self._value(name, grid[-1]),
            name=name,
            change=self._change(curve[-1] - curve[0], signed=True),
            target=self._target,
        )
        turns = []
        if 0 < (at := int(curve.argmax())) < len(grid) - 1:
            turns.append(Message("The curve is highest near {x}.", x=self._value(name, grid[at])))
        if 0 < (at := int(curve.argmin())) < len(grid) - 1:
            turns.append(Message("The curve is lowest near {x}.", x=self._value(name, grid[at])))
        return sentences([overall, *turns])

    def _part(self, feature: str, name: str, values: Floats) -> Floats:
        """What a feature adds to the prediction, at these values of the column `name`."""
        design, at = self._design, self._position[feature]
        if feature != name:
            values = expressions.evaluate(design.formulas[at], {name: values})
        if powers := design.powers:
            values = (values - powers.centre[at]) / powers.unit[at]
        coef = self._result.predictor.coef[design.spans[feature]]
        with np.errstate(all="ignore"):
            return np.polyval([*coef[::-1], 0.0], values)

    def _interaction(self, name: str, coding: Coding) -> Message:
        design, predictor, span = self._design, self._result.predictor, self._design.spans[name]
        coef = predictor.coef[span]
        at = span.start + int(np.abs(coef * (predictor.high[span] - predictor.low[span])).argmax())
        first, *others = *coding.numbers, *coding.categories
        if not _is_slopes(coding):
            return Message(
                "The association of {name} with {target} depends on {others}. The largest term is "
                "{term}.",
                name=first,
                others=others,
                target=self._target,
                term=design.terms[at],
            )
        step, size = self._step(first)
        levels = design.levels[others[0]]
        if not coding.contrasted:
            return Message(
                "An increase of {step} in {name} is associated with a change in {target} that "
                "depends on {category}: from {least} for {lowest:q} to {most} for {highest:q}.",
                step=step,
                name=first,
                target=self._target,
                category=others[0],
                least=self._change(coef.min() * size, signed=True),
                lowest=levels[int(coef.argmin())],
                most=self._change(coef.max() * size, signed=True),
                highest=levels[int(coef.argmax())],
            )
        return Message(
            "The association of {name} with {target} depends on {category}. For an increase of "
            "{step}, {level:q} differs most from {baseline:q}, by {change}.",
            name=first,
            target=self._target,
            category=others[0],
            step=step,
            level=levels[1 + int(np.abs(coef).argmax())],
            baseline=levels[0],
            change=self._change(max(coef, key=abs) * size, signed=True),
        )

    def _change(self, change: float, signed: bool = False) -> str:
        """In the target's unit, or in percent if its logarithm was fitted."""
        sign = ("-" if change < 0 else "+") * signed
        if self._design.log_target:
            return f"{sign}{_rounded(abs(100 * math.expm1(min(change, 700))))}%"
        unit = self._units.get(self._design.response or "")
        return in_unit(abs(change), unit, sign, is_difference=True)

    def _value(self, name: str, value: float) -> str:
        if name in self._inputs and self._inputs[name].kind == "date":
            return str(np.datetime64(round(value), "D"))
        return in_unit(value, self._units.get(name))


def _is_slopes(coding: Coding) -> bool:
    return len(coding.numbers) == len(coding.categories) == 1


def in_unit(value: float, unit: str | None, sign: str = "", is_difference: bool = False) -> str:
    """Such as `$1,200` or `89.5 平米`. Only a difference has separators: a value may be a year."""
    digits = _rounded(100 * value if unit == "%" else value)
    digits = digits if is_difference else digits.replace(",", "")
    if unit and unicodedata.category(unit[-1]) == "Sc":  # A currency's sign.
        return sign + unit + digits
    text = sign + digits
    if unit == "%" and is_difference:
        if text == "1":
            return Message("one percentage point")
        return Message("{amount} percentage points", amount=text)
    return text + unit if unit == "%" else f"{text} {unit}" if unit else text


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:.3g}"
