"""A comment on a GitHub issue, labels for it, or its closing."""

from ledger.records import Record
from sayso.actions import Action
from sayso.errors import SaysoError
from workers import engine, posts, runs
from workers.deeds import Act
from workers.github import GitHub, GitHubFailed
from workers.leases import Lease
from workers.models import Effect


class Remark(Act):
    def __init__(self, lease: Lease[Effect]) -> None:
        super().__init__(lease)
        self._github, self._step = GitHub(lease.job.run.project), runs.step_of(lease.job)
        if self._step.on_issue is None:
            raise SaysoError("The step names no issue.")
        self._issue = self._step.on_issue.issue
        self._labels = self._step.label.add if self._step.label else []

    def _action(self, body: str) -> Action:
        run = self._effect.run
        params = {"run": str(run.pk), "labels": self._labels, "text": body and posts.digest(body)}
        return Action(
            kind=self._effect.kind,
            target=f"{self._github.name}#{self._issue}",
            params={name: value for name, value in params.items() if value},
        )

    def ask(self) -> None:
        effect, body = self._effect, ""
        if self._github.issue(self._issue).pull_request is not None and self._step.close:
            raise SaysoError(f"#{self._issue} is a pull request, and Sayso closes only issues.")
        if self._step.comment:
            # By this mark, the comment is told from every other after a crash.
            mark = f"<!-- sayso {effect.run.created_at:%Y%m%dT%H%M%S.%f} {effect.pk} -->"
            body = f"{posts.about(effect.run)['body']}\n\n{mark}"
        with self._lease.writing(release=True):
            self._put(self._action(body), {"post": {"body": body}})
            engine.advance(effect.run_id)

    def perform(self, record: Record) -> None:
        body = record.facts.details["post"]["body"]
        if not self._redeem(self._action(body)):
            return
        try:
            if self._step.comment:
                self._github.comment(self._issue, body)
            elif self._step.label:
                self._github.label(self._issue, self._labels)
            else:
                self._github.edit(self._issue, state="closed")
        except GitHubFailed as error:
            self.conclude(record, str(error))
        else:
            self._report("succeeded", f"Done on {record.action.target}.")

    def conclude(self, record: Record, trouble: str) -> None:
        """GitHub says what happened."""
        if self._step.comment:
            done = record.facts.details["post"]["body"] in self._github.comments(self._issue)
        elif self._step.label:
            has = {name.casefold() for name in self._github.issue(self._issue).label_names}
            done = has >= {name.casefold() for name in self._labels}
        else:
            done = self._github.issue(self._issue).state == "closed"
        if done:
            self._report("succeeded", f"Done on {record.action.target}.")
        else:
            self._report("failed", f"Nothing was changed on {record.action.target}. {trouble}")
