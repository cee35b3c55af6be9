"""What every effect shares: ask about the run's result, redeem just before acting, and report."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from ledger import blobs, gates
from ledger.records import Record
from sayso.actions import Action
from sayso.errors import Refused, SaysoError
from sayso.states import Outcome
from sayso.text import count
from workers import briefs, engine, questions, results, runs
from workers.budgets import Stop
from workers.leases import Lease
from workers.mirrors import Mirror
from workers.models import Effect, Job
from workers.quarantine import Quarantine


class Act(ABC):
    def __init__(self, lease: Lease[Effect]) -> None:
        self._lease, self._effect, run = lease, lease.job, lease.job.run
        result = run.nodes.get(name=runs.graph_of(run).result)
        if (attempt := result.attempts.filter(state="passed").last()) is None:
            raise SaysoError("The run has no result to act on.")
        self._attempt, self._taken_over = attempt, False

    @abstractmethod
    def ask(self) -> None: ...

    @abstractmethod
    def perform(self, record: Record) -> None: ...

    @abstractmethod
    def conclude(self, record: Record, trouble: str) -> None:
        """After it failed or was cut off. It is never tried again under the same approval."""

    def take_over(self, record: Record) -> None:
        """From a worker that redeemed the approval, and whose lease has run out."""
        self._taken_over = True
        self.conclude(record, f"The worker stopped before the {self._effect.kind} was finished.")

    def _put(self, action: Action, details: dict[str, Any]) -> None:
        effect, attempt, node = self._effect, self._attempt, self._attempt.node
        checks, card = attempt.verdicts.exclude(number=0).count(), results.scorecard(effect.run)
        tries = f"attempt {attempt.number} of {node.limits['attempts']}"
        gate = questions.put(
            effect.run,
            action,
            note=str(card) if card else f"{checks} of {checks} checks",
            context=count(effect.run.nodes.count(), "node") if card else tries,
            details=details | {"node": node.name, "attempt": attempt.number},
            brief=briefs.of_run(effect.run),
        )
        effect.move(Job.State.WAITING, gate)

    def _redeem(self, action: Action) -> bool:
        """`action` is built afresh from what will be done, so any difference refuses."""
        effect = self._effect
        gate = str(effect.gate_id)
        try:
            with self._lease.writing():
                gates.redeem(gate, action, actor=effect.run.actor)
        except Refused as refusal:
            if refusal.cause != "stopped" and gates.present(gate).state == "approved":
                raise SaysoError(f"The {effect.kind} was not made. {refusal}") from None
            with self._lease.writing(release=True):
                effect.move(Job.State.WAITING, gate)
                engine.advance(effect.run_id)
            return False
        return True

    def _report(self, status: Outcome, detail: str, base: str | None = None) -> None:
        effect = self._effect
        if status == "failed" and self._taken_over and not base:
            # No lease binds a remote, and `failed` is final.
            status = "unknown"
            detail += " It could still arrive, if that worker or its request is only slow."
        with self._lease.writing(release=True):
            gates.report_outcome(str(effect.gate_id), status, detail, actor=effect.run.actor)
            if status == "succeeded":
                effect.move(Job.State.DONE, effect.gate_id)
            else:
                note = "branch moved" if base else f"{effect.kind} {status}"
                questions.escalate(effect, Stop(note, detail), base=base)
            engine.advance(effect.run_id)


class Deed(Act):
    """An act on the run's commit."""

    def __init__(self, lease: Lease[Effect], root: Path) -> None:
        super().__init__(lease)
        effect, attempt = self._effect, self._attempt
        if not attempt.commit:
            raise SaysoError("The run has no commit to act on.")
        self._mirror = Mirror(effect.run.project)
        self._url = self._mirror.url(effect.remote)
        self._mirror.require(attempt.base, self._url)
        self._repository = Quarantine(root, self._mirror)
        self._commit = self._repository.receive(blobs.get(attempt.bundle))
