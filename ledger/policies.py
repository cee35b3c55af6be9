"""The policy in force. It has no table: it is what the latest signed `policy.set` entry names."""

from dataclasses import dataclass
from functools import lru_cache

from ledger import blobs, log
from sayso import rules
from sayso.policy import Policy
from sayso.story import Assessed


@dataclass(frozen=True)
class Version:
    index: int | None
    policy: Policy
    source: str | None = None
    """The digest of the file as the operator wrote it."""

    def assess(self, *, kind: str, target: str, agent: str) -> Assessed:
        terms = rules.assess(self.policy, kind=kind, target=target, agent=agent)
        return Assessed(terms=terms, policy=self.index)


_BUILT_IN = Version(None, Policy())


def current() -> Version:
    if entry := log.latest("policy.set"):
        return Version(entry.index, _load(entry.blobs["policy"]), entry.blobs["source"])
    return _BUILT_IN


@lru_cache(maxsize=4)
def _load(digest: str) -> Policy:
    return Policy.model_validate_json(blobs.get(digest))
