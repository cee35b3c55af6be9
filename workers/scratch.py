"""Each lease's working directory, and the removal of whatever an agent left in it."""

import fcntl
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ledger import home


@contextmanager
def directory(name: str) -> Iterator[Path]:
    with home.locked("scratch"):
        home.path("scratch").mkdir(exist_ok=True)
        path = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=home.path("scratch")))
        descriptor = os.open(path, os.O_RDONLY)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    try:
        yield path
    finally:
        remove(path)
        os.close(descriptor)


def remove_abandoned() -> None:
    """Those whose process has died, which the kernel shows by releasing their locks."""
    with home.locked("scratch"):
        for path in existing():
            with suppress(OSError):
                descriptor = os.open(path, os.O_RDONLY)
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    remove(path)
                finally:
                    os.close(descriptor)


def existing() -> list[Path]:
    return list(home.path("scratch").glob("*"))


def remove(path: Path) -> None:
    """Unlike shutil, these two take any depth and any mode. Neither follows a link inside."""
    if path.exists() and subprocess.run(["rm", "-rf", path], capture_output=True).returncode:
        subprocess.run(["chmod", "-R", "u+rwX", path], capture_output=True)
        subprocess.run(["rm", "-rf", path], capture_output=True)
