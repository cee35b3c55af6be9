"""The state changes of a run as a whole. Each writes its rows and its entry together."""

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from django.utils import timezone

from ledger import blobs, gates, log, policies
from ledger.gates import Requester
from ledger.models import Gate
from sayso import canonical, flattening, routing
from sayso.contracts import Step
from sayso.entries import Entry
from sayso.errors import BadInput, Refused, SaysoError
from sayso.graphs import Graph
from sayso.routing import Defaults, Plan, Scope
from sayso.run_wire import RunState
from sayso.sentences import REDACTED
from sayso.states import OPEN
from sayso.text import visible
from workers import nodes, redactions
from workers.mirrors import is_path
from workers.models import Batch, Effect, Job, Project, Run


def plan(project: Project | None, filename: str, source: str, scope: Scope | None = None) -> Plan:
    defaults = (
        Defaults(checks=project.checks, github=bool(project.github)) if project else Defaults()
    )
    planned = routing.plan(filename, source, policies.current().policy, defaults, scope)
    commits = planned.graph and any(action.step.commit for action in planned.graph.then)
    if commits and project and not is_path(project.repo):
        raise BadInput(f"{filename}: `commit` needs a project on a local path. Use `push`.")
    steps = [action.step for action in planned.graph.then] if planned.graph else []
    if project and not project.github and any(s.pull_request or s.on_issue for s in steps):
        fix = f"`sayso project set {project.name} --github OWNER/REPO`"
        raise BadInput(f"{filename}: `then` needs the project's GitHub repository. Run {fix}.")
    return planned


def rescope(run: Run, scope: Scope) -> Graph:
    """What a person's answer makes of the run's file."""
    planned = plan(run.project, run.filename, blobs.get(run.source).decode(), scope)
    if planned.graph is None:
        raise BadInput(f"This still cannot go to a maker. {planned.why}")
    for action in planned.graph.then:
        if run.kinds and action.kind not in run.kinds:
            raise BadInput(f"The token that submitted this may not ask for a {action.kind}.")
    return planned.graph


def create(
    project: Project,
    filename: str,
    source: str,
    planned: Plan,
    *,
    by: Requester,
    batch: Batch | None,
    hosted: bool,
    measure: bool,
) -> Run:
    told: dict[str, Any] = {"kinds": list(by.kinds), "hosted": hosted, "measure": measure}
    told |= {"agent": by.agent, "issue": planned.issue}
    run = Run.objects.create(
        **told,
        project=project,
        owner=by.owner or "",
        batch=batch,
        title=planned.title,
        label=", ".join(planned.label),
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
            **told,
            "project": project.name,
            "route": planned.route,
            "owner": by.owner,
            "batch": batch and {"id": batch.pk, "budget": batch.budget},
        },
        blobs={"source": source.encode(), "title": run.title.encode()},
    )
    return run


def freeze(run: Run, graph: Graph) -> None:
    """Fix the graph, and with it the rubric, before any work."""
    graph = flattening.measuring(graph) if run.measure else graph
    limits = graph.limits.model_dump() if graph.limits else {}
    record(run, "run.frozen", {"limits": limits}, graph=text_of(graph))
    nodes.add(run, graph.nodes)
    for action in graph.then:
        step = action.step
        usual = run.project.to_github.get("remote") if step.pull_request else None
        Effect.objects.create(
            run=run,
            state=Job.State.BLOCKED,
            kind=action.kind,
            name=action.kind if step.on_issue else step.effect or "",
            remote=step.remote or usual or "",
            branch=step.branch or "",
        )


def step_of(effect: Effect) -> Step:
    return graph_of(effect.run).then[effect.run.effects.filter(pk__lt=effect.pk).count()].step


def text_of(graph: Graph) -> bytes:
    return canonical.dumps(graph.model_dump(mode="json"))


def graph_of(run: Run) -> Graph:
    if not run.graph:
        raise SaysoError(f"Run {run.pk} has no contract.")
    return read_graph(run.graph)


def read_graph(digest: str) -> Graph:
    return _read_graph(digest, redactions.era())


@lru_cache(maxsize=32)
def _read_graph(digest: str, _era: int | None) -> Graph:
    if text := redactions.read(digest):
        return Graph.model_validate_json(text)
    return Graph(title=REDACTED, goal=REDACTED, nodes={})


def record(run: Run, type: str, data: dict[str, Any], **contents: bytes) -> Entry:
    """Each field's and each blob's name is also the run's column for it."""
    entry = log.append(type, run.actor, origin=run.actor, data=data, blobs=contents)
    for column, value in (columns := data | entry.blobs).items():
        setattr(run, column, value)
    run.save(update_fields=list(columns))
    return entry


def keep_comparison(run: Run, gate: str, diff: bytes) -> dict[str, str]:
    """What has changed since the push that was refused at that gate."""
    entry = log.append(
        "run.compared", run.actor, origin=run.actor, data={"with": gate}, blobs={"diff": diff}
    )
    return {"gate": gate, "diff": entry.blobs["diff"]}


def withdraw(open_gates: Iterable[Gate]) -> None:
    """Nobody is left to use them."""
    for gate in open_gates:
        with suppress(Refused):
            gates.withdraw(gate.pk, actor=gate.requester)


def end(run: Run, state: RunState, note: str) -> None:
    run.state, run.note, run.gate = state, visible(note), None
    run.save(update_fields=["state", "note", "gate"])
    for node in run.nodes.exclude(state=Job.State.DONE):
        nodes.call_off(node, run.note)
    run.effects.exclude(state=Job.State.DONE).update(state=Job.State.BLOCKED, lease_until=None)
    withdraw(Gate.objects.filter(origin=run.actor, state__in=OPEN))
    log.append(
        "run.ended",
        run.actor,
        origin=run.actor,
        data={"state": state},
        blobs={"note": run.note.encode()},
    )
