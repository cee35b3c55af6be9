"""SAYSO_HOME: the files that are kept outside the database."""

import fcntl
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings

from sayso.errors import SaysoError


def path(*names: str) -> Path:
    return Path(settings.SAYSO_HOME, *names)


def create() -> None:
    home = path()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    if home.stat().st_mode & 0o077:
        home.chmod(0o700)


def write(file: Path, text: str) -> None:
    """Replace a file durably, all at once, readable by its owner alone."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("wb", dir=file.parent, delete=False) as draft:
        draft.write(text.encode())
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(file)
    directory = os.open(file.parent, os.O_RDONLY)
    try:
        os.fsync(directory)
    finally:
        os.close(directory)


def read(name: str) -> str | None:
    try:
        return path(name).read_bytes().decode()
    except FileNotFoundError:
        return None


def read_or_create(name: str, make: Callable[[], str]) -> str:
    with locked(name):
        if (text := read(name)) is None:
            write(path(name), text := make())
    return text


@contextmanager
def locked(name: str, *, busy: str = "", shared: bool = False) -> Iterator[None]:
    """Exclusive among threads and processes, except between those that ask for it `shared`.
    With `busy`, raises that instead of waiting."""
    create()
    path("locks").mkdir(exist_ok=True)
    mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    # Over NFS, a shared lock needs the file open for reading, and an exclusive one for writing.
    with path("locks", name).open("a+") as file:
        try:
            fcntl.flock(file, mode | (fcntl.LOCK_NB if busy else 0))
        except BlockingIOError:
            raise SaysoError(busy) from None
        yield
