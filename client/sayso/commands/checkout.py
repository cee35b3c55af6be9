from argparse import ArgumentParser, Namespace
from pathlib import Path

from sayso import clones
from sayso.api import Api


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=int, metavar="RUN")
    parser.add_argument("directory", nargs="?", type=Path, help="default: beside this clone")


def handle(options: Namespace) -> int:
    """Into a worktree, since the clone's own HEAD is where the project's next run starts."""
    top = clones.top()
    commit = clones.fetch(Api().bundle(options.run))
    directory = (options.directory or Path(f"{top}-{commit[:7]}")).absolute()
    clones.add_worktree(commit, directory)
    print(f"Run {options.run}'s commit {commit[:7]} is in {directory}")
    print("An agent wrote it, and nothing confines it there.")
    print(f"When you are done: git worktree remove --force {directory.name}")
    return 0
