"""The state changes of a run as a whole. Each writes its rows and its entry together."""

from functools import lru_cache
from math import ceil

from django.utils import timezone

from ledger import blobs, log, policies
from ledger.gates import Requester
from sayso import canonical, routing
from sayso.contracts import Contract
from sayso.errors import BadInput
from sayso.routing import Defaults, Plan, Scope
from sayso.text import visible
from sayso.wire import RunState
from workers import models
from workers.models import Effect, Job, Node, Project, Run


def plan(project: Project | None, filename: str, source: str, scope: Scope | None = None) -> Plan:
    defaults = (
        Defaults(setup=project.setup or None, checks=project.checks) if project else Defaults()
    )
    return routing.plan(filename, source, policies.current().policy, defaults, scope)


def rescope(run: Run, scope: Scope) -> Contract:
    """The contract that a person's answer makes of the run's file."""
    planned = plan(run.project, run.filename, blobs.get(run.source).decode(), scope)
    if planned.contract is None:
        raise BadInput(f"This still cannot go to a maker. {planned.why}")
    return planned.contract


def create(project: Project, filename: str, source: str, planned: Plan, *, by: Requester) -> Node:
    run = Run.objects.create(
        project=project,
        agent=by.agent,
        owner=by.owner or "",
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
        data={"project": project.name, "route": planned.route, "owner": by.owner},
        blobs={"source": source.encode(), "title": run.title.encode()},
    )
    return Node.objects.create(run=run, name="main", state=Job.State.BLOCKED)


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
        branch = step.push.branch or f"sayso/{run.pk}"
        remote = step.push.remote or ""
        Effect.objects.create(run=run, state=Job.State.BLOCKED, remote=remote, branch=branch)
    Run.objects.filter(pk=run.pk).update(label=", ".join(contract.label))
    node.max_attempts, node.max_seconds = contract.limits.attempts, contract.limits.time
    node.state, node.gate = Job.State.DUE, None
    node.save()


def contract_of(node: Node) -> Contract | None:
    row = models.Contract.objects.filter(node=node).first()
    return _read_contract(row.digest) if row else None


@lru_cache(maxsize=32)
def _read_contract(digest: str) -> Contract:
    return Contract.model_validate_json(blobs.get(digest))


def next_round(node: Node, contract: Contract) -> dict[str, int]:
    """The limits that one more round would have, counted from what has been used."""
    return {
        "attempts": node.attempts.exclude(state="running").count() + contract.limits.attempts,
        "seconds": ceil(node.seconds) + contract.limits.time,
    }


def extend(node: Node, *, attempts: int, seconds: int, base: str, guidance: str, gate: str) -> None:
    entry = log.append(
        "node.extended",
        node.run.actor,
        origin=node.run.actor,
        data={
            "node": node.name,
            "attempts": attempts,
            "seconds": seconds,
            "base": base,
            "by": gate,
        },
        blobs={"guidance": guidance.encode()} if guidance else None,
    )
    node.max_attempts, node.max_seconds, node.base = attempts, seconds, base
    node.guidance = entry.blobs.get("guidance", node.guidance)
    node.state, node.gate = Job.State.DUE, None
    node.save()


def end(run: Run, state: RunState, note: str) -> None:
    run.state, run.note = state, visible(note)
    run.save(update_fields=["state", "note"])
    for jobs in (run.nodes, run.effects):
        jobs.exclude(state=Job.State.DONE).update(state=Job.State.BLOCKED)
    log.append(
        "run.ended",
        run.actor,
        origin=run.actor,
        data={"state": state},
        blobs={"note": run.note.encode()},
    )
