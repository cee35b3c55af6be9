"""Turns what a file says into a flat graph of contracts, and refuses one that could not work."""

from collections.abc import Mapping
from graphlib import CycleError
from typing import Any

from sayso.contracts import FINAL_CHECK, Check, Contract, Draft, NodeKind, Step, Work
from sayso.documents import Document, Place
from sayso.edges import Edges, did_you_mean
from sayso.graphs import (
    GRADE,
    JOIN,
    MAIN,
    Audits,
    Graph,
    GraphDraft,
    Irreversible,
    NodeDraft,
    staffed,
)
from sayso.limits import PEAKS, Limits
from sayso.policy import Policy
from sayso.roles import READ_ONLY

_READERS: dict[str, NodeKind] = {"reader": "read", "planner": "plan", "researcher": "research"}
_ONLY_FOR: dict[str, set[str]] = {
    "writes": {"make"},
    "output": {"make", "read"},
    "each": {"make", "read", "research"},
    "owner": {"join"},
    "audits": {"join"},
    "answer": {"plan"},
    **{key: {"make", *_READERS.values()} for key in ("role", "skills", "tier", "retry_tier")},
}
_WORDS = {
    "make": "a maker",
    "read": "a reader",
    "plan": "a planner",
    "research": "a researcher",
    "join": "a node with no agent",
}
# The graph's `retries` and `rounds` are what bound a join and the grader.
_UNCOUNTED = 100
ACCEPTED = "Every criterion of the rubric that applies passes."


