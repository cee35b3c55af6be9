"""What a run does when one of its gates has been decided."""

from ledger import gates
from ledger.records import Record
from sayso import canonical
from sayso.actions import QUESTION_KINDS
from sayso.errors import BadInput, Refused
from sayso.limits import Amounts
from sayso.routing import Scope
from sayso.states import REFUSED
from workers import nodes, questions, repairs, runs
from workers.models import Job, Node, Run


def take(run: Run, asker: Job | Run, record: Record) -> bool:
    """Returns whether anything moved."""
    story, action = record.story, record.action
    if isinstance(asker, Job) and action.kind == "access":
        # Allowed or not, the work goes on. One that is still approved cannot be redeemed just now.
        if story.state == "approved":
            return False
        asker.move(Job.State.BLOCKED)
    elif isinstance(asker, Job) and record.rework:
        asker.move(Job.State.BLOCKED)
        repairs.rework(run, record.decisions[-1].reason)
    elif story.state != "approved":
        _end_unapproved(run, record)
    elif isinstance(asker, Job) and action.kind not in QUESTION_KINDS:
        # The worker that performs an effect redeems, just before it acts.
        asker.move(Job.State.DUE, story.gate)
    else:
        try:
            gates.redeem(story.gate, action, actor=run.actor)
        except Refused:
            return False
        try:
            done = _start(run, record) if isinstance(asker, Run) else _resume(run, asker, record)
            gates.report_outcome(story.gate, "succeeded", done, actor=run.actor)
        except BadInput as error:
            gates.report_outcome(story.gate, "failed", str(error), actor=run.actor)
            runs.end(run, "stopped", str(error))
    return True


def _start(run: Run, record: Record) -> str:
    """For a question that came before any work. Returns what was done."""
    run.wait_at(None)
    if record.action.kind == "human_only":
        last = record.decisions[-1]
        runs.end(run, "done", f"Handled by {last.by}: {last.reason}")
        return "Closed with no agent."
    if record.action.kind == "scope":
        scope = Scope.model_validate_json(record.answer or b'{"label": ""}')
        graph, run.label = runs.rescope(run, scope), scope.label
        run.save(update_fields=["label"])
        questions.begin(run, graph)
    elif record.action.params["graph"] != run.graph:
        raise BadInput("The plan that was approved is not this run's.")
    return "The run was started."


def _resume(run: Run, job: Job, record: Record) -> str:
    params = record.action.params
    job.move(Job.State.BLOCKED)
    if record.action.kind == "conflict":
        disputed: Node = run.nodes.get(name=params["node"])
        nodes.settle(disputed, canonical.loads(record.answer or b'{"accepted": []}')["accepted"])
        if disputed.kind == "verify":
            nodes.finish(disputed, "passed")
        return "The run went on, with what was ticked."
    if "node" not in params:
        return "It will be asked for again."
    written = [d.reason for d in record.decisions if d.decision == "approve" and not d.preset]
    guidance, moved = "\n\n".join(written), not isinstance(job, Node)
    raised = {name: max(n, run.limits[name]) for name, n in params.get("graph_limits", {}).items()}
    extended = {
        "limits": run.limits | raised,
        "base": params["base"] if moved or not run.limits else run.base,
        "beyond_batch": run.beyond_batch or params.get("beyond_batch", False),
    }
    runs.record(run, "run.extended", extended)
    node: Node = run.nodes.get(name=params["node"])
    if moved and run.limits:
        repairs.start_over(run, guidance)
    else:
        nodes.reopen(node, Amounts(**params["limits"]), guidance=guidance)
    if "repairs" in params:
        repairs.send_back_as_told(node, node.attempts.get(number=params["repairs"]), guidance)
    return "One more round was started."


def _end_unapproved(run: Run, record: Record) -> None:
    story = record.story
    note = f"Gate {story.gate} is {story.state}."
    if story.state in REFUSED:
        last = record.decisions[-1]
        note = f"{story.state.capitalize()} by {last.by}: {last.reason}"
    elif story.state == "denied":
        note = f"The rule “{story.terms.rule}” denies the {record.action.kind}."
    elif story.state == "expired":
        note = f"Gate {story.gate} expired."
    if record.action.kind == "escalation":
        runs.end(run, "capped", note)
    else:
        runs.end(run, "rejected" if story.state in {*REFUSED, "denied"} else "stopped", note)
