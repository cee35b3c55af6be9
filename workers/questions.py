"""The gates that a run opens, and waits at."""

from typing import Any

from django.db.models import QuerySet

from ledger import gates, log, records
from ledger.gates import Requester
from ledger.models import Gate
from ledger.stories import Facts
from sayso.actions import Action, Brief, GateRequest
from sayso.errors import Refused
from sayso.routing import Plan
from sayso.text import visible
from workers import briefs, budgets, runs
from workers.models import Job, Node, Run


def put(
    run: Run,
    action: Action,
    *,
    note: str,
    context: str = "",
    details: dict[str, Any],
    brief: Brief | None = None,
) -> str:
    """Returns the gate."""
    where = " · ".join(filter(None, [f"run {run.pk}", run.label or run.project.name, context]))
    story, _ = gates.open_gate(
        GateRequest(action=action, summary=run.title, brief=brief),
        by=Requester(run.actor, run.agent, run.owner or None, project=run.project.name),
        origin=run.actor,
        facts=Facts(note=note, context=where, details=details),
    )
    return story.gate


def hand_over(node: Node, plan: Plan) -> None:
    """For work that routing gave to no agent."""
    run = node.run
    kind = "human_only" if plan.route == "human" else "scope"
    action = Action(
        kind=kind, target=_target(run), params={"run": str(run.pk), "source": run.source}
    )
    node.move(
        Job.State.WAITING, put(run, action, note="no agent started", details={"why": plan.why})
    )


def escalate(
    job: Job, *, note: str, why: str, base: str | None = None, beyond_batch: bool = False
) -> None:
    """Approval buys one more round: for a node always, and for an effect if it names a new `base`.
    Otherwise approval lets the effect be asked for again."""
    run = job.run
    params: dict[str, Any] = {"run": str(run.pk)}
    node = job if isinstance(job, Node) else run.nodes.get() if base else None
    if node and runs.contract_of(node):
        # With no work to keep, the new round starts from wherever the repository is by then.
        kept = node.base if node.attempts.exclude(bundle="").exists() else ""
        limits = budgets.next_round(node).model_dump()
        params |= {"node": node.name, "base": base or kept, "limits": limits}
        params |= {"beyond_batch": True} if beyond_batch else {}
    action = Action(kind="escalation", target=_target(run), params=params)
    last = run.nodes.get().attempts.exclude(state="paused").last()
    details = {"why": visible(why), "attempt": last.number if last else None}
    brief = briefs.of(last) if last else None
    job.move(Job.State.WAITING, put(run, action, note=note, details=details, brief=brief))


def take_access(run: Run) -> None:
    """Redeem the run's approved access gates, so that they last as long as it does."""
    with log.writing():
        for record in records.load(access_gates(run).filter(state="approved")):
            try:
                gates.redeem(record.story.gate, record.action, actor=run.actor)
            except Refused:
                continue
            gates.report_outcome(
                record.story.gate, "succeeded", "Open to this run.", actor=run.actor
            )


def access_gates(run: Run) -> QuerySet[Gate]:
    return Gate.objects.filter(origin=run.actor, requester=run.actor, kind="access")


def _target(run: Run) -> str:
    return f"{run.project.name}:run/{run.pk}"
