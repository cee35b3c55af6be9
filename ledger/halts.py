"""Stopping all agents. While they are stopped, nothing is redeemed and no job is worked on."""

from ledger import log
from ledger.models import User
from sayso.entries import Entry
from sayso.errors import BadInput, Forbidden

_STOPPED, _RESUMED = "agents.stopped", "agents.resumed"


def current() -> Entry | None:
    """The entry that stopped them, if they are stopped."""
    entry = log.latest(_STOPPED, _RESUMED)
    return entry if entry and entry.type == _STOPPED else None


def stop(user: User) -> None:
    if not user.may_decide:
        raise Forbidden("Auditors can read everything, but cannot stop agents.")
    with log.writing():
        if not current():
            log.append(_STOPPED, user.actor)


def stop_for_review(*, actor: str) -> None:
    """After a restore, which may have brought back people, tokens and rules that were done with."""
    log.append(_STOPPED, actor, data={"review": True})


def resume(user: User, *, reviewed: bool = False) -> None:
    if not user.is_admin:
        raise Forbidden("Only an admin can let agents go on.")
    with log.writing():
        if halt := current():
            if halt.data.get("review") and not reviewed:
                raise BadInput("Review the people, the tokens and the policy, then tick the box.")
            log.append(_RESUMED, user.actor, data={"reviewed": True} if reviewed else None)
