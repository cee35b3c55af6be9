"""The gated push: ask for one exact commit, redeem, push under a lease, and report the outcome."""

from pathlib import Path
from typing import Any

from ledger import blobs, gates, records
from ledger.records import Record
from sayso.actions import Action
from sayso.errors import Refused, SaysoError
from sayso.moves import OPEN, Outcome
from workers import briefs, engine, questions, rejections, runs
from workers.git import GitFailed, without_credentials
from workers.leases import Lease
from workers.mirrors import Mirror
from workers.models import Effect, Job
from workers.quarantine import Quarantine


def work(lease: Lease[Effect], root: Path) -> None:
    push = Push(lease, root)
    if lease.job.gate_id is None:
        push.ask()
        return
    record = records.of(gates.present(lease.job.gate_id))
    if record.story.state == "redeemed":
        push.conclude(record, "The worker stopped before the push was made.")
    else:
        push.perform(record)


class Push:
    def __init__(self, lease: Lease[Effect], root: Path) -> None:
        self._lease = lease
        self._effect = effect = lease.job
        self._node = effect.run.nodes.get()
        self._attempt = self._node.attempts.filter(state="passed").latest("number")
        self._mirror = Mirror(effect.run.project)
        self._url = self._mirror.url(effect.remote)
        self._mirror.require(self._attempt.base, self._url)
        self._repository = Quarantine(root, self._mirror)
        self._commit = self._repository.receive(blobs.get(self._attempt.bundle))

    def _action(self, expected: str | None) -> Action:
        return Action(
            kind="push",
            target=f"{self._effect.run.project.name}:{self._effect.branch}",
            params={
                "remote": without_credentials(self._url),
                "commit": self._commit,
                "base": self._attempt.base,
                "expected": expected,
            },
        )

    def _has_landed(self, tip: str | None) -> bool:
        return tip is not None and self._repository.contains(tip, self._commit)

    def _has_diverged(self, tip: str | None) -> bool:
        return tip is not None and not self._repository.contains(self._commit, tip)

    def ask(self) -> None:
        effect, attempt = self._effect, self._attempt
        tips = self._mirror.branches(self._url)
        tip = tips.get(effect.branch)
        landed, diverged = self._has_landed(tip), self._has_diverged(tip)
        commits = self._repository.missing_from(tips.values(), self._commit)
        checks = attempt.verdicts.exclude(number=0).count()
        details: dict[str, Any] = {"attempt": attempt.number, "commits": commits}
        since = rejections.compare(attempt, self._repository)
        with self._lease.writing(release=True):
            if landed:
                effect.move(Job.State.DONE)
            elif diverged:
                why = f"{effect.branch} moved during the run, and Sayso never overwrites a branch."
                questions.escalate(effect, note="branch moved", why=why, base=tip)
            else:
                if since:
                    details["since"] = runs.keep_comparison(effect.run, *since)
                gate = questions.put(
                    effect.run,
                    self._action(tip),
                    note=f"{checks} of {checks} checks",
                    context=f"attempt {attempt.number} of {self._node.limits['attempts']}",
                    details=details,
                    brief=briefs.of(attempt),
                )
                effect.move(Job.State.WAITING, gate)
            engine.advance(effect.run_id)

    def perform(self, record: Record) -> None:
        """What is redeemed is built afresh from what will be pushed, so any difference refuses."""
        effect, gate = self._effect, record.story.gate
        action = self._action(record.action.params["expected"])
        try:
            with self._lease.writing():
                gates.redeem(gate, action, actor=effect.run.actor)
        except Refused as refusal:
            if refusal.cause != "stopped" and gates.present(gate).state == "approved":
                raise SaysoError(f"The push was not made. {refusal}") from None
            with self._lease.writing(release=True):
                effect.move(Job.State.WAITING, gate)
                engine.advance(effect.run_id)
            return
        try:
            self._repository.push(self._url, self._commit, effect.branch, action.params["expected"])
        except GitFailed as error:
            self.conclude(record, str(error))
        else:
            self._report("succeeded", f"Pushed {self._commit} to {effect.branch}.")

    def conclude(self, record: Record, trouble: str) -> None:
        """After a push that failed or was cut off, the remote says what happened. It is never
        tried again under the same approval."""
        branch = self._effect.branch
        tip = self._mirror.branches(self._url).get(branch)
        if self._has_landed(tip):
            self._report("succeeded", f"{self._commit} is on {branch}.")
        elif tip != record.action.params["expected"]:
            now = f"is now at {tip[:7]}" if tip else "was deleted"
            moved = f"Nothing was pushed: {branch} moved after the gate opened, and {now}."
            self._report("failed", moved, base=tip if self._has_diverged(tip) else None)
        else:
            self._report("failed", f"Nothing was pushed. {trouble}")

    def _report(self, status: Outcome, detail: str, base: str | None = None) -> None:
        effect = self._effect
        with self._lease.writing(release=True):
            gates.report_outcome(str(effect.gate_id), status, detail, actor=effect.run.actor)
            if status == "succeeded":
                effect.move(Job.State.DONE)
            else:
                note = "branch moved" if base else "push failed"
                questions.escalate(effect, note=note, why=detail, base=base)
            engine.advance(effect.run_id)


def give_up(lease: Lease[Effect], why: str) -> None:
    """An approval that was spent has an unknown outcome. One that was not is given back."""
    effect, actor = lease.job, lease.job.run.actor
    story = gates.present(effect.gate_id) if effect.gate_id else None
    if story and story.state == "redeemed":
        why = f"The remote could not say whether the push arrived. {why}"
        gates.report_outcome(story.gate, "unknown", why, actor=actor)
    elif story and story.state in OPEN:
        gates.withdraw(story.gate, actor=actor)
    questions.escalate(effect, note="push failed", why=why)
