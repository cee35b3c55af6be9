"""One scan of a project: read every source, then bring the findings into line in one step."""

from collections import Counter
from pathlib import Path
from typing import Literal

from ledger import log
from ledger.stories import SAYSO
from sayso.errors import BadInput, SaysoError
from sayso.limits import Amounts, Budget, Limits
from sayso.scans import Survey, Tally
from workers import journals
from workers.changes import Unusable
from workers.hosts import Hosts
from workers.leases import Lease
from workers.models import Job, Project, Scan
from workers.supervision import Paused, Supervisor
from workers.triage import findings, fixes, reflections
from workers.triage.leads import Lead, Rank
from workers.triage.sources import Sources
from workers.triage.terms import MOST_FIXES

# No later scan can tell that these have been dealt with.
_LASTING = ("commits", "runs", "schedules")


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
    states: dict[str, Literal["read", "failed"]] = {}
    for name, read in sources.all().items():
        try:
            if lease.meter.used.time >= lease.meter.limits.time:
                raise SaysoError("The scan's time had run out.")
            leads += list(read())
            states[name] = "read"
        except (SaysoError, Unusable) as error:
            leads.append(_failure(name, str(error)))
            states[name] = "failed"
        except Paused:
            with lease.writing(release=True):
                return
    with lease.writing(release=True):
        _finish(scan, leads, states, sources.green)


def give_up(lease: Lease[Scan], why: str) -> None:
    if lease.job.survey is None:
        _finish(lease.job, [_failure("scan", why)], {"scan": "failed"}, [])
    else:
        reflections.give_up(lease.job, why)


def _failure(name: str, why: str) -> Lead:
    title = f"The source “{name}” could not be read"
    doubt = "Until it can be, its findings are neither added nor closed."
    return Lead("sources", name, title, why, Rank.RED_MAIN, doubt=doubt, actionable=False)


def _finish(
    scan: Scan, leads: list[Lead], states: dict[str, Literal["read", "failed"]], green: list[str]
) -> None:
    project = scan.project
    known = {finding.key: finding for finding in findings.standing(project)}
    seen = {lead.key: lead for lead in leads if lead.certain or lead.key in known}
    unread = {*_LASTING, *(name for name, state in states.items() if state == "failed")}
    gone = [
        finding
        for key, finding in known.items()
        if not (key in seen or finding.source in unread or "scan" in unread)
        if finding.state != "fixing"
    ]
    for finding in gone:
        findings.settle(finding, "closed", f"Scan {scan.pk} found that its cause had gone.")
    new, started = [lead for key, lead in seen.items() if key not in known], 0
    for lead in sorted(new, key=lambda lead: lead.rank):
        known[lead.key] = finding = findings.add(project, lead)
        why = lead.doubt
        if why is None and started >= MOST_FIXES:
            why = f"The scan had started its {MOST_FIXES} automatic fixes."
        if why is None and lead.configured:
            try:
                fixes.start(
                    finding,
                    lead.task(project, green, automatic=True),
                    category=str(lead.configured.category),
                    budget=Budget(**scan.budget) if scan.budget else None,
                )
                started += 1
                continue
            except BadInput as error:
                why = f"No run could be started. {error}"
        findings.put_lead(finding, lead, green, str(why))
    places = Counter(known[key].state for key in seen)
    tally = Tally(found=len(seen), new=len(new), closed=len(gone), **places)
    journals.record(scan, "finished", survey=Survey(sources=states, tally=tally).model_dump())
    reflections.ask(scan)
