"""Runs one child process to its end, with a deadline and bounded output."""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sayso.text import readable

KEPT_OUTPUT = 256_000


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
        return readable(bytes(self))


@dataclass(frozen=True)
class Finished:
    status: int | None
    """None if it was killed at the deadline."""
    stdout: Capture
    stderr: Capture
    seconds: float

    @property
    def ending(self) -> str:
        return "ran out of time" if self.status is None else f"exited with {self.status}"

    @property
    def output(self) -> str:
        return "\n".join(text for text in (str(self.stdout), str(self.stderr)) if text)


def run(
    command: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    interrupt: Callable[[], None],
    merge: bool,
    keep: int = KEPT_OUTPUT,
    pass_fds: Sequence[int] = (),
) -> Finished:
    """`interrupt` is called several times a second, and may raise to kill the process.
    With `merge`, stderr is interleaved into stdout, as a terminal would show it."""
    started = time.monotonic()
    stdout, stderr = Capture(keep), Capture(KEPT_OUTPUT)
    with (
        subprocess.Popen(
            command,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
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
        status = None
        try:
            while status is None and time.monotonic() - started < timeout:
                interrupt()
                if not selector.get_map():
                    with suppress(subprocess.TimeoutExpired):
                        status = process.wait(0.2)
                    continue
                for key, _ in selector.select(0.2):
                    if chunk := os.read(key.fd, 1 << 16):
                        key.data.add(chunk)
                    else:
                        selector.unregister(key.fileobj)
        finally:
            if status is None:
                os.killpg(process.pid, signal.SIGKILL)
    return Finished(status, stdout, stderr, time.monotonic() - started)
