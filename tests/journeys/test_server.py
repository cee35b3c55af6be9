"""What only a real server shows: races, waits, and being killed."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier
from urllib.parse import urlsplit

import psutil
import pytest
from django.db import connection

from ledger import audit
from tests.support import acts, services
from tests.support.site import Person, agent
from workers import projections

ACTION = acts.MAIL.model_dump()
ASK = {"action": ACTION, "summary": "Send a note"}


def park(web, token, path):
    """Sends a request and leaves it waiting. Returns a function that reads the answer."""
    link = socket.create_connection(("127.0.0.1", urlsplit(web.url).port), timeout=60)
    headers = f"Host: 127.0.0.1\r\nAuthorization: Bearer {token}\r\nConnection: close"
    link.sendall(f"GET /api/v1{path} HTTP/1.1\r\n{headers}\r\n\r\n".encode())

    def answer():
        with link, link.makefile("rb") as stream:
            return json.loads(stream.read().partition(b"\r\n\r\n")[2])

    return answer


def test_twenty_racing_redemptions_give_one_success(site):
    acts.decide(gate := acts.ask())
    start = Barrier(20)
    with site.serve(worker=False) as web, agent(web.url, site.tokens["bot"]) as bot:

        def over_http(number):
            start.wait()
            path, key = f"/gates/{gate}/redeem", {"Idempotency-Key": str(number)}
            return bot.post(path, json={"action": ACTION}, headers=key).status_code

        with ThreadPoolExecutor(20) as pool:
            assert sorted(pool.map(over_http, range(20))) == [200] + [409] * 19
    audit.verify()


def test_two_processes_append_to_one_log_without_a_gap(site):
    with site.serve(worker=False) as web, agent(web.url, site.tokens["bot"]) as bot:

        def over_http(number):
            return bot.post("/gates", json=ASK, headers={"Idempotency-Key": f"h{number}"}).json()[
                "id"
            ]

        with ThreadPoolExecutor(4) as pool:
            theirs = pool.map(over_http, range(40))
            ours = [acts.ask(key=f"p{number}") for number in range(40)]
            assert sorted([*ours, *map(int, theirs)]) == list(range(1, 81))
    audit.verify()


def test_waiting_agents_hold_no_thread_or_connection_and_wake_on_a_decision(site):
    token, gates = site.tokens["bot"], [acts.ask(key=str(number)) for number in range(3)]
    with site.serve(worker=False) as web, agent(web.url, token) as bot:
        # They ask to wait for longer than `park` will, so only a notification can answer them.
        waiting = [park(web, token, f"/gates/{gates[n % 3]}?wait=300") for n in range(150)]
        assert bot.get("/gates/1").json()["state"] == "pending"
        assert len(list(Path(f"/proc/{web.pid}/task").iterdir())) < 30
        if site.postgres:
            sessions = f"SELECT count(*) FROM pg_stat_activity WHERE datname = '{site.database}'"
            assert site.postgres.run(sessions)[0][0] < 15
        acts.decide(gates[0], "defer", reason="Not yet")
        Person(web.url, "ben").decide(bot.get("/gates/1").json())
        acts.decide(gates[1], "reject", reason="From another process")
        bot.post("/gates/3/withdraw")
        assert [answer()["state"] for answer in waiting] == [
            "approved",
            "rejected",
            "withdrawn",
        ] * 50


def test_a_wait_ends_at_its_own_limit_or_at_the_gates_expiry(site):
    with site.serve(worker=False) as web, agent(web.url, site.tokens["bot"]) as bot:
        acts.ask(key="a"), acts.ask(key="b", expires_in=1)
        assert bot.get("/gates/1?wait=0.2").json()["state"] == "pending"
        assert park(web, site.tokens["bot"], "/gates/2?wait=300")()["state"] == "expired"


@pytest.mark.postgres
def test_waiters_are_neither_polled_for_nor_lost_when_the_database_drops_them(site):
    gate = acts.ask()
    theirs = f"FROM pg_stat_activity WHERE datname = '{site.database}'"
    with site.serve(worker=False) as web:
        answer = park(web, site.tokens["bot"], f"/gates/{gate}?wait=300")
        quiet = f"SELECT max(query_start) < now() - interval '2 seconds' {theirs}"
        services.eventually(lambda: site.postgres.run(quiet)[0][0])
        connection.close()
        site.postgres.run(f"SELECT pg_terminate_backend(pid) {theirs}")
        acts.decide(gate)
        assert answer()["state"] == "approved"


@pytest.mark.sqlite
def test_the_front_door(site, tmp_path):
    with site.serve(worker=False) as web, agent(web.url, site.tokens["bot"]) as bot:
        chunks = iter([json.dumps(ASK)[:9].encode(), json.dumps(ASK)[9:].encode()])
        assert bot.post("/gates", content=chunks).status_code == 201
        assert bot.post("/gates", content=b" " * 4_000_001).status_code == 413
        assert "SAYSO_URL" in bot.get("/gates", headers={"Host": "evil.example"}).json()["detail"]
        assert bot.get(f"{web.url}/static/console/sayso.css").text.startswith(":root")
        assert bot.get(f"{web.url}/healthz").status_code == 200
        assert "serving" in site.sayso("serve", "--port", 0, ok=False).stderr
        port = urlsplit(web.url).port
        elsewhere = {"SAYSO_HOME": str(tmp_path / "second")}
        assert "--port" in site.sayso("serve", "--port", port, ok=False, **elsewhere).stderr
        answer = park(web, site.tokens["bot"], "/gates/1?wait=300")
        bot.get("/gates/1")
        web.terminate()
        assert (answer()["state"], web.wait(30)) == ("pending", 0)


def test_a_run_survives_sigkill_of_its_worker_and_of_the_server(site, job, repository):
    site.env["SAYSO_LEASE_SECONDS"] = "2"
    run = job('[ "$SAYSO_ATTEMPT" = 1 ] && sleep 600; echo x >> app.py')
    with site.serve(worker=False) as web, site.worker() as worker:
        services.eventually(lambda: run.history.turns)
        worker.kill(), web.kill()
    with site.serve() as web:
        services.eventually(lambda: run.state == "waiting")
        assert run.verdicts == ["0 fail", "0 pass, 1 pass, 2 pass"]
        # Decided in this process, which sends no message: only the sweep can notice.
        acts.decide(run.gate.story.gate)
        services.eventually(lambda: run.state == "done")
    assert "sayso/1" in repository.branches()
    audit.verify(projections.verify)


def test_a_message_moves_a_run_on_without_the_sweep(site, job):
    site.env["SAYSO_LEASE_SECONDS"] = "3600"
    run = job("echo x >> app.py")
    with site.serve() as web, agent(web.url, site.tokens["bot"]) as bot:
        [gate] = bot.get("/runs/1?wait=60").json()["gates"]
        Person(web.url, "ben").decide(gate)
        services.eventually(lambda: run.state == "done")


@pytest.mark.sqlite
def test_killing_the_server_leaves_no_worker_behind(site):
    with site.serve() as web:
        files = list(Path(f"/proc/{web.pid}/task").glob("*/children"))
        [child] = services.eventually(lambda: "".join(f.read_text() for f in files).split())
        web.kill()
    command = Path(f"/proc/{child}/cmdline")
    services.eventually(lambda: not (command.exists() and command.read_bytes()))


@pytest.mark.sqlite
def test_a_server_that_has_stopped_has_no_agent_left_running(site, job):
    run = job("echo begun; sleep 600")
    with site.serve() as web:
        services.eventually(lambda: "begun" in run.history.run.nodes.get().live)
        family = psutil.Process(web.pid).children(recursive=True)
    assert len(family) > 2
    assert [p for p in family if p.is_running() and p.status() != psutil.STATUS_ZOMBIE] == []
