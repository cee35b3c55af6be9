"""The state changes of a run as a whole. Each writes its rows and its entry together."""

from contextlib import suppress
from datetime import datetime
from functools import lru_cache

from django.utils import timezone

from ledger import blobs, gates, log, policies
from ledger.gates import Requester
from ledger.models import Gate
from sayso import canonical, routing
from sayso.contracts import Contract
from sayso.entries import timestamp
from sayso.errors import BadInput, Refused, SaysoError
from sayso.limits import Amounts
from sayso.moves import OPEN
from sayso.routing import Defaults, Plan, Scope
from sayso.text import visible
from sayso.wire import RunState
from workers import models
from workers.models import Batch, Effect, Job, Node, Project, Run


def plan(project: Project | None, filename: str, source: str, scope: Scope | None = None) -> Plan:
    defaults = Defaults(checks=project.checks if project else [])
    return routing.plan(filename, source, policies.current().policy, defaults, scope)


def rescope(run: Run, scope: Scope) -> Contract:
    """The contract that a person's answer makes of the run's file."""
    planned = plan(run.project, run.filename, blobs.get(run.source).decode(), scope)
    if planned.contract is None:
        raise BadInput(f"This still cannot go to a maker. {planned.why}")
    return planned.contract


def create(
    project: Project,
    filename: str,
    source: str,
    planned: Plan,
    *,
    by: Requester,
    batch: Batch | None,
    hosted: bool,
) -> Node:
    run = Run.objects.create(
        project=project,
        agent=by.agent,
        owner=by.owner or "",
        kinds=list(by.kinds),
        hosted=hosted,
        title=planned.draft.title,
        label=", ".join(planned.draft.label),
        filename=filename,
        source=canonical.digest(source.encode()),
        state="running",
        created_at=timezone.now(),
    )
    log.append(
        "run.submitted",
        by.actor,
        origin=run.actor,
        data={
            "project": project.name,
            "route": planned.route,
            "owner": by.owner,
            "kinds": run.kinds,
            "hosted": hosted,
            "batch": batch and {"id": batch.pk, "budget": batch.budget},
        },
        blobs={"source": source.encode(), "title": run.title.encode()},
    )
    return Node.objects.create(run=run, name="main", batch=batch, state=Job.State.BLOCKED)


def freeze(node: Node, contract: Contract) -> None:
    """Fix the node's contract for good, and make it due."""
    run = node.run
    text = canonical.dumps(contract.model_dump(mode="json"))
    entry = log.append(
        "contract.frozen",
        run.actor,
        origin=run.actor,
        data={"node": node.name},
        blobs={"contract": text},
    )
    models.Contract.objects.create(node=node, digest=entry.blobs["contract"])
    for step in contract.then:
        branch, remote = step.push.branch or "", step.push.remote or ""
        Effect.objects.create(run=run, state=Job.State.BLOCKED, remote=remote, branch=branch)
    Run.objects.filter(pk=run.pk).update(label=", ".join(contract.label))
    node.limits = Amounts(**dict(contract.limits)).model_dump()
    node.state, node.gate = Job.State.DUE, None
    node.save()


def contract_of(node: Node) -> Contract | None:
    row = models.Contract.objects.filter(node=node).first()
    return _read_contract(row.digest) if row else None


def require_contract(node: Node) -> Contract:
    if contract := contract_of(node):
        return contract
    raise SaysoError("The node has no contract.")


@lru_cache(maxsize=32)
def _read_contract(digest: str) -> Contract:
    return Contract.model_validate_json(blobs.get(digest))


def extend(
    node: Node, limits: Amounts, *, base: str, beyond_batch: bool, guidance: str, gate: str
) -> None:
    """One more round. Without a `base`, the next worker chooses one afresh."""
    node.limits, node.base, node.round, node.pauses = limits.model_dump(), base, node.round + 1, 0
    node.beyond_batch |= beyond_batch
    entry = log.append(
        "node.extended",
        node.run.actor,
        origin=node.run.actor,
        data={"node": node.name, "limits": node.limits, "base": base, "by": gate},
        blobs={"guidance": guidance.encode()} if guidance else None,
    )
    node.guidance = entry.blobs.get("guidance", node.guidance)
    node.state, node.gate = Job.State.DUE, None
    node.save()


def keep_comparison(run: Run, gate: str, diff: bytes) -> dict[str, str]:
    """What has changed since the push that was refused at that gate."""
    entry = log.append(
        "run.compared", run.actor, origin=run.actor, data={"with": gate}, blobs={"diff": diff}
    )
    return {"gate": gate, "diff": entry.blobs["diff"]}


def pause(node: Node, why: str, *, until: datetime) -> None:
    node.not_before, node.activity, node.pauses = until, visible(why), node.pauses + 1
    node.save(update_fields=["not_before", "activity", "pauses"])
    data = {"node": node.name, "until": timestamp(until)}
    log.append(
        "node.paused", node.run.actor, origin=node.run.actor, data=data, blobs={"why": why.encode()}
    )


def withdraw_gates(run: Run) -> None:
    """Nobody is left to use them."""
    for gate in Gate.objects.filter(origin=run.actor, state__in=OPEN):
        with suppress(Refused):
            gates.withdraw(gate.pk, actor=gate.requester)


def end(run: Run, state: RunState, note: str) -> None:
    withdraw_gates(run)
    run.state, run.note = state, visible(note)
    run.save(update_fields=["state", "note"])
    for jobs in (run.nodes, run.effects):
        jobs.exclude(state=Job.State.DONE).update(state=Job.State.BLOCKED, lease_until=None)
    log.append(
        "run.ended",
        run.actor,
        origin=run.actor,
        data={"state": state},
        blobs={"note": run.note.encode()},
    )
