"""What an operator relies on: settings that are checked, probes, metrics and logs."""

import json
import logging
import subprocess
import sys
import threading

import pytest
from django.core.management import call_command
from django.test import Client
from prometheus_client.parser import text_string_to_metric_families

from console import first_admin, server
from ledger import agents, home, links, log, signing, trust
from ledger.models import User
from sayso.errors import LedgerBroken, SaysoError
from sayso.notes import Signer
from tests.support import acts
from tests.support.site import PASSWORD
from workers import bubblewrap, environment, heartbeat, leases, logs
from workers.models import Node

POSTGRES = {"DATABASE_URL": "postgresql://web@db/sayso"}


@pytest.fixture
def read_settings(monkeypatch, checkout):
    def read(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        found = {}
        exec((checkout / "workers/settings.py").read_text(), found)
        return found

    return read


@pytest.mark.parametrize(
    ("name", "value", "says"),
    [
        ("SAYSO_URL", "sayso.example.com", "https://"),
        ("SAYSO_URL", "https://example.com/sayso", "no path"),
        ("SAYSO_URL", "https://me:hunter2@example.com", "no path"),
        ("DATABASE_URL", "mysql://me:hunter2@db/sayso", "postgresql://"),
        ("DATABASE_URL", "postgresql://me:hunter2@db", "postgresql://"),
        ("REDIS_URL", "localhost:6379", "redis://"),
        ("REDIS_URL", "redis://:hunter2@redis/sayso", "redis://"),
        ("SAYSO_CONCURRENCY", "0", "from 1"),
        ("SAYSO_DRAIN_SECONDS", "5m", "from 0"),
        ("SAYSO_LOG_FORMAT", "xml", "text, json"),
        ("SAYSO_VERIFIER_KEY_FILE", "/no/such/file", "No such file"),
        ("SAYSO_VERIFIER_KEY_FILE", "/dev/null", "empty"),
        ("SAYSO_REDIS_PASSWORD_FILE", "password", "set REDIS_URL too"),
        ("SAYSO_CONCURENCY", "2", "mean SAYSO_CONCURRENCY?"),
        ("SAYSO_DATABASE_URL", "postgresql://me:hunter2@db/sayso", "mean DATABASE_URL?"),
    ],
)
def test_a_setting_that_cannot_work_is_refused_by_name(read_settings, name, value, says):
    with pytest.raises(SaysoError, match=f"^{name} ") as refused:
        read_settings(**{name: value})
    assert says in str(refused.value)
    assert "hunter2" not in str(refused.value)


def test_other_variables_of_ours_are_no_misspelling(monkeypatch):
    for name in ("TOKEN", "PATIENCE", "ROLE", "MODEL", "NODE", "DEPLOY_KEY", "WEB_PORT"):
        monkeypatch.setenv(f"SAYSO_{name}", "1")
    assert environment.refuse_misspellings() is None


def test_passwords_come_from_files_as_people_save_them(read_settings, tmp_path):
    (file := tmp_path / "password").write_bytes("\ufeffp@ss/word\r\n".encode())
    files = {f"SAYSO_{name}_PASSWORD_FILE": file for name in ("DATABASE", "REDIS")}
    found = read_settings(**POSTGRES, **files, REDIS_URL="rediss://me@redis:1/2")
    assert found["DATABASES"]["default"]["PASSWORD"] == "p@ss/word"
    assert found["REDIS_URL"] == "rediss://me:p%40ss%2Fword@redis:1/2"


@pytest.mark.sqlite
def test_behind_https_the_deployment_check_is_clean_and_probes_need_no_proxy(site, checkout):
    script = """
from django.core.management import call_command
from django.test import Client
call_command("check", deploy=True, fail_level="DEBUG")
inside = Client(headers={"Host": "10.0.0.7:8000"})
proxied = Client(headers={"Host": "sayso.example.com", "X-Forwarded-Proto": "https"})
print([inside.get(path).status_code for path in ("/healthz", "/readyz", "/metrics")])
print(inside.get("/runs/")["Location"], "Strict-Transport-Security" in proxied.get("/"))
"""
    done = subprocess.run(
        [sys.executable, checkout / "manage.py", "shell", "--no-imports", "-v0", "-c", script],
        env=site.env | {"SAYSO_URL": "https://sayso.example.com/", "DJANGO_ALLOW_ASYNC_UNSAFE": ""},
        capture_output=True,
        text=True,
    )
    assert done.stdout.splitlines() == [
        "System check identified no issues (0 silenced).",
        "[200, 200, 401]",
        "https://sayso.example.com/runs/ True",
    ], done.stderr


@pytest.mark.sqlite
def test_a_server_is_ready_with_an_alarm_but_not_without_the_key(site):
    trust.raise_alarm(LedgerBroken("Entry 3 was altered."))
    assert Client().get("/readyz").status_code == 200
    signing._load.cache_clear()
    home.write(home.path(signing.KEY), Signer.generate("another").export())
    assert [Client().get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]


@pytest.mark.sqlite
def test_a_worker_is_ready_only_with_a_sandbox(site, monkeypatch):
    with monkeypatch.context() as without:
        without.setattr(bubblewrap, "system", bubblewrap.system.__wrapped__)
        without.setenv("PATH", "")
        assert "bubblewrap" in heartbeat.beat()
        assert not home.path("ready").exists()
    assert (heartbeat.beat(), home.path("ready").exists()) == ("", True)


def test_metrics_are_for_watchers_and_follow_the_work(site, job, signed_in, later):
    token = agents.add_agent("prometheus", None, watcher=True, actor="operator")

    def get(secret):
        return Client().get("/metrics", headers={"Authorization": f"Bearer {secret}"})

    def figures():
        families = text_string_to_metric_families(get(token).text)
        samples = (sample for family in families for sample in family.samples)
        return {" ".join([s.name[6:], *s.labels.values()]): s.value for s in samples if s.value}

    refused = [signed_in("ana").get("/metrics"), get("wrong"), get(site.tokens["bot"])]
    assert [response.status_code for response in refused] == [401, 401, 403]
    assert figures().keys() == {"ledger_entries", "database_bytes"}

    acts.decide(acts.ask(key="a"), "defer", reason="Later")
    later(minutes=10), acts.ask(key="b"), later(hours=1)
    job("true")
    now = figures()
    assert 3600 <= now.pop("oldest_gate_seconds queue") < 4200
    assert (now.pop("ledger_entries"), now.pop("database_bytes") > 100_000) == (log.size(), True)
    ones = ["gates queue pending", "gates queue deferred", "runs running", "jobs_queued node"]
    assert now == dict.fromkeys(ones, 1)
    with leases.claim(Node, Node.objects.get().pk):
        assert figures().keys() & {"leases node held", "jobs_queued node"} == {"leases node held"}
    later(minutes=1)
    trust.raise_alarm(LedgerBroken("Entry 3 was altered."))
    assert figures().keys() > {"leases node expired", "jobs_queued node", "ledger_alarm"}


@pytest.mark.parametrize("formatter", [logs.Text, logs.Json])
def test_logs_keep_no_secret(formatter, monkeypatch, settings):
    monkeypatch.setenv("ANTHROPIC_API_KEY", 'hunter2"\\key')
    settings.REDIS_URL = "redis://:hunter2%2Fredis@redis/0"
    said = [
        'refused hunter2"\\key and hunter2/redis',
        "at https://me:hunter2@git.example.com/shop",
        "in /enter/hunter2_-x/",
        f"with sayso_{'hunter2':_<43} as sayso_web, or Bearer hunter2.x",
    ]
    error = ValueError(said[0])
    record = logging.makeLogRecord(
        {"msg": "%s %s %s %s", "args": tuple(said), "exc_info": (ValueError, error, None)}
        | {"levelname": "ERROR", "request": "GET /callback/?code=hunter2"}
    )
    line = formatter().format(record)
    assert "hunter2" not in line
    assert all(kept in line for kept in ("git.example.com/shop", "sayso_web", "ValueError"))
    if formatter is logs.Json:
        assert list(json.loads(line)) == ["time", "level", "message", "exception"]


@pytest.mark.sqlite
def test_every_server_gives_the_same_first_link_until_it_expires_or_is_used(site, later):
    User.objects.filter(role="admin").update(role="approver")
    first = first_admin.link("")
    assert first_admin.link("") == first
    later(days=4)
    second = first_admin.link("")
    assert second != first
    links.use(second.split("/")[-2], "zed", PASSWORD)
    assert first_admin.link("") is None


@pytest.mark.sqlite
def test_one_server_does_a_chore_until_it_fails_and_then_another_does(site):
    began, fail, taken_over = (threading.Event() for _ in range(3))

    def first():
        began.set(), fail.wait()
        raise OSError("The database went away.")

    def start(chore):
        # Once it has done its chore it is never called again, and sleeps for good.
        server._background(lambda: server._repeat("Testing", chore, threading.Event(), lock="it"))

    start(lambda: None if taken_over.is_set() else first())
    assert began.wait(60)
    start(taken_over.set)
    with pytest.raises(SaysoError, match="held"), home.locked("it", busy="held"):
        pass
    fail.set()
    assert taken_over.wait(60)


def test_passwords_are_made_once(tmp_path):
    def make():
        call_command("passwords", tmp_path / "made")
        return {file: file.read_text() for file in tmp_path.glob("made/*/*")}

    assert len(made := make()) == 7
    assert make() == made


@pytest.mark.sqlite
def test_a_backup_goes_through_a_pipe(site, tmp_path, capfdbinary):
    call_command("backup", "-")
    done = subprocess.run(
        [site.program, "restore", "-"],
        env=site.env | {"SAYSO_HOME": str(tmp_path / "restored")},
        input=capfdbinary.readouterr().out,
        capture_output=True,
    )
    assert done.stderr.startswith(f"Restored {log.size()} entries.".encode())
