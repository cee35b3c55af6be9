"""Moves a run on from what its rows and gates say. It is safe to call at any time, any number of
times, and does nothing slow: workers do the jobs that it makes due."""

from collections.abc import Sequence
from dataclasses import dataclass

from ledger import gates, log, policies, records
from ledger.gates import Requester
from ledger.records import Record
from sayso.errors import BadInput, Refused
from sayso.limits import Amounts, Budget
from sayso.moves import REFUSED, UNDECIDED
from sayso.routing import Plan, Scope
from sayso.wire import LIVE_RUN
from workers import adapters, budgets, questions, runs
from workers.models import Batch, Effect, Job, Node, Project, Run


@dataclass(frozen=True)
class Submission:
    project: Project
    filename: str
    source: str
    hosted: bool = False


def submit(
    submissions: Sequence[Submission], *, by: Requester, budget: Budget | None = None
) -> list[Run]:
    """All of them or, if any is malformed, none."""
    plans = [runs.plan(item.project, item.filename, item.source) for item in submissions]
    if budget and budget.cost:
        _require_cost(submissions, plans)
    submitted = []
    with log.writing():
        batch = (
            Batch.objects.create(budget=budget.model_dump(exclude_none=True)) if budget else None
        )
        for item, planned in zip(submissions, plans, strict=True):
            node = runs.create(
                item.project,
                item.filename,
                item.source,
                planned,
                by=by,
                batch=batch,
                hosted=item.hosted,
            )
            if planned.contract:
                runs.freeze(node, planned.contract)
            else:
                questions.hand_over(node, planned)
            submitted.append(advance(node.run_id))
    return submitted


def _require_cost(submissions: Sequence[Submission], plans: Sequence[Plan]) -> None:
    """A budget in money that nothing measures would only look like a limit."""
    policy = policies.current().policy
    for item, planned in zip(submissions, plans, strict=True):
        if item.hosted:
            raise BadInput("A host does not report cost. Give the budget in attempts or time.")
        for role in (planned.draft.role, "evaluator"):
            runner = item.project.runner_for(role, policy.role(role))
            if runner not in adapters.BY_NAME or not adapters.BY_NAME[runner].reports_cost:
                raise BadInput(
                    f"{runner} does not report cost. Give the budget in tokens, turns or time."
                )


def advance(run_id: int) -> Run:
    with log.writing():
        run = Run.objects.select_related("project").get(pk=run_id)
        questions.take_access(run)
        while run.state in LIVE_RUN and _step(run):
            pass
        return run


def _step(run: Run) -> bool:
    """Nodes come first, then effects in order. Returns whether anything moved."""
    jobs: list[Job] = [*run.nodes.order_by("id"), *run.effects.order_by("id")]
    job = next((job for job in jobs if job.state != Job.State.DONE), None)
    if job is None:
        pushed = ", ".join(job.branch for job in jobs if isinstance(job, Effect))
        runs.end(run, "done", f"Pushed to {pushed}." if pushed else "Every check passed.")
        return True
    if job.state == Job.State.BLOCKED:
        job.move(Job.State.DUE)
        return True
    if job.state == Job.State.WAITING and job.gate_id:
        story = gates.present(job.gate_id)
        if story.state not in UNDECIDED and _answer(run, job, records.of(story)):
            return True
    state = "waiting" if job.state == Job.State.WAITING else "running"
    if run.state != state:
        run.state = state
        run.save(update_fields=["state"])
    return False


def _answer(run: Run, job: Job, record: Record) -> bool:
    story, action = record.story, record.action
    if action.kind == "access":
        # Allowed or not, the work goes on. One that is still approved cannot be redeemed just now.
        if story.state == "approved":
            return False
        job.move(Job.State.DUE)
    elif record.rework:
        node = run.nodes.get()
        job.move(Job.State.BLOCKED)
        runs.extend(
            node,
            budgets.next_round(node),
            base=node.base,
            beyond_batch=False,
            guidance=record.decisions[-1].reason,
            gate=story.gate,
        )
    elif story.state != "approved":
        _end_unapproved(run, record)
    elif action.kind == "push":
        # The worker that pushes redeems, just before it acts.
        job.move(Job.State.DUE, story.gate)
    else:
        try:
            gates.redeem(story.gate, action, actor=run.actor)
        except Refused:
            return False
        try:
            gates.report_outcome(story.gate, "succeeded", _act(run, job, record), actor=run.actor)
        except BadInput as error:
            gates.report_outcome(story.gate, "failed", str(error), actor=run.actor)
            runs.end(run, "stopped", str(error))
    return True


def _act(run: Run, job: Job, record: Record) -> str:
    """Do what an approved question asked for. Returns what was done."""
    params, last = record.action.params, record.decisions[-1]
    if record.action.kind == "human_only":
        runs.end(run, "done", f"Handled by {last.by}: {last.reason}")
        return "Closed with no agent."
    if record.action.kind == "scope":
        scope = Scope.model_validate_json(record.answer or b'{"label": ""}')
        runs.freeze(run.nodes.get(), runs.rescope(run, scope))
        return "The run was started."
    if "node" not in params:
        job.move(Job.State.DUE)
        return "The push will be asked for again."
    job.move(Job.State.BLOCKED)
    written = [d.reason for d in record.decisions if d.decision == "approve" and not d.preset]
    node: Node = run.nodes.get(name=params["node"])
    runs.extend(
        node,
        Amounts(**params["limits"]),
        base=params["base"],
        beyond_batch=params.get("beyond_batch", False),
        guidance="\n\n".join(written),
        gate=record.story.gate,
    )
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
