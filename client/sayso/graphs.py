"""A graph of contracts: as a file writes it, and as it is frozen, flat."""

from graphlib import TopologicalSorter
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, field_validator

from sayso.actions import Title
from sayso.contracts import (
    FINAL_CHECK,
    Check,
    CheckCommand,
    Checks,
    Command,
    Contract,
    Labels,
    Step,
    Steps,
    Work,
)
from sayso.limits import GraphLimits
from sayso.policy import Protect
from sayso.schema import AtLeastOne, Many, OneLine, Strict, Text, shaped

MAIN, JOIN, GRADE = "main", "join", "grade"
RESEARCHER = "researcher"
Audit = Literal[
    "security", "privacy", "function", "inputs", "regression", "quality", "dependencies"
]
NodeName = Annotated[
    str,
    shaped(
        r"(?!(join|grade|audit)$)[a-z][a-z0-9_-]{0,31}",
        "name a node with up to 32 lower-case letters, digits, _ and -, starting with a letter, "
        "and not join, grade or audit",
    ),
]


def _each_with_nothing(value: Any) -> Any:
    """`[a, b]` is short for `{a: [], b: []}`."""
    value = [value] if isinstance(value, str) else value
    if isinstance(value, list) and all(isinstance(name, str) for name in value):
        return {name: [] for name in value}
    return {k: v or [] for k, v in value.items()} if isinstance(value, dict) else value


Audits = Annotated[dict[Audit, Many[CheckCommand]], BeforeValidator(_each_with_nothing)]


class NodeDraft(Work):
    title: Title | None = None  # type: ignore[assignment]
    goal: Text | None = None  # type: ignore[assignment]
    needs: Annotated[dict[str, Many[OneLine]], BeforeValidator(_each_with_nothing)] = {}
    when: dict[str, AtLeastOne[OneLine]] = {}
    each: OneLine | None = None
    repeat: bool = False
    nodes: "Nodes | None" = None
    owner: OneLine | None = None
    audits: Audits = {}


Nodes = Annotated[dict[NodeName, NodeDraft], Field(min_length=1, max_length=1000)]


class Outcomes(Strict):
    checks: Checks = []

    @field_validator("checks")
    @classmethod
    def _leave_room(cls, checks: list[Check]) -> list[Check]:
        if len(checks) > 199:
            raise ValueError("give at most 199")
        return checks


class GraphDraft(Outcomes):
    title: Title
    goal: Text
    label: Labels = []
    protect: Protect = []
    setup: Command | None = None
    nodes: Nodes
    owner: OneLine | None = None
    audits: Audits = {}
    limits: GraphLimits = GraphLimits()
    then: Steps = [Step.model_validate({"push": {}})]


class Irreversible(BaseModel):
    step: Step
    kind: str
    text: str


class Graph(BaseModel):
    """A single task is one with the node `main`, no join and no limits but that node's."""

    title: str
    goal: str
    nodes: dict[str, Contract]
    limits: GraphLimits | None = None
    depth: int = 1
    then: list[Irreversible] = []

    @property
    def result(self) -> str:
        """The node whose commit the effects act on."""
        return JOIN if JOIN in self.nodes else MAIN

    @property
    def several_writers(self) -> bool:
        return sum(1 + bool(c.each) for c in self.nodes.values() if c.writer) > 1

    def groups(self) -> list[list[str]]:
        return layers({name: contract.sources for name, contract in self.nodes.items()})

    def with_outcomes(self, checks: list[Check]) -> Self:
        """The join runs those that a command decides. The grader marks them all."""
        join, grade = self.nodes[JOIN], self.nodes[GRADE]
        changed = {
            JOIN: join.model_copy(update={"checks": [c for c in checks if not c.judge]}),
            GRADE: grade.model_copy(update={"outcomes": [*checks, Check(judge=FINAL_CHECK)]}),
        }
        return self.model_copy(update={"nodes": self.nodes | changed})


def staffed(name: str, contract: Contract) -> dict[str, Contract]:
    """The nodes that do this work, the last under its own name. A researcher gets a verifier, which
    takes that name, so that no edge can reach a claim that has not been through it."""
    if contract.role != RESEARCHER or contract.each:
        return {name: contract}
    shared = contract.model_dump(include={"title", "goal", "policy_protect", "item"})
    claims = f"{name}/claims"
    verifier = Contract(**shared, kind="verify", role="evaluator", needs={claims: ["claims"]})
    return {claims: contract.model_copy(update={"kind": "research"}), name: verifier}


def layers(sources: dict[str, list[str]]) -> list[list[str]]:
    """Each layer needs only those before it. Raises CycleError."""
    order = {name: place for place, name in enumerate(sources)}
    sorter, found = TopologicalSorter(sources), []
    sorter.prepare()
    while ready := sorted(sorter.get_ready(), key=order.__getitem__):
        found.append(ready)
        sorter.done(*ready)
    return found
