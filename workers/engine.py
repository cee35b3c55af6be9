"""Moves a run on from what its rows and gates say. It is safe to call at any time, any number of
times, and does nothing slow: workers do the jobs that it makes due."""

from collections.abc import Sequence
from dataclasses import dataclass

from ledger import gates, log, policies, records
from ledger.gates import Requester
from sayso.errors import BadInput
from sayso.graphs import GRADE
from sayso.limits import Budget
from sayso.routing import Plan
from sayso.run_wire import LIVE_RUN
from sayso.states import UNDECIDED
from workers import adapters, amendments, answers, questions, results, runs, schedule
from workers.models import Batch, Job, Project, Run
from workers.triage import findings
from workers.triage.terms import AGENT


@dataclass(frozen=True)
class Submission:
    project: Project
    filename: str
    source: str
    hosted: bool = False
    measure: bool = False


def submit(
    submissions: Sequence[Submission], *, by: Requester, budget: Budget | None = None
) -> list[Run]:
    """All of them or, if any is malformed, none."""
    plans = [vet(item, by, budget) for item in submissions]
    submitted = []
    with log.writing():
        batch = (
            Batch.objects.create(budget=budget.model_dump(exclude_none=True)) if budget else None
        )
        for item, planned in zip(submissions, plans, strict=True):
            run = runs.create(
                item.project,
                item.filename,
                item.source,
                planned,
                by=by,
                batch=batch,
                hosted=item.hosted,
                measure=item.measure,
            )
            if planned.graph:
                questions.begin(run, planned.graph)
            else:
                questions.hand_over(run, planned)
            submitted.append(advance(run.pk))
    return submitted


def vet(item: Submission, by: Requester, budget: Budget | None) -> Plan:
    planned = runs.plan(item.project, item.filename, item.source)
    graph = planned.graph
    for action in graph.then if graph else ():
        by.require(action.kind)
    priced = graph and graph.limits and "cost" in graph.limits.model_fields_set
    if priced or (budget and budget.cost):
        _require_cost(item, planned)
    return planned


def _require_cost(item: Submission, planned: Plan) -> None:
    """A budget in money that nothing measures would only look like a limit."""
    policy = policies.current().policy
    if item.hosted:
        raise BadInput("A host does not report cost. Give the budget in attempts or time.")
    contracts = planned.graph.nodes.values() if planned.graph else ()
    for role in {"evaluator", *([c.role for c in contracts if c.kind != "join"] or ["maker"])}:
        runner = item.project.runner_for(role, policy.role(role))
        if runner not in adapters.BY_NAME or not adapters.BY_NAME[runner].reports_cost:
            raise BadInput(
                f"{runner} does not report cost. Give the budget in tokens, turns or time."
            )


def advance(run_id: int) -> Run:
    with log.writing():
        run = Run.objects.select_related("project").get(pk=run_id)
        questions.take_access(run)
        amendments.take(run)
        while run.state in LIVE_RUN and (_take_answer(run) or _move(run)):
            if run.state == "capped":
                findings.keep_defects(run)
        if run.agent == AGENT:
            findings.follow(run)
        if run.state in LIVE_RUN:
            busy = any(
                jobs.filter(state__in=Job.ACTIVE).exists() for jobs in (run.nodes, run.effects)
            )
            if run.state != (state := "running" if busy else "waiting"):
                run.state = state
                run.save(update_fields=["state"])
        return run


def _take_answer(run: Run) -> bool:
    """Acts on one gate that has been decided. Returns whether anything moved."""
    waiting: list[Job | Run] = [run]
    for jobs in (run.nodes, run.effects):
        waiting += jobs.filter(state=Job.State.WAITING).order_by("id")
    for asker in waiting:
        story = gates.present(asker.gate_id) if asker.gate_id else None
        if story and story.state not in UNDECIDED and answers.take(run, asker, records.of(story)):
            return True
    return False


def _move(run: Run) -> bool:
    """Nodes come first, then effects in order."""
    if run.gate_id:
        return False
    if run.nodes.exclude(state=Job.State.DONE).exists():
        return schedule.step(run)
    effect = run.effects.exclude(state=Job.State.DONE).order_by("id").first()
    if effect is None or not (effect.on_issue or results.product(run)):
        runs.end(run, "measured" if run.measure else "done", _ending(run))
    elif effect.state == Job.State.BLOCKED:
        effect.move(Job.State.DUE)
    else:
        return False
    return True


def _ending(run: Run) -> str:
    done = [effect.deed for effect in run.effects.filter(state=Job.State.DONE).order_by("id")]
    if done:
        return " ".join(done)
    if card := results.scorecard(run):
        return f"{card} pass." + " Nothing was changed." * (not results.product(run))
    if run.measure and run.nodes.exclude(outcome="passed").exists():
        return "It was not graded." if GRADE in runs.graph_of(run).nodes else "It failed."
    return "Every check passed."
