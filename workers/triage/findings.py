"""A finding's moves. Its text is in its gate or its run, and never in its row."""

from django.db.models import QuerySet

from ledger import blobs, gates, records, stories
from ledger.gates import Requester
from ledger.models import Gate
from ledger.stories import Facts
from sayso.actions import Action, GateRequest
from sayso.run_wire import LIVE_RUN
from sayso.states import OPEN, UNDECIDED
from workers import journals, posts, redactions, results, runs
from workers.models import Finding, Job, Project, Run
from workers.triage.leads import Item, Lead
from workers.triage.terms import AGENT

_NOTES = {"checks": "red main", "branch": "red main", "pulls": "pull request", "issues": "bug"}
_NOTES |= {
    "commits": "risky commit",
    "runs": "left over",
    "sources": "source failed",
    "schedules": "paused",
}


def standing(project: Project) -> QuerySet[Finding]:
    return Finding.objects.filter(project=project).exclude(state="closed")


def untouched(project: Project) -> QuerySet[Finding]:
    """Those in the inbox that nobody has deferred, claimed or approved. A scan may replace them."""
    waiting = {"gate__state": "pending", "gate__assignee": "", "gate__approvals": 0}
    return Finding.objects.filter(project=project, state="inbox", **waiting)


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
        put(add(project, lead), lead.item(project, project.checks))


def put(finding: Finding, item: Item) -> None:
    """Its target is its own, so that the decisions shown as earlier ones are about this finding."""
    origin, project = journals.origin(finding), finding.project.name
    target = f"{project}:{finding.source}/{finding.key[-12:]}"
    params = {"finding": str(finding.pk), "task": item.digest}
    details = item._asdict() | {"run": finding.run_id, "follows": finding.gate_id}
    story, _ = gates.open_gate(
        GateRequest(
            action=Action(kind="finding", target=target, params=params), summary=item.title
        ),
        by=Requester(origin, AGENT, None, project=project),
        origin=origin,
        facts=Facts(
            note="not fixed" if finding.run_id else _NOTES.get(finding.source, ""),
            context=f"{project} · {finding.source}",
            details=details,
        ),
    )
    journals.record(finding, "moved", state="inbox", gate_id=int(story.gate))


def shown(finding: Finding) -> Item:
    return Item.of(records.of(stories.load(str(finding.gate_id))))


def issue_behind(run: Run) -> int | None:
    """The issue on GitHub that a run is for, whether it was submitted or started from the inbox."""
    finding = Finding.objects.filter(run=run, source="issues").first()
    number = shown(finding).link.rpartition("/")[2] if finding else ""
    return int(number) if number.isdecimal() else run.issue


def refresh(finding: Finding, item: Item) -> None:
    """A gate's text is fixed, so a finding that has changed gets a new one."""
    before = shown(finding)
    if finding.run_id or not item.reason:
        item = item._replace(reason=before.reason, diagnosis=before.diagnosis)
    if not item.says_the_same(before):
        withdraw(finding)
        put(finding, item)


def withdraw(finding: Finding) -> None:
    runs.withdraw(Gate.objects.filter(pk=finding.gate_id or 0, state__in=OPEN))


def settle(finding: Finding, state: str, why: str) -> None:
    withdraw(finding)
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
        if not finding.category:
            item = shown(finding)
        elif source := redactions.read(run.source):
            item = Item.behind(run.title, source)
        else:
            item = Item(run.title)
        why = f"Run {run.pk} ended {run.state}."
        put(finding, item._replace(reason=why, diagnosis=_diagnosis(run)))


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
    failing = run.nodes.exclude(outcome="passed").filter(attempts__verdicts__passed=False)
    if (failing.exclude(kind="grade") if defects else failing).exists():
        defects.append((run.title, _diagnosis(run)))
    why = f"Run {run.pk} was capped with this unmended. Its work was not pushed."
    for number, (title, defect) in enumerate(defects):
        # A new run starts without that work, so it needs to know what the work was for.
        detail = f"{posts.cut(defect, 12_000)}\n\nThe run's goal was:\n{runs.graph_of(run).goal}"
        title = f"Left by run {run.pk}: {title}"
        raise_once(run.project, Lead("runs", f"{run.pk} {number}", title, detail, doubt=why))
