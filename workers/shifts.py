"""What a worker has at hand for one attempt, and the steps that every kind of node shares."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sayso import canonical
from sayso.contracts import Contract
from workers import attempts, guides, leaks
from workers.bench import Bench
from workers.guides import Guides
from workers.leases import Lease
from workers.models import Attempt, Node
from workers.quarantine import Quarantine
from workers.runners import Result, Runner
from workers.sandbox import Sandbox


@dataclass(frozen=True)
class Shift:
    lease: Lease[Node]
    contract: Contract
    bench: Bench
    judge: Runner
    number: int
    base: str
    """The run's base, with the work of the nodes before this one."""

    @property
    def node(self) -> Node:
        return self.lease.job

    @property
    def root(self) -> str:
        """The run's base."""
        return self.bench.base

    @property
    def repository(self) -> Quarantine:
        return self.bench.repository

    @property
    def box(self) -> Sandbox:
        return self.bench.box

    def start(
        self,
        agent: Runner | None,
        facts: Mapping[str, Any] | None = None,
        *,
        base: str | None = None,
        **texts: str,
    ) -> Attempt:
        known = {
            "role": self.contract.role if self.contract.has_agent else "",
            "runner": agent.runner if agent else "",
            "model": (agent and agent.model) or "",
            "confined": self.box.confined,
        }
        contents = {name: text.encode() for name, text in texts.items()}
        with self.lease.writing():
            return attempts.start(
                self.node, self.number, base or self.base, known | dict(facts or {}), **contents
            )

    def guides(self, skills: list[str]) -> Guides:
        return guides.find(self.repository.tree(self.root), [*skills, *self.contract.skills])

    def env(self, role: str, attempt: Attempt, answer: str) -> dict[str, str]:
        """`answer` is the key of the JSON that its output must end with, if any."""
        env = {"SAYSO_ROLE": role, "SAYSO_ATTEMPT": str(attempt.number), "SAYSO_ANSWER": answer}
        return env | self.place

    @property
    def place(self) -> dict[str, str]:
        """Checks get these too. An item reaches a command only as a variable, never as its text."""
        item = self.contract.item if self.node.wave else None
        text = item if isinstance(item, str) else canonical.dumps(item).decode()
        told = {"SAYSO_ITEM": text.replace("\0", "")[:30_000]} if self.node.wave else {}
        return {"SAYSO_NODE": self.node.name} | told

    def show(self, base: str, commit: str) -> None:
        """A new checkout for an agent that only reads. Its guides are those of `base`."""
        repository = self.repository
        changes = repository.changes(base, commit) if base != commit else []
        shown = [change for change in changes if not guides.is_guide(change.path)]
        files = commit if shown == changes else repository.apply(base, shown)
        repository.checkout(base, files=files)

    def ask(self, agent: Runner, attempt: Attempt, prompt: str, answer: str, **env: str) -> Result:
        """Calls an agent that only reads, in the present checkout."""
        self.bench.begin(f"The {agent.role_name}")
        said = agent.call(self.box, prompt, self.env(agent.role_name, attempt, answer) | env)
        if said.trouble:
            raise said.trouble
        return said

    def keep(self, result: str, message: str) -> tuple[str, dict[str, bytes]]:
        """One commit with the files of `result`, and what the ledger keeps of it."""
        parent = self.base if self.contract.writer else self.root
        commit, bundle = self.repository.squash(result, parent, message, since=self.root)
        return commit, {
            "bundle": bundle,
            "diff": leaks.masked(self.repository.diff(parent, commit)),
        }
