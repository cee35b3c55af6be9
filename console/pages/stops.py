"""Stopping one run, or all agents."""

from typing import cast

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from console.pages.runs import require_run
from ledger import halts
from ledger.models import User
from workers import stops


@require_POST
def stop_run(request: HttpRequest, run_id: int) -> HttpResponse:
    require_run(run_id)
    stops.stop_run(run_id, cast(User, request.user))
    return redirect("run", run_id)


@require_POST
def stop_all(request: HttpRequest) -> HttpResponse:
    halts.stop(cast(User, request.user))
    return redirect("runs")


@require_POST
def resume_all(request: HttpRequest) -> HttpResponse:
    halts.resume(cast(User, request.user))
    return redirect("runs")
