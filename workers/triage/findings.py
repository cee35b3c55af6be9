"""A finding's moves. Its text is in its gate or its run, and never in its row."""

import json

from django.db.models import QuerySet

from ledger import blobs, gates, records, stories
from ledger.gates import Requester
from ledger.models import Gate
from ledger.stories import Facts
from sayso import canonical
from sayso.actions import Action, GateRequest
from sayso.moves import OPEN, UNDECIDED
from sayso.wire import LIVE_RUN
from workers import journals, posts, redactions, results, runs
from workers.models import Finding, Job, Project, Run
from workers.triage.leads import Lead, source_of
from workers.triage.terms import AGENT

_NOTES = {"checks": "red main", "branch": "red main", "pulls": "pull request", "issues": "bug"}


def standing(project: Project) -> QuerySet[Finding]:
    return Finding.objects.filter(project=project).exclude(state="closed")


def inbox() -> QuerySet[Gate]:
    """Ranked, and then oldest first."""
    waiting = Gate.objects.filter(state__in=UNDECIDED, finding__isnull=False)
    return waiting.order_by("finding__rank", "id")


def add(project: Project, lead: Lead) -> Finding:
    """Follow it at once with `put`, or with a run."""
    finding = Finding()
    journals.record(
        finding,
        "found",
        project_id=project.pk,
        key=lead.key,
        source=lead.source,
        rank=int(lead.rank),
        category="",
        state="inbox",
    )
    return finding


def raise_once(project: Project, lead: Lead) -> None:
    """For what is found outside a scan."""
    if not standing(project).filter(key=lead.key).exists():
        put_lead(add(project, lead), lead, project.checks, str(lead.doubt))


def put_lead(finding: Finding, lead: Lead, green: list[str], why: str) -> None:
    task = lead.task(finding.project, green) if lead.actionable else ""
    put(finding, lead.heading, why=why, detail=lead.text, task=task)


def put(finding: Finding, title: str, *, why: str, detail: str, task: str) -> None:
    """Approval starts a run on `task` or, without one, marks the finding as handled."""
    origin, project = journals.origin(finding), finding.project.name
    params = {"finding": str(finding.pk), "task": task and canonical.digest(task.encode())}
    story, _ = gates.open_gate(
        GateRequest(
            action=Action(kind="finding", target=f"{project}:{finding.source}", params=params),
            summary=title,
        ),
        by=Requester(origin, AGENT, None, project=project),
        origin=origin,
        facts=Facts(
            note="not fixed" if finding.run_id else _NOTES.get(finding.source, ""),
            context=f"{project} · {finding.source}",
            details={"reason": why, "detail": detail, "task": task, "run": finding.run_id},
        ),
    )
    journals.record(finding, "moved", state="inbox", gate_id=int(story.gate))


def settle(finding: Finding, state: str, why: str) -> None:
    runs.withdraw(Gate.objects.filter(pk=finding.gate_id or 0, state__in=OPEN))
    journals.record(finding, "moved", state=state, blobs={"why": why.encode()})


def follow(run: Run) -> None:
    """An automatic fix gets no second round: where another run would escalate, it ends."""
    finding = Finding.objects.filter(run=run, state="fixing").first()
    if finding is None:
        return
    stuck = run.nodes.filter(state=Job.State.WAITING, gate__kind="escalation").first()
    if finding.category and stuck and run.state in LIVE_RUN:
        runs.end(run, "capped", "The automatic fix did not pass.")
    if run.state in LIVE_RUN:
        return
    if run.effects.filter(state=Job.State.DONE).exists():
        settle(finding, "proposed", f"Run {run.pk} proposed a change.")
    elif run.state == "done" and not run.graph:
        settle(finding, "dismissed", f"A person took it from run {run.pk}.")
    else:
        # What a person starts is not held to the paths that are forbidden to an automatic fix.
        contract = json.loads(redactions.read(run.source) or "{}")
        contract.pop("protect", None)
        why, task = f"Run {run.pk} ended {run.state}.", source_of(contract) if contract else ""
        put(finding, run.title, why=why, detail=_diagnosis(run), task=task)


def _diagnosis(run: Run) -> str:
    lines = [run.note]
    for node in run.nodes.order_by("id"):
        for attempt in node.attempts.all():
            for verdict in attempt.verdicts.filter(passed=False):
                evidence = blobs.get(verdict.evidence).decode()[-2000:]
                what = f"check {verdict.number}" if verdict.number else "its boundary"
                lines.append(f"Attempt {attempt.number} failed {what}:\n{evidence}")
    last = Gate.objects.filter(origin=run.actor, kind="escalation").order_by("id").last()
    if last and len(lines) == 1:
        lines.append(records.of(stories.load(last.pk)).facts.details.get("why", ""))
    return posts.cut("\n\n".join(lines), 20_000)


def keep_defects(run: Run) -> None:
    """What was still held against a capped run. One that a finding started goes back by itself."""
    if Finding.objects.filter(run=run).exists():
        return
    defects = []
    if card := results.scorecard(run):
        defects = [(f.evidence, str(f)) for f in card.findings if f.blocks and not f.dismissed]
        defects = defects or [(mark.text, mark.evidence) for mark in card.failed]
    elif run.nodes.exclude(outcome="passed").filter(attempts__verdicts__passed=False).exists():
        defects = [(run.title, f"{runs.graph_of(run).goal}\n\n{_diagnosis(run)}")]
    why = f"Run {run.pk} was capped with this unmended. Its work was not pushed."
    for number, (title, detail) in enumerate(defects):
        lead = Lead("runs", f"{run.pk} {number}", f"Left by run {run.pk}: {title}", detail)
        put_lead(add(run.project, lead), lead, run.project.checks, why)
