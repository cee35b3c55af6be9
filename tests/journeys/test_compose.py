"""A team's set-up, from docker-compose.yml itself."""

import io
import json
import re
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from tests.support import compose, receivers, services
from tests.support.repositories import write_runner
from tests.support.site import PASSWORD, Person
from workers import environment

URL = "https://sayso.example.com"
MODEL_KEY = "not-a-real-model-key"


@pytest.fixture(scope="module")
def resolved(tmp_path_factory):
    return compose.resolve(tmp_path_factory.mktemp("compose"), ANTHROPIC_API_KEY=MODEL_KEY)


def test_each_service_is_given_only_what_is_its_own(resolved):
    holders = {}
    for name, service in resolved.items():
        for volume, writes in compose.mounts(service).values():
            holders.setdefault(volume, set()).add(name + " writes" * writes)
    made = "passwords writes"
    assert holders["owner-password"] == {made, "migrate", "restore"}
    assert holders["web-password"] == {made, "web", "operator"}
    assert holders["worker-password"] == {made, "worker"}
    assert holders["postgres-password"] == {made, "postgres"}
    assert holders["home"] == {"web writes", "operator writes", "restore writes"}
    assert holders["verifier"] == {"web writes", "worker"}
    assert holders["credentials"] == {"operator writes", "worker"}
    assert {name for name in resolved if MODEL_KEY in str(resolved[name])} == {"worker", "operator"}


def test_only_the_web_port_is_published_and_nothing_is_privileged(resolved):
    assert [name for name in resolved if resolved[name].get("ports")] == ["web"]
    assert "127.0.0.1" in str(resolved["web"]["ports"])
    dockerfile = (compose.CHECKOUT / "Dockerfile").read_text()
    assert re.findall(r"^USER (.*)", dockerfile, re.M) == ["10001"]
    for name, service in resolved.items():
        assert service.get("user") == (None if service["image"] == "sayso" else name)
        assert service["cap_drop"] == ["ALL"]
        assert not service.keys() & {"cap_add", "privileged"}
        assert ("unconfined" in str(service)) == (name in ("worker", "operator"))
        assert ("restart" in service) == ("healthcheck" in service)
        # The image must make each folder, or its volume is root's.
        for target in compose.mounts(service) if service["image"] == "sayso" else ():
            assert target in dockerfile.split()


def test_every_setting_can_be_given(resolved):
    passed = {name for service in resolved.values() for name in service.get("environment", ())}
    fixed = {"SAYSO_VERIFIER_KEY", "SAYSO_WEB_ROLE", "SAYSO_WORKER_ROLE"}
    assert set(environment.NAMES) - passed == fixed


@pytest.mark.postgres
def test_two_servers_and_two_workers(tmp_path, repository):
    variables = {"SAYSO_URL": URL, "SAYSO_NOTIFY_ALLOW": "127.0.0.1"}
    with compose.Stack(tmp_path, **variables) as stack, receivers.http() as hook:
        stack.run("passwords")
        stack.start_postgres(), stack.start_redis()
        stack.run("migrate")
        # Both at once, so that they race to make the keys.
        webs = [stack.start("web") for _ in range(2)]
        for web in webs:
            web.wait_until_healthy()
        workers = [stack.start("worker") for _ in range(2)]
        everyone = [*webs, *workers]

        def operator(*arguments):
            return stack.run("operator", *arguments).decode().strip()

        def client(path="", **headers):
            through = compose.Proxy(webs)
            return httpx.Client(base_url=URL + path, headers=headers, transport=through, timeout=60)

        ana, link = Person(URL), operator("user", "link")
        ana.http = client(Origin=URL)
        ana.http.get(link)
        assert ana.post(link, login="ana", password=PASSWORD).status_code == 302
        channel = {"name": "hook", "kind": "webhook", "url": f"http://{hook.address}/"}
        assert ana.post("/settings/notifications/", do="add", **channel).status_code < 400
        token = operator("agent", "add", "bot")
        bot = client("/api/v1", Authorization=f"Bearer {token}")

        def ask(number):
            action = {"kind": "note", "target": f"docs/{number}"}
            return bot.post("/gates", json={"action": action, "summary": f"zebra {number}"}).json()

        with ThreadPoolExecutor(4) as pool:
            gate, *_ = pool.map(ask, range(6))
            # One waits at each server, and only one of those takes the decision.
            waits = [pool.submit(bot.get, f"/gates/{gate['id']}?wait=300") for _ in webs]
            ana.decide(gate)
            assert [wait.result().json()["state"] for wait in waits] == ["approved"] * 2
        redeem = {"url": f"/gates/{gate['id']}/redeem", "json": {"action": gate["action"]}}
        assert [bot.post(**redeem).status_code for _ in webs] == [200, 409]
        assert len({bot.get("/ledger/checkpoint").text for _ in webs}) == 1
        assert all("zebra 5" in ana.http.get("/ledger/?q=zebra").text for _ in webs)

        def heard():
            events = (json.loads(body) for *_, body in hook.heard)
            return [event["data"]["entry"] for event in events if "gate" in event["data"]]

        services.eventually(lambda: len(heard()) >= 8)
        assert heard() == sorted(set(heard()))

        runner = write_runner(tmp_path / "runner", "echo x >> app.py")
        operator("project", "add", "shop", repository.path, "--runner", runner)
        for worker in workers:
            worker.wait_until_healthy()
        contract = json.dumps({"title": "Do it", "goal": "Do it.", "checks": [{"run": "true"}]})
        bot.post("/runs", json={"filename": "task.yaml", "source": contract}).raise_for_status()
        [push] = services.eventually(lambda: bot.get("/runs/1?wait=5").json()["gates"])
        services.eventually(lambda: len(heard()) >= 9)

        # The worker that made the change goes, and one server. The others have all that they need.
        maker, other = sorted(workers, key=lambda w: "attempt.committed" not in w.log.read_text())
        assert (maker.stop(), webs.pop(0).stop()) == (0, 0)
        ana.decide(push)
        services.eventually(lambda: bot.get("/runs/1?wait=5").json()["state"] == "done")
        assert "sayso/1" in repository.branches()
        services.eventually(lambda: len(set(heard())) >= 12)

        backup = zipfile.ZipFile(io.BytesIO(stack.run("operator", "backup", "-")))
        assert (other.stop(), webs[0].stop()) == (0, 0)

    for worker in workers:
        assert not list(Path(worker.env["SAYSO_HOME"]).glob("*.key"))
    assert [row["name"] for row in map(json.loads, backup.open("ledger_agent.jsonl"))] == ["bot"]
    logged = "".join(container.log.read_text() for container in everyone)
    lines = [json.loads(line) for line in logged.splitlines()]
    assert not [line for line in lines if line["level"] == "error"]
    assert {"/enter/[hidden]/", "/api/v1/gates"} < {line.get("path") for line in lines}
    passwords = [file.read_text() for file in tmp_path.glob("volumes/*/password")]
    assert len(set(passwords)) == 5
    assert not [s for s in (*passwords, token, link.split("/")[-2], PASSWORD) if s in logged]
