"""What has become of a change that was proposed for a finding."""

from contextlib import suppress
from typing import NamedTuple

from django.utils import timezone

from workers import results
from workers.git import GitFailed, git
from workers.github import GitHub
from workers.mirrors import Mirror
from workers.models import Effect, Finding
from workers.triage.terms import STALE


class Ending(NamedTuple):
    why: str
    merged: bool = False


def ending(finding: Finding, mirror: Mirror, head: str, github: GitHub | None) -> Ending | None:
    """None while it is still on offer, or is merged but not yet in `head`, which the scan reads."""

    def has_arrived(commit: str | None) -> bool:
        with suppress(GitFailed):
            git(mirror.path, "merge-base", "--is-ancestor", commit or head, head)
            return True
        return False

    effect = Effect.objects.filter(run=finding.run_id or 0).earliest("id")
    if finding.source == "pulls":
        return Ending(f"Run {effect.run_id} pushed a fix, and the pull request still fails.")
    if github and effect.kind == "pull_request":
        pull = next(iter(github.pulls_from(effect.branch)), None)
        if pull is None:
            return Ending(f"GitHub has no pull request from {effect.branch}.")
        if pull.merged_at and has_arrived(pull.merge_commit_sha):
            return Ending(f"Pull request #{pull.number} was merged, and this still stands.", True)
        if pull.state == "open" or pull.merged_at:
            return None
        return Ending(f"Pull request #{pull.number} was closed without being merged.")
    if (made := results.product(effect.run)) and has_arrived(made.commit):
        return Ending(f"{effect.branch} was merged, and this still stands.", True)
    if effect.branch not in mirror.branches(mirror.url(effect.remote)):
        return Ending(f"Its fix's branch, {effect.branch}, was deleted.")
    pushed = effect.gate.changed_at if effect.gate else effect.run.created_at
    if pushed < timezone.now() - STALE:
        return Ending(f"Its fix has been on {effect.branch} for over 72 hours.")
    return None
