"""Narrow repair: a failure goes to the node that owns its path, and only that node and those that
wait for it run again."""

import json
import re
from collections.abc import Iterable, Mapping

from ledger.models import Gate
from sayso.contracts import Contract
from sayso.graphs import GRADE, JOIN
from sayso.paths import Boundary
from workers import budgets, contracts, merges, nodes, redactions, runs
from workers.models import Attempt, Job, Node, Run

Repairs = dict[str, str]
"""What each owner is told."""
JUDGING = ("join", "grade")
"""The kinds of node whose own failures are others' to mend."""


class Owners:
    """Among the makers whose work a node has before it."""

    def __init__(self, node: Node, contract: Contract) -> None:
        self._parts = merges.parts(nodes.before(node))
        self._changed = merges.owners(self._parts)
        names = [part.name for part in sorted(self._parts, key=lambda part: part.node)]
        self._names, self._run = names, node.run
        self.default = contract.owner if contract.owner in names else next(reversed(names), None)

    def named(self, name: str | None) -> str | None:
        return name if name in self._names else None

    def of_path(self, path: str | None) -> str | None:
        """Whoever changed it or, if nobody did, may."""
        if not path or path in self._changed:
            return self._changed.get(path or "")
        frozen = contracts.of_run(self._run)
        for part in reversed(self._parts):
            if Boundary(frozen[part.node].writes, [], {}).covers(path):
                return part.name
        return None

    def mentioned(self, text: str) -> list[str]:
        """The owners of the changed paths that appear in the text, by where each last does."""
        # Where one path is the end of another, the longer comes later and takes the place.
        places = {
            found.end(): self._changed[path]
            for path in sorted(self._changed, key=len)
            if path in text
            for found in re.finditer(rf"(?<![\w.-]){re.escape(path)}(?!\.?[\w/-])", text)
        }
        return [places[end] for end in sorted(places)]

    def of_output(self, text: str) -> str | None:
        """In a traceback or a build's log, the last path is the nearest to the fault."""
        return next(reversed(self.mentioned(text)), self.default)


def gather(told: Iterable[tuple[str | None, str]]) -> Repairs:
    repairs: Repairs = {}
    for owner, text in told:
        if owner:
            repairs[owner] = f"{repairs.get(owner, '')}\n\n{text}".strip()
    return repairs


def of(attempt: Attempt) -> Repairs:
    return dict(json.loads(redactions.read(attempt.repairs) or "{}"))


def send_back(finder: Node, repairs: Mapping[str, str], guidance: str = "") -> None:
    """`finder` is the node that found the faults. A join or the grader keeps its round, so that it
    can notice the same failure coming back. Any other gets back the attempt that it lost."""
    run = finder.run
    owners = set(run.nodes.filter(name__in=repairs).values_list("id", flat=True))
    again = owners | nodes.after(run, owners) | {finder.pk}
    peers = [part.node for part in merges.parts(nodes.before(finder) - again)]
    for node in run.nodes.filter(pk__in=again).order_by("id"):
        told = "\n\n".join(filter(None, [repairs.get(node.name), guidance]))
        if node.pk == finder.pk:
            _reopen(node, new_round=node.kind not in JUDGING)
        elif node.pk in owners:
            _reopen(node, guidance=told, sees=peers)
        elif node.state != Job.State.BLOCKED or node.attempts.exists():
            _reopen(node)


def send_back_as_told(finder: Node, attempt: Attempt, guidance: str) -> None:
    """A person who names paths knows better than a log whose fault it is."""
    owed = of(attempt)
    if named := Owners(finder, contracts.of(finder)).mentioned(guidance):
        owed = dict.fromkeys(named, "\n\n".join(owed.values()))
    send_back(finder, owed, guidance)


def rework(run: Run, reason: str) -> None:
    """A person sent the result back. It goes to the owners of the paths that the reason names."""
    node = run.nodes.get(name=runs.graph_of(run).result)
    if node.name != JOIN:
        _reopen(node, guidance=reason)
        return
    owners = Owners(node, contracts.of(node))
    named = [*owners.mentioned(reason)] or filter(None, [owners.default])
    grade_again(run)
    send_back(node, gather((owner, reason) for owner in dict.fromkeys(named)))


def grade_again(run: Run) -> None:
    """The join and all after it, with the count of rounds started afresh."""
    join = run.nodes.get(name=JOIN)
    _restart(run, run.nodes.filter(pk__in={join.pk} | nodes.after(run, [join.pk])))


def start_over(run: Run, guidance: str) -> None:
    """Every node, after the run's base has changed."""
    _restart(run, run.nodes.all(), guidance)


def _restart(run: Run, again: Iterable[Node], guidance: str = "") -> None:
    for effect in run.effects.filter(state=Job.State.WAITING):
        runs.withdraw(Gate.objects.filter(pk=effect.gate_id or 0))
        effect.move(Job.State.BLOCKED)
    for node in again:
        _reopen(node, guidance=guidance)
    last = run.nodes.get(name=GRADE).attempts.exclude(state="paused").last()
    runs.record(run, "run.recounted", {"graded_before": last.number if last else 0})


def _reopen(
    node: Node, *, new_round: bool = True, guidance: str = "", sees: list[int] | None = None
) -> None:
    if node.state == Job.State.WAITING:
        runs.withdraw(Gate.objects.filter(pk=node.gate_id or 0).exclude(kind="access"))
    nodes.call_off(node, "Its inputs were sent back while it ran.")
    limits = budgets.next_round(node) if new_round else None
    nodes.reopen(node, limits, guidance=guidance, sees=sees)
