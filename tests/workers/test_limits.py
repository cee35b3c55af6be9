import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from ledger import halts
from ledger.models import User
from sayso.errors import BadInput, Forbidden, Refused
from sayso.limits import Budget
from tests.support import acts, services
from workers import engine, leases, stops
from workers.history import History
from workers.models import Node

EDIT = "echo 'PRICE = 2' > app.py"
SLEEP = f"600.{os.getpid()}"


def user(name):
    return User.objects.get(username=name)


def sleeping():
    found = subprocess.run("cat /proc/[0-9]*/cmdline", shell=True, capture_output=True).stdout
    return f"sleep\0{SLEEP}".encode() in found


@pytest.mark.parametrize(
    ("limit", "size", "maker"),
    [
        ("output", "1MB", "yes"),
        ("memory", "100MB", "python3 -c 'import time; x = b\"x\" * 300_000_000; time.sleep(600)'"),
        (
            "memory",
            "100MB",
            "for d in /tmp ~; do head -c 70000000 /dev/zero > $d/x; done; sleep 600",
        ),
        ("processes", 20, f"for n in $(seq 40); do setsid sleep {SLEEP} & done; wait"),
    ],
    ids=["output", "memory", "files in memory", "processes"],
)
def test_a_command_that_outgrows_a_limit_is_killed(job, limit, size, maker):
    run = job(maker, limits={"attempts": 1, limit: size}).run()
    assert run.evidence(0).endswith(f"The maker was stopped at its limit of {limit}.")
    progress = run.history.progress
    assert getattr(progress.observed, limit) > getattr(progress.limits, limit)
    services.eventually(lambda: not sleeping())


def test_an_attempt_that_changes_nothing_more_ends_the_round(job):
    run = job(EDIT, checks=[{"run": "false"}], limits={"attempts": 9}).run()
    assert (len(run.verdicts), run.gate.facts.note) == (2, "changed nothing")


def test_failing_the_same_way_three_times_ends_the_round(job):
    maker = "echo $SAYSO_ATTEMPT > n"
    check = 'echo "took $(date +%s.%N)s"; [ "$(cat n)" = 2 ] && echo something else; false'
    run = job(maker, checks=[{"run": check}], limits={"attempts": 9}).run()
    assert (len(run.verdicts), "same way three times" in run.gate.facts.details["why"]) == (5, True)
    assert len(run.approve().verdicts) == 8


def batch(run, budget, count=3):
    source = "title: Next\ngoal: x\nchecks: [{run: 'true'}]"
    items = [engine.Submission(run.project, "a.yaml", source)] * count
    return [made.pk for made in engine.submit(items, by=acts.BOT, budget=Budget.parse(budget))]


def test_a_batch_never_passes_its_budget(job, model):
    call = """curl -s "$ANTHROPIC_BASE_URL/v1/messages" -d '{"model": "m"}'"""
    run = job(f"{call}; {call}; {EDIT}").run()
    model.requests.clear()
    ids = batch(run, "3 turns")
    acts.work()
    notes = [History(pk).gates[-1].facts.note for pk in ids]
    assert (notes, len(model.requests)) == (["2 of 2 checks", *["batch budget spent"] * 2], 3)
    run.id = ids[-1]
    assert run.approve().waits_at == "push"


def test_mending_a_runner_does_not_lift_the_batchs_budget(job):
    run = job(EDIT).run()
    run.runner.chmod(0o644)
    ids = batch(run, "1 attempt", count=2)
    acts.work()
    run.runner.chmod(0o755)
    notes = []
    for run.id in ids:
        notes.append(run.approve().gate.facts.note)
    assert notes == ["2 of 2 checks", "batch budget spent"]


def test_runs_under_one_budget_take_turns(job):
    batch(job(EDIT), "1h")
    with leases.claim(Node, 2):
        assert [node.pk for node in leases.claimable(Node)] == [1]


def test_a_budget_that_cannot_be_measured_is_refused(job):
    with pytest.raises(BadInput, match="does not report cost"):
        batch(job(EDIT), "$5")


def while_sleeping(run, act):
    def person():
        services.eventually(sleeping)
        act()
        connection.close()

    with ThreadPoolExecutor() as pool:
        acted = pool.submit(person)
        run.run(), acted.result()
    services.eventually(lambda: not sleeping())


def test_stopping_a_run_kills_its_agent_and_withdraws_its_gates(job):
    run = job(f"curl -s https://a.invalid; setsid sleep {SLEEP} & wait")
    while_sleeping(run, lambda: stops.stop_run(run.id, user("ben")))
    assert (run.state, run.evidence(0)) == ("stopped", "Stopped by ben.")
    assert run.gate.story.state == "withdrawn"
    with pytest.raises(Refused, match="stopped already"):
        stops.stop_run(run.id, user("ben"))


def test_a_stopped_runs_approved_push_is_not_made(job, repository):
    run = job(EDIT).run()
    acts.decide(run.gate.story.gate)
    stops.stop_run(run.id, user("ben"))
    assert (run.run().state, list(repository.branches())) == ("stopped", ["main"])


def test_stopping_all_agents_kills_them_and_spends_no_attempt(job):
    run = job(f"sleep {SLEEP}")
    while_sleeping(run, lambda: halts.stop(user("ben")))
    progress = run.run().history.progress
    assert (run.state, progress.observed.attempts) == ("running", 0)
    assert progress.pause == "All agents are stopped."
    run.runner.write_text(run.runner.read_text().replace(f"sleep {SLEEP}", EDIT))
    halts.resume(user("ana"))
    assert run.run().verdicts == ["0 pass, 1 pass, 2 pass"]


def test_nothing_is_redeemed_while_all_agents_are_stopped(job, repository):
    run = job(EDIT).run()
    acts.decide(outside := acts.ask())
    halts.stop(user("ben"))
    with pytest.raises(Refused, match="ben has stopped all agents"):
        acts.redeem(outside)
    assert (run.approve().gate.story.state, list(repository.branches())) == ("approved", ["main"])
    for act, name in ((halts.resume, "ben"), (halts.stop, "audrey")):
        with pytest.raises(Forbidden):
            act(user(name))
    halts.resume(user("ana"))
    assert (acts.redeem(outside).state, run.run().state) == ("redeemed", "done")
