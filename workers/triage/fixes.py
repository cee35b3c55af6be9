"""Starts runs for findings: automatically, or because a person said so."""

from django.db.models import Q

from ledger import gates, log, records
from ledger.gates import Requester
from ledger.stories import SAYSO
from sayso import canonical
from sayso.actions import Action
from sayso.errors import BadInput, Refused
from sayso.limits import Budget
from sayso.moves import UNDECIDED
from sayso.wire import LIVE_RUN
from workers import engine, journals
from workers.models import Finding
from workers.triage import findings
from workers.triage.terms import AGENT


def start(
    finding: Finding,
    task: str,
    *,
    category: str = "",
    owner: str | None = None,
    budget: Budget | None = None,
) -> None:
    """With a `category`, it is held to the limits of an automatic fix."""
    item = engine.Submission(finding.project, f"finding-{finding.pk}.yaml", task)
    [run] = engine.submit([item], by=Requester(SAYSO, AGENT, owner), budget=budget)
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
    story, details, actor = record.story, record.facts.details, journals.origin(finding)
    task, detail = details.get("task", ""), details.get("detail", "")
    why = "Its approval was taken back, or ran out before a worker could act on it."
    if story.state in UNDECIDED:
        return
    if story.state in ("rejected", "denied"):
        findings.settle(finding, "dismissed", f"Gate {story.gate} is {story.state}.")
        return
    if story.state == "approved":
        params = record.action.params | {"task": task and canonical.digest(task.encode())}
        action = Action(kind="finding", target=record.action.target, params=params)
        try:
            gates.redeem(story.gate, action, actor=actor)
        except Refused:
            return
        try:
            if task:
                start(finding, task, owner=next(iter(story.approvals)))
            else:
                findings.settle(
                    finding, "dismissed", f"It was marked handled at gate {story.gate}."
                )
        except BadInput as error:
            why, task = f"No run could be started. {error}", ""
            gates.report_outcome(story.gate, "failed", why, actor=actor)
        else:
            done = f"Run {finding.run_id} was started." if task else "Closed with no agent."
            gates.report_outcome(story.gate, "succeeded", done, actor=actor)
            return
    findings.put(finding, record.claims.summary, why=why, detail=detail, task=task)
