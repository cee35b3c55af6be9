"""The cache of what a set-up command creates.

An entry is good for any tree that agrees on what set-up read, which access times reveal. So a
change to a lockfile, or to a file that set-up builds from, is never checked against a stale result.
Only set-up on a base commit is stored, and each checkout unpacks a copy of its own, so nothing that
an agent writes reaches another attempt or run.
"""

import json
import os
import posixpath
import re
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from ledger import home
from sayso.errors import SaysoError
from workers import changes
from workers.quarantine import SNAPSHOT, WORKSPACE, Tree
from workers.sandbox import Command, Sandbox

# A tool may look for one of these and find nothing, which leaves no access time.
_MANIFEST = re.compile(
    r"(.*/)?(.*[.-]lock(b|\.json|\.ya?ml|\.toml)?|npm-shrinkwrap\.json|package\.json|pyproject\.toml"
    r"|setup\.(py|cfg)|requirements.*\.txt|\.npmrc|\.yarnrc.*|pnpm-workspace\.yaml|uv\.toml)"
)
_KEPT_DAYS = 7
_PACK = "git ls-files -z --others --directory | tar --create --null -T - -f ../packed/tar"


class Cache:
    """`context` is all that set-up depends on besides the tree."""

    def __init__(self, box: Sandbox, context: object) -> None:
        self._box = box
        self._prefix = _digest(context)

    def restore(self, tree: Tree) -> bool:
        """Unpacks an entry that fits, if there is one. A file of the commit's is never replaced."""
        for listing in home.path("setups").glob(f"{self._prefix}-*.json"):
            with suppress(FileNotFoundError):
                if listing.stem == self._name(tree, json.loads(listing.read_bytes())):
                    for file in (listing, archive := listing.with_suffix(".tar")):
                        os.utime(file)
                    self._unpack(archive)
                    return True
        return False

    def _unpack(self, archive: Path) -> None:
        box, name = self._box, self._box.link("setup.tar", archive)
        unpack = ["tar", "--extract", "--skip-old-files", "--no-same-owner", "-f", box.path(name)]
        if (done := box.chore(Command(unpack, write=[WORKSPACE], read=[name]))).status != 0:
            raise changes.Unusable(f"Restoring set-up's files {done.ending}. {done.output[-500:]}")

    def forget_reads(self, tree: Tree) -> None:
        """Call just before set-up."""
        for name in _contents(tree):
            _forget_read(self._box.root / WORKSPACE / name)

    def reads(self, tree: Tree) -> list[str]:
        """Call just after. Where the disk keeps no access times, everything counts as read."""
        (probe := self._box.fresh("probe") / "file").write_text(".")
        _forget_read(probe)
        _forget_read(probe.parent)
        probe.read_text(), list(probe.parent.iterdir())
        timed = _was_read(probe) and _was_read(probe.parent)
        workspace = self._box.root / WORKSPACE
        return [name for name in _contents(tree) if not timed or _was_read(workspace / name)]

    def store(self, tree: Tree, reads: list[str]) -> None:
        """Packs all that git does not track. Tar is confined, since set-up may have left links."""
        box = self._box
        box.fresh("packed")
        pack = Command(
            ["bash", "-o", "pipefail", "-c", _PACK], ["packed"], [SNAPSHOT], env=changes.GIT
        )
        if (done := box.chore(pack)).status != 0:
            raise SaysoError(f"Saving set-up's files {done.ending}. {done.output[-500:]}")
        listing = home.path("setups", f"{self._name(tree, reads)}.json")
        listing.parent.mkdir(exist_ok=True)
        (box.root / "packed/tar").replace(listing.with_suffix(".tar"))
        home.write(listing, json.dumps(reads))

    def _name(self, tree: Tree, reads: Iterable[str]) -> str:
        contents = _contents(tree)
        inputs = sorted({*reads, *filter(_MANIFEST.fullmatch, tree)})
        return f"{self._prefix}-{_digest([(name, contents.get(name)) for name in inputs])}"


def _contents(tree: Tree) -> dict[str, object]:
    """What reading each path would give: a file's object, or the names in a folder."""
    folders: defaultdict[str, set[str]] = defaultdict(set)
    for path in tree:
        while path:
            path, name = posixpath.split(path)
            folders[path].add(name)
    return {**tree, **{folder: sorted(names) for folder, names in folders.items()}}


def _forget_read(path: Path) -> None:
    with suppress(OSError):
        os.utime(path, ns=(0, path.lstat().st_mtime_ns), follow_symlinks=False)


def _was_read(path: Path) -> bool:
    with suppress(OSError):
        return path.lstat().st_atime_ns != 0
    return True


def _digest(value: object) -> str:
    return sha256(repr(value).encode()).hexdigest()[:32]


def prune() -> None:
    for file in home.path("setups").glob("*"):
        with suppress(FileNotFoundError):
            if file.stat().st_mtime < time.time() - _KEPT_DAYS * 86400:
                file.unlink()
