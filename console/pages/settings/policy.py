"""The policy: its text, what a change to it would do, and its earlier versions."""

from django.http import HttpRequest, QueryDict

from console.pages import paging
from console.pages.settings.page import Context, for_admins, settings_page
from ledger import blobs, log, policies, policy_changes
from ledger.models import Entry, User
from sayso import canonical
from sayso.errors import BadInput, Refused
from sayso.text import count

_VERSIONS = 10


def _context(request: HttpRequest) -> Context:
    rows = Entry.objects.filter(type="policy.set").order_by("-index")
    entries = log.read(rows[: _VERSIONS + 1])
    contents = blobs.get_many({entry.blobs["source"] for entry in entries})
    texts = [contents[entry.blobs["source"]].decode() for entry in entries] + [""]
    return {
        "source": texts[0],
        "base": entries[0].index if entries else "",
        "warnings": policy_changes.warnings(policies.current().policy),
        "versions": [
            (entry, policy_changes.diff(texts[n + 1], texts[n]))
            for n, entry in enumerate(entries[:_VERSIONS])
        ],
    }


def _source(form: QueryDict) -> str:
    source = form.get("source", "").replace("\r\n", "\n")
    if len(source.encode()) > canonical.MAX_BYTES:
        raise BadInput("The policy is over the limit of 1 MB.")
    return source


def _preview(user: User, form: QueryDict) -> Context:
    """The diff is against the policy in force, so saving it overwrites nothing unseen."""
    source = _source(form)
    rehearsal = policy_changes.Rehearsal(policy_changes.read("policy", source))
    return {
        "draft": source,
        "rehearsal": rehearsal,
        "changes": rehearsal.changes[: paging.PAGE],
        "diff": policy_changes.diff(policies.current().text, source),
        "warnings": rehearsal.warnings,
    }


@for_admins
def _save(admin: User, form: QueryDict) -> str:
    with log.writing():
        if form.get("base") != str(policies.current().index or ""):
            raise Refused("changed", "Someone changed the policy meanwhile. Preview yours again.")
        _, changed = policy_changes.set_policy("policy", _source(form), actor=admin.actor)
    return f"Saved. That changed the terms of {count(changed, 'open gate')}."


page = settings_page("policy", _context, preview=_preview, save=_save)
