"""Checks the form and signature of many leaves, which is most of verifying, on every core.

Each process has a pipe to itself, so either end learns at once that the other has died. The
standard pools share theirs, and can wait for ever on a process that was killed."""

import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count, islice
from multiprocessing.connection import Connection

from sayso.entries import Entry
from sayso.errors import LedgerBroken, SaysoError
from sayso.keyring import Keyring
from sayso.notes import Verifier

WORTH_SHARING = 10_000
"""Fewer leaves are done before other processes could have started."""
_BATCH = 250
# More would only wait for the one process that replays the rules.
_MOST_PROCESSES = 4

Decoded = list[Entry | LedgerBroken]


def decode(keys: Keyring, leaves: Iterator[bytes], start: int, end: int) -> Iterator[Entry]:
    """In order, raising at the first bad one. `end` is only an estimate."""
    if end - start < WORTH_SHARING:
        yield from map(keys.decode, leaves, count(start))
        return
    batches = zip(iter(lambda: list(islice(leaves, _BATCH)), []), count(start, _BATCH))
    busy: deque[Connection] = deque()

    def feed(pipe: Connection) -> None:
        for batch in islice(batches, 1):
            with _alive():
                pipe.send(batch)
            busy.append(pipe)

    with ExitStack() as stack:
        processes = min(os.cpu_count() or 1, _MOST_PROCESSES)
        for pipe in [stack.enter_context(_process(keys)) for _ in range(processes)]:
            feed(pipe)
        while busy:
            with _alive():
                done: Decoded = busy[0].recv()
            feed(busy.popleft())
            for result in done:
                if isinstance(result, LedgerBroken):
                    raise result
                yield result


@contextmanager
def _alive() -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError):
        raise SaysoError("A process that was checking entries has died. Try again.") from None


@contextmanager
def _process(keys: Keyring) -> Iterator[Connection]:
    # Not forked, since the server has threads.
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    given = theirs, str(keys.current), keys.rotations
    process = context.Process(target=_serve, args=given, daemon=True)
    with ours:
        with theirs:
            process.start()
        try:
            yield ours
        finally:
            process.kill()
            process.join()


def _serve(pipe: Connection, key: str, rotations: list[str]) -> None:
    """Leaves Ctrl-C to the parent, and ends with it however it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    keys = Keyring(Verifier.parse(key), rotations)
    with suppress(EOFError, OSError):
        while True:
            pipe.send(_decode(keys, *pipe.recv()))


def _decode(keys: Keyring, leaves: list[bytes], start: int) -> Decoded:
    """The entries before a bad one are given too, since one of them may be the cause."""
    done = Decoded()
    try:
        done.extend(map(keys.decode, leaves, count(start)))
    except LedgerBroken as error:
        done.append(error)
    return done
