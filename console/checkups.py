"""Prints the results of trying things, as they come."""

from collections.abc import Iterable

from sayso.text import visible
from workers.trials import Result

_TAIL = 12


def report(results: Iterable[Result]) -> bool:
    """Returns whether all passed."""
    passed = True
    for result in results:
        detail = [] if result.passed else result.detail.strip().split("\n")[-_TAIL:]
        lines = [
            f"{'ok' if result.passed else 'FAILED':8}{result.what}",
            *(f"{'':8}{row}" for row in detail),
        ]
        print(visible("\n".join(lines)), flush=True)
        passed &= result.passed
    return passed
