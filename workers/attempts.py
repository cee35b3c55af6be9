"""The state changes of one attempt. Each writes its rows and its entry together."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ledger import blobs, log
from sayso.contracts import Contract
from sayso.entries import Entry
from sayso.run_wire import VerdictView
from workers import contracts
from workers.models import Attempt, Job, Node, Turn, Verdict

CHANGE = 0
"""The number of the verdict on the work itself: a change, a merge or an answer."""
UNUSABLE = "unusable_output"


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
    repairs: Mapping[str, str] = field(default_factory=dict)
    """What the owners of its failures are to be told."""


def start(
    node: Node, number: int, base: str, facts: Mapping[str, Any], **contents: bytes
) -> Attempt:
    """An attempt that was paused starts again under its own number."""
    attempt = node.attempts.filter(number=number).first() or Attempt(node=node, number=number)
    others = Attempt.objects.filter(node__run=node.run_id, node__state__in=Job.ACTIVE)
    data = {
        **facts,
        "state": "running",
        "started": log.size(),
        "contract": contracts.digest_of(node),
        "root": node.run.base,
        "base": base,
        "round": node.round,
        "together": others.filter(state="running").count() + 1,
    }
    _record(attempt, "attempt.started", data, contents)
    return attempt


def record_work(
    attempt: Attempt, contents: Mapping[str, bytes], *, unchanged: bool = False, usable: bool = True
) -> None:
    data = {"unchanged": unchanged, "fault": "" if usable else UNUSABLE}
    _record(attempt, "attempt.worked", data, contents)


def hand_in(attempt: Attempt, commit: str) -> None:
    _record(attempt, "attempt.committed", {"commit": commit}, {})


def pause_any(node: Node, why: str) -> None:
    """Sets aside an attempt whose agent has not finished. A maker's work awaits its checks."""
    running = node.attempts.filter(state="running", turn=None)
    if attempt := (running.filter(commit="") if node.kind == "make" else running).last():
        pause(attempt, why)


def pause(attempt: Attempt, why: str) -> None:
    data = {"state": "paused", "commit": "", "result": ""}
    _record(attempt, "attempt.paused", data, {"pause": why.encode()})


def finish(grade: Grade, contract: Contract, used: Mapping[str, Any]) -> None:
    """It passes only with a pass for the work and for every check: silence is a failure."""
    for ruling in grade.rulings:
        record_verdict(grade.attempt, ruling)
    passed = {ruling.number for ruling in grade.rulings if ruling.passed}
    state = "passed" if passed == {CHANGE, *contract.numbered()} else "failed"
    contents = {"evaluation": grade.evaluation.encode()}
    contents["repairs"] = json.dumps(dict(grade.repairs)).encode() if grade.repairs else b""
    _record(grade.attempt, "attempt.finished", {"state": state, "used": dict(used)}, contents)
    Turn.objects.filter(attempt=grade.attempt).update(parcel="")


def retry(attempt: Attempt) -> None:
    """Its failure is followed by more work, with no person asked."""
    if attempt.node.run.limits:
        _record(attempt, "attempt.retried", {"retried": True}, {})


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


def verdicts(attempts: Sequence[Attempt]) -> dict[int, list[VerdictView]]:
    """By each attempt's id, with their evidence."""
    rows = list(Verdict.objects.filter(attempt__in=attempts))
    evidence = blobs.get_many({row.evidence for row in rows})
    by_id, found = {attempt.pk: attempt for attempt in attempts}, defaultdict(list)
    for row in rows:
        attempt = by_id[row.attempt_id]
        contract = contracts.read(attempt.contract)
        check = contract.numbered().get(row.number)
        found[attempt.pk].append(
            VerdictView(
                id=row.number,
                kind=check.kind if check else "change",
                check=str(check) if check else _work_of(contract),
                verdict="pass" if row.passed else "fail",
                evidence=evidence[row.evidence].decode(),
                seconds=row.milliseconds / 1000,
                before=attempt.before.get(str(row.number)),
                entry=row.entry_id,
            )
        )
    return {pk: found[pk] for pk in by_id}


def _work_of(contract: Contract) -> str:
    if contract is contracts.GONE:
        return contract.title
    if contract.kind == "join":
        return "Merged its inputs without a conflict"
    if contract.kind != "make":
        return "Gave an answer that fits its schema"
    inside = ", ".join(f"`{pattern}`" for pattern in contract.writes or ())
    made = f"only inside {inside}" if inside else "and touched nothing protected"
    return f"Made a change, {made}" + ", with output that fits its schema" * bool(contract.output)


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
