"""Everything that has happened in a run, for showing."""

from dataclasses import dataclass

from django.utils import timezone

from ledger import blobs, halts, records
from ledger.models import Entry, Gate
from sayso.limits import PEAKS, SPENT, Amounts
from sayso.wire import AttemptView, NodeView, VerdictView
from workers import attempts, demo, runs, snapshots
from workers.models import Attempt, Job, Node, Run, Turn


@dataclass(frozen=True)
class Tried:
    attempt: Attempt
    verdicts: list[VerdictView]
    unreached: dict[int, str]
    """The checks that have no verdict, because an earlier stage failed or is still going."""
    refused: list[str]

    @property
    def scripted(self) -> bool:
        return self.attempt.runner == str(demo.WORKER)


class Progress:
    """How a node stands at this moment. This changes between entries, so it is read by itself."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.limits, self.observed = Amounts(**node.limits), Amounts(**node.used)
        self.observed.attempts = node.attempts.exclude(state="paused").count()
        self.working = node.state == Job.State.DUE and node.lease_until is not None
        self.pause = ""
        if node.state == Job.State.DUE and halts.current():
            self.pause = "All agents are stopped."
        elif node.state == Job.State.OFFERED:
            turn = Turn.objects.filter(attempt__node=node, attempt__state="running").first()
            self.pause = (
                f"Its host has turn {turn.pk} until {turn.expires_at:%H:%M} UTC."
                if turn
                else "It waits for its host to claim a turn."
            )
        elif node.state == Job.State.DUE and node.not_before and node.not_before > timezone.now():
            self.pause = f"{node.activity} It goes on at {node.not_before:%H:%M} UTC."

    @property
    def gauges(self) -> list[tuple[str, str, str, float]]:
        """Each limit's name, use, size, and the share of it that is used."""
        used, limits = self.observed, self.limits
        return [
            (
                name,
                used.describe(name),
                limits.describe(name),
                (getattr(used, name) or 0) / getattr(limits, name),
            )
            for name in (*SPENT, *PEAKS)
        ]


class History:
    def __init__(self, run_id: int) -> None:
        with snapshots.reading():
            self.run = run = Run.objects.select_related("project").get(pk=run_id)
            self.node = run.nodes.get()
            self.progress = Progress(self.node)
            self.cursor = Entry.objects.filter(origin=run.actor).only("index").latest("index").index
            self.contract = contract = runs.contract_of(self.node)
            rows = list(self.node.attempts.all())
            verdicts = attempts.verdicts(rows, contract) if contract else {}
            self.gates = records.load(Gate.objects.filter(origin=run.actor).order_by("id"))
        checks = {n: str(check) for n, check in contract.numbered().items()} if contract else {}
        self.turns = [
            Tried(
                row,
                (given := verdicts[row.number]),
                {n: text for n, text in checks.items() if all(v.id != n for v in given)},
                blobs.get(row.refused).decode().split("\n") if row.refused else [],
            )
            for row in rows
        ]
        self.scripted = any(turn.scripted for turn in self.turns)

    @property
    def node_view(self) -> NodeView:
        done = "passed" if self.node.state == Job.State.DONE else self.run.state
        views = [
            AttemptView.model_validate(
                {
                    "number": turn.attempt.number,
                    "state": turn.attempt.state,
                    "commit": turn.attempt.commit or None,
                    "verdicts": turn.verdicts,
                    "refused": turn.refused,
                }
            )
            for turn in self.turns
        ]
        return NodeView(name=self.node.name, state=done, attempts=views)
