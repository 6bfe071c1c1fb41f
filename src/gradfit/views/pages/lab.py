"""The page of a comparison, on which a reader chooses a run and plays it."""

from collections.abc import Sequence

from gradfit.errors import DataError
from gradfit.messages import Message
from gradfit.results.result import Result
from gradfit.views import descent_words, run_table
from gradfit.views.labels import grouped, shortened
from gradfit.views.pages.pictures import Player
from gradfit.views.pages.rendering import rendered
from gradfit.views.playback import moving_panels
from gradfit.views.playback.descent_frames import DescentFrames

MOST_RUNS = 200
_FAR_GAP = 0.01


def render(runs: run_table.Runs, notes: Sequence[Message]) -> bytes:
    if len(runs) > MOST_RUNS:
        raise DataError(
            "A page holds at most {most} runs, and these lists make {n}. Shorten them.",
            most=MOST_RUNS,
            n=len(runs),
        )
    results = [result for _, result in runs]
    player = Player([DescentFrames.own(result) for result in results])
    player.add(moving_panels.fit_panel)
    for scaling in dict.fromkeys(result.scaling for result in results):
        alike = [at for at, result in enumerate(results) if result.scaling == scaling]
        player.add(moving_panels.path_panel, alike)
    player.add(moving_panels.excess_panel)
    settings = [{"method": result.method, **varied} for varied, result in runs]
    labels = run_table.setting_names()
    names = [name for name in labels if any(name in each for each in settings)]
    choices = [
        {
            "values": [_value(each.get(name)) for name in names],
            "outcome": result.outcome,
            "verdict": _verdict(result),
        }
        for each, result in zip(settings, results, strict=True)
    ]
    return rendered(
        "lab.html",
        target=shortened(results[0].target, 80),
        settings=[labels[name] for name in names],
        choices=choices,
        player=player,
        table=run_table.grid(run_table.table(runs), style=grouped),
        notes=[note.shared().reworded() for note in notes],
    )


def _value(setting: str | float | None) -> str:
    if setting is None:
        return ""
    return f"{setting:g}" if isinstance(setting, float) else str(setting)


def _verdict(result: Result) -> Message:
    steps = descent_words.steps_taken(result)
    if result.outcome == "diverged":
        return Message(
            "It diverged in {steps}. The rate is too large: each step overshoots the valley, and "
            "lands higher on the other side.",
            steps=steps,
        )
    if result.outcome == "converged":
        return Message("It converged in {steps}.", steps=steps)
    values = {"steps": steps, "gap": result.gap}
    if result.gap <= _FAR_GAP:
        return Message("After {steps} it is close to the optimum (gap {gap:.2g}).", **values)
    return Message("After {steps} it is still short of the optimum (gap {gap:.2g}).", **values)
