"""Starts runs for findings: automatically, or because a person said so."""

from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import Q

from ledger import gates, log, records
from ledger.gates import Requester
from ledger.records import Record
from ledger.stories import SAYSO
from sayso.actions import Action
from sayso.errors import BadInput, Refused
from sayso.limits import Budget
from sayso.run_wire import LIVE_RUN
from sayso.states import UNDECIDED
from workers import engine, journals
from workers.models import Finding
from workers.triage import findings
from workers.triage.leads import Item
from workers.triage.terms import AGENT, INBOX_AGENT


class Fix(NamedTuple):
    finding: Finding
    task: str
    category: str = ""
    """With one, it is held to the limits of an automatic fix."""

    @property
    def submission(self) -> engine.Submission:
        return engine.Submission(self.finding.project, f"finding-{self.finding.pk}.yaml", self.task)

    def obstacle(self, budget: Budget | None = None) -> str | None:
        try:
            engine.vet(self.submission, Requester(SAYSO, AGENT, None), budget)
        except BadInput as error:
            return f"No run could be started. {error}"
        return None


def start(fixes: Sequence[Fix], *, owner: str | None = None, budget: Budget | None = None) -> None:
    """They share the budget. `owner` is the person who said so, unless they are automatic."""
    items = [fix.submission for fix in fixes]
    by = Requester(SAYSO, INBOX_AGENT if owner else AGENT, owner)
    runs = engine.submit(items, by=by, budget=budget) if items else []
    for (finding, _, category), run in zip(fixes, runs, strict=True):
        findings.withdraw(finding)
        journals.record(finding, "moved", state="fixing", run_id=run.pk, category=category)


def catch_up() -> None:
    """Acts on the inbox's decisions, and on runs that ended."""
    decided = Q(state="inbox") & ~Q(gate__state__in=UNDECIDED)
    ended = Q(state="fixing") & ~Q(run__state__in=LIVE_RUN)
    for pk in list(Finding.objects.filter(decided | ended).values_list("id", flat=True)):
        with log.writing():
            finding = Finding.objects.get(pk=pk)
            if finding.state == "fixing" and finding.run:
                findings.follow(finding.run)
            elif finding.state == "inbox":
                _take_answer(finding)


def _take_answer(finding: Finding) -> None:
    record = records.of(gates.present(str(finding.gate_id)))
    story, item = record.story, Item.of(record)
    if story.state in ("rejected", "denied"):
        findings.settle(finding, "dismissed", f"Gate {story.gate} is {story.state}.")
    elif story.state == "approved":
        _carry_out(finding, record, item)
    elif story.state not in UNDECIDED:
        why = "Its approval was taken back, or ran out before a worker could act on it."
        findings.put(finding, item._replace(reason=why))


def _carry_out(finding: Finding, record: Record, item: Item) -> None:
    gate, actor = record.story.gate, journals.origin(finding)
    params = record.action.params | {"task": item.digest}
    try:
        gates.redeem(
            gate, Action(kind="finding", target=record.action.target, params=params), actor=actor
        )
    except Refused:
        return
    if not item.task:
        findings.settle(finding, "dismissed", f"It was marked handled at gate {gate}.")
        gates.report_outcome(gate, "succeeded", "Closed with no agent.", actor=actor)
        return
    written = [d.reason for d in record.decisions if d.decision == "approve" and not d.preset]
    fix = Fix(finding, item.guided("\n\n".join(written)))
    if why := fix.obstacle():
        gates.report_outcome(gate, "failed", why, actor=actor)
        findings.put(finding, item._replace(reason=why, task=""))
    else:
        start([fix], owner=next(iter(record.story.approvals)))
        gates.report_outcome(gate, "succeeded", f"Run {finding.run_id} was started.", actor=actor)
