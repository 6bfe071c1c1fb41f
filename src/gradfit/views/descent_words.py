"""A descent in words: what ran, how it ended, and how close it came."""

from gradfit.messages import Caution, Message
from gradfit.options import STOCHASTIC
from gradfit.results.result import Result
from gradfit.wording import number


def steps_taken(result: Result) -> Message:
    if result.method in STOCHASTIC:
        return Message("{n:# epoch|# epochs}", n=result.n_iter)
    return Message("{n:# step|# steps}", n=result.n_iter)


def run_title(result: Result) -> Message:
    """Such as `Method batch at rate 0.1: 40 steps`."""
    steps = steps_taken(result)
    if result.outcome == "diverged":
        steps = Message("diverged in {steps}", steps=steps)
    if result.learning_rate is None:
        return Message("Method {method}: {steps}", method=result.method, steps=steps)
    return Message(
        "Method {method} at rate {rate:.3g}: {steps}",
        method=result.method,
        rate=result.learning_rate,
        steps=steps,
    )


def ending(result: Result) -> Message:
    """Such as `Converged in 6 conjugate-gradient steps (method auto, 3 ms).`"""
    settings = [Message("method {method}", method=result.method)]
    if result.learning_rate is not None:
        settings.append(Message("rate {rate:.3g}", rate=result.learning_rate))
    if result.momentum is not None:
        settings.append(Message("momentum {momentum:.3g}", momentum=result.momentum))
    values = {
        "steps": [_phase(kind, n) for kind, n in result.phases if n] or steps_taken(result),
        "settings": [*settings, seconds(result.seconds)],
        "rule": result.outcome,
    }
    match result.outcome:
        case "converged":
            return Message("Converged in {steps} ({settings:clauses}).", **values)
        case "max_iter":
            return Message("Stopped at the limit of {steps} ({settings:clauses}).", **values)
        case "stalled":
            return Message("Stalled after {steps} ({settings:clauses}).", **values)
        case "diverged":
            return Message("Diverged in {steps} ({settings:clauses}).", **values)
    return Message("Stopped by {rule} after {steps} ({settings:clauses}).", **values)


def agreement(result: Result) -> Message:
    if result.duality_gap is not None:
        return Message(
            "The cost is proved to be within {bound:.2g} of the lowest (the duality gap).",
            bound=result.duality_gap,
        )
    if not result.digits or result.digits < 1:
        return Message("Gap to the optimum: {gap:.2g}.", gap=result.gap)
    return Message(
        "It agrees with the direct solution to {digits:# digit|# digits} (gap {gap:.2g}).",
        digits=int(result.digits),
        gap=result.gap,
    )


def on_unfinished_descent(result: Result) -> list[Caution]:
    """Says which figures are the optimum's, and not those of the point where it stopped."""
    held_out = result.cv_rmse is not None or result.cv_loss is not None
    if result.finished or not (result.inference or held_out):
        return []
    theirs = [
        Message("standard errors"),
        Message("t"),
        Message("p"),
        Message("F"),
        Message("intervals"),
    ]
    theirs *= result.inference is not None
    theirs += [Message("AIC"), Message("BIC")] * (result.aic is not None)
    theirs += [Message("the held-out error")] * held_out
    return [
        Caution(
            "The equation and the quality of the fit are those of the point where the descent "
            "stopped. These are the optimum's: {figures}.",
            figures=theirs,
        )
    ]


def seconds(value: float) -> str:
    return f"{number(value * 1000, 2)} ms" if value < 1 else f"{number(value, 3)} s"


def _phase(kind: str, n: int) -> Message:
    match kind:
        case "conjugate":
            return Message("{n:# conjugate-gradient step|# conjugate-gradient steps}", n=n)
        case "preconditioned":
            return Message("{n:# preconditioned step|# preconditioned steps}", n=n)
        case "rows":
            return Message("{n:# step on the rows|# steps on the rows}", n=n)
        case "proximal":
            return Message("{n:# proximal step|# proximal steps}", n=n)
        case "active_set":
            return Message("{n:# active-set step|# active-set steps}", n=n)
        case "working_set":
            return Message("{n:# working-set step|# working-set steps}", n=n)
        case "stochastic" | "minibatch":
            return Message("{n:# epoch|# epochs}", n=n)
        case "effects":
            return Message("{n:# step on the effects|# steps on the effects}", n=n)
        case "sample":
            return Message("{n:# step to a sample's fit|# steps to a sample's fit}", n=n)
        case "interior":
            return Message("{n:# interior-point step|# interior-point steps}", n=n)
        case "multipliers":
            return Message("{n:# augmented-Lagrangian step|# augmented-Lagrangian steps}", n=n)
        case "newton":
            return Message("{n:# Newton step|# Newton steps}", n=n)
    return Message("{n:# step|# steps}", n=n)
