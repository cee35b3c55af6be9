from datetime import datetime, time, timedelta

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from console.insights import Reviewing, Running
from console.pages import paging
from sayso.errors import BadInput

_PERIODS = (7, 30, 90)


@require_safe
def insights(request: HttpRequest) -> HttpResponse:
    days = paging.number(request, "days") or 30
    if days > 366:
        raise BadInput("`days` can be at most 366.")
    first = timezone.localdate() - timedelta(days=days - 1)
    since = datetime.combine(first, time(), timezone.get_current_timezone())
    context = {"section": "insights", "days": days, "periods": _PERIODS, "first": first}
    figures = {"reviewing": Reviewing(since), "running": Running(since)}
    return render(request, "insights.html", context | figures)
