"""Bubblewrap's arguments for an empty, read-only system, and whether it works on this machine."""

import shutil
import subprocess
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from ledger import home
from sayso.errors import SaysoError
from sayso.text import readable

_LINKS = ("/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32")
_ETC = ("alternatives", "ld.so.cache", "ssl/certs", "passwd", "group", "nsswitch.conf", "localtime")


def trouble() -> str | None:
    """Why no sandbox can start here, and the fix; or None if one really does."""
    try:
        system()
    except SaysoError as error:
        return str(error)
    return None


@cache
def supports(option: str) -> bool:
    return option.encode() in subprocess.run(["bwrap", "--help"], capture_output=True).stdout


@cache
def system() -> list[str]:
    program = shutil.which("bwrap")
    if program is None:
        raise SaysoError(
            "Agents run only in a sandbox, and bubblewrap is not installed. "
            "On Debian or Ubuntu: sudo apt-get install bubblewrap. Workers need Linux."
        )
    arguments = [
        program,
        "--unshare-all",
        "--unshare-user",
        "--cap-drop",
        "ALL",
        "--die-with-parent",
    ]
    arguments += ["--disable-userns"] * supports("--disable-userns")
    arguments += ["--ro-bind", "/usr", "/usr"]
    for link in map(Path, _LINKS):
        shape = ["--symlink", link.readlink()] if link.is_symlink() else ["--ro-bind-try", link]
        arguments += map(str, [*shape, link])
    for name in _ETC:
        arguments += ["--ro-bind-try", f"/etc/{name}", f"/etc/{name}"]
    # Even without capabilities, root's uid can write the kernel's settings through /proc/sys.
    arguments += ["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"]
    probe = subprocess.run([*arguments, "true"], capture_output=True, env={"PATH": "/usr/bin:/bin"})
    if probe.returncode:
        cause = readable(probe.stderr).strip()
        raise SaysoError(
            f"Agents run only in a sandbox, and none can start here ({cause}). "
            "Let bubblewrap use user namespaces: on Ubuntu 24.04 give it an AppArmor profile with "
            "`userns,`; in a container, see the sandbox section of docs/security.md."
        )
    return arguments


def showing(
    read: Iterable[Path], write: Iterable[Path] = (), hide: Iterable[Path] = ()
) -> list[str]:
    """Shows host paths at their own places. Sayso's home, and each of `hide`, is covered over
    wherever it lies inside one. Outermost come first, so that each can lie inside another."""
    modes = dict.fromkeys(read, "--ro-bind") | dict.fromkeys(write, "--bind")
    if inside := next((path for path in modes if path.resolve().is_relative_to(home.path())), None):
        raise SaysoError(f"{inside} is inside Sayso's home, which no agent may see.")
    for private in (home.path(), *hide):
        if private.is_dir() and any(map(private.is_relative_to, [Path("/usr"), *modes])):
            modes[private] = "--tmpfs"
    arguments: list[str] = []
    for path, mode in sorted(modes.items()):
        arguments += [mode, str(path)] if mode == "--tmpfs" else [mode, str(path), str(path)]
    return arguments
