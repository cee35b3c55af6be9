"""Git in the user's own clone: taking a commit from Sayso, and making a bundle to hand in."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from sayso.errors import SaysoError
from sayso.text import readable

_ADVICE = "Run this in a clone of the project that has the run's base commit."
# The same files always make the same commit, so handing them in twice is a replay.
_FIXED = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "Host"), ("EMAIL", "host@localhost"), ("DATE", "@1 +0000"))
}


def top() -> Path:
    return Path(_line("rev-parse", "--show-toplevel"))


def fetch(bundle: bytes) -> str:
    """Returns the bundle's commit."""
    with tempfile.NamedTemporaryFile(suffix=".bundle") as file:
        file.write(bundle)
        file.flush()
        return _line("bundle", "unbundle", file.name).split()[0]


def add_worktree(commit: str, directory: Path) -> None:
    _line("worktree", "add", "--quiet", "--detach", str(directory), commit)


def builds_on(commit: str, checkout: Path) -> bool:
    return not _line("-C", str(checkout), "rev-list", "--max-count=1", commit, "^HEAD")


def bundle_work(start: str) -> bytes:
    """The files as they are now, committed or not, as one commit on `start`. The clone's branches,
    index and files are left as they were."""
    if not builds_on(start, Path.cwd()):
        raise SaysoError(
            f"This checkout does not build on {start[:7]}, where the turn starts. "
            "Work in the folder that `sayso turn checkout` makes."
        )
    with tempfile.TemporaryDirectory() as folder:
        env = {**_FIXED, "GIT_INDEX_FILE": f"{folder}/index"}
        shutil.copy2(_line("rev-parse", "--git-path", "index"), env["GIT_INDEX_FILE"])
        _line("add", "--all", **env)
        tree = _line("write-tree", **env)
    commit = _line("commit-tree", "--no-gpg-sign", "-p", start, "-m", "result", tree, **_FIXED)
    pack = _git("pack-objects", "--quiet", "--revs", "--stdout", stdin=f"{commit}\n^{start}\n")
    return f"# v2 git bundle\n-{start}\n{commit} refs/heads/result\n\n".encode() + pack


def _line(*arguments: str, **env: str) -> str:
    return readable(_git(*arguments, stdin="", **env)).strip()


def _git(*arguments: str, stdin: str, **env: str) -> bytes:
    # A relative core.hooksPath would run the agent's files as hooks.
    safely = ["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"]
    done = subprocess.run(
        ["git", *safely, *arguments],
        input=stdin.encode(),
        capture_output=True,
        env=os.environ | env,
    )
    if done.returncode:
        said = " ".join(readable(done.stderr).split())
        raise SaysoError(said if "already exists" in said else f"{said} {_ADVICE}")
    return done.stdout
