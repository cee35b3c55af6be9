"""This host's copy of a project's history. It holds only what came from the project's remotes."""

import re
from hashlib import sha256
from pathlib import Path

from ledger import home
from sayso.errors import SaysoError
from workers import scratch
from workers.git import GitFailed, git, git_line
from workers.models import Project


def is_path(url: str) -> bool:
    """As git decides it: a colon before the first slash makes it a URL."""
    return not re.match(r"[^/]*:", url)


class Mirror:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._name = f"mirror-{project.name}-{sha256(project.repo.encode()).hexdigest()[:8]}"
        self.path = home.path("mirrors", self._name)
        with home.locked(self._name):
            if not self.path.exists():
                # Git does not mend a repository that it was stopped from finishing.
                scratch.remove(draft := home.path("mirrors", f"new-{self._name}"))
                draft.mkdir(parents=True)
                git(draft, "init", "--quiet", "--bare", "--template=")
                draft.rename(self.path)

    def url(self, remote: str) -> str:
        """The project's repository, or one of that repository's own remotes."""
        repo = self._project.repo
        if not remote:
            return repo
        try:
            if is_path(repo):
                url = git_line(Path(repo), "remote", "get-url", "--push", remote, as_operator=True)
                return str(Path(repo, url).resolve()) if is_path(url) else url
        except (GitFailed, OSError):
            pass
        raise SaysoError(f"{repo} has no remote named {remote}. Add one with `git remote add`.")

    def head(self) -> str:
        """The commit that the project's repository is on now."""
        return self._fetch(self._project.repo, "HEAD", "head")["HEAD"]

    def branches(self, url: str) -> dict[str, str]:
        """The remote's branches as they are now, with their commits fetched."""
        return self._fetch(url, "refs/heads/*", "branches")

    def require(self, commit: str, url: str) -> None:
        """Fetch a commit that another host chose, if this one lacks it."""
        if not self._has(commit):
            self.head(), self.branches(self._project.repo), self.branches(url)
        if not self._has(commit):
            raise SaysoError(f"The commit {commit[:7]} that this run began from no longer exists.")

    def _has(self, commit: str) -> bool:
        """With its files and its history, which a fetch that was cut off can leave out."""
        try:
            options = ["--objects", "--quiet", "--stdin", "--not", "--all"]
            git(self.path, "rev-list", *options, stdin=f"{commit}\n".encode())
        except GitFailed:
            return False
        return True

    def _fetch(self, url: str, source: str, space: str) -> dict[str, str]:
        prefix = f"refs/{space}/{sha256(url.encode()).hexdigest()[:16]}/"
        refspec = f"+{source}:{prefix}{source.removeprefix('refs/heads/')}"
        options = ["--quiet", "--no-tags", "--no-recurse-submodules", "--update-shallow"]
        with home.locked(self._name):
            # Whoever left these behind held this lock, and was killed.
            for stale in [*self.path.glob("*.lock"), *self.path.glob("refs/**/*.lock")]:
                stale.unlink()
            prune = ["--prune"] * ("*" in source)
            git(self.path, "fetch", *options, *prune, "--", url, refspec, as_operator=True)
            refs = git_line(self.path, "for-each-ref", "--format=%(refname) %(objectname)", prefix)
        pairs = (line.split(" ") for line in refs.split("\n") if line)
        return {name.removeprefix(prefix): commit for name, commit in pairs}
