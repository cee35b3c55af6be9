"""The state changes of one attempt. Each writes its rows and its entry together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ledger import blobs, log
from sayso.contracts import Contract
from sayso.entries import Entry
from sayso.wire import VerdictView
from workers.models import Attempt, Node, Turn, Verdict

CHANGE = 0
"""The number of the verdict on the change itself."""


@dataclass(frozen=True)
class Ruling:
    """A verdict that has not been recorded yet."""

    number: int
    passed: bool
    evidence: str
    seconds: float = 0
    conclusive: bool = True
    """False if it failed only for want of time or of a host."""


@dataclass(frozen=True)
class Grade:
    attempt: Attempt
    rulings: Sequence[Ruling]
    evaluation: str = ""


def start(node: Node, number: int, facts: Mapping[str, Any], **contents: bytes) -> Attempt:
    """An attempt that was paused starts again under its own number."""
    attempt = node.attempts.filter(number=number).first() or Attempt(node=node, number=number)
    data = {**facts, "state": "running", "base": node.base, "round": node.round}
    _record(attempt, "attempt.started", data, contents)
    return attempt


def record_work(attempt: Attempt, contents: Mapping[str, bytes], *, unchanged: bool) -> None:
    _record(attempt, "attempt.worked", {"unchanged": unchanged}, contents)


def hand_in(attempt: Attempt, commit: str) -> None:
    _record(attempt, "attempt.committed", {"commit": commit}, {})


def pause_any(node: Node, why: str) -> None:
    """Sets aside an attempt whose maker has not finished. Other work awaits its checks."""
    if attempt := node.attempts.filter(state="running", commit="", turn=None).last():
        _record(attempt, "attempt.paused", {"state": "paused"}, {"pause": why.encode()})


def finish(grade: Grade, contract: Contract, used: Mapping[str, Any]) -> None:
    """It passes only with a pass for the change and for every check: silence is a failure."""
    for ruling in grade.rulings:
        record_verdict(grade.attempt, ruling)
    passed = {ruling.number for ruling in grade.rulings if ruling.passed}
    state = "passed" if passed == {CHANGE, *contract.numbered()} else "failed"
    contents = {"evaluation": grade.evaluation.encode()}
    _record(grade.attempt, "attempt.finished", {"state": state, "used": dict(used)}, contents)
    Turn.objects.filter(attempt=grade.attempt).update(parcel="")


def record_verdict(attempt: Attempt, ruling: Ruling) -> None:
    milliseconds = round(ruling.seconds * 1000)
    verdict = "pass" if ruling.passed else "fail"
    data = {"check": ruling.number, "verdict": verdict, "milliseconds": milliseconds}
    entry = _append(attempt, "verdict.recorded", data, {"evidence": ruling.evidence.encode()})
    Verdict.objects.create(
        entry_id=entry.index,
        attempt=attempt,
        number=ruling.number,
        passed=ruling.passed,
        evidence=entry.blobs["evidence"],
        milliseconds=milliseconds,
    )


def verdicts(attempts: Sequence[Attempt], contract: Contract) -> dict[int, list[VerdictView]]:
    """By attempt number, with their evidence."""
    rows = list(Verdict.objects.filter(attempt__in=attempts))
    evidence = blobs.get_many({row.evidence for row in rows})
    inside = ", ".join(f"`{pattern}`" for pattern in contract.writes or ())
    names = {number: str(check) for number, check in contract.numbered().items()}
    names[CHANGE] = (
        f"Made a change, only inside {inside}"
        if inside
        else "Made a change, and touched nothing protected"
    )
    return {
        attempt.number: [
            VerdictView(
                id=row.number,
                kind=contract.checks[row.number - 1].kind if row.number else "change",
                check=names[row.number],
                verdict="pass" if row.passed else "fail",
                evidence=evidence[row.evidence].decode(),
                seconds=row.milliseconds / 1000,
                before=attempt.before.get(str(row.number)),
            )
            for row in rows
            if row.attempt_id == attempt.pk
        ]
        for attempt in attempts
    }


def _record(
    attempt: Attempt, type: str, data: Mapping[str, Any], contents: Mapping[str, bytes]
) -> None:
    """Each field's and each blob's name is also the attempt's column for it."""
    entry = _append(attempt, type, data, {name: blob for name, blob in contents.items() if blob})
    for column, value in {**data, **entry.blobs}.items():
        setattr(attempt, column, value)
    attempt.save()


def _append(
    attempt: Attempt, type: str, data: Mapping[str, Any], contents: Mapping[str, bytes]
) -> Entry:
    actor = attempt.node.run.actor
    place = {"node": attempt.node.name, "attempt": attempt.number}
    return log.append(type, actor, origin=actor, data={**place, **data}, blobs=contents)
