"""Which paths an agent may read, write and delete without asking."""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from glob import escape, iglob
from itertools import islice
from os.path import dirname, exists, expanduser, isfile, islink, join, realpath, split

from sayso.hooks.concerns import Concern
from sayso.hooks.words import UNKNOWN, has_glob, shown, upwards

# What tools make, and can make again.
_DISPOSABLE = (
    r"node_modules|dist|build|target|out|coverage|htmlcov|__pycache__|\.?venv|\.coverage|\.DS_Store"
    r"|\.(\w+_)?cache|\.(tox|nox|next|nuxt|turbo|gradle|hypothesis)|.*\.(egg-info|py[co]|o|tmp)"
)
# Whatever decides if a hook runs, and what git does behind a harmless command.
_SETTINGS = (
    r"(?i)/(\.claude(\.json|/settings[^/]*\.json)?|\.codex(/hooks\.json|/[^/]*\.toml)?"
    r"|\.cursor(/hooks\.json)?|\.mcp\.json|\.git(/.*)?|\.gitconfig)$"
)
_DEVICES = r"/dev/(null|zero|tty|std(in|out|err)|fd/\d+)"
_MOST_MATCHES = 500


class Places:
    def __init__(self, session: Iterable[str], cwd: str) -> None:
        """The workspace is where the session began, and the work tree that it is in now."""
        trees = [path for path in upwards(realpath(cwd)) if exists(join(path, ".git"))][:1]
        self._workspace = [root for root in _resolved(*session, *trees) if root != "/"]
        self._home = realpath(expanduser("~"))
        self._temporary = _resolved("/tmp", "/var/tmp", os.environ.get("TMPDIR"))
        self._secrets = secrets()
        claude, codex = os.environ.get("CLAUDE_CONFIG_DIR"), os.environ.get("CODEX_HOME")
        self._settings = _resolved(
            claude and f"{claude}/settings.json",
            *(codex and f"{codex}/{name}" for name in ("hooks.json", "config.toml")),
            # Each may be a link to a file with any name.
            *("~/.claude/settings.json", "~/.cursor/hooks.json"),
            *("~/.codex/hooks.json", "~/.codex/config.toml"),
            dirname(dirname(__file__)),
            join(dirname(sys.executable), "sayso"),
        )

    def reading(self, word: str, here: Iterable[str], *, deep: bool = False) -> Iterator[Concern]:
        """With `deep`, everything beneath the path is read too."""
        for path in _paths(word.partition(UNKNOWN)[0], here):
            for secret in self._secrets:
                if path and (
                    _within(path, secret) or (deep and _within(secret, path) and exists(secret))
                ):
                    yield Concern("sayso", secret, "Touch Sayso's own files")

    def writing(self, word: str, here: Iterable[str]) -> Iterator[Concern]:
        if re.fullmatch(_DEVICES, word):
            return
        yield from self.reading(word, here)
        for path in _paths(word, here, links=True):
            if path is None:
                yield Concern("write", shown(word), "Write to a path that is not known", vague=True)
            elif self._is_setting(path):
                yield Concern("settings", path, f"Change the settings in {path}")
            elif not (self.is_open(path) or any(_within(path, s) for s in self._secrets)):
                yield Concern("write", path, f"Write to {path}, outside the workspace")

    def deleting(self, word: str, here: Iterable[str], *, deep: bool) -> Iterator[Concern]:
        """One named file is an edit. A tree or a pattern is not, unless tools can make it again."""
        # `rm link` removes the link, and `rm -r link/` what it points to.
        follows = word.endswith(("/", "/.", "..")) or word == "."
        for start in sorted(here):
            joined = join(start, word)
            if UNKNOWN in joined:
                what = f"Delete {shown(word)}, a path that is not known"
                yield Concern("delete", shown(word), what, vague=True)
                continue
            named = realpath(joined) if follows else _unfollowed(joined)
            matches = [p for p in _paths(word, [start]) if p] if has_glob(word) else []
            many = has_glob(word) or (deep and not (isfile(named) or islink(named)))
            if not all(self._may_delete(path, many) for path in (named, *matches)):
                yield Concern("delete", named, f"Delete {named}")
            for path in (named, *matches):
                if self._is_setting(path):
                    yield Concern("settings", path, f"Change the settings in {path}")
            yield from self.reading(word, [start])

    def is_open(self, path: str) -> bool:
        """In the workspace, or in temporary space that is not somebody's home."""
        scratch = any(_within(path, root) for root in self._temporary)
        return self._root(path) is not None or (scratch and not _within(path, self._home))

    def keeps(self, word: str, here: Iterable[str]) -> bool:
        """Whether a tree there is in the workspace, and would not be deleted without asking."""
        paths = _paths(word, here)
        return all(path and self._root(path) and not self._may_delete(path, True) for path in paths)

    def _root(self, path: str) -> str | None:
        roots = [root for root in self._workspace if _within(path, root)]
        return max(roots, key=len, default=None)

    def _may_delete(self, path: str, many: bool) -> bool:
        if not many:
            return self.is_open(path)
        root = self._root(path)
        inside = path.removeprefix(root).split("/") if root else []
        return any(re.fullmatch(_DISPOSABLE, part) for part in inside)

    def _is_setting(self, path: str) -> bool:
        return bool(re.search(_SETTINGS, path)) or any(_within(path, s) for s in self._settings)


def secrets() -> list[str]:
    """Sayso's home and the client's token, wherever the platform or the operator keeps them."""
    env = os.environ.get
    bases = (env("XDG_DATA_HOME") or "~/.local/share", env("XDG_CONFIG_HOME") or "~/.config")
    usual = _resolved(*(f"{base}/sayso" for base in (*bases, "~/Library/Application Support")))
    named = []
    for directory in usual:
        with (
            suppress(OSError, ValueError, KeyError),
            open(f"{directory}/client.json", "rb") as file,
        ):
            named.append(json.load(file)["home"])
    return [*_resolved(env("SAYSO_HOME")), *usual, *_resolved(*named)]


def settings_beneath(word: str, here: Iterable[str]) -> Iterator[str]:
    """The agents' settings files in that directory or in its hidden ones, by relative path."""
    for directory in filter(None, _paths(word, here)):
        for pattern in ("*", ".*", ".c*/*"):
            for name in sorted(iglob(pattern, root_dir=directory)):
                if re.search(_SETTINGS, path := join(directory, name)) and isfile(path):
                    yield name


def _resolved(*paths: str | None) -> list[str]:
    return [realpath(expanduser(path)) for path in paths if path]


def _within(path: str, root: str) -> bool:
    return f"{path}/".startswith(root.rstrip("/") + "/")


def _unfollowed(path: str) -> str:
    directory, name = split(path)
    return join(realpath(directory), name)


def _paths(word: str, here: Iterable[str], *, links: bool = False) -> Iterator[str | None]:
    """Every real path that the word could name, or None for one that is not known."""
    for start in sorted(here) if word else ():
        joined = join(start, word)
        if UNKNOWN in joined:
            yield None
            continue
        pattern = word if word.startswith("/") else f"{escape(start)}/{word}"
        matches = islice(iglob(pattern), _MOST_MATCHES) if has_glob(word) else ()
        for name in (joined, *matches):
            yield realpath(name)
            if links and islink(name):
                yield _unfollowed(name)
