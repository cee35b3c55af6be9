"""Runs one child process to its end, watched, and with bounded output."""

import os
import re
import selectors
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from sayso.text import printed

KEPT_OUTPUT = 256_000
_LOOK_SECONDS = 0.2
_RESIDENT = re.compile(rb"^Rss(?:Anon|Shmem):\s+(\d+)", re.MULTILINE)


class Capture:
    """Keeps the start and the end of a stream, and says how much lay between."""

    def __init__(self, limit: int) -> None:
        self._head, self._tail = bytearray(), bytearray()
        self._head_limit, self._tail_limit = limit // 4, limit - limit // 4
        self.dropped = 0

    def add(self, chunk: bytes) -> None:
        room = self._head_limit - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        if (excess := len(self._tail) - self._tail_limit) > 0:
            del self._tail[:excess]
            self.dropped += excess

    def __bytes__(self) -> bytes:
        gap = f"\n[… {self.dropped:,} bytes left out …]\n".encode() if self.dropped else b""
        return bytes(self._head + gap + self._tail)

    def __str__(self) -> str:
        return printed(bytes(self))


@dataclass
class Usage:
    seconds: float = 0
    output: int = 0
    memory: int = 0
    processes: int = 0

    def measure(self, root: int, in_memory: Sequence[str]) -> None:
        """Orphans are adopted inside the sandbox, so they are still descendants. Files in the
        folders `in_memory`, as those processes see them, count as memory."""
        family: list[psutil.Process] = []
        with suppress(psutil.Error):
            family = psutil.Process(root).children(recursive=True)
        self.memory, self.processes = 0, len(family)
        for process in family:
            with suppress(OSError):
                status = Path(f"/proc/{process.pid}/status").read_bytes()
                self.memory += 1024 * sum(map(int, _RESIDENT.findall(status)))
        # The first is the sandbox's own, which starts out among the host's folders.
        for folder in in_memory if family[1:] else ():
            with suppress(OSError):
                self.memory += shutil.disk_usage(f"/proc/{family[0].pid}/root{folder}").used


@dataclass(frozen=True)
class Finished:
    status: int | None
    cut: str | None
    """Why it was killed, if it was: as a rule, a limit's name."""
    stdout: Capture
    stderr: Capture
    seconds: float

    @property
    def ending(self) -> str:
        if self.cut:
            return (
                "ran out of time"
                if self.cut == "time"
                else f"was stopped at its limit of {self.cut}"
            )
        piped = " (a pipe closed early, as after `grep -q` or `head`)" * (self.status == 141)
        return f"exited with {self.status}{piped}"

    @property
    def output(self) -> str:
        return "\n".join(text for text in (str(self.stdout), str(self.stderr)) if text)


def run(
    command: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    stdin: Path | None,
    watch: Callable[[Usage], str | None],
    reader: Callable[[bytes], None] | None,
    in_memory: Sequence[str],
    merge: bool,
    keep: int,
    pass_fds: Sequence[int],
) -> Finished:
    """`watch` is called at least five times a second. It kills the process by returning a reason,
    or by raising. With `merge`, stderr is interleaved into stdout, as a terminal would show it."""
    started = measured = time.monotonic()
    stdout, stderr, usage = Capture(keep), Capture(KEPT_OUTPUT), Usage()
    status = cut = None
    with (
        (stdin or Path(os.devnull)).open("rb") as source,
        subprocess.Popen(
            command,
            cwd=cwd,
            env=env,
            stdin=source,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if merge else subprocess.PIPE,
            pass_fds=pass_fds,
            start_new_session=True,
        ) as process,
        selectors.DefaultSelector() as selector,
    ):
        for pipe, capture in ((process.stdout, stdout), (process.stderr, stderr)):
            if pipe:
                selector.register(pipe, selectors.EVENT_READ, capture)
        try:
            while status is None and not (cut := watch(usage)):
                if not selector.get_map():
                    with suppress(subprocess.TimeoutExpired):
                        status = process.wait(_LOOK_SECONDS)
                for key, _ in selector.select(_LOOK_SECONDS) if selector.get_map() else ():
                    if not (chunk := os.read(key.fd, 1 << 16)):
                        selector.unregister(key.fileobj)
                    key.data.add(chunk)
                    usage.output += len(chunk)
                    if reader and key.data is stdout:
                        reader(chunk)
                now = time.monotonic()
                usage.seconds = now - started
                if status is None and now - measured >= _LOOK_SECONDS:
                    usage.measure(process.pid, in_memory)
                    measured = time.monotonic()
        finally:
            if status is None:
                os.killpg(process.pid, signal.SIGKILL)
    return Finished(status, cut, stdout, stderr, usage.seconds)
