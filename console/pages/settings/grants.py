"""The list of grants, and the form for a new one. The page itself is with the other decisions."""

from typing import Any

from django.http import HttpRequest, QueryDict
from django.utils import timezone

from console.pages import paging
from console.pages.settings.page import Context, whole_number
from ledger import blobs, grant_changes, grants, log
from ledger.models import Agent, Entry, User
from sayso import durations
from sayso.documents import Yaml
from sayso.errors import BadInput
from sayso.matching import Match


def context(request: HttpRequest) -> Context:
    now = timezone.now()
    latest = Entry.objects.filter(type="grant.given").order_by("-index")[: paging.PAGE]
    over = [grant for grant in grants.counted(log.read(latest)) if grant.state(now) != "active"]
    shown = [*reversed(grants.active(now)), *over]
    reasons = blobs.get_many({grant.entry.blobs["reason"] for grant in shown})
    return {
        "grants": [(g, g.state(now), reasons[g.entry.blobs["reason"]].decode()) for g in shown],
        "agents": Agent.objects.order_by("name").values_list("name", flat=True),
        "typed": request.GET,
    }


def read(form: QueryDict) -> dict[str, Any]:
    """What `give_grant` takes. Its conditions are written as a rule's `params` are."""
    scope = Yaml("Conditions", form.get("params", ""))
    kinds = form.get("kind", "").replace(",", " ").split()
    scope.data = {"params": scope.data, "kind": kinds, "target": form.get("target", "").strip()}
    for name in ("kind", "target"):
        if not scope.data[name]:
            raise BadInput(f"Name the {name} that it covers. `*` stands for any.")
    try:
        seconds = durations.parse(form.get("lasts", ""))
    except ValueError as error:
        raise BadInput(f"For how long: {error}.") from None
    return {
        "agent": form.get("agent", ""),
        "match": scope.validate(Match),
        "uses": whole_number(form, "uses"),
        "seconds": seconds,
        "reason": form.get("reason", ""),
    }


def revoke(user: User, form: QueryDict) -> str:
    grant_changes.revoke(index := whole_number(form, "grant"), user=user)
    return f"Revoked grant {index}. Its unspent approvals have gone back to people."
