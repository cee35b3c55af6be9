"""What watches over a job's commands: a meter, a live view, and a way to be interrupted."""

import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

from sayso.limits import Amounts
from sayso.text import printed, visible
from workers.hosts import Hosts

_LIVE_BYTES = 16_000


class Paused(Exception):
    """The work cannot go on just now, through no fault of the maker's, and spends no attempt.
    It resumes after at least `seconds`, or once `gate` is settled, or else as soon as it
    may. `progressed` says that the model did answer before it stopped."""

    def __init__(
        self,
        why: str,
        *,
        seconds: float | None = None,
        gate: str | None = None,
        progressed: bool = False,
    ) -> None:
        super().__init__(why)
        self.seconds, self.gate, self.progressed = seconds, gate, progressed


class Meter:
    """Use against limits. The gateway's threads and the job's own both add to it."""

    def __init__(self, used: Amounts, limits: Amounts) -> None:
        self.limits = limits
        self._used = used.model_copy()
        self._began = time.monotonic() - used.time
        self._lock = threading.Lock()
        self.counting: Callable[[], AbstractContextManager[None]] = nullcontext

    @property
    def used(self) -> Amounts:
        return self._used.model_copy(update={"time": round(time.monotonic() - self._began, 3)})

    def add(self, name: str, amount: float) -> None:
        with self._lock:
            setattr(self._used, name, round((getattr(self._used, name) or 0) + amount, 6))

    def take_turn(self) -> bool:
        """Counts one model call, unless that would pass a limit."""
        with self.counting(), self._lock:
            if self._used.reached(self.limits, "turns", "tokens", "cost"):
                return False
            self._used.turns += 1
            return True

    def peak(self, **amounts: int) -> str | None:
        """Notes what a command is using now. Returns the name of a limit that it is over."""
        with self._lock:
            for name, amount in amounts.items():
                setattr(self._used, name, max(getattr(self._used, name), amount))
        return next((n for n, amount in amounts.items() if amount > getattr(self.limits, n)), None)


class Live:
    """What is being done now, and the end of its output."""

    def __init__(self) -> None:
        self.activity = ""
        self._tail = b""

    def begin(self, activity: str) -> None:
        self.activity, self._tail = activity, b""

    def add(self, chunk: bytes) -> None:
        self._tail = (self._tail + chunk)[-_LIVE_BYTES:]

    @property
    def output(self) -> str:
        return visible(printed(self._tail).replace("\r\n", "\n"))


@dataclass
class Supervisor:
    meter: Meter
    hosts: Hosts
    interrupt: Callable[[], None] = lambda: None
    """Called several times a second. It raises to kill the command."""
    live: Live = field(default_factory=Live)
