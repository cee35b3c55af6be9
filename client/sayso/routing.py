"""Decides from labels and policy alone who gets a piece of work, before any agent starts."""

import re
from collections.abc import Mapping, Sequence
from itertools import accumulate
from pathlib import PurePath

from pydantic import BaseModel

from sayso import tickets
from sayso.contracts import Check, Contract, Draft, Labels
from sayso.documents import Document, Yaml, require_small
from sayso.errors import BadInput
from sayso.flattening import Flattening
from sayso.graphs import Graph, GraphDraft
from sayso.issues import Issue
from sayso.policy import Policy, Route, fold
from sayso.proofs import read_proofs
from sayso.schema import suggest
from sayso.text import shorten

MAX_NODES = 500
_MAX_FROZEN = 10_000_000
# JSON escapes a character such as an emoji in two halves, which YAML does not put together.
_ESCAPED = re.compile(r"\\\\|\\u(d[89ab][0-9a-f]{2})\\u(d[c-f][0-9a-f]{2})", re.IGNORECASE)


class Defaults(BaseModel):
    """What a project supplies where a file is silent."""

    checks: list[str] = []
    github: bool = False


class Scope(BaseModel):
    """A person's answer to a `scope` gate. `checks` has one proof to a line."""

    label: str
    checks: str = ""


class _Labelled(BaseModel):
    label: Labels = []


class Plan(BaseModel):
    route: Route
    why: str
    title: str
    label: list[str]
    issue: int | None = None
    """Its number on GitHub. Anyone may have written it, so a person approves its contract."""
    graph: Graph | None = None
    """Present exactly when the route is `maker`."""

    @property
    def contract(self) -> Contract | None:
        return self.graph.nodes[self.graph.result] if self.graph else None


def plan(
    name: str, text: str, policy: Policy, defaults: Defaults, scope: Scope | None = None
) -> Plan:
    """Raises BadInput for a malformed file. A person's `scope` replaces the file's labels, adds to
    its checks, and lets the default limits stand in for a budget that could not be read."""
    document = _read(name, text)
    issue = document if isinstance(document, Issue) else None
    number = document.ticket.number if isinstance(document, tickets.TicketIssue) else None
    if number and defaults.github:
        document.data["then"] = [{"pull_request": {}}]
    if scope:
        document.data["label"] = scope.label
        document.data["checks"] = [*document.data.get("checks", []), *read_proofs(scope.checks)]
    unlabelled: Route = "scope" if issue else "maker"
    route, why = _route(document.validate(_Labelled).label, policy.all_routes, unlabelled)
    if issue and issue.stray_labels and not document.data.get("label"):
        why = f"Its label, on line {issue.stray_labels[0][0]}, is not at the top."
    if issue and route == "human":
        # Routing comes first: no fault in its checks may keep it from a person.
        issue.data = {key: issue.data[key] for key in ("title", "goal", "label")}
    elif issue:
        _refuse_faults(issue, policy.all_routes)
    if _count_nodes(document.data) > MAX_NODES:
        raise document.error(("nodes",), f"a graph can have {MAX_NODES}, nested ones included")
    draft: Draft | GraphDraft = (
        document.validate(GraphDraft) if "nodes" in document.data else document.validate(Draft)
    )
    if issue and not draft.checks:
        draft = draft.model_copy(update={"checks": [Check(run=c) for c in defaults.checks]})
    if route == "maker" and issue and not draft.checks:
        route, why = "scope", "It lists no proof, and the project has no default checks."
    if route == "maker" and issue and issue.unread_budget and not scope:
        budget = shorten(issue.unread_budget, 200)
        route, why = "scope", f"Its budget, “{budget}”, cannot be read as limits."
    planned = Plan(route=route, why=why, title=draft.title, label=draft.label, issue=number)
    if route == "maker":
        flat = Flattening(document, policy)
        planned.graph = flat.graph(draft) if isinstance(draft, GraphDraft) else flat.task(draft)
        _require_storable(planned.graph, document)
    return planned


def _count_nodes(data: object) -> int:
    nodes = data.get("nodes") if isinstance(data, dict) else None
    return sum(1 + _count_nodes(node) for node in nodes.values()) if isinstance(nodes, dict) else 0


def _require_storable(graph: Graph, document: Document) -> None:
    sizes = accumulate(len(contract.model_dump_json()) for contract in graph.nodes.values())
    if any(size > _MAX_FROZEN for size in sizes):
        why = (
            "each has a copy of the graph's goal, set-up and paths, and together that is over 10 MB"
        )
        raise document.error(("nodes",), why)


def _refuse_faults(issue: Issue, routes: Mapping[str, Route]) -> None:
    for line, text in issue.stray_labels:
        if any(label in fold(text) for label, route in routes.items() if route == "human"):
            raise issue.error_at(line, "put every label on the one `label:` line at the top.")
    for fault in issue.faults:
        raise fault


def _read(name: str, text: str) -> Document:
    require_small(name, text)
    text = text.removeprefix("\ufeff")
    if not text.strip():
        raise BadInput(f"{name}:1: the file is empty. Give it a title and say what is wanted.")
    suffix = PurePath(name).suffix.lower()
    if ticket := tickets.read(name, text):
        return ticket
    if suffix in (".md", ".markdown", ".txt"):
        return Issue(name, text)
    if suffix in (".yaml", ".yml"):
        return Yaml(name, text)
    if suffix == ".json":
        return Yaml(name, _ESCAPED.sub(_unescaped, text))
    raise BadInput(f"{name}: name a contract *.yaml, and an issue *.md.")


def _unescaped(found: re.Match[str]) -> str:
    return bytes.fromhex(found[1] + found[2]).decode("utf-16-be") if found[1] else found[0]


def _route(
    labels: Sequence[str], routes: Mapping[str, Route], unlabelled: Route
) -> tuple[Route, str]:
    if not labels:
        return unlabelled, "It has no label."
    for_people = [label for label, route in routes.items() if route == "human"]
    for label in labels:
        if label in for_people:
            return "human", f"The label “{label}” goes to a person."
    for label in labels:
        if routes.get(label) == "scope":
            return "scope", f"The label “{label}” needs scope."
        # `bug, secuirty` must not reach an agent because of its first label.
        near = suggest(label, for_people, 0.75) or next((p for p in for_people if p in label), None)
        if near and label not in routes:
            return "scope", f"The label “{label}” has no route, and looks like “{near}”."
    for label in labels:
        if label in routes:
            return "maker", f"The label “{label}” goes to a maker."
    return "scope", f"The label “{labels[0]}” has no route."
