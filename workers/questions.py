"""The gates that a run opens, and waits at."""

from typing import Any

from ledger import gates
from ledger.gates import Requester
from ledger.stories import Facts
from sayso.actions import Action, Brief, GateRequest
from sayso.routing import Plan
from sayso.text import visible
from workers import runs
from workers.models import Job, Node, Run

_WAIT = 7 * 24 * 3600


def ask(
    job: Job,
    action: Action,
    *,
    note: str,
    context: str = "",
    details: dict[str, Any],
    brief: Brief | None = None,
) -> None:
    run = job.run
    where = " · ".join(filter(None, [f"run {run.pk}", run.label or run.project.name, context]))
    story, _ = gates.open_gate(
        GateRequest(action=action, summary=run.title, brief=brief, expires_in=_WAIT),
        by=Requester(run.actor, run.agent, run.owner or None),
        origin=run.actor,
        facts=Facts(note=note, context=where, details=details),
    )
    job.move(Job.State.WAITING, story.gate)


def hand_over(node: Node, plan: Plan) -> None:
    """For work that routing gave to no agent."""
    run = node.run
    kind = "human_only" if plan.route == "human" else "scope"
    action = Action(
        kind=kind, target=_target(run), params={"run": str(run.pk), "source": run.source}
    )
    ask(node, action, note="no agent started", details={"why": plan.why})


def escalate(job: Job, *, note: str, why: str, base: str | None = None) -> None:
    """Approval buys one more round: for a node always, and for an effect if it names a new `base`.
    Otherwise approval lets the effect be asked for again."""
    run = job.run
    params: dict[str, Any] = {"run": str(run.pk)}
    node = job if isinstance(job, Node) else run.nodes.get() if base else None
    if node and (contract := runs.contract_of(node)):
        params |= {"node": node.name, "base": base or node.base, **runs.next_round(node, contract)}
    action = Action(kind="escalation", target=_target(run), params=params)
    last = run.nodes.get().attempts.last()
    details = {"why": visible(why), "attempt": last.number if last else None}
    ask(job, action, note=note, details=details)


def _target(run: Run) -> str:
    return f"{run.project.name}:run/{run.pk}"
