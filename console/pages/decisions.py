"""The one place where decisions are made: forms, posted from a signed-in person's browser."""

from datetime import datetime, timedelta
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, QueryDict
from django.utils import timezone
from django.views.decorators.http import require_http_methods

from console import ceremonies
from console.accounts import signed_in
from console.pages import bulk, run_review
from console.pages.moves import Done, move
from console.pages.settings import grants
from console.pages.settings.page import settings_page
from ledger import decisions, records, stories
from ledger.models import User
from ledger.reviewers import PRESETS
from sayso import canonical, durations
from sayso.errors import BadInput
from sayso.passkeys import Assertion
from sayso.story import Story

_PAST = {"approve": "approved", "reject": "rejected", "defer": "deferred", "rework": "sent back"}
_LONGEST_LOOK = 3_600_000


class Until(forms.DateTimeField):
    """A time in ISO 8601, in the viewer's zone unless it names one, or a delay such as `4h`."""

    def to_python(self, value: Any) -> datetime | None:
        try:
            return timezone.now() + timedelta(
                seconds=min(durations.parse(value or ""), durations.YEAR)
            )
        except ValueError:
            return super().to_python(value)


# A Form would copy each of these for every decision.
_FIELDS: dict[str, forms.Field] = {
    "decision": forms.ChoiceField(choices=list(_PAST.items())),
    "digest": forms.CharField(),
    "reason": forms.CharField(required=False),
    "preset": forms.CharField(required=False),
    "confirm": forms.CharField(required=False),
    "until": Until(required=False),
    "milliseconds": forms.IntegerField(required=False, min_value=0),
}


def _cleaned(name: str, value: object) -> Any:
    try:
        return _FIELDS[name].clean(value)
    except forms.ValidationError as error:
        raise BadInput(f"{name}: {error.messages[0]}") from None


@move
def decide(gate_id: int, user: User, posted: QueryDict) -> Done:
    # The list of delays ends in a choice that stands for the time beside it.
    timed = {"until": posted.get("time")} if posted.get("until") == "time" else {}
    given = {name: _cleaned(name, timed.get(name, posted.get(name))) for name in _FIELDS}
    choice, spent = given["decision"], given["milliseconds"]
    if choice == "defer" and timed and not given["until"]:
        raise BadInput("Choose the time to defer it until.")
    story = decisions.decide(
        gate_id,
        "reject" if choice == "rework" else choice,
        user=user,
        digest=given["digest"],
        reason=given["reason"],
        preset=given["preset"] or PRESETS[0],
        confirmed=given["confirm"] == "yes",
        until=given["until"],
        answer=run_review.answer(stories.load(gate_id), posted) if choice == "approve" else None,
        rework=choice == "rework",
        milliseconds=spent and min(spent, _LONGEST_LOOK),
        assertion=ceremonies.assertion(user, posted),
    )
    return Done(story, _past(story, choice), onward=True)


def _past(story: Story, choice: str) -> str:
    """In the words of the button. Short of the quorum, an approval has set nothing off."""
    if story.ours and story.opened.kind == "finding" and choice == "reject":
        return "dismissed"
    if not (story.ours and choice == "approve" and story.state == "approved"):
        return _PAST[choice]
    return run_review.words(records.of(story).action)[1]


@move
def revoke(gate_id: int, user: User, form: QueryDict) -> Done:
    said = {name: form.get(name, "") for name in ("digest", "reason")}
    return Done(
        decisions.revoke(gate_id, user=user, own="own" in form, **said), "revoked an approval of"
    )


@move
def amend(gate_id: int, user: User, form: QueryDict) -> Done:
    record = records.of(stories.load(gate_id))
    changes = {
        name: _typed(name, record.action.params[name], form.get(f"param-{number}", ""))
        for number, name in enumerate(record.claims.editable)
        if f"param-{number}" in form
    }
    said = {"digest": form.get("digest", ""), "reason": form.get("why", "")}
    return Done(decisions.amend(gate_id, changes, user=user, **said), "amended it. This is")


def _typed(name: str, old: Any, text: str) -> Any:
    """Text stays text. Anything else is written as JSON, and keeps its type."""
    if isinstance(old, str):
        # A browser sends every line break as CRLF, and cannot send a NUL.
        as_sent = old.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd")
        return old if (text := text.replace("\r\n", "\n")) == as_sent else text
    try:
        value = canonical.strict(text)
    except ValueError as error:
        raise BadInput(f"`{name}` is not usable JSON: {error}.") from None
    if (
        old is not None
        and type(value) is not type(old)
        and {type(value), type(old)} != {int, float}
    ):
        raise BadInput(f"`{name}` has to keep its type, as in {canonical.dumps(old).decode():.60}.")
    return value


@require_http_methods(["GET", "POST"])
def approve_many(request: HttpRequest) -> HttpResponse:
    def approve(gate: int, digest: str, seen: int, assertion: Assertion | None) -> None:
        decisions.decide(
            gate,
            "approve",
            user=signed_in(request),
            digest=digest,
            reason=request.POST.get("reason", ""),
            preset=request.POST.get("preset") or PRESETS[0],
            bulk=True,
            seen=seen,
            assertion=assertion,
        )

    return bulk.approve_ticked(request, approve) if request.POST else bulk.page(request)


def _give(user: User, form: QueryDict) -> str:
    signed = ceremonies.assertion(user, form)
    return (
        f"You gave grant {decisions.give_grant(user=user, **grants.read(form), assertion=signed)}."
    )


grants_page = settings_page("grants", grants.context, give=_give, revoke=grants.revoke)
