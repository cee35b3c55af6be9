"""Stopping all agents. While they are stopped, nothing is redeemed and no job is worked on."""

from ledger import log, models
from ledger.models import User
from sayso.entries import Entry
from sayso.errors import Forbidden, LedgerBroken

_STOPPED, _RESUMED = "agents.stopped", "agents.resumed"


def current() -> Entry | None:
    """The entry that stopped them, if they are stopped."""
    rows = models.Entry.objects.filter(type__in=[_STOPPED, _RESUMED]).order_by("-index")
    for entry in log.read(rows[:1]):
        if entry.type not in (_STOPPED, _RESUMED):
            raise LedgerBroken(f"Entry {entry.index} is filed as a stop, but is not one.")
        return entry if entry.type == _STOPPED else None
    return None


def stop(user: User) -> None:
    if not user.may_decide:
        raise Forbidden("Auditors can read everything, but cannot stop agents.")
    with log.writing():
        if not current():
            log.append(_STOPPED, user.actor)


def resume(user: User) -> None:
    if user.role != User.Role.ADMIN:
        raise Forbidden("Only an admin can let agents go on.")
    with log.writing():
        if current():
            log.append(_RESUMED, user.actor)
