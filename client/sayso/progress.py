"""A run's progress, as lines for a terminal."""

from collections.abc import Iterator

from sayso.limits import SPENT
from sayso.moves import UNDECIDED
from sayso.text import shorten, visible
from sayso.wire import LIVE_RUN, RunView, VerdictView


def lines(run: RunView) -> Iterator[tuple[str, str]]:
    """Each line with a key, so that a follower can print it only once."""
    for key, line in _lines(run):
        yield key, visible(line)


def _lines(run: RunView) -> Iterator[tuple[str, str]]:
    yield "title", f"Run {run.id}: {run.title}  {run.url}"
    for node in run.nodes:
        for attempt in node.attempts:
            key = f"{node.name} {attempt.number}"
            yield key, f"  Attempt {attempt.number}"
            for call in attempt.refused:
                yield f"{key} {call}", f"    refused  {shorten(call, 140)}"
            for verdict in attempt.verdicts:
                yield f"{key} {verdict.id}", verdict_line(verdict)
    if run.pause:
        yield run.pause, f"  Paused. {run.pause}"
    for gate in run.gates:
        name = f"Gate {gate.id} ({gate.action.kind} {gate.action.target})"
        if gate.state in UNDECIDED:
            yield f"gate {gate.id}", f"  {name} waits for a person: {gate.url}"
            if gate.why:
                yield f"why {gate.id}", f"    {shorten(gate.why, 400)}"
        for index, decision in enumerate(gate.decisions):
            said = f"{decision.decision}: {shorten(decision.reason, 200)}"
            yield f"gate {gate.id} {index}", f"  {name}: {decision.by} said {said}"
        if gate.outcome:
            yield f"outcome {gate.id}", f"  {name} {gate.outcome.status}: {gate.outcome.detail}"
    if run.state not in LIVE_RUN:
        yield "end", f"Run {run.id} is {run.state}. {run.note}"
        yield "use", f"Used: {use(run)}."


def verdict_line(verdict: VerdictView) -> str:
    number = f"{verdict.id}. " if verdict.id else ""
    line = f"    {verdict.verdict}  {number}{shorten(verdict.check, 100)}"
    tail = verdict.evidence.strip().split("\n")[-6:] if verdict.verdict == "fail" else []
    return line + "".join(f"\n          {shorten(row, 160)}" for row in tail if row)


def use(run: RunView) -> str:
    used, limits = run.observed, run.limits
    return ", ".join(
        f"{name} {used.describe(name)}"
        + (f" of {limits.describe(name)}" * (getattr(used, name) is not None))
        for name in SPENT
    )
