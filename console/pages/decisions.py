"""The one place where a decision is made: a form, posted from a signed-in person's browser."""

from datetime import datetime, timedelta
from typing import Any, cast

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.views.decorators.http import require_POST
from django_htmx.http import push_url

from console.pages import paging, queue
from ledger import decisions
from ledger.models import Gate, User
from ledger.reviewers import PRESETS
from sayso import durations
from sayso.errors import BadInput, Forbidden, Refused
from sayso.routing import Scope
from sayso.story import Story
from workers import runs
from workers.models import Run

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
    user, start = cast(User, request.user), paging.number(request, "start") or 0
    try:
        story = _record(gate_id, user, DecisionForm(request.POST))
    except (BadInput, Forbidden, Refused) as error:
        return queue.screen(request, gate_id, error.status, problem=str(error), typed=request.POST)
    tabs = queue.views(user)
    view = queue.chosen_view(request, tabs)
    others = view.gates.exclude(pk=gate_id).values_list("pk", flat=True)
    following = others.filter(pk__gt=gate_id).first() or others.first()
    query = queue.query(view, tabs, start if following else 0)
    url = (f"/gates/{following}/" if following else "/") + query
    if "HX-Request" not in request.headers:
        return redirect(url)
    done = {"verb": _PAST[request.POST["decision"]], "story": story}
    return push_url(queue.screen(request, following, done=done), url)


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
        answer=_scope(gate_id, given) if given["decision"] == "approve" else None,
    )


def _scope(gate_id: int, given: dict[str, Any]) -> dict[str, str] | None:
    """A scope gate's answer is tried first, so that an approval always starts the run."""
    gate = Gate.objects.filter(pk=gate_id, kind="scope").first()
    if gate is None:
        return None
    if not given["label"]:
        raise BadInput("Choose a label for the run.")
    scope = Scope(label=given["label"], checks=given["checks"])
    runs.rescope(Run.objects.get(pk=gate.origin.removeprefix("run:")), scope)
    return scope.model_dump()
