"""Decides when a node must stop and ask: its own limits, its graph's, its batch's budget, or no
progress."""

import re
from collections.abc import Mapping
from math import ceil
from typing import Literal, NamedTuple

from django.db.models import Max, QuerySet

from sayso.limits import PEAKS, SPENT, Amounts, Totals
from sayso.text import count
from workers import attempts, contracts, runs
from workers.attempts import CHANGE, UNUSABLE
from workers.models import Attempt, Node, Run

_SAME_FAILURES = 3
# Timings and addresses differ between two runs of the same failure.
_VARYING = re.compile(r"0x\w+|(?<![\d.])[\d.]++ ?m?s\b|(?<!\d)\d++\.\d+|\d\d:\d\d\S*")


class Stop(NamedTuple):
    note: str
    why: str
    beyond_batch: bool = False
    raised: Mapping[str, float] | None = None
    """The limits of the graph that going on would need."""
    repairs: int | None = None
    """The attempt whose repairs have not been sent back."""


def allowance(node: Node) -> Amounts:
    """Its limits, less what its graph and its batch cannot afford."""
    limits, run = Amounts(**node.limits), node.run
    pools = [(run.limits, run.nodes.all())] if run.limits else []
    if run.batch and not run.beyond_batch:
        pools.append((run.batch.budget, Node.objects.filter(run__batch=run.batch)))
    for budget, members in pools:
        others = _sum(members.exclude(pk=node.pk))
        for name in budget.keys() & set(SPENT):
            left = budget[name] - (getattr(others, name) or 0)
            setattr(limits, name, min(getattr(limits, name), left))
    return limits


def observed(run: Run) -> Totals:
    used = _sum(run.nodes.all())
    made = Attempt.objects.filter(node__run=run).exclude(state="paused")
    used.attempts = made.count()
    if run.limits:
        graded = made.filter(node__kind="grade", number__gt=run.graded_before).exclude(result="")
        used.workers = run.nodes.exclude(kind__in=["join", "each"]).count()
        used.concurrency = made.aggregate(most=Max("together"))["most"] or 0
        used.waves = run.nodes.aggregate(most=Max("wave"))["most"]
        used.retries = made.filter(retried=True).count()
        used.depth, used.rounds = runs.graph_of(run).depth, graded.count()
    return used


def limits(run: Run) -> Totals:
    return Totals(**run.limits) if run.limits else _sum(run.nodes.all(), "limits")


def _sum(members: QuerySet[Node], column: Literal["used", "limits"] = "used") -> Totals:
    rows = [row for row in members.values_list(column, flat=True) if row]
    totals = {}
    for name in (*SPENT, *PEAKS):
        if values := [row[name] for row in rows if row.get(name) is not None]:
            totals[name] = round(sum(values), 6) if name in SPENT else max(values)
    return Totals(**totals)


def next_round(node: Node) -> Amounts:
    """The limits that one more round would have, counted from what has been used."""
    limits, used = Amounts(**dict(contracts.of(node).limits)), Amounts(**node.used)
    used.time = ceil(used.time)
    for name in SPENT:
        setattr(limits, name, round(getattr(limits, name) + (getattr(used, name) or 0), 2))
    return limits


def spent(node: Node, used: Amounts) -> Stop | None:
    name = used.reached(allowance(node), *SPENT[1:], "attempts")
    if name is None:
        return None
    own, run = Amounts(**node.limits), node.run
    if not used.reached(own, name):
        total = (getattr(_sum(run.nodes.exclude(pk=node.pk)), name) or 0) + getattr(used, name)
        if total >= run.limits.get(name, float("inf")):
            return _out_of(run, name, total, "")
        return Stop("batch budget spent", f"The budget of its batch has no {name} left.", True)
    tries = count(used.attempts, "attempt")
    if name != "attempts":
        return Stop(
            f"out of {name}",
            f"It reached its limit of {name}, {own.describe(name)}, after {tries}.",
        )
    return Stop(last_failure(node), f"Its budget is spent: {tries}, and none passed.")


def beyond(run: Run, name: str, needed: int, why: str) -> Stop | None:
    """If the graph's limit does not stretch to that many."""
    return _out_of(run, name, needed - 1, why) if needed > run.limits[name] else None


def no_more_tries(run: Run, *, graded: bool) -> Stop | None:
    """After a failure: a grading's spends a round, and any other a retry."""
    if not run.limits:
        return None
    name, why = ("rounds", "The grading failed.") if graded else ("retries", "An attempt failed.")
    return beyond(run, name, getattr(observed(run), name) + 1, why)


def _out_of(run: Run, name: str, used: float, why: str) -> Stop:
    more = max(getattr(runs.graph_of(run).limits, name), 1)
    limit = Totals(**run.limits).describe(name)
    said = f"{why} The graph has reached its limit of {name}, {limit}.".lstrip()
    return Stop(f"out of {name}", said, raised={name: ceil(used) + more})


def stuck(node: Node, attempt: Attempt) -> Stop | None:
    """More of the same would not help, whatever is left."""
    if attempt.unchanged:
        return Stop(
            "changed nothing", f"Attempt {attempt.number} changed nothing, so no more were made."
        )
    recent = list(node.attempts.filter(round=node.round))[-_SAME_FAILURES:]
    ways = {
        tuple((v.id, _VARYING.sub("", v.evidence)) for v in verdicts if v.verdict == "fail")
        for verdicts in attempts.verdicts(recent).values()
    }
    if len(recent) == _SAME_FAILURES and len(ways) == 1:
        return Stop(
            last_failure(node),
            "It failed in the same way three times, so no more attempts were made.",
        )
    return None


def last_failure(node: Node) -> str:
    last = node.attempts.exclude(state="paused").last()
    failed = last.verdicts.filter(passed=False).first() if last else None
    if last and last.fault == UNUSABLE:
        return "unusable output"
    if failed is None or failed.number == CHANGE:
        return "a conflict" if last and last.repairs else "no acceptable change"
    if node.kind == "grade":
        return "the rubric failed"
    times = node.attempts.filter(verdicts__number=failed.number, verdicts__passed=False).count()
    return f"check {failed.number} failed {'once' if times == 1 else f'{times} times'}"
