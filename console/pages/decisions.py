"""The one place where a decision is made: a form, posted from a signed-in person's browser."""

from datetime import datetime, timedelta
from typing import Any, cast
from urllib.parse import urlencode

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.views.decorators.http import require_POST

from console.pages import paging, queue, run_review
from ledger import decisions, stories
from ledger.models import User
from ledger.reviewers import PRESETS
from sayso import durations
from sayso.errors import BadInput, Forbidden, Refused
from sayso.story import Story

_PAST = {"approve": "approved", "reject": "rejected", "defer": "deferred"}


class Until(forms.DateTimeField):
    """A time in ISO 8601, which is UTC unless it says otherwise, or a delay such as `4h`."""

    def to_python(self, value: Any) -> datetime | None:
        try:
            return timezone.now() + timedelta(
                seconds=min(durations.parse(value or ""), durations.YEAR)
            )
        except ValueError:
            return super().to_python(value)


class DecisionForm(forms.Form):
    decision = forms.ChoiceField(choices=list(_PAST.items()))
    digest = forms.CharField()
    reason = forms.CharField(required=False)
    preset = forms.CharField(required=False)
    confirm = forms.CharField(required=False)
    until = Until(required=False)
    label = forms.CharField(required=False)
    checks = forms.CharField(required=False)


@require_POST
def decide(request: HttpRequest, gate_id: int) -> HttpResponse:
    queue.require_gate(gate_id)
    # A malformed address must be refused before the decision is recorded, and not after.
    paging.number(request, "start")
    user = cast(User, request.user)
    try:
        story = _record(gate_id, user, DecisionForm(request.POST))
    except (BadInput, Forbidden, Refused) as error:
        return queue.screen(request, gate_id, error.status, problem=str(error), typed=request.POST)
    if "HX-Request" not in request.headers:
        return redirect(f"/?{urlencode(request.GET.dict() | {'after': gate_id})}")
    done = {"verb": _PAST[request.POST["decision"]], "story": story}
    return queue.screen(request, None, after=gate_id, done=done)


def _record(gate_id: int, user: User, form: DecisionForm) -> Story:
    for name, errors in form.errors.items():
        raise BadInput(f"{name}: {errors[0]}")
    given = form.cleaned_data
    return decisions.decide(
        gate_id,
        given["decision"],
        user=user,
        digest=given["digest"],
        reason=given["reason"].replace("\r\n", "\n"),
        preset=given["preset"] or PRESETS[0],
        confirmed=given["confirm"] == "yes",
        until=given["until"],
        answer=run_review.answer(stories.load(gate_id), form.data)
        if given["decision"] == "approve"
        else None,
    )
