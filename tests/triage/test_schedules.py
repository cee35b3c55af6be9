import json
from datetime import UTC, datetime

import pytest

from ledger import log, people
from sayso.errors import BadInput
from tests.support import services
from workers import journals, stops, timetables
from workers.models import Finding, Run, Scan, Schedule
from workers.triage import findings

TASK = ("t.yaml", json.dumps({"title": "Tidy", "goal": "Tidy up.", "checks": [{"run": "true"}]}))


def save(project, **given):
    usual = {"cron": "0 * * * *", "zone": "Europe/Berlin", "limits": "10m", "actor": "operator"}
    return timetables.save("hourly", project, **usual | given)


@pytest.mark.sqlite
def test_it_never_overlaps_or_piles_up_and_pauses_after_three_failures(shop, later):
    save(shop(), contract=TASK)
    for _ in range(2):
        later(days=3)
        timetables.tick(), timetables.tick()
    assert Run.objects.get().batch.budget == {"time": 600}
    for run in (1, 2, 3):
        stops.stop_run(run, people.find("ana"))
        later(hours=1)
        timetables.tick()
    assert (Run.objects.count(), Schedule.objects.get().state) == (3, "paused")
    assert "paused after 3 failures" in findings.inbox().get().summary
    timetables.move("hourly", "active", actor="operator")
    assert not findings.inbox()


@pytest.mark.sqlite
def test_a_faulty_schedule_is_not_saved(shop):
    project = shop()
    for given, fault in (
        ({"limits": ""}, "--limits"),
        ({"limits": "3 attempts"}, "needs a time limit"),
        ({"zone": "Mars/Olympus"}, "--zone"),
        ({"cron": "61 * * * *"}, "--cron"),
        ({"cron": "* * * * * *"}, "five fields"),
        ({"cron": "0 0 30 2 *"}, "--cron"),
        ({"contract": ("t.yaml", "title: x")}, "goal"),
    ):
        with pytest.raises(BadInput, match=fault):
            save(project, **given)
    assert not Schedule.objects.exists()


def test_the_hour_is_local_across_a_change_of_clocks():
    due = timetables.following("0 6 * * *", "Europe/Berlin", datetime(2027, 3, 27, 6, tzinfo=UTC))
    assert datetime.fromtimestamp(due, UTC) == datetime(2027, 3, 28, 4, tzinfo=UTC)


@pytest.mark.postgres
def test_a_real_worker_scans_and_fixes_with_its_own_role(shop, site):
    source = {"name": "format", "check": "test -e formatted", "category": "formatting"}
    project = shop("touch formatted", automatic=True, sources=[source])
    schedule = save(project, cron="0 0 1 1 *")
    with log.writing():
        journals.record(schedule, "moved", state="active", due=0)
    with site.serve():
        services.eventually(lambda: Run.objects.filter(state="waiting").exists())
    assert (Scan.objects.get().survey["tally"]["fixing"], Finding.objects.get().run_id) == (1, 1)
