"""Stopping one run, or all agents."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from console.accounts import signed_in
from console.pages.runs import require_run
from ledger import halts
from workers import stops


@require_POST
def stop_run(request: HttpRequest, run_id: int) -> HttpResponse:
    require_run(run_id)
    stops.stop_run(run_id, signed_in(request))
    return redirect("run", run_id)


@require_POST
def stop_all(request: HttpRequest) -> HttpResponse:
    halts.stop(signed_in(request))
    return redirect("runs")


@require_POST
def resume_all(request: HttpRequest) -> HttpResponse:
    halts.resume(signed_in(request), reviewed=request.POST.get("reviewed") == "yes")
    return redirect("runs")
