"""Removing a blob that holds a secret or personal data. Its digest stays, so every proof holds."""

import json
from collections.abc import Collection
from typing import NamedTuple

from django.db import connection
from django.dispatch import Signal

from ledger import blobs, log, policies, records, search, sql, stories, trust
from ledger.models import Entry as Row
from ledger.models import Gate, User
from ledger.remarks import written
from ledger.reviewers import PRESETS
from sayso import canonical
from sayso.entries import Entry
from sayso.errors import BadInput, Forbidden, NotFound, Refused
from sayso.states import OPEN

redacting = Signal()
"""Sent with the `entries` that name a blob, inside the transaction that has just removed it. A
receiver clears its own copies, or raises Refused if its work still needs the blob."""

_MOST_FOUND = 200
_COMMONPLACE = frozenset(canonical.digest(text.encode()) for text in ("", "{}", *PRESETS))
_NEEDED = frozenset({"policy", "roster", "match", "settings"})


class Found(NamedTuple):
    digest: str
    name: str
    entries: list[Entry]


def locate(digest: str) -> Found:
    """It reads the whole log, which suits something this rare."""
    known = digest.isprintable() and blobs.stored([digest])
    rows = Row.objects.filter(leaf__contains=f'"{digest}"').order_by("index")
    naming = [e for e in log.read(rows) if digest in e.blobs.values()] if known else []
    if not naming:
        raise NotFound("There is no such blob, or it is redacted already.")
    names = [name for entry in naming for name, named in entry.blobs.items() if named == digest]
    # The same bytes can go by several names. Its stand-in has to suit the strictest reader.
    return Found(digest, next((name for name in names if name in blobs.FORMS), names[0]), naming)


def containing(text: str) -> list[Found]:
    """The blobs that hold this text, as it is or as JSON spells it."""
    if len(text) < 4:
        raise BadInput("Give at least four characters to look for.")
    has = "position(%s in content)" if connection.vendor == "postgresql" else "instr(content, %s)"
    spellings = text.encode(), json.dumps(text, ensure_ascii=False)[1:-1].encode()
    where = f"{has} > 0 OR {has} > 0 LIMIT {_MOST_FOUND}"
    return [
        locate(d) for (d,) in sql.rows(f"SELECT digest FROM ledger_blob WHERE {where}", *spellings)
    ]


def redact(digests: Collection[str], *, reason: str, user: User) -> None:
    """All of them or, if any is still needed, none."""
    if not user.is_admin:
        raise Forbidden("Only an admin can redact.")
    if not (reason := written(reason)) or not digests:
        raise BadInput("Tick what to redact, and write a reason that does not repeat the secret.")
    trust.require_sound()
    found = [locate(digest) for digest in dict.fromkeys(digests)]
    with log.writing():
        for digest, name, naming in found:
            # Writers were not held up while the log was read, so there may be newer entries.
            later = Row.objects.filter(index__gt=naming[-1].index, leaf__contains=digest)
            _redact(Found(digest, name, naming + log.read(later)), reason, user)
    _scrub()


def _redact(found: Found, reason: str, user: User) -> None:
    digest, name, naming = found
    told = stories.load_many({entry.gate for entry in naming if entry.gate})
    names = {n for entry in naming for n, named in entry.blobs.items() if named == digest}
    if names & _NEEDED or digest == policies.current().source:
        raise Refused("needed", f"This {name} is in force, or is needed to replay the rules.")
    if digest in _COMMONPLACE:
        raise Refused("needed", f"This {name} is one of Sayso's own stock texts.")
    for story in told:
        if story.state in OPEN:
            raise Refused("needed", f"Gate {story.gate} is still open. Settle it first.")
        if story.ours and name == "action":
            raise Refused("needed", "Sayso wrote this action, and it holds nobody's text.")
    kind = next((story.opened.kind for story in told if story.digest == digest), None)
    data = {"blob": digest, "name": name, "kind": kind}
    said = {"reason": reason.encode()}
    if canonical.digest(said["reason"]) == digest:
        raise BadInput("Write a reason other than the text that is being redacted.")
    log.append("blob.redacted", user.actor, origin=blobs.origin(digest), data=data, blobs=said)
    sql.run("DELETE FROM ledger_blob WHERE digest = %s", digest)
    for record in records.of_many(told):
        Gate.objects.filter(pk=record.story.gate).update(**record.columns)
        search.rebuild(record)
    for entry in naming if "email" in names else ():
        _require_not_in_use(entry.data["user"], digest)
    redacting.send(None, digest=digest, entries=naming)


def _require_not_in_use(name: str, digest: str) -> None:
    if canonical.digest(User.objects.get(username=name).email.encode()) == digest:
        raise Refused("needed", f"This is still {name}'s address. Change it under People first.")


def _scrub() -> None:
    """Rewrites SQLite's files, whose free pages and write-ahead log still hold the old bytes."""
    if connection.vendor == "sqlite":
        sql.run("VACUUM")
        sql.rows("PRAGMA wal_checkpoint(TRUNCATE)")
