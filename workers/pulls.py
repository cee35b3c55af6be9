"""A pull request: its push, its opening and its labels, as one action."""

from pathlib import Path
from typing import Any

from ledger import policies, records, stories
from sayso.actions import Action
from sayso.errors import SaysoError
from sayso.matching import fits
from workers import posts, runs
from workers.github import GitHub, GitHubFailed, Pull
from workers.leases import Lease
from workers.models import Effect
from workers.pushes import Push
from workers.triage import findings


class PullRequest(Push):
    def __init__(self, lease: Lease[Effect], root: Path) -> None:
        super().__init__(lease, root)
        effect = self._effect
        self._github = GitHub(effect.run.project)
        step = runs.step_of(effect).pull_request
        self._labels = step.labels if step else []
        if effect.gate_id:
            record = records.of(stories.load(effect.gate_id))
            self._post, self._into = record.facts.details["post"], record.action.params["into"]
        else:
            self._post = posts.about(effect.run, findings.issue_behind(effect.run))
            self._into = self._github.default_branch()
        if fits(effect.branch, [self._into, *policies.current().policy.all_protected_branches]):
            raise SaysoError(f"A pull request cannot come from {effect.branch}: it is protected.")

    def _action(self, expected: str | None) -> Action:
        push = super()._action(expected)
        params = {"repository": self._github.name, "into": self._into, "labels": self._labels}
        params["text"] = posts.digest(self._post)
        return Action(kind=push.kind, target=push.target, params=push.params | params)

    def _is_done(self, tip: str | None) -> bool:
        return self._has_landed(tip) and self._opened() is not None

    def _held(self, tips: dict[str, str]) -> list[str]:
        """It proposes whatever its base lacks, though another branch may have that already."""
        return [tips[self._into]] if self._into in tips else []

    def _opened(self) -> Pull | None:
        """One that had this very commit counts, though someone has closed it since."""
        pulls = self._github.pulls_from(self._effect.branch)
        return next((p for p in pulls if p.state == "open" or p.head.sha == self._commit), None)

    def _put(self, action: Action, details: dict[str, Any]) -> None:
        super()._put(action, details | {"post": self._post})

    def _landed(self, detail: str) -> None:
        """GitHub is asked first, so one that was opened just before a crash is not opened again."""
        github, branch = self._github, self._effect.branch
        try:
            pull = self._opened() or github.open_pull(branch, self._into, **self._post)
        except GitHubFailed as error:
            if (found := self._opened()) is None:
                self._report("failed", f"{detail} No pull request was opened. {error}")
                return
            pull = found
        try:
            if self._labels:
                github.label(pull.number, self._labels)
        except GitHubFailed as error:
            detail += f" It was not labelled. {error}"
        self._report("succeeded", f"Opened {pull.html_url}\n{detail}")
