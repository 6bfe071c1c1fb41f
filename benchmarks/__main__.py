"""Run the cases named, or all, and print a Markdown table of peer ratios."""

import argparse
import warnings
from importlib import import_module
from pathlib import Path

from benchmarks.harness import CASES


def seconds(value):
    return f"{value * 1000:.3g} ms" if value < 0.9995 else f"{value:.3g} s"


def times(ratio):
    return f"{float(format(ratio, '.3g')):,g}×"


def chart(rows, path):
    """The rows that have a target."""
    from matplotlib.figure import Figure

    rows = [
        (name, row) for name, row in rows if (row.target or 0) >= 1 and "gradfit" not in row.peer
    ]
    figure = Figure(figsize=(9, 1.2 + 0.27 * len(rows)), layout="constrained")
    axes, places = figure.subplots(), range(len(rows))
    ratios = [row.ratio for _, row in rows]
    axes.barh(places, [ratio - 1 for ratio in ratios], left=1, color="#2a6fb0")
    for place, (_, row) in enumerate(rows):
        axes.text(1.08 * max(row.ratio, row.target), place, times(row.ratio), va="center", size=8)
    axes.plot(
        [row.target for _, row in rows],
        places,
        "|",
        color="#e08214",
        ms=13,
        mew=2.5,
        label="target",
    )
    axes.set_yticks(
        places, [f"{name}: {row.work}".replace("`", "") for name, row in rows], fontsize=8
    )
    axes.set(
        xscale="log",
        xlim=(min(0.7, 0.8 * min(ratios)), 2 * max(ratios)),
        ylim=(len(rows) - 0.4, -0.6),
    )
    axes.set_xlabel("the peer's time divided by gradfit's")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("cases", nargs="*", help="such as tall, file or gpu")
    parser.add_argument("--chart", help="also draw the ratios, to this PNG file")
    arguments = parser.parse_args()
    # The GPU case must run where the other peers are not installed.
    only_gpu, here = arguments.cases == ["gpu"], Path(__file__).parent
    for module in ["beyond"] if only_gpu else sorted(path.stem for path in here.glob("[a-z]*.py")):
        import_module(f"benchmarks.{module}")
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"no case {min(unknown)}; choose from {', '.join(CASES)}")
    warnings.simplefilter("ignore")
    print("| Case | Work | gradfit | Fastest peer | Its time | Ratio | Target | Remark |")
    print("| --- | --- | ---: | --- | ---: | ---: | --- | --- |")
    rows = []
    for name in arguments.cases or CASES:
        for row in CASES[name]():
            rows.append((name, row))
            verdict = (
                f"{row.target:.3g}×, {'met' if row.ratio >= row.target else '**missed**'}"
                if row.target
                else ""
            )
            figures = [
                seconds(row.ours),
                row.peer,
                seconds(row.theirs),
                times(row.ratio),
                verdict,
            ]
            print("|", " | ".join([name, row.work, *figures, row.remark]), "|", flush=True)
    if arguments.chart:
        chart(rows, arguments.chart)


if __name__ == "__main__":
    main()
