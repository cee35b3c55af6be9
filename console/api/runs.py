from django.db.models import QuerySet
from django.http import HttpResponse
from ninja import Router

from console import feed, reports
from console.api.replies import (
    AgentRequest,
    Before,
    PageSize,
    WaitSeconds,
    gate_view,
    reply,
    returns,
    returns_bytes,
)
from ledger import agents, blobs, gates, records
from sayso.errors import BadInput, NotFound
from sayso.routing import Plan
from sayso.run_wire import LIVE_RUN, BatchRequest, FileRequest, RunRequest, RunSummary, RunView
from sayso.tickets import REFERENCE, Ticket
from sayso.wire import GateView
from workers import amendments, engine, projects, runs
from workers.github import GitHub, GitHubFailed
from workers.history import History
from workers.models import Attempt, Project, Run

router = Router(tags=["runs"])


def _own(request: AgentRequest) -> QuerySet[Run]:
    return Run.objects.filter(agent=request.auth.name).select_related("project")


def _summary(request: AgentRequest, run: Run) -> RunSummary:
    url = request.build_absolute_uri(f"/runs/{run.pk}/")
    fields = {"state": run.state, "title": run.title, "project": run.project.name, "note": run.note}
    return RunSummary.model_validate({"id": str(run.pk), "url": url, **fields})


def _view(request: AgentRequest, run_id: int) -> RunView:
    history = History(run_id)
    return RunView(
        **dict(_summary(request, history.run)),
        nodes=[told.view for told in history.nodes],
        rubric=history.card,
        gates=[gate_view(request, record) for record in history.gates],
        limits=history.progress.limits,
        observed=history.progress.observed,
        pause=history.progress.pause,
        cursor=history.cursor,
    )


def _source(project: Project | None, request: RunRequest) -> str:
    """The token is used on the project's own repository, and on no other."""
    named = REFERENCE.fullmatch(request.filename)
    if request.source or not (named and project):
        return request.source
    if project.github and named[1].lower() != project.github.lower():
        raise BadInput(f"{project.name} is {project.github} on GitHub, and not {named[1]}.")
    try:
        issue = GitHub(project).issue(int(named[2]))
    except GitHubFailed as error:
        raise BadInput(str(error)) from None
    if issue.pull_request is not None:
        raise BadInput(f"{request.filename} is a pull request. Name an issue.")
    return issue.model_dump_json(include=set(Ticket.model_fields))


def _submit(request: AgentRequest, batch: BatchRequest) -> list[RunView]:
    by = agents.requester(request.auth, "push")
    items = []
    for item in batch.runs:
        project = projects.find(item.project)
        source = _source(project, item)
        items.append(engine.Submission(project, item.filename, source, item.turns, item.measure))
    return [_view(request, run.pk) for run in engine.submit(items, by=by, budget=batch.budget)]


def _find(request: AgentRequest, run_id: int) -> Run:
    if run := _own(request).filter(pk=run_id).first():
        return run
    raise NotFound(f"This agent has no run {run_id}.")


@router.post("/runs", response=returns(RunView, 201))
def submit(request: AgentRequest, body: RunRequest) -> HttpResponse:
    """Submit a contract or an issue. A token needs the kind `push` for this."""
    return reply(_submit(request, BatchRequest(runs=[body]))[0], 201)


@router.post("/batches", response=returns(list[RunView], 201))
def submit_batch(request: AgentRequest, body: BatchRequest) -> HttpResponse:
    """Submit several, all or none. Under a `budget` they share it, and take turns."""
    return reply(_submit(request, body), 201)


@router.post("/plans", response=returns(Plan))
def plan(request: AgentRequest, body: RunRequest) -> HttpResponse:
    """The route and contract that submitting would give. Nothing is written."""
    agents.requester(request.auth, "push")
    project = projects.find(body.project) if body.project or Project.objects.exists() else None
    return reply(runs.plan(project, body.filename, _source(project, body)))


@router.get("/runs", response=returns(list[RunSummary]))
def list_runs(request: AgentRequest, limit: PageSize = 50, before: Before = None) -> HttpResponse:
    """This agent's runs, newest first."""
    found = _own(request).filter(pk__lt=before) if before else _own(request)
    return reply([_summary(request, run) for run in found.order_by("-id")[:limit]])


@router.get("/runs/{int:run_id}", response=returns(RunView))
def get_run(
    request: AgentRequest, run_id: int, wait: WaitSeconds = 0, after: int | None = None
) -> HttpResponse:
    """With `wait`, answers as soon as the run has moved past the cursor `after` or, without one,
    as soon as it is no longer running."""
    run, view = _find(request, run_id), _view(request, run_id)
    response = reply(view)
    if (
        view.state == "running"
        if after is None
        else view.state in LIVE_RUN and view.cursor <= after
    ):
        feed.provisional(response, feed.Wait(run.actor, wait))
    return response


@router.get("/runs/{int:run_id}/bundle", **returns_bytes("application/x-git-bundle"))
def bundle(request: AgentRequest, run_id: int) -> HttpResponse:
    """The run's latest commit, as a git bundle with the ref `result`."""
    made = Attempt.objects.filter(node__run=_find(request, run_id)).exclude(commit="")
    attempt = made.order_by("started").last()
    if attempt is None:
        raise NotFound(f"Run {run_id} has made no commit yet.")
    return HttpResponse(blobs.get(attempt.bundle), "application/x-git-bundle")


@router.get("/runs/{int:run_id}/report.md", **returns_bytes("text/markdown"))
def report(request: AgentRequest, run_id: int) -> HttpResponse:
    """The run's report, made from the record."""
    return reports.download(_find(request, run_id).pk, "md")


@router.get("/runs/{int:run_id}/report.html", **returns_bytes("text/html"))
def report_page(request: AgentRequest, run_id: int) -> HttpResponse:
    """The same report, as one self-contained page."""
    return reports.download(_find(request, run_id).pk, "html")


@router.post("/runs/{int:run_id}/rubric", response=returns(GateView, 201))
def propose_rubric(request: AgentRequest, run_id: int, body: FileRequest) -> HttpResponse:
    """Ask a person to replace a graph's outcome checks with the `checks` in this YAML."""
    agents.requester(request.auth, "push")
    gate = amendments.propose(_find(request, run_id).pk, body.filename, body.source)
    return reply(gate_view(request, records.of(gates.present(gate))), 201)
