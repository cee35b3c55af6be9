"""An effect that the operator defined in policy: a command, run in the sandbox on a fresh checkout
of the result. It alone is given that effect's secrets, and only once its approval is spent."""

import os
from pathlib import Path

from ledger import policies
from ledger.records import Record
from sayso.actions import Action
from sayso.errors import SaysoError
from sayso.limits import Amounts, Limits
from sayso.policy import Operation
from workers import bubblewrap, contracts, engine, leaks
from workers.bench import Bench
from workers.changes import Unusable
from workers.deeds import Deed
from workers.hosts import Hosts
from workers.leases import Lease
from workers.models import Effect
from workers.supervision import Paused, Supervisor


def lacking(name: str, operation: Operation) -> str:
    """What to say if any of the effect's secrets is not set here."""
    unset = ", ".join(secret for secret in operation.secrets if not os.environ.get(secret))
    return unset and f"{name} needs {unset} in the worker's environment."


class Operating(Deed):
    def __init__(self, lease: Lease[Effect], root: Path) -> None:
        super().__init__(lease, root)
        name = lease.job.name
        operation = policies.current().policy.effects.get(name)
        if operation is None or operation.kind != lease.job.kind:
            raise SaysoError(f"The policy no longer has the {lease.job.kind} {name}. Put it back.")
        self._operation = operation

    def _action(self) -> Action:
        operation = self._operation
        params = operation.model_dump(include={"run", "secrets", "hosts"})
        params |= {"effect": self._effect.name, "commit": self._commit}
        return Action(kind=operation.kind, target=operation.target, params=params)

    def _secrets(self) -> dict[str, str]:
        if lack := lacking(self._effect.name, self._operation):
            raise SaysoError(lack)
        return {name: os.environ[name] for name in self._operation.secrets}

    def ask(self) -> None:
        """Nobody is asked about what could not then be done."""
        self._secrets(), bubblewrap.system()
        with self._lease.writing(release=True):
            self._put(self._action(), {})
            engine.advance(self._effect.run_id)

    def perform(self, record: Record) -> None:
        lease, operation, project = self._lease, self._operation, self._effect.run.project
        secrets, limits = self._secrets(), Amounts(**dict(Limits()))
        limits.time += lease.meter.used.time + operation.time
        lease.meter.limits = limits
        setup = contracts.read(self._attempt.contract).setup or project.setup or None
        supervisor = Supervisor(lease.meter, Hosts(project.name), lease.check, lease.live)
        bench = Bench(project, self._repository, supervisor, base=self._attempt.base, setup=setup)
        try:
            bench.prepare(self._commit)
        except (Unusable, Paused) as error:
            raise SaysoError(f"The {operation.kind} was not made. {error}") from None
        if not self._redeem(self._action()):
            return
        try:
            done = bench.entrust(operation.run, operation.hosts, operation.time, secrets)
        except Paused as pause:
            self.conclude(record, str(pause))
            return
        said = done.output
        for secret in sorted(secrets.values(), key=len, reverse=True):
            said = said.replace(secret, "[hidden]")
        blocked = "".join(f"{name} is not in its `hosts`.\n" for name in supervisor.hosts.blocked)
        detail = f"{leaks.masked_text(said)[-4000:].rstrip()}\n{blocked}It {done.ending}.".lstrip()
        self._report("unknown" if done.cut else "failed" if done.status else "succeeded", detail)

    def conclude(self, record: Record, trouble: str) -> None:
        self._report("unknown", f"{trouble} Find out whether it took effect before asking again.")
