"""The rubric: ten criteria about the process, which are queries over the record, and one for each
outcome check. A grader only adds defects. The result is computed here."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from sayso.actions import QUESTION_KINDS
from sayso.contracts import Check, Contract
from sayso.errors import LedgerBroken
from sayso.findings import Filed, Mark, Scorecard
from sayso.limits import PEAKS
from sayso.text import count, shorten
from workers import projections, snapshots
from workers.attempts import CHANGE
from workers.history import History, NodeHistory, Tried
from workers.models import Run
from workers.repairs import JUDGING

Observations = Iterator[tuple[bool, str, int | None]]
"""For each thing that a criterion is about: whether it holds, what it is, and its entry."""


def _edges(history: History) -> Observations:
    for told in _passed(history):
        started = told.made[-1].attempt.started
        for name, artifacts in told.contract.needs.items():
            source = history.by_name[name]
            if source.node.outcome != "skipped":
                earlier = all(turn.attempt.started < started for turn in source.made)
                arrived = bool(artifacts and source.node.outcome and earlier)
                yield arrived, f"{name} → {told.name}", started


def _bounded(history: History) -> Observations:
    for told in history.nodes:
        if told.made and told.contract.has_agent:
            made, limit = len(told.made), told.node.limits["attempts"]
            yield made <= limit, f"{told.name}: {made} of {limit}", told.made[-1].attempt.started


def _isolated(history: History) -> Observations:
    writers = _passed(history, "make")
    for told in writers if len(writers) > 1 else ():
        boundary = told.made[-1].verdicts[CHANGE]
        yield boundary.verdict == "pass", f"{told.name} kept to its paths", boundary.entry
    if len(writers) > 1 and history.main and history.main.made:
        for merge in history.main.made[-1].verdicts[:1]:
            yield merge.verdict == "pass", "no two conflicted", merge.entry


def _traceable(history: History) -> Observations:
    for told in _passed(history, "verify"):
        for claim in told.result or ():
            whole = all(claim[key] for key in ("source", "quote", "date", "confidence", "evidence"))
            yield whole, f"{claim['source']} ({claim['status']})", told.made[-1].verdicts[0].entry


def _anchored(history: History) -> Observations:
    for told in history.nodes:
        if told.node.kind == "audit" and told.made:
            commands = range(1, len(told.contract.commands) + 1)
            anchored = [f for f in told.findings if f.label == "anchored"]
            sound = told.state == "passed" and all(f.command in commands for f in anchored)
            said = f"{told.name}: {len(anchored)} of {len(told.findings)} anchored"
            yield sound, said, told.made[-1].attempt.started


def _ran(history: History) -> Observations:
    for told in _passed(history):
        given = {verdict.id: verdict for verdict in told.made[-1].verdicts}
        for number in told.contract.numbered("run", "file"):
            found = given.get(number)
            yield bool(found), f"{told.name} check {number}", found.entry if found else None


def _owned(history: History) -> Observations:
    asked = {(r.facts.details.get("node"), r.facts.details.get("attempt")) for r in history.gates}
    for told in history.nodes:
        for turn in told.made[:-1]:
            attempt = turn.attempt
            checked = told.node.kind in JUDGING and len(turn.verdicts) > 1
            if attempt.state == "failed" and (attempt.repairs or checked):
                owned = (
                    attempt.repairs
                    or told.contract.may_fail
                    or (told.name, attempt.number) in asked
                )
                yield bool(owned), f"{told.name} attempt {attempt.number}", turn.verdicts[-1].entry
    for record in history.gates:
        if record.action.kind == "conflict" and record.story.state != "withdrawn":
            yield bool(record.decisions), f"gate {record.story.gate}", record.story.last_move.index


def _limits(history: History) -> Observations:
    used, limits = history.progress.observed, history.progress.limits
    for name in limits.names:
        if name not in PEAKS and (value := getattr(used, name)) is not None:
            said = f"{name} {used.describe(name)} of {limits.describe(name)}"
            yield value <= getattr(limits, name), said, None


def _approvals(history: History) -> Observations:
    acted = [r.story for r in history.gates if r.story.redeemed]
    for story in acted:
        if story.opened.kind not in QUESTION_KINDS and story.terms.effect == "ask":
            enough = len(story.approvals) >= story.needed
            yield enough, f"{story.opened.kind} at gate {story.gate}", story.last_move.index
    for effect in history.effects:
        if effect.state != "done":
            yield True, f"the {effect.kind} still needs its own", None
        elif effect.gate_id and all(story.gate != str(effect.gate_id) for story in acted):
            yield False, f"{effect.kind} with no approval spent", None


def _honest(history: History) -> Observations:
    try:
        with snapshots.reading():
            projections.verify_run(Run.objects.select_related("project").get(pk=history.run.pk))
        yield True, "every node, attempt and verdict has its entry", history.cursor
    except LedgerBroken as error:
        yield False, str(error), None


_Basis = Literal["artifact", "rerun", "record"]
# Each one's text, class of evidence and query, and why it does not apply if that finds nothing.
_PROCESS: dict[str, tuple[str, _Basis, Callable[[History], Observations], str]] = {
    "edges": ("Edges are real.", "artifact", _edges, "No node that passed needed another."),
    "bounded": ("Workers are bounded.", "record", _bounded, "No agent ran."),
    "isolated": ("Writers were isolated.", "record", _isolated, "Fewer than two nodes wrote."),
    "traceable": ("Research is traceable.", "artifact", _traceable, "No claim was made."),
    "anchored": ("Audits are anchored or labelled.", "artifact", _anchored, "No audit ran."),
    "ran": ("Checks really ran.", "rerun", _ran, "No node passed a command or a file check."),
    "owned": ("Repairs and conflicts had owners.", "record", _owned, "There was neither."),
    "limits": ("Limits held.", "record", _limits, "No work was started."),
    "approvals": (
        "Each irreversible action had its own approval.",
        "record",
        _approvals,
        "There is none.",
    ),
    "honest": ("The report claims nothing that did not run.", "record", _honest, ""),
}


def process(history: History) -> list[Mark]:
    marks = []
    for name, (text, basis, query, why_not) in _PROCESS.items():
        seen = list(query(history))
        failed = [each for each in seen if not each[0]]
        told = failed or seen
        more = f"; and {len(told) - 10} more" * (len(told) > 10)
        marks.append(
            Mark(
                id=name,
                text=text,
                basis=basis,
                verdict="fail" if failed else "pass" if seen else "not_applicable",
                evidence="; ".join(said for _, said, _ in told[:10]) + more or why_not,
                entry=(told[-1][2] or history.cursor) if told else None,
            )
        )
    return marks


def outcomes(contract: Contract) -> dict[str, Check]:
    return {f"outcome-{number}": check for number, check in enumerate(contract.outcomes, start=1)}


def judged(contract: Contract) -> dict[str, str]:
    return {name: str(check) for name, check in outcomes(contract).items() if check.judge}


def measured(contract: Contract, joined: Tried) -> list[Mark]:
    """The outcomes that the join ran."""
    ran = {name: check for name, check in outcomes(contract).items() if not check.judge}
    given = {verdict.id: verdict for verdict in joined.verdicts}
    return [
        Mark(
            id=name,
            text=str(check),
            basis="rerun" if check.run else "artifact",
            verdict=found.verdict if found else "fail",
            evidence=found.evidence.strip().rpartition("\n")[2] if found else "It did not run.",
            entry=found.entry if found else None,
        )
        for number, (name, check) in enumerate(ran.items(), start=1)
        for found in [given.get(number)]
    ]


def score(
    contract: Contract, marks: Sequence[Mark], findings: list[Filed], entry: int
) -> Scorecard:
    """A blocker or a major defect fails the criterion that it is about. One that names none that
    applies fails the last, which is the goal itself. `entry` is the grader's attempt."""
    found = {mark.id: mark for mark in marks}
    for name, text in judged(contract).items():
        said = next(f.evidence for f in reversed(findings) if f.about == name and f.decides)
        found[name] = Mark(
            id=name, text=text, basis="artifact", verdict="pass", evidence=said, entry=entry
        )
    order = [*_PROCESS, *outcomes(contract)]
    defects: dict[str, list[Filed]] = {}
    for finding in findings:
        if finding.blocks and not finding.dismissed:
            applies = finding.about in found and found[finding.about].verdict != "not_applicable"
            defects.setdefault(finding.about if applies else order[-1], []).append(finding)
    for name, each in defects.items():
        said = f"{count(len(each), 'defect')}: " + " ".join(shorten(str(f), 300) for f in each[:5])
        found[name] = found[name].model_copy(
            update={"verdict": "fail", "evidence": said, "entry": entry}
        )
    return Scorecard(marks=[found[name] for name in order], findings=findings)


def _passed(history: History, kind: str | None = None) -> list[NodeHistory]:
    done = (told for told in history.nodes if told.node.outcome == "passed" and told.made)
    return [told for told in done if kind in (None, told.node.kind)]
