"""Finds where a project's tools really live, so that the sandbox can show them read-only."""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from ledger import home
from sayso.errors import SaysoError

SYSTEM = Path("/usr")
OUR_PYTHON = Path(sys._base_executable).resolve()  # type: ignore[attr-defined]
"""The interpreter under Sayso's own environment, which runs the launcher."""
_BASE_PREFIX = ("-I", "-c", "import sys; print(sys.base_prefix)")
# Each of these is one file, which often sits in a folder of the operator's own.
_LONE_PROGRAMS = ("uv", "bun", "pnpm")


@dataclass(frozen=True)
class Toolchain:
    prefixes: tuple[Path, ...]
    """Those outside /usr, which the sandbox has anyway. Their `bin` folders lead the PATH."""
    programs: tuple[tuple[str, Path], ...] = ()


def find(repo: Path | None) -> Toolchain:
    """What the repository's own checkout uses or asks for, or else what is on the worker's PATH."""
    wishes = [_first_line(repo, name) for name in (".python-version", ".nvmrc", ".node-version")]
    minute = int(time.time() / 60)
    found = _probe((os.environ.get("PATH", ""), minute), _environments_python(repo), *wishes)
    for prefix in found.prefixes:
        require_apart(prefix)
    return found


def require_apart(path: Path) -> None:
    if Path.home().is_relative_to(path) or home.path().is_relative_to(path):
        raise SaysoError(
            f"{path} cannot be shown to agents, since it holds files that they must not see. "
            "Put what they need in a folder of its own."
        )


def installation(program: Path) -> Path:
    """An npm package needs the packages beside it. Anything else is taken to be one file."""
    return next((p for p in reversed(program.parents) if p.name == "node_modules"), program)


def _first_line(repo: Path | None, name: str) -> str:
    with suppress(OSError, ValueError):
        if repo and (found := re.match(r"\s*([\w.*/-]{1,40})", (repo / name).read_text())):
            return found[1]
    return ""


def _environments_python(repo: Path | None) -> str:
    """The interpreter that the checkout's virtual environment was made from. The environment
    itself is never shown: it may have the checkout, and not the attempt, installed in it."""
    for name in (".venv", "venv") if repo else ():
        if repo and (python := repo / name / "bin/python").is_symlink() and python.exists():
            return str(python.resolve())
    return ""


@lru_cache(maxsize=64)
def _probe(
    until: object, python: str, python_wish: str, nvm_wish: str, node_wish: str
) -> Toolchain:
    """Asking a tool itself sees through shims and virtual environments. The answer is kept `until`
    that changes."""
    if not python and re.fullmatch(r"\d[\d.]*", python_wish):
        by_pyenv = _ask("pyenv", "which", "python3", PYENV_VERSION=python_wish)
        python = str(
            by_pyenv or _ask("uv", "python", "find", "--system", "--offline", python_wish) or ""
        )
    node = _from_nvm(nvm_wish or node_wish) or _ask("node", "-p", "process.execPath")
    git = _ask("git", "--exec-path")
    found = [
        _ask(python or "python3", *_BASE_PREFIX),
        node and node.parents[1],
        git and git.parents[1],
    ]
    prefixes = dict.fromkeys(prefix for prefix in found if prefix and prefix != SYSTEM)
    lone = {name: Path(at).resolve() for name in _LONE_PROGRAMS if (at := shutil.which(name))}
    # One that npm installed is a script, which Node's prefix has already, with what it needs.
    programs = tuple((name, at) for name, at in lone.items() if "node_modules" not in at.parts)
    return Toolchain(tuple(prefixes), programs)


def _from_nvm(wish: str) -> Path | None:
    """nvm is a shell function, so its folders are read instead."""
    versions = Path(os.environ.get("NVM_DIR") or Path.home() / ".nvm", "versions/node")
    if not re.fullmatch(r"v?\d[\d.]*", wish):
        return None
    wanted = f"v{wish.removeprefix('v')}."
    fitting = [
        node for node in versions.glob("v*/bin/node") if f"{node.parts[-3]}.".startswith(wanted)
    ]
    return max(
        fitting, key=lambda node: list(map(int, re.findall(r"\d+", node.parts[-3]))), default=None
    )


def _ask(*command: str, **env: str) -> Path | None:
    with suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(
            command, cwd="/", env=os.environ | env, capture_output=True, timeout=60, check=True
        )
        return Path(os.fsdecode(done.stdout.strip())).resolve()
    return None
