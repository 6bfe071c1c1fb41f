"""What a command prints, writes and opens of a model."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import TYPE_CHECKING, Any

from gradfit.cli import outputs
from gradfit.errors import DataError

if TYPE_CHECKING:
    from gradfit.comparison import Comparison
    from gradfit.results.result import Result


@dataclass(frozen=True)
class Presentation:
    as_json: bool = False
    save: str | None = None
    plot: str | None = None
    kind: str | None = None
    animate: str | None = None
    report: str | None = None
    show: bool = False

    @classmethod
    def of(cls, flags: Mapping[str, Any], inputs: Sequence[str]) -> "Presentation":
        """Take the output flags, and refuse now whatever would fail after the work."""
        asked = cls(**{each.name: flags[each.name] for each in fields(cls) if each.name in flags})
        if asked.kind and not (asked.plot or asked.show):
            raise DataError("--kind picks the plot for --plot or --show. Give one of those too.")
        files = {name: getattr(asked, name) for name in ("save", "plot", "animate", "report")}
        outputs.check({f"--{name}": path for name, path in files.items()}, inputs)
        if asked.show:
            from gradfit.views.window import require_display

            require_display()
        return asked

    @property
    def draws(self) -> bool:
        return bool(self.plot or self.show or self.animate or self.report)

    def model(self, result: "Result") -> None:
        from gradfit.results import storage
        from gradfit.views.equation import to_dict
        from gradfit.views.summary import Summary

        contents, draw = {}, None
        if self.save:
            contents[self.save] = storage.encoded(result)
        if self.draws:
            from gradfit.views import animation, plots, report

            draw = partial(plots.plot, result, self.kind or "fit")
            if self.animate:
                contents[self.animate] = animation.render(result)
            if self.report:
                contents[self.report] = report.render(result)
        self._finish(contents, draw, to_dict(result) if self.as_json else Summary(result))

    def comparison(self, comparison: "Comparison") -> None:
        self._finish({}, comparison.plot, comparison.to_dict() if self.as_json else comparison)

    def _finish(self, contents: dict[str, bytes], draw: Any, shown: object) -> None:
        if self.plot:
            contents[self.plot] = outputs.picture(draw(), self.plot)
        outputs.write_all(contents)
        print(json.dumps(shown, indent=2, allow_nan=False) if self.as_json else shown, flush=True)
        if self.show:
            from gradfit.views.window import show

            show(draw())
