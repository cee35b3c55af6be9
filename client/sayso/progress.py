"""A run's progress, as lines for a terminal."""

from collections.abc import Iterator

from sayso.limits import PEAKS
from sayso.run_wire import LIVE_RUN, RunView, VerdictView
from sayso.states import UNDECIDED
from sayso.text import shorten, visible


def lines(run: RunView) -> Iterator[tuple[str, str]]:
    """Each line with a key, so that a follower can print it only once."""
    for key, line in _lines(run):
        yield key, visible(line)


def _lines(run: RunView) -> Iterator[tuple[str, str]]:
    yield "title", f"Run {run.id}: {run.title}  {run.url}"
    for node in run.nodes:
        for attempt in node.attempts:
            key = f"{node.name} {attempt.number}"
            # Nodes run side by side, so each of a graph's lines says whose it is.
            whose = f"{node.name}: " if len(run.nodes) > 1 else ""
            yield key, f"  {whose}{'attempt' if whose else 'Attempt'} {attempt.number}"
            for call in attempt.refused:
                yield f"{key} {call}", f"    refused  {shorten(call, 140)}"
            for verdict in attempt.verdicts:
                yield f"{key} {verdict.id}", verdict_line(verdict, whose)
        if node.state == "skipped":
            yield f"{node.name} skipped", f"  {node.name}: skipped. {node.next}"
    for finding in run.rubric.findings if run.rubric else ():
        if finding.verdict == "fail" and not finding.dismissed:
            yield str(finding), f"  Defect from {shorten(str(finding), 300)}"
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
        if run.rubric:
            failed = "".join(f"\n    fail  {shorten(m.text, 100)}" for m in run.rubric.failed)
            yield "rubric", f"  The rubric: {run.rubric} pass.{failed}"
        yield "end", f"Run {run.id} is {run.state}. {run.note}"
        yield "use", f"Used: {use(run)}."


def verdict_line(verdict: VerdictView, whose: str = "") -> str:
    number = f"{verdict.id}. " if verdict.id else ""
    line = f"    {verdict.verdict}  {whose}{number}{shorten(verdict.check, 100)}"
    tail = verdict.evidence.strip().split("\n")[-6:] if verdict.verdict == "fail" else []
    return line + "".join(f"\n          {shorten(row, 160)}" for row in tail if row)


def checkpoint(run: RunView) -> list[str]:
    """A table from which someone new to the run can tell what is done, and what comes next."""
    rows = [("NODE", "STATE", "ATTEMPTS", "COMMIT", "NEEDS", "NEXT")]
    for node in run.nodes:
        made = [attempt for attempt in node.attempts if attempt.state != "paused"]
        commit = (made[-1].commit if made else None) or "-"
        needs = shorten(", ".join(node.needs), 30) or "-"
        rows.append((node.name, node.state, str(len(made)), commit[:7], needs, node.next or "-"))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [visible("  ".join(map(str.ljust, row, widths)).rstrip()) for row in rows]


def use(run: RunView) -> str:
    used, limits = run.observed, run.limits
    return ", ".join(
        f"{name} {used.describe(name)}"
        + (f" of {limits.describe(name)}" * (getattr(used, name) is not None))
        for name in limits.names
        if name not in PEAKS
    )
