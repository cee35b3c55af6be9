"""Sayso's processes and its stores, on the small disk. Whatever dies is started again, as systemd
or Docker would do."""

import json
import os
import subprocess
import threading
import time
from contextlib import suppress

import django
import psutil

from tests.faults.world import COMMAND, WITNESS
from tests.support import services
from tests.support.site import PASSWORD, Site

LEASE = 3
PEOPLE = ("ben", "cy")
REDIS_PORT = 6379
_POSTGRES = {
    # Small segments, so that a full disk is met while writing the log too.
    "min_wal_size": "2MB",
    "max_wal_size": "16MB",
    "shared_buffers": "16MB",
    "dynamic_shared_memory_type": "sysv",
    "unix_socket_directories": "",
}


class Service:
    def __init__(self, name, command, env, logs, *, port=None):
        self.name, self.port, self.log = name, port, logs / f"{name}.log"
        self._command, self._env = list(map(str, command)), env | {"FAULTS_HOST": name}
        self.process, self.wanted, self.killed, self.exits = None, True, False, 0

    @property
    def alive(self):
        return self.process is not None and self.process.poll() is None

    def start(self):
        self.exits += self.process is not None and not self.killed
        with self.log.open("a") as log:
            how = self.process and self.process.returncode
            print(f"{time.strftime('%F %T')} starting, after {how}", file=log, flush=True)
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.process = psutil.Popen(self._command, env=self._env, **streams)
        self.killed = False


def kill(process, *, family):
    """With `family`, as when a container or a machine goes. Without, its children are orphaned."""
    doomed = [process]
    with suppress(psutil.NoSuchProcess):
        if family:
            process.suspend()
            doomed = [*process.children(recursive=True), process]
    for each in doomed:
        with suppress(psutil.NoSuchProcess):
            each.kill()
    services.eventually(lambda: _is_dead(process))


def _is_dead(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1
    except psutil.NoSuchProcess:
        return True


class Installation:
    """Embedded, it is `sayso serve` and one more worker, which can take over from a frozen one."""

    def __init__(self, setup, root, disk):
        self.disk, self.team, self._logs = disk, setup == "team", root
        self.postgres = services.Postgres(5432) if self.team else None
        self.site = Site(disk, self.postgres, "sayso")
        self.site.env |= {"SAYSO_LEASE_SECONDS": str(LEASE), "TMPDIR": str(disk)}
        self.services = {}

    def install(self, world):
        """Returns the agents' tokens."""
        site = self.site
        threading.Thread(target=self._supervise, daemon=True).start()
        if self.team:
            self._install_stores()
        site.migrate()
        os.environ.update(site.env, DJANGO_SETTINGS_MODULE="console.settings")
        django.setup()
        tokens = _populate(world)
        self.key = (site.home / "ledger.pub").read_text().strip()
        alone = ["--no-worker"] * self.team
        for name, port in [("web-1", 8001), ("web-2", 8002)][: 1 + self.team]:
            self._add(name, [site.program, "serve", "--port", port, *alone], port=port)
        for name in ("worker-1", "worker-2")[: 1 + self.team]:
            own = {
                "DATABASE_URL": site.database_url("sayso_worker"),
                "SAYSO_HOME": str(self.disk / name),
                "SAYSO_VERIFIER_KEY": self.key,
            }
            self._add(name, [site.program, "worker"], own if self.team else {})
        return tokens

    @property
    def webs(self):
        return [service for name, service in self.services.items() if name.startswith("web")]

    @property
    def worker_hosts(self):
        lone = [service for name, service in self.services.items() if name.startswith("worker")]
        return lone if self.team else [*lone, *self.webs]

    def worker_of(self, host):
        """Its worker's process, if that is past starting up, which its threads show."""
        with suppress(psutil.Error):
            inside = host in self.webs
            for process in host.process.children() if inside else [host.process]:
                if "worker" in process.cmdline() and process.num_threads() > 1 + inside:
                    return process
        return None

    def is_up(self):
        ports = [service.port for service in self.services.values() if service.port]
        return (
            all(service.alive for service in self.services.values())
            and all(map(services.listening, ports))
            and all(map(self.worker_of, self.worker_hosts))
            and (not self.team or self.postgres.ready())
        )

    def _install_stores(self):
        data = self.disk / "postgres"
        services.initdb(data, "--wal-segsize=1")
        options = [f"--{name}={value}" for name, value in _POSTGRES.items()]
        self._add("postgres", [services.postgres_program("postgres"), "-D", data, *options])
        redis = ["redis-server", "--bind", "127.0.0.1", "--save", "", "--dir", self.disk]
        self._add("redis", redis, port=REDIS_PORT)
        self.site.env["REDIS_URL"] = f"redis://127.0.0.1:{REDIS_PORT}/0"
        services.eventually(self.postgres.ready)
        for role in services.ROLES:
            self.postgres.run(f"CREATE ROLE {role} LOGIN")
        self.postgres.run("CREATE DATABASE sayso OWNER sayso_owner")

    def _add(self, name, command, env=None, **options):
        service = Service(name, command, self.site.env | (env or {}), self._logs, **options)
        self.services = self.services | {name: service}

    def _supervise(self):
        while True:
            for name, service in self.services.items():
                if service.wanted and not service.alive:
                    waits = self.team and name not in ("postgres", "redis")
                    if not waits or self.postgres.ready():
                        service.start()
            time.sleep(0.25)


def _populate(world):
    from django.db import connection

    from ledger import agents, people, policy_changes, signing
    from workers import projects

    signing.start_log()
    owner = people.add_user("ana", "admin", None, actor="operator")
    for name in PEOPLE:
        people.add_user(name, "approver", PASSWORD, actor="operator")
    ship = {"kind": "deploy", "target": "staging", "run": COMMAND, "hosts": [WITNESS]}
    policy = {
        "rules": [{"name": "two", "match": {"kind": "payment"}, "effect": "ask", "approvals": 2}],
        "effects": {"ship": ship | {"secrets": ["FAULTS_HOST"]}},
    }
    policy_changes.set_policy("policy.yaml", json.dumps(policy), actor="operator")
    project = projects.draft("shop", str(world.remote), str(world.runner))
    projects.configure(project, {"allow_host": [WITNESS]})
    projects.save(project, actor="operator")
    tokens = {name: agents.add_agent(name, owner, actor="operator") for name in ("bot", "other")}
    connection.close()
    return tokens
