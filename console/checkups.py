"""Prints the results of trying things, as they come."""

from collections.abc import Iterable

from sayso.text import visible
from workers.trials import Result

_TAIL = 12


def report(results: Iterable[Result], *, lenient: bool = False) -> bool:
    """Returns whether all passed. If `lenient`, a failure that is not certain is only noted."""
    passed = True
    for result in results:
        excused = lenient and not result.certain
        word = "ok" if result.passed else "note" if excused else "FAILED"
        detail = [] if result.passed else result.detail.strip().split("\n")[-_TAIL:]
        lines = [
            f"{word:8}{result.what}",
            *(f"{'':8}{row}" for row in detail),
        ]
        print(visible("\n".join(lines)), flush=True)
        passed &= result.passed or excused
    return passed
