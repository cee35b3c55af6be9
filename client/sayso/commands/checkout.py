import subprocess
import tempfile
from argparse import ArgumentParser, Namespace

from sayso.api import Api
from sayso.errors import SaysoError
from sayso.text import readable


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=int, metavar="RUN")


def handle(options: Namespace) -> int:
    """It leaves HEAD detached, since a branch of the run's name would stand in its push's way."""
    with tempfile.NamedTemporaryFile(suffix=".bundle") as bundle:
        bundle.write(Api().bundle(options.run))
        bundle.flush()
        advice = "Run this in a clone of the project that has the run's base commit."
        _git("fetch", "--quiet", bundle.name, "refs/heads/result", advice=advice)
    if _git("status", "--porcelain", "--untracked-files=no"):
        raise SaysoError("You have uncommitted changes. Commit or stash them first.")
    _git("checkout", "--quiet", "--detach", "--no-overwrite-ignore", "FETCH_HEAD")
    print(f"You are on {_git('rev-parse', '--short', 'HEAD')}, the result of run {options.run}.")
    print("An agent wrote it, and nothing confines it here. To go back: git checkout -")
    return 0


def _git(*arguments: str, advice: str = "") -> str:
    # A relative core.hooksPath would run the agent's files as hooks.
    safely = ["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"]
    done = subprocess.run(["git", *safely, *arguments], capture_output=True)
    if done.returncode:
        raise SaysoError(f"{' '.join(readable(done.stderr).split())} {advice}".strip())
    return readable(done.stdout).strip()
