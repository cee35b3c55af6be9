"""The list of runs, and one run: its graph, and a node's every attempt and verdict."""

import json
from typing import Any

from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_safe

from console import reports
from console.drawings import Drawing
from console.pages import paging
from ledger import blobs
from sayso import outlines
from sayso.errors import NotFound
from sayso.graphs import MAIN
from sayso.run_wire import LIVE_RUN
from workers import repairs
from workers.history import History, NodeHistory, Progress
from workers.models import Node, Run

# Of a graph's nodes, the page opens on the first in one of these states.
_NOTABLE = ("unusable_output", "waiting", "capped", "running", "failed")


@require_safe
def runs(request: HttpRequest) -> HttpResponse:
    page, before = paging.newest(request, Run.objects.select_related("project"))
    nodes = Node.objects.filter(run__in=page)
    counted = nodes.values_list("run").annotate(ended=Count("id", ~Q(outcome="")), n=Count("id"))
    done = {run: f"{ended} of {total} nodes" for run, ended, total in counted}
    tasks = nodes.filter(name=MAIN).annotate(made=Count("attempts", ~Q(attempts__state="paused")))
    tried = {
        run: f"{made} of {limits['attempts']} attempts"
        for run, made, limits in tasks.values_list("run", "made", "limits")
    }
    rows = [(run, (done if run.limits else tried).get(run.pk)) for run in page]
    return render(request, "runs.html", {"section": "runs", "rows": rows, "before": before})


def require_run(run_id: int) -> Run:
    if found := Run.objects.filter(pk=run_id).first():
        return found
    raise NotFound(f"There is no run {run_id}.")


@require_safe
def progress(request: HttpRequest, run_id: int) -> HttpResponse:
    """Use against the limits, and the live output."""
    if not (found := require_run(run_id)).graph:
        raise NotFound(f"There is no work in run {run_id}.")
    return render(request, "parts/progress.html", {"progress": Progress(found)})


@require_safe
def report(request: HttpRequest, run_id: int, form: reports.Form) -> HttpResponse:
    return reports.download(require_run(run_id).pk, form)


@require_safe
def run(request: HttpRequest, run_id: int) -> HttpResponse:
    require_run(run_id)
    history = History(run_id)
    context: dict[str, Any] = {
        "section": "runs",
        "history": history,
        "run": history.run,
        "live": history.run.state in LIVE_RUN,
    }
    if history.main is None:
        context["source"] = blobs.get(history.run.source).decode()
        return render(request, "run.html", context)
    notable = (told for state in _NOTABLE for told in history.nodes if told.state == state)
    name = request.GET.get("node") or next(notable, history.main).name
    if name not in history.by_name:
        raise NotFound(f"Run {run_id} has no such node.")
    if len(history.nodes) > 1:
        context["drawing"] = Drawing({n.name: n.contract for n in history.nodes}, history.by_name)
    return render(request, "run.html", context | _node(history.by_name[name]))


def _node(told: NodeHistory) -> dict[str, Any]:
    outputs = blobs.get_many([t.attempt.output for t in told.turns if t.attempt.output])
    return {
        "told": told,
        "terms": [
            row for row in outlines.of_node(told.contract) if row[0] not in ("Checks", "", "Limits")
        ],
        "result": json.dumps(told.result, indent=2, ensure_ascii=False) if told.result else "",
        "turns": [
            (turn, outputs.get(turn.attempt.output, b"").decode(), list(repairs.of(turn.attempt)))
            for turn in reversed(told.turns)
        ],
    }


urls = [
    path("runs/", runs, name="runs"),
    path("runs/<int:run_id>/", run, name="run"),
    path("runs/<int:run_id>/progress/", progress, name="progress"),
    path("runs/<int:run_id>/report.md", report, {"form": "md"}, name="report_md"),
    path("runs/<int:run_id>/report.html", report, {"form": "html"}, name="report_html"),
]
