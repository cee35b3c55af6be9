from argparse import ArgumentParser
from datetime import datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from console.operator import OperatorCommand, note
from ledger.signing import OPERATOR
from sayso.documents import read_text
from sayso.text import visible
from workers import projects, timetables
from workers.models import Schedule

_STATES = {"pause": "paused", "resume": "active", "remove": "removed"}


class Command(OperatorCommand):
    help = "Run triage, or a contract, on a schedule."

    def add_arguments(self, parser: ArgumentParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        save = verbs.add_parser("set", help="add one, or replace it")
        save.add_argument("name", metavar="NAME")
        save.add_argument("--cron", required=True, help="such as '0 6 * * 1-5'")
        save.add_argument("--zone", required=True, help="such as Europe/Berlin")
        save.add_argument("--limits", required=True, help="for each time, such as '30m, 2M tokens'")
        save.add_argument("--project", help="needed when there are several")
        save.add_argument("--contract", type=Path, metavar="FILE", help="default: triage")
        verbs.add_parser("list")
        for verb in _STATES:
            verbs.add_parser(verb).add_argument("name", metavar="NAME")

    def handle(self, *, verb: str, **options: Any) -> None:
        if verb == "set":
            path = options["contract"]
            timetables.save(
                options["name"],
                projects.find(options["project"]),
                cron=options["cron"],
                zone=options["zone"],
                limits=options["limits"],
                contract=path and (visible(path.name), read_text(path)),
                actor=OPERATOR,
            )
        elif verb in _STATES:
            timetables.move(options["name"], _STATES[verb], actor=OPERATOR)
        schedules = Schedule.objects.exclude(state="removed").order_by("name")
        for schedule in schedules:
            due = datetime.fromtimestamp(schedule.due, ZoneInfo(schedule.zone))
            when = f"next {due:%Y-%m-%d %H:%M}" if schedule.state == "active" else schedule.state
            what = f"{schedule.filename or 'triage'} of {schedule.project.name}"
            print(visible(f"{schedule.name}: {what}, '{schedule.cron}' {schedule.zone}, {when}"))
        if not schedules:
            note("There are no schedules. Add one with `sayso schedule set`.")
