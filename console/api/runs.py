from django.db.models import QuerySet
from django.http import HttpResponse
from ninja import Router

from console import feed
from console.api.replies import (
    AgentRequest,
    Before,
    PageSize,
    WaitSeconds,
    gate_view,
    reply,
    returns,
)
from ledger import agents
from sayso.errors import NotFound
from sayso.routing import Plan
from sayso.wire import LIVE_RUN, RunRequest, RunSummary, RunView
from workers import engine, projects, runs
from workers.history import History
from workers.models import Project, Run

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
        nodes=[history.node_view],
        gates=[gate_view(request, record) for record in history.gates],
        limits=history.limits,
        observed=history.observed,
        cursor=history.cursor,
    )


@router.post("/runs", response=returns(RunView, 201))
def submit(request: AgentRequest, body: RunRequest) -> HttpResponse:
    """Submit a contract or an issue. A token needs the kind `push` for this."""
    by = agents.requester(request.auth, "push")
    run = engine.submit(projects.find(body.project), body.filename, body.source, by=by)
    return reply(_view(request, run.pk), 201)


@router.post("/plans", response=returns(Plan))
def plan(request: AgentRequest, body: RunRequest) -> HttpResponse:
    """The route and contract that submitting would give. Nothing is written."""
    agents.requester(request.auth, "push")
    project = projects.find(body.project) if body.project or Project.objects.exists() else None
    return reply(runs.plan(project, body.filename, body.source))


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
    run = _own(request).filter(pk=run_id).first()
    if run is None:
        raise NotFound(f"This agent has no run {run_id}.")
    view = _view(request, run_id)
    response = reply(view)
    if (
        view.state == "running"
        if after is None
        else view.state in LIVE_RUN and view.cursor <= after
    ):
        feed.provisional(response, feed.Wait(run.actor, wait))
    return response
