"""Proposes a project's set-up, checks and hosts, from its own files and its package managers."""

import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx

from workers import toolchains
from workers.git import without_credentials
from workers.quarantine import Quarantine

# The lockfile, the command that installs exactly that, and the program that runs scripts.
_NODE = (
    ("package-lock.json", "npm ci", "npm"),
    ("npm-shrinkwrap.json", "npm ci", "npm"),
    ("pnpm-lock.yaml", "pnpm install --frozen-lockfile", "pnpm"),
    ("yarn.lock", "yarn install --frozen-lockfile", "yarn"),
    ("bun.lock", "bun install --frozen-lockfile", "bun"),
    ("package.json", "npm install --no-package-lock", "npm"),
)
_TEST_EXTRAS = ("test", "tests", "testing", "dev")
_DOWNLOAD = re.compile(r'\b(?:resolved|tarball|url|registry)"?\s*[:= ]\s*"?(https?://[^\s"]+)')


@dataclass
class Proposal:
    setup: list[str] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)
    urls: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)

    @property
    def hosts(self) -> list[str]:
        parts = (urlsplit(url).netloc.rpartition("@")[2].lower() for url in self.urls)
        return [host for host in dict.fromkeys(parts) if host]


class Proposer:
    def __init__(self, repository: Quarantine, commit: str, checkout: Path | None) -> None:
        self._repository, self._commit, self._checkout = repository, commit, checkout
        self._tree = repository.tree(commit)
        self._proposal = Proposal()

    def propose(self) -> Proposal:
        if "package.json" in self._tree:
            self._node()
        if self._tree.keys() & {"pyproject.toml", "setup.py", "requirements.txt"}:
            self._python()
        return self._proposal

    def _read(self, path: str) -> str:
        return (self._repository.file(self._commit, path) or b"").decode("utf-8-sig", "replace")

    def _node(self) -> None:
        proposal = self._proposal
        lockfile, install, manager = next(row for row in _NODE if row[0] in self._tree)
        proposal.setup.append(install)
        with suppress(ValueError, AttributeError, TypeError):
            scripts = json.loads(self._read("package.json")).get("scripts", {})
            wanted = (name for name in ("build", "test") if name in scripts)
            proposal.checks += [
                f"{manager} run {n}" for n in wanted if "no test specified" not in scripts[n]
            ]
        if registry := self._ask("npm", "config", "get", "registry"):
            proposal.env["npm_config_registry"] = without_credentials(registry)
            proposal.urls.append(registry)
        if lockfile != "package.json":
            proposal.urls += [
                u
                for u in _DOWNLOAD.findall(self._read(lockfile))
                if u.partition("#")[0].endswith(".tgz")
            ]

    def _python(self) -> None:
        proposal, project = self._proposal, self._read("pyproject.toml")
        tests = [path for path in self._tree if re.search(r"(^|/)test_[^/]*\.py$|_test\.py$", path)]
        if "uv.lock" in self._tree:
            proposal.setup.append("uv sync --locked --all-extras")
            proposal.urls += _DOWNLOAD.findall(self._read("uv.lock"))
        else:
            install = ".venv/bin/python -m pip install --quiet " + " ".join(
                self._requirements(project, bool(tests))
            )
            proposal.setup += ["python3 -m venv .venv", install]
        if tests:
            pytest = "uv.lock" not in self._tree or 'name = "pytest"' in self._read("uv.lock")
            proposal.checks.append(f".venv/bin/python -m {'pytest -q' if pytest else 'unittest'}")
        self._index()

    def _requirements(self, project: str, tests: bool) -> list[str]:
        """The project is installed editable, or its checks would test a stale copy."""
        lists = (p for p in self._tree if re.fullmatch(r"requirements([-_](dev|tests?))?\.txt", p))
        wanted = [f"-r {path}" for path in lists]
        settings: dict[str, Any] = {}
        with suppress(tomllib.TOMLDecodeError):
            settings = tomllib.loads(project)
        if settings.keys() & {"project", "build-system"} or "setup.py" in self._tree:
            extras = settings.get("project", {}).get("optional-dependencies", {})
            extra = next((name for name in _TEST_EXTRAS if name in extras), None)
            wanted.append(f"-e '.[{extra}]'" if extra else "-e .")
        groups = settings.get("dependency-groups", {})
        group: list[object] = next((groups[name] for name in _TEST_EXTRAS if name in groups), [])
        wanted += [shlex.quote(item) for item in group if isinstance(item, str)]
        return wanted + ["pytest"] * (tests or not wanted)

    def _index(self) -> None:
        """Pip's help states the index in force. The index itself says where its files are."""
        said = " ".join(
            self._ask(str(toolchains.OUR_PYTHON), "-m", "pip", "install", "--help").split()
        )
        said = said or " ".join(self._ask(sys.executable, "-m", "pip", "install", "--help").split())
        found = re.search(r"--index-url <url> .*?\(default (https?://.*?)\)", said)
        if not (index := os.environ.get("PIP_INDEX_URL") or (found and found[1].replace(" ", ""))):
            return
        self._proposal.env |= dict.fromkeys(
            ("PIP_INDEX_URL", "UV_DEFAULT_INDEX"), without_credentials(index)
        )
        self._proposal.urls.append(index)
        with suppress(httpx.HTTPError):
            page = httpx.get(f"{index.rstrip('/')}/pip/", follow_redirects=True).text
            self._proposal.urls += re.findall(r'href="(https?://[^"]+)"', page)[-1:]

    def _ask(self, *command: str) -> str:
        with suppress(OSError, subprocess.SubprocessError):
            where = self._checkout if command[0] == "npm" else None
            return subprocess.check_output(
                command, cwd=where or "/", stderr=subprocess.DEVNULL, text=True, timeout=60
            ).strip()
        return ""
