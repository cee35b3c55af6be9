"""Everything that has happened in a run, for showing."""

from dataclasses import dataclass

from ledger import log, records
from ledger.models import Entry, Gate
from sayso.wire import AttemptView, NodeView, Use, VerdictView
from workers import attempts, demo, runs
from workers.models import Attempt, Job, Run


@dataclass(frozen=True)
class Turn:
    attempt: Attempt
    verdicts: list[VerdictView]
    unreached: dict[int, str]
    """The checks that have no verdict, because an earlier stage failed or is still going."""


class History:
    def __init__(self, run_id: int) -> None:
        # Read between writers, so that the state, the attempts and the gates agree.
        with log.writing():
            self.run = run = Run.objects.select_related("project").get(pk=run_id)
            self.node = run.nodes.get()
            self.cursor = Entry.objects.filter(origin=run.actor).only("index").latest("index").index
            self.contract = contract = runs.contract_of(self.node)
            rows = list(self.node.attempts.all())
            verdicts = attempts.verdicts(rows, contract) if contract else {}
            self.gates = records.load(Gate.objects.filter(origin=run.actor).order_by("id"))
        checks = {n: str(check) for n, check in contract.numbered().items()} if contract else {}
        self.turns = [
            Turn(
                row,
                (given := verdicts[row.number]),
                {n: text for n, text in checks.items() if all(v.id != n for v in given)},
            )
            for row in rows
        ]
        self.scripted = demo.is_scripted(run.project)
        self.limits = Use(attempts=self.node.max_attempts, time=self.node.max_seconds)
        self.observed = Use(attempts=len(rows), time=round(self.node.seconds, 3))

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
                }
            )
            for turn in self.turns
        ]
        return NodeView(name=self.node.name, state=done, attempts=views)
