import subprocess
import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

from sayso.api import Api
from sayso.errors import SaysoError
from sayso.text import readable


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=int, metavar="RUN")
    parser.add_argument("directory", nargs="?", type=Path, help="default: beside this clone")


def handle(options: Namespace) -> int:
    """Into a worktree, since the clone's own HEAD is where the project's next run starts."""
    advice = "Run this in a clone of the project that has the run's base commit."
    top = _git("rev-parse", "--show-toplevel", advice=advice)
    with tempfile.NamedTemporaryFile(suffix=".bundle") as bundle:
        bundle.write(Api().bundle(options.run))
        bundle.flush()
        _git("fetch", "--quiet", bundle.name, "refs/heads/result", advice=advice)
    commit = _git("rev-parse", "--short", "FETCH_HEAD")
    directory = (options.directory or Path(f"{top}-{commit}")).absolute()
    _git("worktree", "add", "--quiet", "--detach", str(directory), commit)
    print(f"Run {options.run}'s commit {commit} is in {directory}")
    print("An agent wrote it, and nothing confines it there.")
    print(f"When you are done: git worktree remove --force {directory.name}")
    return 0


def _git(*arguments: str, advice: str = "") -> str:
    # A relative core.hooksPath would run the agent's files as hooks.
    safely = ["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"]
    done = subprocess.run(["git", *safely, *arguments], capture_output=True)
    if done.returncode:
        raise SaysoError(f"{' '.join(readable(done.stderr).split())} {advice}".strip())
    return readable(done.stdout).strip()
