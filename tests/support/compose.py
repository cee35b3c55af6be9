"""Runs docker-compose.yml without an engine: each service is a plain process, with the command and
the environment that Compose resolves. Only paths and addresses are changed, to ones that exist."""

import itertools
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import psycopg
import yaml
from platformdirs import user_cache_path

from tests.support import services

CHECKOUT = Path(__file__).parents[2]
_PATH = re.compile(r"(?<![\w:/])(?=/\w)")


def resolve(folder, **variables):
    """The services, as Compose itself reads them with this .env file."""
    (folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
    program = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    options = ["--env-file", folder / ".env", "-f", CHECKOUT / "docker-compose.yml"]
    done = subprocess.run(
        [*program, *options, "--profile", "tools", "config"],
        env={"PATH": os.environ["PATH"], "HOME": str(Path.home())},
        stdout=subprocess.PIPE,
        check=True,
    )
    return yaml.safe_load(done.stdout)["services"]


def mounts(service):
    """Each target's volume, if it has a name, and whether it can be written."""
    found = {}
    for mount in service.get("volumes", []):
        # The first Compose writes the short form, and later ones the long.
        if isinstance(mount, dict):
            found[mount["target"]] = mount.get("source"), not mount.get("read_only")
        else:
            source, target, mode = mount.split(":") if ":" in mount else (None, mount, "rw")
            found[target] = source, "ro" not in mode.split(",")
    return found


class Container:
    def __init__(self, stack, name):
        self.service = service = stack.services[name]
        self.root = stack.root / f"{name}-{next(stack.numbers)}"
        self.port, self.log = services.free_port(), self.root / "log"
        self.url = f"http://127.0.0.1:{self.port}"
        self.root.mkdir()
        for target, (source, _) in mounts(service).items():
            volume = stack.root / "volumes" / (source or self.root.name)
            volume.mkdir(parents=True, exist_ok=True)
            (place := self.root / target[1:]).parent.mkdir(parents=True, exist_ok=True)
            place.symlink_to(volume)
        self._addresses = stack.addresses | {"0.0.0.0": "127.0.0.1", "8000": str(self.port)}
        image = dict(re.findall(r"^ENV (\w+)=(.*)", (CHECKOUT / "Dockerfile").read_text(), re.M))
        given = image | {"HOME": "/home/sayso"} | service.get("environment", {})
        self.env = {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            **{name: self.here(value) for name, value in given.items() if value is not None},
            # The image comes with these compiled.
            "KF_RULE_CACHE_DIR": str(user_cache_path("kingfisher") / "rule-cache"),
        }

    def here(self, text):
        """Paths move under its own root, where only its own volumes are."""
        addresses = rf"\b({'|'.join(map(re.escape, self._addresses))})\b"
        text = re.sub(addresses, lambda found: self._addresses[found[0]], text)
        return _PATH.sub(str(self.root), text)

    def command(self, *arguments):
        """As for `docker compose run`, arguments take the place of the service's command."""
        program = ["sayso"] if self.service["image"] == "sayso" else []
        own = [] if arguments else self.service.get("command") or []
        words = [*(self.service.get("entrypoint") or program), *own]
        return [*map(self.here, words), *map(str, arguments)]

    def healthy(self):
        kind, *words = self.service["healthcheck"]["test"]
        shell = ["sh", "-c"] if kind == "CMD-SHELL" else []
        command = [*shell, *(self.here(word.replace("$$", "$")) for word in words)]
        return subprocess.run(command, env=self.env, capture_output=True).returncode == 0

    def wait_until_healthy(self):
        def probe():
            assert self.process.poll() is None, self.log.read_text()
            return self.healthy()

        services.eventually(probe, 120)

    def stop(self):
        self.process.terminate()
        return self.process.wait(120)


class Stack(ExitStack):
    def __init__(self, root, **variables):
        super().__init__()
        self.root, self.services = root, resolve(root, **variables)
        self.numbers, self.addresses = itertools.count(), {}

    def run(self, name, *arguments, stdin=b""):
        container = Container(self, name)
        done = subprocess.run(
            container.command(*arguments), env=container.env, input=stdin, capture_output=True
        )
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    def start(self, name, *extra):
        container = Container(self, name)
        with container.log.open("w") as log:
            container.process = subprocess.Popen(
                [*container.command(), *extra],
                cwd=container.root,
                env=container.env,
                stdout=log,
                stderr=log,
            )
        self.callback(lambda: print(container.log.read_text(), file=sys.stderr))
        self.callback(container.process.wait)
        self.callback(container.process.kill)
        return container

    def start_redis(self):
        port = services.free_port()
        self.addresses |= {"redis:6379": f"127.0.0.1:{port}", "6379": str(port)}
        self.start("redis", "--bind", "127.0.0.1", "--port", str(port)).wait_until_healthy()

    def start_postgres(self):
        """Does what its image does on a first start: runs the SQL, then asks for passwords."""
        server = self.enter_context(services.postgres())
        self.addresses["postgres:5432"] = f"127.0.0.1:{server.port}"
        container = Container(self, "postgres")
        assert Path(container.env["POSTGRES_PASSWORD_FILE"]).read_text()
        server.run(f"DROP ROLE {', '.join(services.ROLES)}")
        for script in Path(container.here("/docker-entrypoint-initdb.d")).glob("*.sql"):
            for statement in script.read_text().splitlines():
                server.run(statement)
        rules = "host all postgres all trust\nhost all all all scram-sha-256\n"
        Path(server.run("SHOW hba_file")[0][0]).write_text(rules)
        server.run("SELECT pg_reload_conf()")

        def asks_for_a_password():
            try:
                psycopg.connect(server.url("sayso_web", "sayso")).close()
            except psycopg.OperationalError as error:
                return "password" in str(error)
            return False

        services.eventually(asks_for_a_password)


class Proxy(httpx.HTTPTransport):
    """Stands where an HTTPS proxy would, and sends each request to the next of `servers`."""

    def __init__(self, servers):
        super().__init__()
        self._servers, self._turns = servers, itertools.count()

    def handle_request(self, request):
        port = self._servers[next(self._turns) % len(self._servers)].port
        onward = httpx.Request(
            request.method,
            request.url.copy_with(scheme="http", host="127.0.0.1", port=port),
            headers={**request.headers, "X-Forwarded-Proto": "https"},
            content=request.read(),
            extensions=request.extensions,
        )
        return super().handle_request(onward)
