"""Confines a command with bubblewrap. It sees only what is listed here, and has no network."""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path

from ledger import home
from sayso import config
from sayso.errors import SaysoError
from sayso.text import readable
from workers import processes, toolchains
from workers.git import IDENTITY
from workers.processes import KEPT_OUTPUT, Finished
from workers.quarantine import OBJECTS, WORKSPACE

_INSIDE = Path("/sayso")
_HOME = "/home/agent"
_LINKS = ("/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32")
_ETC = ("alternatives", "ld.so.cache", "ssl/certs", "passwd", "group", "nsswitch.conf", "localtime")


class Sandbox:
    """Shows chosen parts of `root`, a job's directory, under /sayso. `private` paths are hidden
    even where they lie inside something that is shown."""

    confined = True

    def __init__(
        self, root: Path, *, private: Sequence[Path], deadline: float, interrupt: Callable[[], None]
    ) -> None:
        self.root = root
        self._private = [*private, home.path(), config.path().parent, Path.home()]
        self._deadline = deadline
        self._interrupt = interrupt

    def path(self, name: str) -> str:
        """What a command calls `root/name`."""
        return str(_INSIDE / name)

    def run(
        self,
        command: Sequence[str],
        *,
        write: Sequence[str] = (),
        read: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        merge: bool = True,
        keep: int = KEPT_OUTPUT,
    ) -> Finished:
        """Runs in the workspace, which is read-only unless `write` names it. Names are relative to
        `root`, and none may lie inside another: nothing is mounted beneath what an agent wrote."""
        folders = [*(prefix / "bin" for prefix in toolchains.prefixes()), "/usr/local/bin"]
        # This is bubblewrap's whole environment too, which a command can read from /proc/1.
        environment = {
            "PATH": ":".join(map(str, [*folders, "/usr/bin", "/bin", "/usr/sbin", "/sbin"])),
            "HOME": _HOME,
            "LANG": "C.UTF-8",
            "CI": "true",
            "PYTHONDONTWRITEBYTECODE": "1",
            **IDENTITY,
            **(env or {}),
        }
        mounts = dict.fromkeys([WORKSPACE, *OBJECTS, *read], "--ro-bind")
        mounts |= dict.fromkeys(write, "--bind")
        with tempfile.TemporaryFile(dir=self.root) as report:
            finished = processes.run(
                self._wrap(command, mounts, report.fileno()),
                cwd=self.root / WORKSPACE,
                env=environment,
                timeout=self._deadline - time.monotonic(),
                interrupt=self._interrupt,
                merge=merge,
                keep=keep,
                pass_fds=[report.fileno()],
            )
            report.seek(0)
            # Bubblewrap reports an exit code only for a command that it managed to start.
            if self.confined and finished.status is not None and b"exit-code" not in report.read():
                raise SaysoError(
                    f"{Path(command[0]).name} could not start in the sandbox: "
                    f"{finished.output.strip()[-500:]}. A script's first line must name a program "
                    "that is there, such as `#!/usr/bin/env python3`."
                )
        return finished

    def _wrap(self, command: Sequence[str], mounts: Mapping[str, str], report: int) -> list[str]:
        arguments = [*_bubblewrap(), "--json-status-fd", str(report)]
        shown = [toolchains.SYSTEM, *toolchains.prefixes()]
        hidden = [p for p in self._private if p.is_dir() and any(map(p.is_relative_to, shown))]
        # Outermost first, so that a tool inside a hidden folder is still shown, and the reverse.
        for path in sorted({*shown[1:], *hidden}):
            arguments += (
                ["--tmpfs", str(path)] if path in hidden else ["--ro-bind", *[str(path)] * 2]
            )
        (self.root / "hosts").write_text("127.0.0.1 localhost sandbox\n::1 localhost\n")
        arguments += ["--ro-bind", str(self.root / "hosts"), "/etc/hosts"]
        for name, mode in mounts.items():
            arguments += [mode, str(self.root / name), self.path(name)]
        return [*arguments, "--remount-ro", "/", "--chdir", self.path(WORKSPACE), "--", *command]


def trouble() -> str | None:
    """Why no sandbox can start here, and the fix; or None if one really does."""
    try:
        _bubblewrap()
    except SaysoError as error:
        return str(error)
    return None


@cache
def _bubblewrap() -> list[str]:
    program = shutil.which("bwrap")
    if program is None:
        raise SaysoError(
            "Agents run only in a sandbox, and bubblewrap is not installed. "
            "On Debian or Ubuntu: sudo apt-get install bubblewrap. Workers need Linux."
        )
    arguments = [program, "--unshare-all", "--unshare-user", "--cap-drop", "ALL"]
    arguments += ["--die-with-parent", "--new-session", "--hostname", "sandbox"]
    if b"--disable-userns" in subprocess.run([program, "--help"], capture_output=True).stdout:
        arguments.append("--disable-userns")
    arguments += ["--ro-bind", "/usr", "/usr"]
    for link in map(Path, _LINKS):
        shape = ["--symlink", link.readlink()] if link.is_symlink() else ["--ro-bind-try", link]
        arguments += map(str, [*shape, link])
    for name in _ETC:
        arguments += ["--ro-bind-try", f"/etc/{name}", f"/etc/{name}"]
    # Even without capabilities, root's uid can write the kernel's settings through /proc/sys.
    arguments += ["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"]
    arguments += ["--tmpfs", "/tmp", "--tmpfs", "/var/tmp", "--tmpfs", _HOME]
    probe = subprocess.run([*arguments, "true"], capture_output=True, env={"PATH": "/usr/bin:/bin"})
    if probe.returncode:
        cause = readable(probe.stderr).strip()
        raise SaysoError(
            f"Agents run only in a sandbox, and none can start here ({cause}). "
            "Let bubblewrap use user namespaces: on Ubuntu 24.04 give it an AppArmor profile with "
            "`userns,`; in a container, see the sandbox section of docs/security.md."
        )
    return arguments
