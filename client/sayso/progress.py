"""A run's progress, as lines for a terminal."""

from collections.abc import Iterator

from sayso import durations
from sayso.story import UNDECIDED
from sayso.text import shorten, visible
from sayso.wire import LIVE_RUN, RunView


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
            for verdict in attempt.verdicts:
                number = f"{verdict.id}. " if verdict.id else ""
                line = f"    {verdict.verdict}  {number}{shorten(verdict.check, 100)}"
                if verdict.verdict == "fail":
                    tail = verdict.evidence.strip().split("\n")[-6:]
                    line += "".join(f"\n          {shorten(row, 160)}" for row in tail if row)
                yield f"{key} {verdict.id}", line
    for gate in run.gates:
        name = f"Gate {gate.id} ({gate.action.kind} {gate.action.target})"
        if gate.state in UNDECIDED:
            yield f"gate {gate.id}", f"  {name} waits for a person: {gate.url}"
        for index, decision in enumerate(gate.decisions):
            said = f"{decision.decision}: {shorten(decision.reason, 200)}"
            yield f"gate {gate.id} {index}", f"  {name}: {decision.by} said {said}"
        if gate.outcome:
            yield f"outcome {gate.id}", f"  {name} {gate.outcome.status}: {gate.outcome.detail}"
    if run.state not in LIVE_RUN:
        yield "end", f"Run {run.id} is {run.state}. {run.note}"


def use(run: RunView) -> str:
    used, limit = (durations.describe(part.time) for part in (run.observed, run.limits))
    return f"{run.observed.attempts} of {run.limits.attempts} attempts, {used} of {limit}"
