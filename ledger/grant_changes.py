"""Taking a grant back. Giving one is a decision, and is in `decisions`."""

from collections.abc import Callable

from django.utils import timezone

from ledger import assessments, grants, log
from ledger.models import User
from sayso.entries import Entry
from sayso.errors import Forbidden, NotFound, Refused
from sayso.grants import Grant


def revoke(index: int, *, user: User) -> None:
    with log.writing():
        if (grant := grants.load([index]).get(index)) is None:
            raise NotFound(f"There is no grant {index}.")
        if grant.entry.actor != user.actor and not user.is_admin:
            raise Forbidden("Only its giver or an admin can revoke a grant.")
        if (state := grant.state(timezone.now())) != "active":
            raise Refused(state, f"Grant {index} is {state} already.")
        end(grant, actor=user.actor)
        assessments.reassess_open_gates(agent=grant.given.agent)


def end(grant: Grant, *, actor: str) -> None:
    index = grant.entry.index
    log.append("grant.revoked", actor, origin=grants.origin(index), data={"grant": index})


def end_those_of(
    user: User, *, actor: str, unless: Callable[[Entry], object] = lambda _: False
) -> None:
    for grant in grants.active(timezone.now()):
        if grant.entry.actor == user.actor and not unless(grant.entry):
            end(grant, actor=actor)
