"""Reads grants. They have no table: each is counted from its entries whenever it is needed."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from ledger import blobs, log, sql
from ledger.models import Entry as Row
from sayso.entries import Entry
from sayso.grants import Grant

LONGEST = timedelta(days=30)
MOST_USES = 1000


def origin(grant: int) -> str:
    """That of the entries which use or revoke it."""
    return f"grant:{grant}"


def load(indexes: Collection[int]) -> dict[int, Grant]:
    given = log.read(Row.objects.filter(index__in=indexes)) if indexes else []
    return {grant.entry.index: grant for grant in counted(given)}


def active(now: datetime, agent: str | None = None) -> list[Grant]:
    given = log.since("grant.given", now - LONGEST)
    found = counted([entry for entry in given if agent in (None, entry.data.get("agent"))])
    return [grant for grant in found if grant.state(now) == "active"]


def counted(entries: Sequence[Entry]) -> list[Grant]:
    given = [entry for entry in entries if entry.type == "grant.given"]
    if not given:
        return []
    origins = [origin(entry.index) for entry in given]
    statement = "SELECT origin, type FROM ledger_entry WHERE origin IN ({})"
    later = Counter(sql.among(statement, origins))
    matches = blobs.get_many({entry.blobs["match"] for entry in given})
    return [
        Grant.of(
            entry,
            matches[entry.blobs["match"]],
            used=later[name, "grant.used"],
            revoked=(name, "grant.revoked") in later,
        )
        for entry, name in zip(given, origins, strict=True)
    ]
