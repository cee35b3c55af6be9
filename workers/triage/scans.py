"""One scan of a project: read every source, then bring the findings into line in one step."""

from collections import Counter
from pathlib import Path
from typing import Literal

from ledger import log
from ledger.stories import SAYSO
from sayso.errors import SaysoError
from sayso.limits import Amounts, Budget, Limits
from sayso.scans import Survey, Tally
from workers import journals
from workers.changes import Unusable
from workers.hosts import Hosts
from workers.leases import Lease
from workers.models import Finding, Job, Project, Scan
from workers.supervision import Paused, Supervisor
from workers.triage import findings, fixes, reflections
from workers.triage.leads import Lead, Rank
from workers.triage.proposals import Ending
from workers.triage.sources import Sources
from workers.triage.terms import LASTING

_States = dict[str, Literal["read", "failed"]]


def request(project: Project, *, actor: str = SAYSO, budget: Budget | None = None) -> Scan:
    """A project has one scan at a time, so asking again finds the same one."""
    with log.writing():
        scan = Scan.objects.filter(project=project, survey__isnull=True).first()
        if scan is None:
            scan = Scan(state=Job.State.DUE)
            limits = budget.model_dump(exclude_none=True) if budget else {}
            journals.record(scan, "requested", actor=actor, project_id=project.pk, budget=limits)
        return scan


def work(lease: Lease[Scan], root: Path) -> None:
    scan = lease.job
    if scan.survey is not None:
        reflections.write(lease)
        return
    lease.meter.limits = Amounts(
        **dict(Limits()) | {"time": scan.budget.get("time", Limits().time)}
    )
    supervisor = Supervisor(lease.meter, Hosts(scan.project.name), lease.check, lease.live)
    sources = Sources(scan.project, root, supervisor)
    leads: list[Lead] = []
    states: _States = {}
    for name, read in sources.all().items():
        try:
            sources.keep_time()
            leads += list(read())
            states[name] = "read"
        except (SaysoError, Unusable) as error:
            leads.append(_failure(name, str(error)))
            states[name] = "failed"
        except Paused:
            with lease.writing(release=True):
                return
    with lease.writing(release=True):
        _finish(scan, leads, states, sources.green, sources.endings)


def give_up(lease: Lease[Scan], why: str) -> None:
    if lease.job.survey is None:
        _finish(lease.job, [_failure("scan", why)], {"scan": "failed"}, [], {})
    else:
        reflections.give_up(lease.job, why)


def _failure(name: str, why: str) -> Lead:
    title = f"The source “{name}” could not be read"
    doubt = "Until it can be, its findings are neither added nor closed."
    return Lead("sources", name, title, why, Rank.RED_MAIN, doubt=doubt, actionable=False)


def _finish(
    scan: Scan, leads: list[Lead], states: _States, green: list[str], endings: dict[str, Ending]
) -> None:
    project = scan.project
    known = {finding.key: finding for finding in findings.standing(project)}
    seen = {lead.key: lead for lead in leads}
    gone = [f for key, f in known.items() if key not in seen and _has_gone(f, states, endings)]
    for finding in gone:
        findings.settle(finding, "closed", f"Scan {scan.pk} found that its cause had gone.")
    for key, ending in endings.items():
        finding, lead = known[key], seen.get(key)
        if lead and lead.certain:
            findings.put(finding, lead.item(project, green)._replace(reason=ending.why))
        elif finding.source in LASTING and not ending.merged:
            findings.put(finding, findings.shown(finding)._replace(reason=ending.why))
    new = _place(scan, [lead for lead in seen.values() if lead.certain], known, green)
    places = Counter(findings.standing(project).values_list("state", flat=True))
    tally = Tally(found=places.total(), new=new, closed=len(gone), **places)
    journals.record(scan, "finished", survey=Survey(sources=states, tally=tally).model_dump())
    reflections.ask(scan)


def _has_gone(finding: Finding, states: _States, endings: dict[str, Ending]) -> bool:
    """For one that the scan did not come across."""
    if finding.state == "fixing" or "failed" in (states.get("scan"), states.get(finding.source)):
        return False
    if finding.source in LASTING:
        return finding.state == "dismissed" or endings.get(finding.key, Ending("")).merged
    return True


def _place(scan: Scan, leads: list[Lead], known: dict[str, Finding], green: list[str]) -> int:
    """Starts the automatic fixes, and brings the inbox up to date. Returns how many were new."""
    project, budget = scan.project, Budget(**scan.budget) if scan.budget else None
    untouched = set(findings.untouched(project).values_list("key", flat=True))
    automatic = []
    for lead in sorted(leads, key=lambda lead: lead.rank):
        if lead.key in known and lead.key not in untouched:
            continue
        finding, item = (
            known.get(lead.key) or findings.add(project, lead),
            lead.item(project, green),
        )
        if lead.doubt is None and not finding.run_id:
            fix = fixes.Fix(finding, lead.task(project, green, automatic=True), lead.category)
            if (obstacle := fix.obstacle(budget)) is None:
                automatic.append(fix)
                continue
            item = item._replace(reason=obstacle)
        (findings.refresh if lead.key in known else findings.put)(finding, item)
    fixes.start(automatic, budget=budget)
    return sum(lead.key not in known for lead in leads)
