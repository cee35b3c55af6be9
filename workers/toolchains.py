"""Finds where this machine's tools really live, so that the sandbox can show them read-only."""

import shutil
import subprocess
from functools import cache
from pathlib import Path

from ledger import home
from sayso.errors import SaysoError

SYSTEM = Path("/usr")
# Each command prints a path; the prefix is that many levels above it. Asking the tool itself sees
# through shims and virtual environments, which are the operator's and are never shown.
_PROBES = (
    (("python3", "-I", "-c", "import sys; print(sys.base_prefix)"), 0),
    (("node", "-p", "process.execPath"), 2),
    (("git", "--exec-path"), 2),
)


def prefixes() -> list[Path]:
    """Those outside /usr, which the sandbox has anyway."""
    found = [prefix for prefix in _probe() if prefix != SYSTEM]
    for prefix in found:
        if any(private.is_relative_to(prefix) for private in (Path.home(), home.path())):
            raise SaysoError(
                f"A tool is installed straight into {prefix}, which holds files that agents must "
                "not see. Install it in a folder of its own, or take it off the worker's PATH."
            )
    return found


@cache
def _probe() -> list[Path]:
    found: dict[Path, None] = {}
    for command, levels in _PROBES:
        if shutil.which(command[0]):
            done = subprocess.run(command, capture_output=True, text=True, timeout=60)
            if done.returncode == 0:
                path = Path(done.stdout.strip()).resolve()
                found[[path, *path.parents][levels]] = None
    return list(found)
