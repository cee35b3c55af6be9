"""The state changes of one attempt. Each writes its rows and its entry together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ledger import blobs, log
from sayso.contracts import Contract
from sayso.entries import Entry
from sayso.wire import VerdictView
from workers.models import Attempt, Node, Verdict

CHANGE = 0
"""The number of the verdict on the change itself."""


@dataclass(frozen=True)
class Finding:
    """A verdict that has not been recorded yet."""

    number: int
    passed: bool
    evidence: str
    seconds: float = 0


def start(node: Node, number: int, prompt: str, *, confined: bool) -> Attempt:
    attempt = Attempt(node=node, number=number, state="running", base=node.base, confined=confined)
    data = {"base": node.base, "confined": confined}
    _record(attempt, "attempt.started", data, {"prompt": prompt.encode()})
    return attempt


def record_change(
    attempt: Attempt, commit: str, *, bundle: bytes, diff: bytes, output: str
) -> None:
    attempt.commit = commit
    contents = {"bundle": bundle, "diff": diff, "output": output.encode()}
    _record(attempt, "attempt.committed", {"commit": commit}, contents)


def finish(
    attempt: Attempt, contract: Contract, findings: Sequence[Finding], **outputs: str
) -> None:
    """It passes only with a pass for the change and for every check: silence is a failure."""
    for finding in findings:
        record_verdict(attempt, finding)
    passed = {finding.number for finding in findings if finding.passed}
    attempt.state = "passed" if passed == {CHANGE, *contract.numbered()} else "failed"
    contents = {name: text.encode() for name, text in outputs.items() if text}
    _record(attempt, "attempt.finished", {"state": attempt.state}, contents)


def record_verdict(attempt: Attempt, finding: Finding) -> None:
    milliseconds = round(finding.seconds * 1000)
    verdict = "pass" if finding.passed else "fail"
    data = {"check": finding.number, "verdict": verdict, "milliseconds": milliseconds}
    entry = _append(attempt, "verdict.recorded", data, {"evidence": finding.evidence.encode()})
    Verdict.objects.create(
        entry_id=entry.index,
        attempt=attempt,
        number=finding.number,
        passed=finding.passed,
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
            )
            for row in rows
            if row.attempt_id == attempt.pk
        ]
        for attempt in attempts
    }


def _record(
    attempt: Attempt, type: str, data: Mapping[str, Any], contents: Mapping[str, bytes]
) -> None:
    """Each blob's name is also the attempt's column for it."""
    for column, digest in _append(attempt, type, data, contents).blobs.items():
        setattr(attempt, column, digest)
    attempt.save()


def _append(
    attempt: Attempt, type: str, data: Mapping[str, Any], contents: Mapping[str, bytes]
) -> Entry:
    actor = attempt.node.run.actor
    place = {"node": attempt.node.name, "attempt": attempt.number}
    return log.append(type, actor, origin=actor, data={**place, **data}, blobs=contents)
