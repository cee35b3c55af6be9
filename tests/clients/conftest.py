"""One real server for all these tests. Each test is an agent of its own, with its own gates."""

import itertools
import os
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.conftest import _new_site
from tests.support import services
from tests.support.site import Person, agent

POLICY = """
rules:
  - {name: reading, match: {kind: read}, effect: allow}
  - {name: frozen, match: {target: "*frozen*"}, effect: deny}
  - {name: greeting, match: {kind: exec, params: {argv: "echo hello*"}}, effect: allow}
  - {name: harmless tools, match: {target: [some-linter, shop/stock]}, effect: allow}
"""
_numbers = itertools.count()


class Server:
    def __init__(self, site):
        self.site, self._port, self._running = site, services.free_port(), ExitStack()
        self.url = f"http://127.0.0.1:{self._port}"

    def start(self):
        self._running.enter_context(self.site.serve(worker=False, port=self._port))

    def stop(self):
        self._running.close()


class Console:
    """The people's side of one agent's gates."""

    def __init__(self, server, name, token):
        self.server, self.agent, self.http = server, name, agent(server.url, token)
        self.env = {"SAYSO_URL": server.url, "SAYSO_TOKEN": token}

    def gates(self):
        """Oldest first."""
        return self.http.get("/gates").raise_for_status().json()[::-1]

    def states(self):
        return [(g["state"], g["outcome"] and g["outcome"]["status"]) for g in self.gates()]

    def pending(self, count=1):
        def found():
            gates = [gate for gate in self.gates() if gate["state"] == "pending"]
            return len(gates) >= count and gates

        return services.eventually(found)

    def approve(self, gate=None):
        gate = gate or self.pending()[0]
        self.server.person.decide(gate, reason="Looks right", confirm="yes")
        return gate

    def reject(self, reason, gate=None):
        self.server.person.decide(gate or self.pending()[0], "reject", reason=reason)

    def amend(self, **changes):
        from tests.support import acts

        return acts.amend(self.pending()[0]["id"], changes)


@pytest.fixture(scope="package")
def server(_template, postgres, tmp_path_factory):
    from tests.support import acts

    site = _new_site(tmp_path_factory.mktemp("clients"), postgres, _template.database)
    shutil.copytree(_template.home, site.home)
    site.attach()
    acts.set_policy(POLICY)
    server = Server(site)
    server.start()
    server.person = Person(server.url, "ben")
    yield server
    server.stop()


@pytest.fixture
def console(server, monkeypatch):
    from django.db import connection

    from ledger import agents, people

    server.site.attach()
    name = f"agent{next(_numbers)}"
    token = agents.add_agent(name, people.find("ana"), actor="operator")
    console = Console(server, name, token)
    for setting, value in console.env.items():
        monkeypatch.setenv(setting, value)
    with console.http:
        yield console
        # Whatever a failed test left waiting is let go.
        for gate in console.gates():
            if gate["state"] == "pending":
                console.http.post(f"/gates/{gate['id']}/withdraw")
    connection.close()


@pytest.fixture
def background():
    """Starts a call on another thread, and gives its future."""
    threads = ThreadPoolExecutor(8)
    yield threads.submit
    threads.shutdown(wait=False)


@pytest.fixture
def no_server():
    """An address that refuses connections, and that nothing else can take meanwhile."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        env = {
            "SAYSO_URL": f"http://127.0.0.1:{held.getsockname()[1]}",
            "SAYSO_TOKEN": "any",
            "SAYSO_PATIENCE": "0",
        }
        yield env


@pytest.fixture
def bare_env(tmp_path):
    """None of this machine's settings or credentials."""
    (tmp_path / "home").mkdir(exist_ok=True)
    return {"HOME": str(tmp_path / "home"), "PATH": os.environ["PATH"]}
