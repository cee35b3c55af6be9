"""The list of runs, and one run with every attempt and verdict."""

from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_safe

from console.pages import paging
from ledger import blobs
from sayso.errors import NotFound
from sayso.wire import LIVE_RUN
from workers.history import History, Progress
from workers.models import Node, Run


@require_safe
def runs(request: HttpRequest) -> HttpResponse:
    page, before = paging.newest(request, Run.objects.select_related("project"))
    nodes = Node.objects.filter(run__in=page).annotate(
        made=Count("attempts", filter=~Q(attempts__state="paused"))
    )
    use = {
        run: (made, limits.get("attempts"))
        for run, made, limits in nodes.values_list("run", "made", "limits")
    }
    rows = [(run, *use[run.pk]) for run in page]
    return render(request, "runs.html", {"section": "runs", "rows": rows, "before": before})


def require_run(run_id: int) -> None:
    if not Run.objects.filter(pk=run_id).exists():
        raise NotFound(f"There is no run {run_id}.")


@require_safe
def progress(request: HttpRequest, run_id: int) -> HttpResponse:
    """Use against the limits, and the live output."""
    node = Node.objects.filter(run=run_id, contract__isnull=False).first()
    if node is None:
        raise NotFound(f"There is no work in run {run_id}.")
    return render(request, "parts/progress.html", {"progress": Progress(node)})


@require_safe
def run(request: HttpRequest, run_id: int) -> HttpResponse:
    require_run(run_id)
    history = History(run_id)
    outputs = blobs.get_many([t.attempt.output for t in history.turns if t.attempt.output])
    turns = [(turn, outputs.get(turn.attempt.output, b"").decode()) for turn in history.turns]
    source = "" if history.contract else blobs.get(history.run.source).decode()
    context = {
        "section": "runs",
        "history": history,
        "run": history.run,
        "source": source,
        "live": history.run.state in LIVE_RUN,
    }
    return render(request, "run.html", context | {"turns": turns[::-1]})


urls = [
    path("runs/", runs, name="runs"),
    path("runs/<int:run_id>/", run, name="run"),
    path("runs/<int:run_id>/progress/", progress, name="progress"),
]
