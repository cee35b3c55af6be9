"""Runs git on the host. It is never pointed at a directory that an agent has written."""

import os
import re
import subprocess
from pathlib import Path
from typing import Any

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
    # A larger file is streamed, so that a small pack of huge files takes no memory to refuse.
    "core.bigFileThreshold=64m",
]
_GIT = ["git", *(word for setting in _SETTINGS for word in ("-c", setting))]
# These would point git at the repository that the operator happened to start Sayso from.
_LOCATING = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|.*OBJECT_DIRECTOR.*)")


class GitFailed(SaysoError):
    pass


def git(directory: Path, *arguments: str, stdin: bytes = b"", as_operator: bool = False) -> bytes:
    """`as_operator` gives git the operator's configuration and credentials, to reach a remote.
    Otherwise it has none, so that no filter, hook or diff driver can be named by a repository."""
    try:
        done = subprocess.run(
            [*_GIT, *arguments],
            cwd=directory,
            env=_environment(as_operator=as_operator),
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


def _environment(*, as_operator: bool) -> dict[str, str]:
    if as_operator:
        env = {name: value for name, value in os.environ.items() if not _LOCATING.fullmatch(name)}
    else:
        env = {"PATH": os.environ.get("PATH", os.defpath), **IDENTITY}
        env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    return env | {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}


def printed_size(directory: Path, *arguments: str, most: int) -> int:
    """How many bytes git prints. It is cut off at `most`, and nothing is kept."""
    quiet: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    command, env, size = [*_GIT, *arguments], _environment(as_operator=False), 0
    with subprocess.Popen(
        command, cwd=directory, env=env, stdout=subprocess.PIPE, **quiet
    ) as child:
        assert child.stdout
        while size < most and (part := child.stdout.read(1 << 16)):
            size += len(part)
        if size >= most:
            child.kill()
        elif child.wait():
            raise GitFailed(f"git {arguments[0]} failed.")
    return size


def git_line(
    directory: Path, *arguments: str, stdin: bytes = b"", as_operator: bool = False
) -> str:
    return readable(git(directory, *arguments, stdin=stdin, as_operator=as_operator)).strip()


def without_credentials(text: str) -> str:
    """Over HTTP the user's name may itself be a token, so it goes too."""
    return re.sub(r"(https?://)[^/\s]*@|(://[^/\s:@]*):[^/\s]*(?=@)", r"\1\2", text)
