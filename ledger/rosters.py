"""Who may decide. Like the policy, it is what the latest signed entry of its type names."""

from dataclasses import dataclass
from functools import lru_cache

from ledger import blobs, log
from sayso.roster import Roster


@dataclass(frozen=True)
class Version:
    index: int | None
    roster: Roster


def current() -> Version:
    if entry := log.latest("roster.set"):
        return Version(entry.index, _load(entry.blobs["roster"]))
    return Version(None, Roster())


@lru_cache(maxsize=4)
def _load(digest: str) -> Roster:
    return Roster.model_validate_json(blobs.get(digest))
