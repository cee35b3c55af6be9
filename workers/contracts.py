"""Reads frozen contracts. A node gets a later one only from discovery, or with a new rubric."""

from functools import lru_cache

from ledger import blobs
from sayso.contracts import Contract
from workers import models
from workers.models import Node, Run


def of(node: Node) -> Contract:
    return read(digest_of(node))


def digest_of(node: Node) -> str:
    return node.contracts.latest("entry").digest


def of_run(run: Run) -> dict[int, Contract]:
    """By node."""
    rows = models.Contract.objects.filter(node__run=run).order_by("entry")
    return {node: read(digest) for node, digest in dict(rows.values_list("node", "digest")).items()}


@lru_cache(maxsize=4096)
def read(digest: str) -> Contract:
    return Contract.model_validate_json(blobs.get(digest))
