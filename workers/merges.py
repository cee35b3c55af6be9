"""Puts nodes' changes together on the run's base. Writers own whole files, so a merge lays one
change over another, and any path on which two disagree is a conflict."""

import json
import os
import posixpath
from collections.abc import Collection, Iterator, Sequence
from dataclasses import astuple, dataclass

from django.db.models import Max

from ledger import blobs
from sayso.contracts import Contract
from sayso.errors import SaysoError
from sayso.text import readable
from workers import nodes, redactions
from workers.models import Attempt, Node
from workers.quarantine import Changed, Quarantine


@dataclass(frozen=True)
class Part:
    """The change that one maker's passing attempt made."""

    node: int
    name: str
    bundle: str
    changes: list[Changed]


@dataclass(frozen=True)
class Conflict:
    path: str
    first: str
    second: str

    def __str__(self) -> str:
        return f"{self.first} and {self.second} both changed {self.path}."


@dataclass(frozen=True)
class Merge:
    commit: str
    """The base itself, if nothing was changed."""
    conflicts: list[Conflict]


def manifest(changes: Sequence[Changed]) -> bytes:
    return json.dumps([[os.fsdecode(c.path), *astuple(c)[1:]] for c in changes]).encode()


def parts(node_ids: Collection[int]) -> list[Part]:
    """In the order in which they were made, which is one in which each follows all it needs."""
    passed = Attempt.objects.filter(node__in=node_ids, node__kind="make", state="passed")
    latest = passed.exclude(node__outcome__in=["failed", "skipped"]).values("node")
    rows = Attempt.objects.filter(pk__in=latest.annotate(last=Max("id")).values("last"))
    found = list(rows.order_by("started").values_list("node", "node__name", "bundle", "paths"))
    texts = blobs.get_many({paths for *_, paths in found})
    listed = {digest: redactions.intact(text) or b"[]" for digest, text in texts.items()}
    return [
        Part(
            node,
            name,
            bundle,
            [Changed(os.fsencode(p), *rest) for p, *rest in json.loads(listed[paths])],
        )
        for node, name, bundle, paths in found
    ]


def owners(found: Sequence[Part]) -> dict[str, str]:
    """For each changed path, the node that changed it last."""
    return {readable(change.path): part.name for part in found for change in part.changes}


def inputs(node: Node, contract: Contract, repository: Quarantine) -> Merge:
    """The run's base, with the work of every maker before this node."""
    base, members = node.run.base, node.run.nodes
    if not contract.sources and not node.sees:
        return Merge(base, [])
    sources = {"node__dependants__node": node, "node__outcome": "passed", "state": "passed"}
    latest = (
        Attempt.objects.filter(**sources, node__kind__in=["make", "join"]).order_by("id").last()
    )
    bundle = latest.bundle if latest and latest.commit else ""
    repaired = dict(members.filter(round__gt=1).exclude(sees=[]).values_list("id", "sees"))
    if bundle and len(contract.sources) == 1 and not repaired:
        # That commit has all the work already, so a link in a chain costs the same however long.
        tree = repository.tree_of(repository.receive(blobs.get(bundle)))
        return Merge(repository.stand_on(base, tree), [])
    # What a node was shown for a repair, those after it are shown too, unless it is being redone.
    before = nodes.before(node)
    seen = set().union(*(repaired.get(pk, ()) for pk in (node.pk, *before))) - before - {node.pk}
    optional = set(members.filter(pk__in=seen, outcome="passed").values_list("id", flat=True))
    return _merge(repository, base, parts(before | optional), optional=optional, likely=bundle)


def _merge(
    repository: Quarantine,
    base: str,
    found: Sequence[Part],
    *,
    optional: Collection[int],
    likely: str,
) -> Merge:
    """A conflict with a node in `optional` is passed over. `likely` is a bundle that may well have
    every file, to save taking in each part's own."""
    if not found:
        return Merge(base, [])
    laid: dict[bytes, tuple[Changed, Part]] = {}
    clashes: list[tuple[bytes, Part, Part]] = []
    for part in found:
        for change in part.changes:
            under, first = laid.get(change.path, (None, part))
            if under and under.after not in (change.before, change.after):
                clashes.append((change.path, first, part))
                if first.node not in optional:
                    continue
            laid[change.path] = change, part
    kept = {path: pair for path, pair in laid.items() if pair[0].exists}
    for path, (_, part) in list(kept.items()):
        for folder in filter(kept.__contains__, _folders(path)):
            first, second = sorted((kept[folder][1], part), key=found.index)
            clashes.append((folder, first, second))
            laid.pop(path if second is part else folder, None)
    bundles = {change.new: part.bundle for change, part in laid.values() if change.exists}
    _fetch(repository, bundles, likely)
    tree = repository.apply(base, [change for change, _ in laid.values()])
    conflicts = [
        Conflict(readable(path), first.name, second.name)
        for path, first, second in clashes
        if first.node not in optional and second.node not in optional
    ]
    return Merge(repository.stand_on(base, tree), list(dict.fromkeys(conflicts)))


def nest(one: bytes, other: bytes) -> bool:
    """Whether they are the same path, or one is inside the other."""
    return (one + b"/").startswith(other + b"/") or other.startswith(one + b"/")


def _fetch(repository: Quarantine, bundles: dict[str, str], likely: str) -> None:
    """A bundle also has what its maker built on, so the latest ones often have everything."""
    if likely:
        repository.receive(blobs.get(likely))
    missing, tried = list(bundles), set()
    while missing := repository.lacks(missing):
        if (bundle := bundles[missing[-1]]) in tried:
            raise SaysoError("A node's bundle lacks a file that its record lists.")
        tried.add(bundle)
        repository.receive(blobs.get(bundle))


def _folders(path: bytes) -> Iterator[bytes]:
    while path := posixpath.dirname(path):
        yield path
