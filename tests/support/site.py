"""One installation of Sayso: a home, a database, and the processes that an operator starts."""

import os
import re
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import httpx
import psycopg

from tests.support import services

PASSWORD = "correct horse battery"


class Site:
    program = Path(sys.executable).with_name("sayso")

    def __init__(self, root, postgres=None, database=None):
        self.root, self.home = root, root / "home"
        self.postgres, self.database = postgres, database
        self.env = os.environ | {
            "SAYSO_HOME": str(self.home),
            "XDG_CONFIG_HOME": str(root / "config"),
            "DATABASE_URL": self.database_url("sayso_web"),
        }

    def database_url(self, role):
        return self.postgres.url(role, self.database) if self.postgres else ""

    def sayso(self, *arguments, ok=True, stdin="", **env):
        done = subprocess.run(
            [self.program, *map(str, arguments)],
            env=self.env | env,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert (done.returncode == 0) == ok, done.stderr
        assert "Traceback" not in done.stderr
        return done

    def attach(self):
        """Point this process at the self."""
        from django.conf import settings
        from django.db import connection

        connection.close()
        settings.SAYSO_HOME = self.home
        if self.postgres:
            connection.settings_dict.update(NAME=self.database, PORT=self.postgres.port)
        else:
            connection.settings_dict.update(NAME=self.home / "sayso.db")

    def migrate(self):
        self.sayso("migrate", DATABASE_URL=self.database_url("sayso_owner"))

    def sql(self, *statements, role="sayso_owner"):
        """In one transaction, behind Sayso's back. Returns the last statement's rows."""
        if self.postgres:
            connection = psycopg.connect(self.database_url(role))
        else:
            connection = sqlite3.connect(self.home / "sayso.db", timeout=30)
        with closing(connection), connection:
            for statement in statements:
                cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def tamper(self, table, *statements):
        """As the database's owner can: take the guards off, and put them back afterwards."""
        if self.postgres:
            query = f"SELECT tgname FROM pg_trigger WHERE tgname LIKE '{table}%'"
            names = [name for (name,) in self.sql(query)]
            off = [f"ALTER TABLE {table} DISABLE TRIGGER {name}" for name in names]
            on = [f"ALTER TABLE {table} ENABLE ALWAYS TRIGGER {name}" for name in names]
            on.insert(0, "SET CONSTRAINTS ALL IMMEDIATE")
        else:
            where = f"type = 'trigger' AND tbl_name = '{table}'"
            triggers = self.sql(f"SELECT name, sql FROM sqlite_master WHERE {where}")
            off, on = [f"DROP TRIGGER {name}" for name, _ in triggers], [sql for _, sql in triggers]
        self.sql(*off, *statements, *on)

    @contextmanager
    def process(self, *arguments, **env):
        """A long-running command. Its output is in `.log`."""
        log = self.root / f"{arguments[0]}-{len(list(self.root.glob('*.log')))}.log"
        with log.open("w") as file:
            command = [self.program, *map(str, arguments)]
            child = subprocess.Popen(
                command, cwd=self.root, env=self.env | env, stdout=file, stderr=file
            )
        child.log = log
        try:
            yield child
        finally:
            child.terminate()
            child.wait(30)
            print(log.read_text(), end="", file=sys.stderr)

    def worker(self, **env):
        """On PostgreSQL it has its own role, and a home with no key in it."""
        if self.postgres:
            env |= {
                "DATABASE_URL": self.database_url("sayso_worker"),
                "SAYSO_HOME": str(self.root / "worker-home"),
                "SAYSO_VERIFIER_KEY": (self.home / "ledger.pub").read_text(),
            }
        return self.process("worker", **env)

    @contextmanager
    def serve(self, *, worker=True, port=None):
        """The embedded set-up on SQLite. On PostgreSQL, Redis and a worker that runs by itself."""
        port = port or services.free_port()
        with ExitStack() as stack:
            if self.postgres and not self.env.get("REDIS_URL"):
                self.env["REDIS_URL"] = stack.enter_context(services.redis())
                stack.callback(self.env.pop, "REDIS_URL")
            alone = ["--no-worker"] if self.postgres or not worker else []
            web = stack.enter_context(self.process("serve", "--port", port, *alone))
            wait_for_line(web, "Sayso is at")
            if self.postgres and worker:
                stack.enter_context(self.worker())
            web.url = f"http://127.0.0.1:{port}"
            yield web


def wait_for_line(process, pattern):
    def printed():
        assert process.poll() is None, process.log.read_text()
        return re.search(pattern, process.log.read_text())

    return services.eventually(printed)


class Person:
    """A browser without JavaScript."""

    def __init__(self, url, name=None):
        self.http = httpx.Client(base_url=url, trust_env=False, timeout=60)
        if name:
            self.http.get("/accounts/login/")
            assert self.post("/accounts/login/", login=name, password=PASSWORD).status_code == 302

    def post(self, path, **fields):
        token = self.http.cookies["csrftoken"]
        return self.http.post(path, data={"csrfmiddlewaretoken": token, **fields})

    def decide(self, gate, decision="approve", **fields):
        path = f"/gates/{gate['id']}/decide/"
        response = self.post(path, decision=decision, digest=gate["digest"], **fields)
        assert response.status_code == 302, response.text


def agent(url, token):
    headers = {"Authorization": f"Bearer {token}"}
    limits = httpx.Limits(max_connections=None)
    return httpx.Client(
        base_url=f"{url}/api/v1", headers=headers, trust_env=False, timeout=120, limits=limits
    )
