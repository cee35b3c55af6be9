"""A push, or a commit to a local branch: one exact commit, under a lease on the branch."""

from pathlib import Path
from typing import Any

from ledger import gates, records
from ledger.models import Gate
from ledger.records import Record
from sayso.actions import Action
from workers import engine, questions, rejections, runs
from workers.budgets import Stop
from workers.deeds import Deed
from workers.git import GitFailed, without_credentials
from workers.leases import Lease
from workers.models import Effect, Job
from workers.triage import chores


class Push(Deed):
    def __init__(self, lease: Lease[Effect], root: Path) -> None:
        super().__init__(lease, root)
        self._done = "committed" if self._effect.kind == "commit" else "pushed"

    def _action(self, expected: str | None) -> Action:
        return Action(
            kind=self._effect.kind,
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

    def _is_done(self, tip: str | None) -> bool:
        return self._has_landed(tip)

    def _landed(self, detail: str) -> None:
        self._report("succeeded", detail)

    def _held(self, tips: dict[str, str]) -> list[str]:
        """The tips whose commits the action does not bring along."""
        return list(tips.values())

    def _has_diverged(self, tip: str | None) -> bool:
        return tip is not None and not self._repository.contains(self._commit, tip)

    def ask(self) -> None:
        effect = self._effect
        tips = self._mirror.branches(self._url)
        tip = tips.get(effect.branch)
        landed, diverged = self._is_done(tip), self._has_diverged(tip)
        details: dict[str, Any] = {
            "commits": self._repository.missing_from(self._held(tips), self._commit)
        }
        since = rejections.compare(self._attempt, self._repository)
        size = (self._attempt.base, self._commit, len(details["commits"]))
        objection = chores.objection(effect.run_id, self._repository, *size)
        with self._lease.writing(release=True):
            if objection:
                runs.end(effect.run, "stopped", objection)
            elif landed:
                self._note_late_arrival()
                effect.move(Job.State.DONE)
            elif diverged:
                why = f"{effect.branch} moved during the run, and Sayso never overwrites a branch."
                questions.escalate(effect, Stop("branch moved", why), base=tip)
            else:
                if since:
                    details["since"] = runs.keep_comparison(effect.run, *since)
                self._put(self._action(tip), details)
            engine.advance(effect.run_id)

    def _note_late_arrival(self) -> None:
        """The last push of this commit whose outcome was unknown has one now."""
        actor, action = self._effect.run.actor, self._action(None)
        doubtful = Gate.objects.filter(
            requester=actor, origin=actor, kind=action.kind, target=action.target, outcome="unknown"
        )
        for record in records.load(doubtful.order_by("-id")[:1]):
            if record.action.params["commit"] == self._commit:
                detail = f"{self._commit} is on {self._effect.branch}."
                gates.report_outcome(record.story.gate, "succeeded", detail, actor=actor)

    def perform(self, record: Record) -> None:
        branch, expected = self._effect.branch, record.action.params["expected"]
        if not self._redeem(self._action(expected)):
            return
        try:
            self._repository.push(self._url, self._commit, branch, expected)
        except GitFailed as error:
            self.conclude(record, str(error))
        else:
            self._landed(f"{self._done.capitalize()} {self._commit} to {branch}.")

    def conclude(self, record: Record, trouble: str) -> None:
        """The remote says what happened."""
        branch = self._effect.branch
        tip = self._mirror.branches(self._url).get(branch)
        if self._has_landed(tip):
            self._landed(f"{self._commit} is on {branch}.")
        elif tip != record.action.params["expected"]:
            now = f"is now at {tip[:7]}" if tip else "was deleted"
            moved = f"Nothing was {self._done}: {branch} moved after the gate opened, and {now}."
            self._report("failed", moved, base=tip if self._has_diverged(tip) else None)
        else:
            self._report("failed", f"Nothing was {self._done}. {trouble}")
