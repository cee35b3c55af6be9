"""Each lease's working directory, and the removal of whatever an agent left in it."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ledger import home


@contextmanager
def directory(name: str) -> Iterator[Path]:
    path = home.path("scratch", name)
    path.mkdir(parents=True)
    try:
        yield path
    finally:
        remove(path)


def existing() -> list[Path]:
    return list(home.path("scratch").glob("*"))


def remove(path: Path) -> None:
    """Unlike shutil, these two take any depth and any mode. Neither follows a link inside."""
    if path.exists() and subprocess.run(["rm", "-rf", path], capture_output=True).returncode:
        subprocess.run(["chmod", "-R", "u+rwX", path], capture_output=True)
        subprocess.run(["rm", "-rf", path], capture_output=True)
