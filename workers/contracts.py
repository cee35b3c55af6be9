"""Reads frozen contracts. A node gets a later one only from discovery, or with a new rubric."""

from collections.abc import Mapping
from functools import lru_cache

from sayso.contracts import Contract
from sayso.sentences import REDACTED
from workers import models, redactions
from workers.models import Node, Run

GONE = Contract(title=REDACTED, goal=REDACTED, kind="join", policy_protect=[])
"""Stands for one that was redacted, which can happen only after its run has ended."""


def of(node: Node) -> Contract:
    return read(digest_of(node))


def digest_of(node: Node) -> str:
    return node.contracts.latest("entry").digest


def of_run(run: Run) -> dict[int, Contract]:
    """By node."""
    rows = models.Contract.objects.filter(node__run=run).order_by("entry")
    return read_each(dict(rows.values_list("node", "digest")))


def read(digest: str) -> Contract:
    return _read(digest, redactions.era())


def read_each(digests: Mapping[int, str]) -> dict[int, Contract]:
    era = redactions.era()
    return {key: _read(digest, era) for key, digest in digests.items()}


@lru_cache(maxsize=4096)
def _read(digest: str, _era: int | None) -> Contract:
    return Contract.model_validate_json(text) if (text := redactions.read(digest)) else GONE
