"""Schedules: a scan or a contract, started by a cron expression in a time zone."""

from datetime import datetime
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from django.db.models import Q
from django.utils import timezone

from ledger import blobs, halts, log
from ledger.gates import Requester
from ledger.stories import SAYSO
from sayso import canonical
from sayso.errors import BadInput, NotFound
from sayso.limits import Budget
from sayso.run_wire import LIVE_RUN
from sayso.scans import Survey
from sayso.schema import Name, checked
from workers import engine, journals
from workers.models import Project, Schedule
from workers.triage import findings, scans
from workers.triage.leads import Lead, Rank

AGENT = "schedule"
_MOST_FAILURES = 3


def following(cron: str, zone: str, moment: datetime) -> int:
    """The first time after `moment`, in seconds since 1970."""
    try:
        if len(cron.split()) != 5:
            raise CronSimError("Give five fields")
        return int(next(CronSim(cron, moment.astimezone(ZoneInfo(zone)))).timestamp())
    except (CronSimError, StopIteration) as error:
        why = str(error) or "That time never comes"
        raise BadInput(f"--cron: {why}. Write it like '0 6 * * 1-5'.") from None


def save(
    name: str,
    project: Project,
    *,
    cron: str,
    zone: str,
    limits: str,
    contract: tuple[str, str] | None = None,
    actor: str,
) -> Schedule:
    """`contract` is a file's name and text. Without one, the schedule is for triage."""
    if zone not in available_timezones():
        raise BadInput("--zone: name a time zone, such as Europe/Berlin or UTC.")
    try:
        budget = Budget.parse(limits)
    except ValueError as error:
        raise BadInput(f"--limits: {error}.") from None
    if budget.time is None:
        raise BadInput("--limits: a schedule needs a time limit, such as '30m, 2M tokens'.")
    filename, source = contract or ("", "")
    if contract:
        planned = engine.vet(engine.Submission(project, filename, source), _requester(), budget)
        if planned.graph is None:
            raise BadInput(f"{filename}: this would not go to a maker. {planned.why}")
    with log.writing():
        named = Schedule.objects.filter(name=checked(Name, name, "The schedule's name"))
        schedule = named.exclude(state="removed").first() or Schedule()
        journals.record(
            schedule,
            "set",
            actor=actor,
            blobs={"source": source.encode()} if contract else None,
            name=name,
            project_id=project.pk,
            cron=cron,
            zone=zone,
            budget=budget.model_dump(exclude_none=True),
            filename=filename,
            source=canonical.digest(source.encode()) if contract else "",
        )
        move(name, "active", actor=actor)
    return Schedule.objects.get(pk=schedule.pk)


def move(name: str, state: str, *, actor: str) -> None:
    """Whatever was missed meanwhile is not made up."""
    with log.writing():
        schedule = Schedule.objects.filter(name=name).exclude(state="removed").first()
        if schedule is None:
            raise NotFound(f"There is no schedule named {name}. See `sayso schedule list`.")
        due = following(schedule.cron, schedule.zone, timezone.now())
        journals.record(schedule, "moved", actor=actor, state=state, failures=0, due=due)
        for finding in findings.standing(schedule.project).filter(key=_pause(schedule, "").key):
            findings.settle(finding, "closed", f"The schedule is now {state}.")


def tick() -> None:
    if halts.current():
        return
    now = timezone.now()
    busy = Q(due__lte=now.timestamp()) | Q(run__isnull=False) | Q(scan__isnull=False)
    for pk in list(Schedule.objects.filter(busy, state="active").values_list("id", flat=True)):
        with log.writing():
            schedule = Schedule.objects.get(pk=pk)
            going = _is_going(schedule)
            if schedule.state == "active" and schedule.due <= now.timestamp():
                # From now, and not from when it was due, so that downtime leaves no backlog.
                due = following(schedule.cron, schedule.zone, now)
                journals.record(schedule, "skipped" if going else "fired", due=due)
                if not going:
                    _start(schedule)


def _is_going(schedule: Schedule) -> bool:
    """Whether what it last started is. If that has ended, this counts how."""
    if run := schedule.run:
        if run.state in LIVE_RUN:
            return True
        _count(schedule, "" if run.state == "done" else f"Run {run.pk} ended {run.state}.")
    elif scan := schedule.scan:
        if scan.survey is None:
            return True
        failed = ", ".join(Survey(**scan.survey).failed)
        _count(schedule, failed and f"Scan {scan.pk} could not read: {failed}.")
    return False


def _requester() -> Requester:
    return Requester(SAYSO, AGENT, None)


def _start(schedule: Schedule) -> None:
    budget = Budget(**schedule.budget)
    if not schedule.source:
        scan = scans.request(schedule.project, budget=budget)
        journals.record(schedule, "started", scan_id=scan.pk)
        return
    item = engine.Submission(
        schedule.project, schedule.filename, blobs.get(schedule.source).decode()
    )
    try:
        [run] = engine.submit([item], by=_requester(), budget=budget)
    except BadInput as error:
        _count(schedule, str(error))
    else:
        journals.record(schedule, "started", run_id=run.pk)


def _count(schedule: Schedule, failure: str) -> None:
    failures = schedule.failures + 1 if failure else 0
    journals.record(schedule, "counted", failures=failures, run_id=None, scan_id=None)
    if failures >= _MOST_FAILURES:
        journals.record(schedule, "moved", state="paused")
        findings.raise_once(schedule.project, _pause(schedule, failure))


def _pause(schedule: Schedule, failure: str) -> Lead:
    name = schedule.name
    title = f"The schedule “{name}” was paused after {_MOST_FAILURES} failures in a row"
    doubt = f"Mend the cause, then run `sayso schedule resume {name}`."
    return Lead("schedules", name, title, failure, Rank.RED_MAIN, doubt=doubt, actionable=False)
