"""Changing a graph's rubric. It is asked at a `plan` gate, and the work goes on meanwhile."""

from django.db.models import QuerySet

from ledger import gates, log, records
from ledger.models import Gate
from sayso import flattening
from sayso.actions import Action
from sayso.documents import Yaml
from sayso.errors import Refused
from sayso.graphs import GRADE, JOIN, Outcomes
from sayso.run_wire import LIVE_RUN
from sayso.states import OPEN
from workers import nodes, questions, repairs, runs
from workers.models import Job, Run


def propose(run_id: int, filename: str, source: str) -> str:
    """Returns the gate. It replaces any proposal that is still open."""
    document = Yaml(filename, source)
    if not (checks := document.validate(Outcomes).checks):
        raise document.error(("checks",), "give at least one outcome check")
    with log.writing():
        run = Run.objects.select_related("project").get(pk=run_id)
        if run.state not in LIVE_RUN:
            raise Refused(run.state, f"Run {run_id} is {run.state} already.")
        if run.gate_id or not run.limits:
            raise Refused("no_rubric", "Only a graph that has started has a rubric to change.")
        graph = flattening.with_outcomes(runs.graph_of(run), checks, document)
        runs.withdraw(_proposals(run).filter(state__in=OPEN))
        entry = log.append(
            "rubric.proposed", run.actor, origin=run.actor, blobs={"graph": runs.text_of(graph)}
        )
        params = {"run": str(run.pk), "graph": entry.blobs["graph"], "replaces": run.graph}
        action = Action(kind="plan", target=questions.target(run), params=params)
        return questions.put(run, action, note="a new rubric", details={})


def take(run: Run) -> None:
    """Applies one that is approved: the result is joined and graded again, from round one."""
    if run.gate_id or not run.limits:
        return
    for record in records.load(_proposals(run).filter(state="approved")):
        if run.effects.filter(state=Job.State.DUE).exists():
            return
        try:
            gates.redeem(record.story.gate, record.action, actor=run.actor)
        except Refused:
            continue
        graph = runs.read_graph(record.action.params["graph"])
        runs.record(run, "run.amended", {}, graph=runs.text_of(graph))
        repairs.grade_again(run)
        for node in run.nodes.filter(name__in=[JOIN, GRADE]):
            nodes.freeze(node, graph.nodes[node.name])
        gates.report_outcome(record.story.gate, "succeeded", "In force.", actor=run.actor)


def _proposals(run: Run) -> QuerySet[Gate]:
    return Gate.objects.filter(origin=run.actor, requester=run.actor, kind="plan")
