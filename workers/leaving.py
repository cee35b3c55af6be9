"""A worker that has been told to stop. It takes no more jobs, lets those in hand go on for a while,
and then gives them back for another worker to do."""

import math
import time

_give_back_at = math.inf


def begin(seconds: float) -> None:
    global _give_back_at
    _give_back_at = min(_give_back_at, time.monotonic() + seconds)


def begun() -> bool:
    return _give_back_at < math.inf


def overdue(by: float = 0) -> bool:
    return time.monotonic() >= _give_back_at + by
