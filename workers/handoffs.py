"""What a node's agent is told besides its contract: its inputs, guidance and earlier failures."""

from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json

from ledger import blobs
from sayso.run_wire import VerdictView
from workers import attempts, merges, nodes, results
from workers.models import Node
from workers.shifts import Shift


@dataclass(frozen=True)
class Handoff:
    inputs: dict[str, str]
    """By heading. Other agents wrote these, so they are data."""
    guidance: str
    failures: dict[int, list[VerdictView]]
    """By attempt."""


def inputs(shift: Shift) -> dict[str, str]:
    node, contract = shift.node, shift.contract
    found = {
        f"{artifact} from {source.name}": text
        for source in results.sources(node, contract)
        for artifact in contract.needs.get(
            source.name, ["verdict"] * (source.name in contract.when)
        )
        if (text := _artifact(source, artifact))
    }
    if node.wave:
        found["The item to work on"] = _json(contract.item)
    elif contract.item is not None:
        found["Found already, and dealt with. List only what is new"] = _json(contract.item)
    return found


def of(shift: Shift) -> Handoff:
    node = shift.node
    last_pass = node.attempts.filter(state="passed").last()
    failed = node.attempts.filter(
        state="failed", root=shift.root, repairs="", number__gt=last_pass.number if last_pass else 0
    )
    # If the last attempt crashed, the one before it still has the diagnosis.
    told = list(dict.fromkeys(filter(None, [failed.exclude(commit="").last(), failed.last()])))
    verdicts = attempts.verdicts(told)
    failures = {a.number: [v for v in verdicts[a.pk] if v.verdict == "fail"] for a in told}
    guidance = blobs.get(node.guidance).decode() if node.guidance else ""
    return Handoff(inputs(shift), guidance, failures)


def _artifact(source: Node, artifact: str) -> str:
    if artifact == "verdict" and (last := source.attempts.last()) and source.outcome != "skipped":
        failed = [v for v in attempts.verdicts([last])[last.pk] if v.verdict == "fail"]
        return "".join(
            [f"It {source.outcome}.", *(f"\n{v.check}\n{v.evidence[-4000:]}" for v in failed)]
        )
    if source.outcome != "passed":
        return ""
    if artifact == "claims":
        return _json([claim for claim in results.claims(source) if claim.status == "verified"])
    if artifact == "change":
        ids = {source.pk} if source.kind == "make" else nodes.before(source)
        return "\n".join(["These files here have it:", *merges.owners(merges.parts(ids))])
    name, _, field = artifact.partition(".")
    if name != "output" or (value := results.of(source)) is None:
        return "It is in this directory."
    if field:
        value = [item[field] for item in value] if source.kind == "each" else value[field]
    return _json(value)


def _json(value: Any) -> str:
    return to_json(value, indent=2).decode()
