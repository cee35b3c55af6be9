"""Confines a command. It sees only what is listed here, and its only network is the gateway."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from sayso import config
from sayso.errors import SaysoError
from workers import bubblewrap, launcher, processes, scratch, toolchains
from workers.gateway.server import PORT, URL, Gateway
from workers.git import IDENTITY
from workers.processes import KEPT_OUTPUT, Finished, Usage
from workers.quarantine import OBJECTS, WORKSPACE
from workers.supervision import Supervisor
from workers.toolchains import Toolchain

_INSIDE = Path("/sayso")
_HOME = "/home/agent"
_CHORE_SECONDS = 600
_GRACE_SECONDS = 1.5
_TEMPORARY = ("/tmp", "/var/tmp", "/dev/shm", _HOME)
_THREADS_A_PROCESS = 16
_CERTIFICATES = Path("/etc/ssl/certs/ca-certificates.crt")
_TRUST = ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "PIP_CERT")
_NETWORK = {
    **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), URL),
    **dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1,localhost"),
    **dict.fromkeys(_TRUST if _CERTIFICATES.exists() else (), str(_CERTIFICATES)),
    "NODE_USE_ENV_PROXY": "1",
    # Left to themselves, package managers reach for hosts that the project does not need.
    **dict.fromkeys(("npm_config_audit", "npm_config_fund", "npm_config_update_notifier"), "false"),
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "UV_PYTHON_DOWNLOADS": "never",
    "UV_LINK_MODE": "copy",
}


@dataclass
class Command:
    """Names in `write` and `read` are relative to the job's directory, and none may lie inside
    another: nothing is mounted beneath what an agent wrote. The workspace is always readable."""

    argv: Sequence[str]
    write: Sequence[str] = ()
    read: Sequence[str] = ()
    show: Sequence[Path] = ()
    """Host paths, read-only at their own places."""
    env: Mapping[str, str] = field(default_factory=dict)
    stdin: Path | None = None
    merge: bool = True
    keep: int = KEPT_OUTPUT


class Sandbox:
    """Shows chosen parts of `root`, a job's directory, under /sayso."""

    confined = True

    def __init__(
        self, root: Path, toolchain: Toolchain, supervisor: Supervisor, *, private: Sequence[Path]
    ) -> None:
        self.root, self.toolchain, self.supervisor = root, toolchain, supervisor
        self._private = [*private, config.path().parent, Path.home()]
        (root / "hosts").write_text("127.0.0.1 localhost sandbox\n::1 localhost\n")

    def path(self, name: str) -> str:
        """What a command calls `root/name`."""
        return str(_INSIDE / name)

    def link(self, name: str, target: Path) -> str:
        """Makes one host file or folder available to `read` under that name."""
        (self.root / name).parent.mkdir(exist_ok=True)
        (self.root / name).unlink(missing_ok=True)
        (self.root / name).symlink_to(target)
        return name

    def fresh(self, name: str) -> Path:
        scratch.remove(self.root / name)
        (self.root / name).mkdir()
        return self.root / name

    def chore(self, command: Command) -> Finished:
        """Sayso's own work on files that an agent has touched. It has no network, and is done even
        when the run's time is up."""

        def watch(usage: Usage) -> str | None:
            self.supervisor.interrupt()
            return "time" if usage.seconds > _CHORE_SECONDS else None

        return self._run(command, None, watch, None)

    def work(
        self,
        command: Command,
        gateway: Gateway,
        *,
        seconds: float = float("inf"),
        reader: Callable[[bytes], None] | None = None,
    ) -> Finished:
        """An agent's or the project's code, held to the limits. `reader` takes standard output in
        place of the live view."""
        meter, relay = self.supervisor.meter, gateway.relay
        cut_at = 0.0

        def watch(usage: Usage) -> str | None:
            nonlocal cut_at
            self.supervisor.interrupt()
            used, limits = meter.used, meter.limits
            if used.time >= limits.time or usage.seconds >= seconds:
                return "time"
            over = relay and (relay.cut or ("tokens" if used.tokens > limits.tokens else None))
            # It gets no more from the model, and has a moment to end by itself and report its cost.
            cut_at = cut_at or (usage.seconds if over else 0)
            if over and usage.seconds > cut_at + _GRACE_SECONDS:
                return over
            return meter.peak(memory=usage.memory, processes=usage.processes, output=usage.output)

        return self._run(command, gateway, watch, reader or self.supervisor.live.add)

    def _run(
        self,
        command: Command,
        gateway: Gateway | None,
        watch: Callable[[Usage], str | None],
        reader: Callable[[bytes], None] | None,
    ) -> Finished:
        folders = [
            *(p / "bin" for p in self.toolchain.prefixes),
            self.path("tools"),
            "/usr/local/bin",
        ]
        # This is bubblewrap's whole environment too, which a command can read from /proc/1.
        env = {
            "PATH": ":".join(map(str, [*folders, "/usr/bin", "/bin", "/usr/sbin", "/sbin"])),
            "HOME": _HOME,
            "LANG": "C.UTF-8",
            "CI": "true",
            "PYTHONDONTWRITEBYTECODE": "1",
            **IDENTITY,
            **_NETWORK,
            **command.env,
        }
        serving = gateway.serving() if gateway and self.confined else nullcontext()
        with tempfile.TemporaryFile(dir=self.root) as report, serving as channel:
            finished = processes.run(
                self._wrap(command, report.fileno(), channel),
                cwd=self.root / WORKSPACE,
                env=env,
                stdin=command.stdin,
                watch=watch,
                reader=reader,
                in_memory=_TEMPORARY if self.confined else (),
                merge=command.merge,
                keep=command.keep,
                pass_fds=[report.fileno(), *filter(None, [channel])],
            )
            report.seek(0)
            # Bubblewrap reports an exit code only for a command that it managed to start.
            if self.confined and not finished.cut and b"exit-code" not in report.read():
                raise SaysoError(f"The sandbox could not start: {finished.output.strip()[-500:]}")
        return finished

    def _wrap(self, command: Command, report: int, channel: int | None) -> list[str]:
        limits = self.supervisor.meter.limits
        arguments = [*bubblewrap.system(), "--new-session", "--hostname", "sandbox"]
        arguments += ["--json-status-fd", str(report)]
        size = ["--size", str(limits.memory)] * bubblewrap.supports("--size")
        for folder in _TEMPORARY:
            arguments += [*size, "--tmpfs", folder]
        python = toolchains.OUR_PYTHON
        shown = {*self.toolchain.prefixes, python.parents[1], *command.show} - {toolchains.SYSTEM}
        for path in shown:
            toolchains.require_apart(path)
        arguments += bubblewrap.showing(shown, hide=self._private)
        arguments += ["--ro-bind", str(self.root / "hosts"), "/etc/hosts"]
        arguments += ["--ro-bind", launcher.__file__, self.path("launcher.py")]
        for name, program in self.toolchain.programs:
            arguments += ["--ro-bind", str(program), self.path(f"tools/{name}")]
        mounts = dict.fromkeys([WORKSPACE, *OBJECTS, *command.read], "--ro-bind")
        for name, mode in (mounts | dict.fromkeys(command.write, "--bind")).items():
            arguments += [mode, str(self.root / name), self.path(name)]
        arguments += [
            "--remount-ro",
            "/",
            "--remount-ro",
            "/dev",
            "--chdir",
            self.path(WORKSPACE),
            "--",
        ]
        if channel is not None:
            arguments += [
                str(python),
                "-I",
                "-S",
                self.path("launcher.py"),
                str(channel),
                str(PORT),
            ]
            arguments.append(str(max(limits.processes, 256) * _THREADS_A_PROCESS))
        return [*arguments, *command.argv]
