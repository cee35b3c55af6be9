"""The inbox as Markdown, and its copy in one GitHub issue, which is written only by approval."""

from itertools import groupby

from ledger import gates, records, stories
from ledger.gates import Requester
from ledger.models import Gate
from ledger.stories import Facts
from sayso.actions import Action, GateRequest
from sayso.states import OPEN, UNDECIDED
from workers import journals, posts, runs
from workers.github import GitHub, GitHubFailed, quoted
from workers.leases import Lease
from workers.models import Job, Project, Scan
from workers.triage import findings
from workers.triage.terms import AGENT, Terms

_HEADINGS = ("Red or unread", "Failing pull requests", "Bugs", "The rest")
_KIND = "github.edit"


def markdown(project: Project, width: int | None = None) -> str:
    """Titles only, since a finding's detail may be more than an issue's readers should see."""
    parts = [f"# Inbox: {project.name}"]
    rows = findings.inbox().filter(project=project.name)
    listed = rows.values_list("finding__rank", "id", "summary")
    for rank, group in groupby(listed, key=lambda row: row[0]):
        lines = "\n".join(f"Gate {gate}: {title}" for _, gate, title in group)
        parts += [f"## {_HEADINGS[rank]}", quoted(posts.cut(lines, width) if width else lines)]
    return "\n\n".join(parts if listed else [*parts, "Nothing is waiting."]) + "\n"


def _action(project: Project, body: str) -> Action:
    target = f"{project.github}#{Terms.of(project).mirror}"
    return Action(kind=_KIND, target=target, params={"text": posts.digest(body)})


def ask(scan: Scan) -> None:
    """Unless this very text is what was last asked about, and did not go astray."""
    project, origin = scan.project, journals.origin(scan)
    scan.move(Job.State.DONE)
    if not (project.github and Terms.of(project).mirror):
        return
    body = markdown(project, 12_000)
    action = _action(project, body)
    earlier = Gate.objects.filter(kind=_KIND, project=project.name, requester__startswith="scan:")
    last = earlier.order_by("id").last()
    answered = last and (last.state in (*OPEN, "rejected", "denied") or last.outcome == "succeeded")
    if last and answered and last.digest == action.digest:
        return
    runs.withdraw(earlier.filter(state__in=OPEN))
    story, _ = gates.open_gate(
        GateRequest(action=action, summary=f"Copy the inbox of {project.name} to GitHub"),
        by=Requester(origin, AGENT, None, project=project.name),
        origin=origin,
        facts=Facts(context=f"scan {scan.pk} · {project.name}", details={"post": {"body": body}}),
    )
    scan.move(Job.State.WAITING, story.gate)


def catch_up() -> None:
    waiting = Scan.objects.filter(state=Job.State.WAITING)
    waiting.filter(gate__state="approved").update(state=Job.State.DUE)
    waiting.exclude(gate__state__in=[*UNDECIDED, "approved"]).update(state=Job.State.DONE)


def write(lease: Lease[Scan]) -> None:
    scan = lease.job
    record, actor = records.of(stories.load(str(scan.gate_id))), journals.origin(scan)
    github, body = GitHub(scan.project), record.facts.details["post"]["body"]
    issue, gate = int(record.action.target.rpartition("#")[2]), record.story.gate
    trouble = "The worker stopped before the edit was finished."
    if record.story.state != "redeemed":
        try:
            with lease.writing():
                gates.redeem(gate, _action(scan.project, body), actor=actor)
            github.edit(issue, body=body)
            trouble = ""
        except GitHubFailed as error:
            trouble = str(error)
    done = not trouble or (github.issue(issue).body or "").split() == body.split()
    with lease.writing(release=True):
        said = "The issue has this text." if done else f"The issue was not changed. {trouble}"
        gates.report_outcome(gate, "succeeded" if done else "failed", said, actor=actor)
        scan.move(Job.State.DONE, gate)


def give_up(scan: Scan, why: str) -> None:
    """The next scan asks again."""
    story = gates.present(str(scan.gate_id))
    if story.state == "redeemed":
        gates.report_outcome(story.gate, "unknown", why, actor=story.requester)
    elif story.state in OPEN:
        gates.withdraw(story.gate, actor=story.requester)
    scan.move(Job.State.DONE, story.gate)
