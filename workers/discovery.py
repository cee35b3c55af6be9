"""An `each` node: adds one node for each item that its finder lists, wave by wave."""

import re
from itertools import pairwise
from typing import Any

from sayso import canonical, paths
from sayso.contracts import Contract
from sayso.graphs import Graph, staffed
from sayso.text import count
from workers import budgets, contracts, nodes, questions, results, runs
from workers.models import Node


def step(node: Node, contract: Contract) -> None:
    """Called when the finder, and all that this has added so far, are done."""
    run = node.run
    name, _, field = str(contract.each).partition(".")
    added = list(run.nodes.filter(name__in=contract.parts).order_by("id"))
    children = [part for part in added if part.wave and part.kind != "verify"]
    finder = [run.nodes.get(name=name), *(part for part in added if not part.wave)][-1]
    frozen = contracts.of_run(run)
    seen = [frozen[child.pk].item for child in children]
    known = set(map(canonical.dumps, seen))
    listed = results.of(finder)[field] if finder.outcome == "passed" else []
    items = list({key: i for i in listed if (key := canonical.dumps(i)) not in known}.values())
    if not items:
        nodes.finish(node, "passed")
        return
    wave = max((child.wave for child in children), default=0) + 1
    fresh: dict[str, Contract] = {}
    for number, item in enumerate(items, start=len(children) + 1):
        fresh |= staffed(f"{node.name}/{number}", _child(contract, item, finder.name))
    workers = budgets.observed(run).workers or 0
    for limit, needed in (("waves", wave), ("workers", workers + len(fresh) + contract.repeat)):
        why = f"{finder.name} found {count(len(items), 'more item')}."
        if stop := budgets.beyond(run, limit, needed, why):
            questions.escalate(node, stop)
            return
    made = nodes.add(run, fresh, wave=wave)
    if contract.repeat:
        again = frozen[finder.pk].model_copy(update={"parts": list(fresh), "item": seen + items})
        made += nodes.add(run, {f"{name}/{wave + 1}": again})
    nodes.widen(node, made)


def reason_to_drop(child: Node, contract: Contract) -> str | None:
    """A repair can make a finder run again, and answer differently. One that repeats is told what
    was found already, so its silence about an item says nothing."""
    run, [name] = child.run, contract.parts
    parent = runs.graph_of(run).nodes[re.split(r"/\d", child.name)[0]]
    finder = run.nodes.get(name=name)
    if finder.outcome != "passed":
        return f"{name} gave no list."
    listed = results.of(finder)[str(parent.each).partition(".")[2]]
    return None if parent.repeat or contract.item in listed else f"{name} no longer lists its item."


def _child(contract: Contract, item: Any, finder: str) -> Contract:
    own = {"kind": contract.works_as, "item": item, "each": None, "repeat": False}
    own["parts"] = [finder]
    if contract.writer:
        excepted = [pattern for pattern in contract.writes or () if pattern.startswith("!")]
        own["writes"] = [paths.only(_path_of(item)), *excepted]
    return contract.model_copy(update=own)


def require_writable(graph: Graph, finder: Contract, output: dict[str, Any]) -> None:
    """Raises ValueError unless each item would give its maker a path of its own, within bounds."""
    for name in finder.feeds:
        contract = graph.nodes[name]
        items = {canonical.dumps(i): i for i in output[str(contract.each).partition(".")[2]]}
        found, boundary = sorted(f"{_path_of(i)}/" for i in items.values()), contract.boundary({})
        for path in (path.removesuffix("/") for path in found):
            if not paths.is_file_path(path) or path != path.strip():
                raise ValueError(f"{path} is not the plain path of one file")
            if objection := boundary.objection(path, exists=True):
                raise ValueError(f"for {name}, {path} {objection}")
        for one, other in pairwise(found):
            if other.startswith(one):
                raise ValueError(f"two items would both write {other.removesuffix('/')}")


def _path_of(item: Any) -> str:
    return str(item["path"] if isinstance(item, dict) else item)
