"""The state changes of one node, and its place in the graph."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from ledger import blobs, log
from sayso import canonical
from sayso.contracts import Contract
from sayso.entries import Entry, timestamp
from sayso.limits import Amounts
from sayso.text import visible
from workers import attempts, contracts, models
from workers.attempts import CHANGE, Grade, Ruling
from workers.models import Edge, Job, Node, Outcome, Run


def add(run: Run, added: Mapping[str, Contract], *, wave: int = 0) -> list[Node]:
    made = [
        Node.objects.create(
            run=run,
            name=name,
            kind=contract.kind,
            wave=wave,
            state=Job.State.BLOCKED,
            limits=_limits(contract),
        )
        for name, contract in added.items()
    ]
    ids = dict(run.nodes.values_list("name", "id"))
    for node, contract in zip(made, added.values(), strict=True):
        freeze(node, contract)
        Edge.objects.bulk_create(Edge(node=node, source_id=ids[name]) for name in contract.sources)
    return made


def freeze(node: Node, contract: Contract) -> None:
    text = canonical.dumps(contract.model_dump(mode="json"))
    shape = {"kind": node.kind, "sources": contract.sources, "limits": _limits(contract)}
    entry = _append(node, "contract.frozen", shape, contract=text)
    models.Contract.objects.create(entry_id=entry.index, node=node, digest=entry.blobs["contract"])


def widen(node: Node, added: Iterable[Node]) -> None:
    """It waits for these as well."""
    contract, added = contracts.of(node), list(added)
    freeze(node, contract.model_copy(update={"parts": contract.parts + [n.name for n in added]}))
    Edge.objects.bulk_create(Edge(node=node, source=source) for source in added)


def before(node: Node) -> set[int]:
    """Every node that it waits for, however indirectly."""
    if not node.edges.exists():
        return set()
    return _reach(
        [node.pk], Edge.objects.filter(node__run=node.run_id).values_list("node", "source")
    )


def after(run: Run, ids: Iterable[int]) -> set[int]:
    """Every node that waits for one of these."""
    return _reach(ids, Edge.objects.filter(node__run=run).values_list("source", "node"))


def _reach(start: Iterable[int], steps: Iterable[tuple[int, int]]) -> set[int]:
    onward = defaultdict(list)
    for here, there in steps:
        onward[here].append(there)
    found: set[int] = set()
    pending = list(start)
    while pending:
        fresh = set(onward[pending.pop()]) - found
        found |= fresh
        pending += fresh
    return found


def finish(node: Node, outcome: Outcome, why: str = "") -> None:
    _record(node, "node.finished", {"outcome": outcome}, why=why)
    node.move(Job.State.DONE)


def reopen(
    node: Node, limits: Amounts | None, *, guidance: str = "", sees: list[int] | None = None
) -> None:
    """It runs again once its inputs are ready: in a new round, if it is given `limits`. `sees` are
    nodes whose work it is shown though it does not need them, in order to mend a clash with it.
    Guidance that it has not yet passed with is added to, and not replaced."""
    if guidance and node.guidance and not node.outcome and node.run.limits:
        earlier = blobs.get(node.guidance).decode()
        guidance = earlier if guidance in earlier else f"{earlier}\n\n{guidance}"
    data: dict[str, Any] = {"outcome": "", "settled": None, "sees": sees or node.sees}
    if limits:
        data |= {"limits": limits.model_dump(), "round": node.round + 1, "pauses": 0}
    _record(node, "node.reopened", data, guidance=guidance)
    node.move(Job.State.BLOCKED)


def settle(node: Node, accepted: list[int]) -> None:
    """Of what was put to a person at its `conflict` gate, these are let through."""
    _record(node, "node.settled", {"settled": accepted})


def call_off(node: Node, why: str) -> None:
    """Whoever holds it finds the lease gone. An attempt that was under way fails."""
    if attempt := node.attempts.filter(state="running").last():
        node.used["attempts"] = node.used.get("attempts", 0) + 1
        attempts.finish(Grade(attempt, [Ruling(CHANGE, False, why)]), contracts.of(node), node.used)
    node.state, node.gate, node.lease_until, node.not_before = Job.State.BLOCKED, None, None, None
    node.save(update_fields=["state", "gate", "lease_until", "not_before", "used"])


def pause(node: Node, why: str, *, until: datetime) -> None:
    node.not_before, node.activity, node.pauses = until, visible(why), node.pauses + 1
    node.save(update_fields=["not_before", "activity", "pauses"])
    _append(node, "node.paused", {"until": timestamp(until)}, why=why.encode())


def _limits(contract: Contract) -> dict[str, Any]:
    return Amounts(**dict(contract.limits)).model_dump()


def _record(node: Node, type: str, data: dict[str, Any], **texts: str) -> None:
    """Each field's and each text's name is also the node's column for it."""
    contents = {name: text.encode() for name, text in texts.items() if text}
    for column, value in (columns := data | _append(node, type, data, **contents).blobs).items():
        setattr(node, column, value)
    node.save(update_fields=list(columns))


def _append(node: Node, type: str, data: dict[str, Any], **contents: bytes) -> Entry:
    actor = node.run.actor
    return log.append(type, actor, origin=actor, data={"node": node.name, **data}, blobs=contents)
