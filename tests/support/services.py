"""Real PostgreSQL and Redis servers, on free loopback ports."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg

ROLES = ("sayso_owner", "sayso_web", "sayso_worker")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(probe, seconds=60):
    """The probe's first true value. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return value


def listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


class Postgres:
    def __init__(self, port):
        self.port = port

    def url(self, role, database):
        return f"postgresql://{role}@127.0.0.1:{self.port}/{database}"

    def run(self, sql):
        with psycopg.connect(self.url("postgres", "postgres"), autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else True

    def ready(self):
        with suppress(psycopg.OperationalError):
            return self.run("SELECT 1")
        return False


def postgres_program(name):
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    return Path(found[-1]).with_name(name)


def initdb(data, *more, **user):
    options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", *more]
    command = [postgres_program("initdb"), "--no-sync", *options, data]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **user)


@contextmanager
def postgres(*, durable=False):
    # PostgreSQL will not start as root.
    user = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(prefix="sayso-postgres-") as data:
        if user:
            shutil.chown(data, "nobody")
        initdb(data, **user)
        server = Postgres(free_port())
        command = [postgres_program("postgres"), "-D", data, "-h", "127.0.0.1", "-k", data]
        command += ["-p", str(server.port), *([] if durable else ["-F"])]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, **user) as process:
            try:
                eventually(server.ready)
                for role in ROLES:
                    server.run(f"CREATE ROLE {role} LOGIN")
                yield server
            finally:
                process.send_signal(signal.SIGQUIT)


@contextmanager
def redis():
    port = free_port()
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: listening(port))
            yield f"redis://127.0.0.1:{port}/0"
        finally:
            process.kill()
