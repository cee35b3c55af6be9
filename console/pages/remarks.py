"""The forms by which reviewers assign, discuss and follow up a gate."""

from django.http import QueryDict

from console.pages.moves import Done, move
from ledger import remarks
from ledger.models import User


@move
def assign(gate_id: int, user: User, form: QueryDict) -> Done:
    to, seen = (form.get(name) or None for name in ("to", "seen"))
    return Done(remarks.assign(gate_id, to, user=user, seen=seen))


@move
def comment(gate_id: int, user: User, form: QueryDict) -> Done:
    return Done(remarks.comment(gate_id, form.get("comment", ""), user=user))


@move
def note(gate_id: int, user: User, form: QueryDict) -> Done:
    return Done(remarks.note(gate_id, form.get("reason", ""), user=user), "followed up", True)
