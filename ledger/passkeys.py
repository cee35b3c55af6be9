"""People's passkeys. Each enrolment and removal is an entry, and changes the roster."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from ledger import grant_changes, log, people, rosters
from ledger.models import Decision, Entry, Passkey, User
from sayso import passkeys, pins
from sayso.entries import Entry as WireEntry
from sayso.errors import BadInput, Forbidden, NotFound
from sayso.passkeys import Assertion, PasskeyNeeded

_MOST = 10


def require_signature(
    user: User, statement: Callable[[], str], assertion: Assertion | None
) -> dict[str, Any]:
    """What an entry needs to show that they signed it. Nothing, if they never had a passkey."""
    version = rosters.current()
    if (keys := version.roster.passkeys.get(user.actor)) is None:
        return {}
    if not keys:
        raise BadInput("Your passkeys were reset. Add a new one under Settings first.")
    if assertion is None:
        raise PasskeyNeeded(statement())
    if not assertion.signer(statement(), timezone.now(), keys):
        raise BadInput("That signature is not your passkey's, or not for this. Try again.")
    return {"passkey": assertion, "roster": version.index}


def enrol(user: User, passkey: passkeys.Passkey, assertion: Assertion | None = None) -> None:
    """A second takes the first one's signature, or a stolen session could add its own."""
    if not user.may_decide:
        raise Forbidden("A passkey signs approvals, and auditors give none.")
    with log.writing():
        if Passkey.objects.filter(credential=passkey.id).exists():
            raise BadInput("That passkey is enrolled already.")
        if user.passkeys.count() >= _MOST:
            raise BadInput(f"A person can have {_MOST} passkeys. Remove one first.")
        if user.passkeys.exists():
            require_signature(user, lambda: passkeys.statement(add=passkey.key), assertion)
        data = {"user": user.username, "credential": passkey.id, "key": passkey.key}
        entry = log.append("passkey.added", user.actor, data=data | {"site": passkey.site})
        user.passkeys.create(
            credential=passkey.id, key=passkey.key, site=passkey.site, added_at=entry.time
        )
        _changed(user, actor=user.actor)


def remove(user: User, number: int, assertion: Assertion | None) -> None:
    with log.writing():
        if (passkey := user.passkeys.filter(pk=number).first()) is None:
            raise NotFound("You have no such passkey.")
        if user.passkeys.count() == 1:
            raise BadInput("You sign every approval, so add another passkey before this one goes.")
        require_signature(user, lambda: passkeys.statement(remove=passkey.key), assertion)
        _remove(user, user.passkeys.filter(pk=number), actor=user.actor, lost=False)


def remove_lost(user: User, *, actor: str) -> None:
    with log.writing():
        _remove(user, user.passkeys.all(), actor=actor, lost=True)


def lately_lost() -> list[WireEntry]:
    """Everyone is shown these for a few days, since a reset can also take an account over."""
    removed = log.since("passkey.removed", timezone.now() - timedelta(days=3))
    return list({entry.data["user"]: entry for entry in removed if entry.data["lost"]}.values())


def _remove(user: User, which: QuerySet[Passkey], *, actor: str, lost: bool) -> None:
    for passkey in (gone := list(which)):
        data = {"user": user.username, "credential": passkey.credential, "lost": lost}
        log.append("passkey.removed", actor, data=data)
        passkey.delete()
    if gone:
        _changed(user, actor=actor)


def _changed(user: User, *, actor: str) -> None:
    """A grant that the passkeys which they now have did not sign is void, so it is ended."""
    keys = [row.passkey for row in user.passkeys.all()]
    grant_changes.end_those_of(
        user,
        actor=actor,
        unless=lambda e: passkeys.signer_of(e, passkeys.grant_statement(e.data, e.blobs), keys),
    )
    people.sign_roster(actor=actor)


def pin_lines(users: QuerySet[User]) -> list[str]:
    """For `sayso verify --passkeys`. A removed passkey is here too, for what it signed."""
    names = {user.username for user in users}
    added = [e for e in log.of_type("passkey.added") if e.data["user"] in names]
    since: dict[str, datetime | None] = {}
    for entry in reversed(added):
        earlier = Entry.objects.filter(type="grant.given", actor=entry.actor, index__lt=entry.index)
        approved = Decision.objects.filter(
            actor=entry.actor, decision="approve", pk__lt=entry.index
        )
        since[entry.actor] = entry.time if approved.exists() or earlier.exists() else None
    return [pins.line(e.data["user"], passkeys.Passkey(**e.data), since[e.actor]) for e in added]
