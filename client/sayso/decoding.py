"""Checks the form and signature of many leaves, which is most of verifying, on every core."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from functools import lru_cache
from itertools import count, islice

from sayso.entries import Entry
from sayso.errors import LedgerBroken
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
    ring = str(keys.current), tuple(keys.rotations)
    processes = min(os.cpu_count() or 1, _MOST_PROCESSES)
    # Not forked, since the server has threads.
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _attend) as pool:
        batches = iter(lambda: list(islice(leaves, _BATCH)), [])
        sent = (pool.submit(_decode, *ring, *pair) for pair in zip(batches, count(start, _BATCH)))
        waiting: deque[Future[Decoded]] = deque(islice(sent, 3 * processes))
        while waiting:
            for result in waiting.popleft().result():
                if isinstance(result, LedgerBroken):
                    raise result
                yield result
            waiting.extend(islice(sent, 1))


def _attend() -> None:
    """Leaves Ctrl-C to the parent, and ends with it however it ends."""

    def leave() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=leave, daemon=True).start()


def _decode(key: str, rotations: tuple[str, ...], leaves: list[bytes], start: int) -> Decoded:
    """The entries before a bad one are given too, since one of them may be the cause."""
    keys, done = _keyring(key, rotations), Decoded()
    try:
        done.extend(map(keys.decode, leaves, count(start)))
    except LedgerBroken as error:
        done.append(error)
    return done


@lru_cache(maxsize=1)
def _keyring(key: str, rotations: tuple[str, ...]) -> Keyring:
    return Keyring(Verifier.parse(key), rotations)