class Flattening:
    def __init__(self, document: Document, policy: Policy) -> None:
        self._document, self._policy = document, policy
        self._nodes: dict[str, Contract] = {}
        self._places: dict[str, Place] = {}
        self._depth = 1

    def task(self, draft: Draft) -> Graph:
        self._add(MAIN, draft, (), {"protect": []})
        return self._graph(draft)

    def graph(self, draft: GraphDraft) -> Graph:
        error, nodes = self._document.error, self._nodes
        if not draft.checks:
            raise error(("checks",), "give at least one outcome check, such as `- run: make test`")
        shared: dict[str, Any] = {"context": draft.goal, "setup": draft.setup}
        shared["protect"] = draft.protect
        parts = self._group("", draft.nodes, (), shared)
        common = shared | {"title": draft.title, "goal": draft.goal, "context": ""}
        common |= {"owner": draft.owner, "limits": self._widest(attempts=_UNCOUNTED)}
        self._put(JOIN, "join", (), common, parts=parts)
        self._audit("", draft.audits, (), common | {"parts": [JOIN]})
        audits = [name for name, contract in nodes.items() if contract.kind == "audit"]
        grading = {"role": "evaluator", "checks": [Check(judge=ACCEPTED)]}
        self._put(GRADE, "grade", (), common | grading, parts=[JOIN, *audits])
        try:
            Edges(nodes, lambda n, at, why: error((*self._places[n], *at), why)).check()
        except CycleError as cycle:
            names = cycle.args[1]
            place = (*self._places[names[0]], "needs")
            raise error(place, f"these wait for each other: {' → '.join(names)}") from None
        graph = self._graph(draft).model_copy(update={"limits": draft.limits, "depth": self._depth})
        workers = sum(contract.has_agent for contract in nodes.values())
        for name, needed in (("workers", workers), ("depth", self._depth)):
            if needed > (limit := getattr(draft.limits, name)):
                raise error(("limits", name), f"it is {limit}, and this graph needs {needed}")
        return with_outcomes(graph, draft.checks, self._document)

    def _graph(self, draft: Draft | GraphDraft) -> Graph:
        writes = any(contract.writer for contract in self._nodes.values())
        commits = any(not step.on_issue for step in draft.then)
        if not writes and commits and "then" in draft.model_fields_set:
            raise self._document.error(("then",), "nothing here writes, so there is no commit")
        steps = draft.then if writes or not commits else []
        then = [self._resolve(step, ("then", n)) for n, step in enumerate(steps)]
        return Graph(title=draft.title, goal=draft.goal, nodes=self._nodes, then=then)

    def _resolve(self, step: Step, place: Place) -> Irreversible:
        if step.effect is None:
            return Irreversible(step=step, kind=step.kind, text=str(step))
        if (found := self._policy.effects.get(step.effect)) is None:
            hint = did_you_mean(step.effect, self._policy.effects)
            raise self._document.error((*place, "effect"), f"the policy has no such effect{hint}")
        text = f"{found.kind} to {found.target}, by the effect {step.effect}"
        return Irreversible(step=step, kind=found.kind, text=text)

    def _group(
        self, prefix: str, drafts: Mapping[str, NodeDraft], at: Place, outer: dict[str, Any]
    ) -> list[str]:
        """What a group needs, each of its nodes needs. Returns their names."""
        self._depth = max(self._depth, prefix.count("/") + 1)
        for short, draft in drafts.items():
            place, name = (*at, "nodes", short), prefix + short
            named = {"needs": draft.needs, "when": draft.when, "each": filter(None, [draft.each])}
            for key, others in named.items():
                for other in others:
                    source, dot, _ = other.partition(".")
                    if dot and key == "needs":
                        why = f"name the node, then what crosses: {{{source}: [output.FIELD]}}"
                        raise self._document.error((*place, key), why)
                    if source not in drafts:
                        why = f"there is no node `{source}` beside it{did_you_mean(source, drafts)}"
                        raise self._document.error((*place, key), why)
            shared = outer | {
                "needs": outer.get("needs", {}) | {prefix + n: a for n, a in draft.needs.items()},
                "when": outer.get("when", {}) | {prefix + n: v for n, v in draft.when.items()},
            }
            own: dict[str, Any] = {"each": draft.each and prefix + draft.each}
            if draft.nodes:
                inner = {"setup": draft.setup or outer["setup"]}
                inner["protect"] = [*outer["protect"], *draft.protect]
                own["parts"] = self._group(f"{name}/", draft.nodes, place, shared | inner)
            self._add(name, draft, place, shared | own)
        return [prefix + short for short in drafts]

    def _add(self, name: str, draft: Work, place: Place, shared: dict[str, Any]) -> None:
        kind, given = self._kind(draft, place), draft.model_fields_set
        own = {key: getattr(draft, key) for key in given & Contract.model_fields.keys()}
        fields = {"title": name, "goal": name} | own | shared
        fields["setup"] = draft.setup or shared.get("setup")
        fields["protect"] = [*shared["protect"], *draft.protect]
        if kind == "make":
            fields["checks"] = [*draft.checks, Check(judge=FINAL_CHECK)]
        if kind == "join":
            # An owner is named from inside a group, or from beside a node that only checks.
            prefix = f"{name}/" if "parts" in shared else name[: name.rfind("/") + 1]
            fields["owner"] = own.get("owner") and prefix + own["owner"]
            fields["checks"] = [
                check.model_copy(update={"owner": check.owner and prefix + check.owner})
                for check in draft.checks
            ]
            goals = dict.fromkeys(
                self._nodes[part].goal.strip() for part in shared.get("parts", ())
            )
            fields["goal"] = draft.goal or "\n".join(goals) or name
            if "limits" not in given:
                fields["limits"] = self._widest(attempts=_UNCOUNTED)
        self._put(name, "each" if fields.get("each") else kind, place, fields)
        if isinstance(draft, NodeDraft) and draft.audits:
            about = {key: fields[key] for key in ("title", "goal", "context", "setup", "owner")}
            self._audit(f"{name}/", draft.audits, place, about | {"needs": {name: ["verdict"]}})

    def _audit(self, prefix: str, audits: Audits, place: Place, fields: dict[str, Any]) -> None:
        for subject, commands in audits.items():
            own = {"commands": [Check(run=command) for command in commands], "role": "evaluator"}
            name = f"{prefix}audit/{subject}"
            self._put(name, "audit", place, fields | own, limits=self._widest())

    def _widest(self, **more: int) -> Limits:
        """What runs commands on others' work needs as much room as any of them was given."""
        known = [Limits(), *(contract.limits for contract in self._nodes.values())]
        widest = {name: max(getattr(each, name) for each in known) for name in ("time", *PEAKS)}
        return known[0].model_copy(update=widest | more)

    def _kind(self, draft: Work, place: Place) -> NodeKind:
        error, policy = self._document.error, self._policy
        kind = _READERS.get(draft.role, "make")
        if isinstance(draft, NodeDraft) and (draft.nodes or draft.goal is None):
            kind = "join"
            if not draft.nodes and (draft.writes or not draft.checks):
                raise error((*place, "goal"), "this is required; add it")
        if kind == "make" and (draft.role in READ_ONLY or policy.role(draft.role) is None):
            makers = ", ".join(sorted({"maker", *policy.roles} - READ_ONLY))
            why = f"the policy's roles that can write are: {makers}. To read: {', '.join(_READERS)}"
            raise error((*place, "role"), why)
        for key, kinds in _ONLY_FOR.items():
            if key in draft.model_fields_set and kind not in kinds:
                raise error((*place, key), f"{_WORDS[kind]} cannot have this")
        if kind == "make" and not 0 < len(draft.checks) < 200:
            fix = "at most 199" if draft.checks else "at least one, such as `- run: make test`"
            raise error((*place, "checks"), f"give {fix}")
        if kind == "read" and not draft.output:
            raise error((*place, "output"), "say what a reader returns, such as {summary: text}")
        for number, check in enumerate(draft.checks):
            if kind in _READERS.values() and not check.judge:
                why = "this changes no file, so only `judge` can check it"
                raise error((*place, "checks", number), why)
            if check.owner and kind != "join":
                raise error((*place, "checks", number, "owner"), "only an outcome check has one")
        return kind

    def _put(
        self, name: str, kind: NodeKind, place: Place, fields: dict[str, Any], **more: Any
    ) -> None:
        protected = self._policy.all_protected
        added = staffed(name, Contract(**fields | more, kind=kind, policy_protect=protected))
        self._nodes |= added
        self._places |= dict.fromkeys(added, place)


def with_outcomes(graph: Graph, checks: list[Check], document: Document) -> Graph:
    makers = [name for name, contract in graph.nodes.items() if contract.kind == "make"]
    for number, check in enumerate(checks):
        if check.owner and check.owner not in makers:
            why = f"name a maker{did_you_mean(check.owner, makers)}"
            raise document.error(("checks", number, "owner"), why)
    return graph.with_outcomes(checks)


def measuring(graph: Graph) -> Graph:
    """What grades is tried once, and its failure is a result. Nothing is acted on."""
    once = {
        name: contract.routed_on_failure()
        for name, contract in graph.nodes.items()
        if contract.kind in ("join", "audit", "grade") or JOIN not in graph.nodes
    }
    return graph.model_copy(update={"nodes": graph.nodes | once, "then": []})
