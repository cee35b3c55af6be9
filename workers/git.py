"""Runs git on the host. It is never pointed at a directory that an agent has written."""

import os
import re
import subprocess
from pathlib import Path

from sayso.errors import SaysoError
from sayso.text import readable

IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "Sayso"), ("EMAIL", "sayso@localhost"))
}
_TIMEOUT = 600
_SETTINGS = [
    "core.hooksPath=/dev/null",
    "core.quotePath=false",
    "gc.auto=0",
    "maintenance.auto=false",
]
# These would point git at the repository that the operator happened to start Sayso from.
_LOCATING = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|.*OBJECT_DIRECTOR.*)")


class GitFailed(SaysoError):
    pass


def git(directory: Path, *arguments: str, stdin: bytes = b"", as_operator: bool = False) -> bytes:
    """`as_operator` gives git the operator's configuration and credentials, to reach a remote.
    Otherwise it has none, so that no filter, hook or diff driver can be named by a repository."""
    if as_operator:
        env = {name: value for name, value in os.environ.items() if not _LOCATING.fullmatch(name)}
    else:
        env = {"PATH": os.environ.get("PATH", os.defpath), **IDENTITY}
        env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    try:
        done = subprocess.run(
            ["git", *(f for setting in _SETTINGS for f in ("-c", setting)), *arguments],
            cwd=directory,
            env=env | {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"},
            input=stdin,
            capture_output=True,
            timeout=_TIMEOUT,
            start_new_session=True,
        )
    except subprocess.TimeoutExpired:
        raise GitFailed(f"git {arguments[0]} did not finish in {_TIMEOUT} seconds.") from None
    if done.returncode:
        said = without_credentials(readable(done.stderr or done.stdout).strip())
        raise GitFailed(f"git {arguments[0]} failed: {said[-2000:]}")
    return done.stdout


def git_line(
    directory: Path, *arguments: str, stdin: bytes = b"", as_operator: bool = False
) -> str:
    return readable(git(directory, *arguments, stdin=stdin, as_operator=as_operator)).strip()


def without_credentials(text: str) -> str:
    """Over HTTP the user's name may itself be a token, so it goes too."""
    return re.sub(r"(https?://)[^/\s]*@|(://[^/\s:@]*):[^/\s]*(?=@)", r"\1\2", text)
