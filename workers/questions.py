"""The gates that a run opens, and waits at."""

from typing import Any

from django.db.models import Q, QuerySet

from ledger import gates, log, records
from ledger.gates import Requester
from ledger.models import Gate
from ledger.stories import Facts
from sayso import canonical
from sayso.actions import Action, Brief, GateRequest
from sayso.errors import Refused
from sayso.graphs import JOIN, Graph
from sayso.routing import Plan
from sayso.text import count, visible
from workers import briefs, budgets, results, runs
from workers.budgets import Stop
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


def begin(run: Run, graph: Graph) -> None:
    """Work with several writers, or from a stranger, starts only once a person has seen it."""
    runs.freeze(run, graph)
    if graph.several_writers or run.issue:
        params = {"run": str(run.pk), "graph": run.graph}
        action = Action(kind="plan", target=target(run), params=params)
        run.wait_at(put(run, action, note=count(len(graph.nodes), "node"), details={}))


def hand_over(run: Run, plan: Plan) -> None:
    """For work that routing gave to no agent."""
    kind = "human_only" if plan.route == "human" else "scope"
    action = Action(
        kind=kind, target=target(run), params={"run": str(run.pk), "source": run.source}
    )
    run.wait_at(put(run, action, note="no agent started", details={"why": plan.why}))


def escalate(job: Job, stop: Stop, *, base: str | None = None) -> None:
    """Approval buys one more round: for a node always, and for an effect if it names a new `base`.
    Otherwise approval lets the effect be asked for again."""
    run = job.run
    node = job if isinstance(job, Node) else run.nodes.get(name=runs.graph_of(run).result)
    params: dict[str, Any] = {"run": str(run.pk)}
    last = node.attempts.exclude(state="paused").last()
    if node is job or base:
        # With no work to keep, the new round starts from wherever the repository is by then.
        kept = run.limits or node.attempts.filter(~Q(bundle="") | Q(state="running")).exists()
        params |= {"node": node.name, "base": base or (run.base if kept else "")}
        params["limits"] = budgets.next_round(node).model_dump()
        asked = {
            "beyond_batch": stop.beyond_batch,
            "graph_limits": stop.raised,
            "repairs": stop.repairs,
        }
        params |= {name: value for name, value in asked.items() if value}
    gate = put(
        run,
        Action(kind="escalation", target=target(run), params=params),
        note=stop.note,
        context=node.name if run.limits and node is job else "",
        details={"why": visible(stop.why), "node": node.name, "attempt": last and last.number},
        brief=briefs.of(last) if last else None,
    )
    job.move(Job.State.WAITING, gate)


def put_disputes(node: Node) -> bool:
    """If there is anything that only a person can settle, the node waits at a `conflict` gate."""
    if node.settled is not None or not (items := results.disputes(node)):
        return False
    run = node.run
    # Agents wrote these, so they are kept where they can be redacted, and the action names them.
    named = {"count": len(items), "items": canonical.digest(canonical.dumps(items))}
    params = {"run": str(run.pk), "node": node.name, **named}
    action = Action(kind="conflict", target=target(run), params=params)
    note = count(len(items), "claim" if node.kind == "verify" else "disputed finding")
    details: dict[str, Any] = {"items": items}
    if node.kind == "grade" and (product := results.product(run)):
        # A defect is judged with the change in view.
        details |= {"node": JOIN, "attempt": product.number}
    node.move(Job.State.WAITING, put(run, action, note=note, context=node.name, details=details))
    return True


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


def target(run: Run) -> str:
    return f"{run.project.name}:run/{run.pk}"
