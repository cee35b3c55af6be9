"""Checks a flat graph's edges and routes, and notes in each contract what they ask of it."""

from collections.abc import Callable, Iterable
from functools import cache
from itertools import combinations
from typing import Any

from sayso import outputs, paths
from sayso.contracts import Check, Contract
from sayso.documents import Place
from sayso.graphs import RESEARCHER, layers
from sayso.schema import suggest

Conditions = dict[str, set[str]]
_MOST_TRIES = 100_000
"""At finding a path that two nodes share, in all. The join finds any that is missed."""


class Edges:
    """`error` makes the exception for a node, a place within it and a message."""

    def __init__(
        self, nodes: dict[str, Contract], error: Callable[[str, Place, str], Exception]
    ) -> None:
        self._nodes, self._error = nodes, error
        self._bit = {name: 1 << number for number, name in enumerate(nodes)}
        self._before = dict.fromkeys(nodes, 0)
        """For each node, the bits of all that it waits for."""
        self._conditions: dict[str, Conditions] = {}
        self._routed = {key for contract in nodes.values() for key in contract.when}
        self._exclusive = cache(self._disagree)

    def check(self) -> None:
        nodes = self._nodes
        for layer in layers({name: contract.sources for name, contract in nodes.items()}):
            for name in layer:
                for source in nodes[name].sources:
                    self._before[name] |= self._bit[source] | self._before[source]
                for source, artifacts in nodes[name].needs.items():
                    self._check_edge(name, source, artifacts)
                self._check_route(name)
                self._check_discovery(name)
                self._check_owners(name)
        self._check_boundaries()

    def _amend(self, name: str, **fields: Any) -> None:
        self._nodes[name] = self._nodes[name].model_copy(update=fields)

    def _writers(self, name: str) -> list[Contract]:
        """The node itself or, for a group, those inside it."""
        contract = self._nodes[name]
        inside = [writer for part in contract.parts for writer in self._writers(part)]
        return [contract] if contract.writer else inside

    def _check_edge(self, name: str, source: str, artifacts: list[str]) -> None:
        giver, writers = self._nodes[source], self._writers(source)
        gives = ["change"] * bool(writers) + ["verdict"] * (not giver.each)
        gives += ["claims"] * (giver.kind == "verify" or giver.role == RESEARCHER)
        gives += ["output", *(f"output.{field}" for field in giver.output)] if giver.output else []
        files = bool(writers) and not giver.each
        hint = f"It gives {', '.join(gives)}" + ", or a file that it writes" * files
        if not artifacts:
            why = f"nothing crosses from {source}, so this is a false dependency. {hint}"
            raise self._error(name, ("needs",), why)
        for artifact in (a for a in artifacts if a not in gives):
            a_field = artifact.startswith("output.") and bool(giver.output)
            reserved = a_field or artifact in ("output", "claims", "findings")
            if reserved or not (files and any(_writes_file(w, artifact) for w in writers)):
                raise self._error(name, ("needs",), f"{source} does not give `{artifact}`. {hint}")
            checks, wanted = self._nodes[source].checks, Check(file=artifact)
            if all(check.file != wanted.file for check in checks):
                last = len(checks) - giver.writer
                self._amend(source, checks=[*checks[:last], wanted, *checks[last:]])

    def _check_route(self, name: str) -> None:
        contract = self._nodes[name]
        for key, values in contract.when.items():
            source, _, field = key.partition(".")
            giver = self._nodes[source]
            possible = (
                outputs.choices((giver.output or {}).get(field)) if field else ["pass", "fail"]
            )
            if not possible or giver.each:
                why = f"a route tests a node's verdict, or an output with choices, and not `{key}`"
                raise self._error(name, ("when",), why)
            for value in (value for value in values if value not in possible):
                why = f"`{key}` is never `{value}`. It is one of {', '.join(possible)}"
                raise self._error(name, ("when",), why)
            if not field and "fail" in values:
                if set(contract.needs.get(source, ())) - {"verdict"}:
                    why = f"when {source} fails it gives nothing but its verdict"
                    raise self._error(name, ("needs",), why)
                once = giver.kind == "join"
                self._nodes[source] = giver.routed_on_failure(once=once)
        needs = [n for n in contract.needs if n in self._routed or self._conditions[n]]
        others = {a: [b for b in needs if self._exclusive(a, b)] for a in needs}
        self._amend(name, alternatives={a: found for a, found in others.items() if found})
        # What must hold for this node to run at all.
        conditions = {key: set(values) for key, values in contract.when.items()}
        for source in contract.required:
            for key, held in ({} if others.get(source) else self._conditions[source]).items():
                conditions[key] = conditions.get(key, held) & held
        for source in contract.required:
            if source in self._routed and not others.get(source):
                conditions.setdefault(source, {"pass"})
        if never := next((key for key, values in conditions.items() if not values), None):
            raise self._error(name, ("when",), f"it can never run: its routes disagree on {never}")
        self._conditions[name] = conditions

    def _disagree(self, one: str, other: str) -> bool:
        """Whether routes let at most one of them pass."""
        ours, theirs = ({n: {"pass"}} | self._conditions[n] for n in (one, other))
        return any(not ours[key] & theirs[key] for key in ours.keys() & theirs.keys())

    def _check_discovery(self, name: str) -> None:
        contract = self._nodes[name]
        if not contract.each:
            if contract.repeat:
                raise self._error(name, ("repeat",), "this goes with `each`")
            return
        source, _, field = contract.each.partition(".")
        finder = self._nodes[source]
        shape = (finder.output or {}).get(field)
        if not isinstance(shape, list) or finder.each:
            raise self._error(name, ("each",), "name a list in a node's output, as in finder.items")
        if contract.writer:
            item = shape[0]
            if (item.get("path") if isinstance(item, dict) else item) != "path":
                why = "each maker gets one path, so the list must be [path] or [{path: path, …}]"
                raise self._error(name, ("each",), why)
            self._amend(source, feeds=[*finder.feeds, name])
        users = [n for n, other in self._nodes.items() if source in other.required]
        if contract.repeat and (finder.kind != "read" or users != [name]):
            why = f"{source} runs again for each wave, so it must be a reader that only this needs"
            raise self._error(name, ("repeat",), why)

    def _check_owners(self, name: str) -> None:
        contract = self._nodes[name]
        if contract.kind not in ("join", "grade"):
            return
        before = self._before[name]
        makers = [n for n, c in self._nodes.items() if c.kind == "make" and self._bit[n] & before]
        for owner in filter(None, [contract.owner, *(check.owner for check in contract.checks)]):
            if owner not in makers:
                why = (
                    f"`{owner}` is not a maker whose work this checks{did_you_mean(owner, makers)}"
                )
                raise self._error(name, ("owner",), why)
        self._amend(name, owner=contract.owner or (makers[-1] if makers else None))

    def _check_boundaries(self) -> None:
        reach = {name: paths.Reach(c.writes) for name, c in self._nodes.items() if c.writer}
        pairs = [
            (one, other)
            for one, other in combinations(reach, 2)
            if reach[one].may_meet(reach[other])
            if not (self._bit[one] & self._before[other] or self._bit[other] & self._before[one])
        ]
        for one, other in pairs:
            path = reach[one].shared_with(reach[other], max(_MOST_TRIES // len(pairs), 1))
            if path and not self._exclusive(one, other):
                why = (
                    f"{one} and {other} may run together, and both may write {path}. "
                    "Narrow `writes`, or have one need the other"
                )
                raise self._error(other, ("writes",), why)


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    return f"; did you mean `{close}`?" if (close := suggest(word, choices)) else ""


def _writes_file(writer: Contract, path: str) -> bool:
    return paths.is_file_path(path) and not writer.boundary({}).objection(path, exists=False)
