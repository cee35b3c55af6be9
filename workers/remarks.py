"""A comment on a GitHub issue, labels for it, or its closing."""

from ledger.records import Record
from sayso.actions import Action
from sayso.errors import SaysoError
from workers import engine, posts, runs
from workers.deeds import Act
from workers.github import GitHub, GitHubFailed
from workers.leases import Lease
from workers.models import Effect, Job


class Remark(Act):
    def __init__(self, lease: Lease[Effect]) -> None:
        super().__init__(lease)
        self._github, self._step = GitHub(lease.job.run.project), runs.step_of(lease.job)
        if self._step.on_issue is None:
            raise SaysoError("The step names no issue.")
        self._issue = self._step.on_issue.issue
        self._labels = self._step.label.add if self._step.label else []
        # By this mark, the comment is told from every other after a crash.
        self._mark = f"<!-- sayso {lease.job.run.created_at:%Y%m%dT%H%M%S.%f} {lease.job.pk} -->"

    def _action(self, body: str) -> Action:
        run = self._effect.run
        params = {"run": str(run.pk), "labels": self._labels, "text": body and posts.digest(body)}
        return Action(
            kind=self._effect.kind,
            target=f"{self._github.name}#{self._issue}",
            params={name: value for name, value in params.items() if value},
        )

    def ask(self) -> None:
        """A comment that seemed to fail may have arrived since, and is not asked for again."""
        effect, body, posted = self._effect, "", False
        if self._github.issue(self._issue).pull_request is not None and self._step.close:
            raise SaysoError(f"#{self._issue} is a pull request, and Sayso closes only issues.")
        if self._step.comment:
            body, posted = f"{posts.about(effect.run)['body']}\n\n{self._mark}", self._is_done()
        with self._lease.writing(release=True):
            if posted:
                effect.move(Job.State.DONE)
            else:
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

    def _is_done(self) -> bool:
        if self._step.comment:
            return any(self._mark in body for body in self._github.comments(self._issue))
        issue = self._github.issue(self._issue)
        if self._step.label:
            has = {name.casefold() for name in issue.label_names}
            return has >= {name.casefold() for name in self._labels}
        return issue.state == "closed"

    def conclude(self, record: Record, trouble: str) -> None:
        """GitHub says what happened."""
        if self._is_done():
            self._report("succeeded", f"Done on {record.action.target}.")
        else:
            self._report("failed", f"Nothing was changed on {record.action.target}. {trouble}")
