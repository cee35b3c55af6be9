"""Decides when a node must stop and ask: its own limits, its batch's budget, or no progress."""

import re
from math import ceil
from typing import NamedTuple

from sayso.contracts import Contract
from sayso.limits import SPENT, Amounts, Limits
from sayso.text import count
from workers import attempts, runs
from workers.attempts import CHANGE
from workers.models import Attempt, Node

_SAME_FAILURES = 3


class Stop(NamedTuple):
    note: str
    why: str
    beyond_batch: bool = False


def allowance(node: Node) -> Amounts:
    """Its limits, less what its batch cannot afford."""
    limits, used = Amounts(**node.limits), Amounts(**node.used)
    if node.batch and not node.beyond_batch:
        others = [Amounts(**row) for row in node.batch.nodes.values_list("used", flat=True)]
        for name, budget in node.batch.budget.items():
            left = budget - sum(getattr(other, name) or 0 for other in others)
            setattr(limits, name, min(getattr(limits, name), (getattr(used, name) or 0) + left))
    return limits


def next_round(node: Node) -> Amounts:
    """The limits that one more round would have, counted from what has been used."""
    contract = runs.contract_of(node)
    limits, used = Amounts(**dict(contract.limits if contract else Limits())), Amounts(**node.used)
    used.time = ceil(used.time)
    for name in SPENT:
        setattr(limits, name, round(getattr(limits, name) + (getattr(used, name) or 0), 2))
    return limits


def spent(node: Node, used: Amounts, allowed: Amounts) -> Stop | None:
    name = used.reached(allowed, *SPENT[1:], "attempts")
    if name is None:
        return None
    own = Amounts(**node.limits)
    if not used.reached(own, name):
        return Stop("batch budget spent", f"The budget of its batch has no {name} left.", True)
    tries = count(used.attempts, "attempt")
    if name != "attempts":
        return Stop(
            f"out of {name}",
            f"It reached its limit of {name}, {own.describe(name)}, after {tries}.",
        )
    return Stop(_last_failure(node), f"Its budget is spent: {tries}, and none passed.")


def stuck(node: Node, contract: Contract, attempt: Attempt) -> Stop | None:
    """More of the same would not help, whatever is left."""
    if attempt.unchanged:
        return Stop(
            "changed nothing", f"Attempt {attempt.number} changed nothing, so no more were made."
        )
    recent = list(node.attempts.filter(round=node.round))[-_SAME_FAILURES:]
    # Timings and addresses differ between two runs of the same failure.
    ways = {
        tuple(
            (v.id, re.sub(r"0x\w+|[\d.]+ ?m?s\b|\d+\.\d+|\d\d:\d\d\S*", "", v.evidence))
            for v in verdicts
            if v.verdict == "fail"
        )
        for verdicts in attempts.verdicts(recent, contract).values()
    }
    if len(recent) == _SAME_FAILURES and len(ways) == 1:
        return Stop(
            _last_failure(node),
            "It failed in the same way three times, so no more attempts were made.",
        )
    return None


def _last_failure(node: Node) -> str:
    last = node.attempts.exclude(state="paused").last()
    failed = last.verdicts.filter(passed=False).first() if last else None
    if failed is None or failed.number == CHANGE:
        return "no acceptable change"
    times = node.attempts.filter(verdicts__number=failed.number, verdicts__passed=False).count()
    return f"check {failed.number} failed {'once' if times == 1 else f'{times} times'}"
