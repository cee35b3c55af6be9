"""A host that a run is blocked from becomes an `access` gate. Approval opens it to that run."""

from ledger import gates
from sayso.actions import Action
from sayso.roles import READ_ONLY
from sayso.states import OPEN
from workers import questions
from workers.hosts import Blocked, Hosts
from workers.leases import Lease
from workers.models import Node

_MOST_GATES = 10


class RunHosts(Hosts):
    def __init__(self, lease: Lease[Node]) -> None:
        super().__init__(lease.job.run.project.name)
        self._lease, self._run = lease, lease.job.run
        self._gates: dict[str, str] = {}
        self._granted: set[str] = set()

    def ask(self, name: str, role: str) -> None:
        if role in READ_ONLY:
            raise Blocked(
                f"Sayso blocked {name}. To allow it, list it in the role {role}'s `hosts`."
            )
        if name in self._granted:
            return
        if name not in self._gates:
            with self._lease.writing():
                self._find_or_open(name, role)
        if (gate := self._gates.get(name)) is None:
            raise self._unlisted(name)
        if gates.present(gate).state == "approved":
            questions.take_access(self._run)
        if (state := gates.present(gate).state) != "redeemed":
            raise Blocked(
                f"Sayso blocked {name}. Gate {gate} asks a person about it, and is {state}."
            )
        self._granted.add(name)

    def _find_or_open(self, name: str, role: str) -> None:
        run = self._run
        target = f"{run.project.name}:{name}"
        if (
            found := questions.access_gates(run)
            .filter(target=target)
            .exclude(state="withdrawn")
            .first()
        ):
            self._gates[name] = str(found.pk)
        elif questions.access_gates(run).count() < _MOST_GATES:
            action = Action(kind="access", target=target, params={"run": str(run.pk), "host": name})
            why = f"The {role} was blocked from {name}. For every run: {self._fix.format(name)}."
            self._gates[name] = questions.put(run, action, note=name, details={"why": why})

    def awaited(self) -> str | None:
        """One that was approved after the block counts too: trying again will then get through."""
        asked = [self._gates.get(name) for name in list(self.blocked) if name not in self._granted]
        return next((g for g in asked if g and gates.present(g).state in {*OPEN, "redeemed"}), None)
