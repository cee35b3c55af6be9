"""The policy in force. It has no table: it is what the latest signed `policy.set` entry names."""

from dataclasses import dataclass
from functools import lru_cache

from ledger import blobs, log
from sayso.policy import Policy


@dataclass(frozen=True)
class Version:
    index: int | None
    policy: Policy
    source: str | None = None
    """The digest of the file as the operator wrote it."""

    @property
    def text(self) -> str:
        return blobs.get(self.source).decode() if self.source else ""


_BUILT_IN = Version(None, Policy())


def current() -> Version:
    if entry := log.latest("policy.set"):
        return Version(entry.index, _load(entry.blobs["policy"]), entry.blobs["source"])
    return _BUILT_IN


@lru_cache(maxsize=4)
def _load(digest: str) -> Policy:
    return Policy.model_validate_json(blobs.get(digest))
