"""One job's private repository, where an agent's change is checked, squashed and read.

It borrows the mirror's objects and never adds to them, so no change outlives its job except as a
bundle in the ledger. Paths between the directories are relative, to hold inside the sandbox too.
"""

import io
import os
import re
import shutil
import sys
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from sayso.text import readable, visible
from workers import scratch
from workers.git import GitFailed, git, git_line, printed_size
from workers.mirrors import Mirror

OBJECTS = ("objects", "quarantine/objects")
"""What a checkout needs mounted beside it."""
WORKSPACE = "workspace"
SNAPSHOT = "snapshot"
"""Holds a copy of the workspace's .git that no agent sees, so that nothing an agent does to its own
(hooks, settings, commits) bears on what is collected."""
GITLINK, _LINK = "160000", "120000"
Tree = dict[str, tuple[str, str]]
"""Each path's mode and object."""
# Files go in and out byte for byte, whatever the repository's attributes say.
_VERBATIM = "* -text -eol -ident -filter -working-tree-encoding\n"
_LARGEST_TEXT = 1_000_000
_MOST_PATHS = 400
_ABSENT = "000000"


@dataclass(frozen=True)
class Changed:
    path: bytes
    old_mode: str
    new_mode: str
    old: str
    new: str
    size: int

    @property
    def existed(self) -> bool:
        return self.old_mode != _ABSENT

    @property
    def exists(self) -> bool:
        return self.new_mode != _ABSENT

    @property
    def before(self) -> tuple[str, str]:
        return self.old_mode, self.old

    @property
    def after(self) -> tuple[str, str]:
        return self.new_mode, self.new


class Quarantine:
    def __init__(self, root: Path, mirror: Mirror) -> None:
        self.root = root
        self._mirror = mirror
        self._trees: dict[str, Tree] = {}
        self._roots: dict[str, str] = {}
        self._changes: dict[tuple[str, str], list[Changed]] = {}
        self.checked_out = ""
        """The tree or commit whose files the workspace was last given."""
        self._path = root / "quarantine"
        (root / "objects").symlink_to(mirror.path / "objects")
        self._init(self._path, self._path, ["../../objects"], "--bare")

    def _init(self, directory: Path, git_dir: Path, alternates: list[str], *options: str) -> None:
        directory.mkdir()
        git(directory, "init", "--quiet", "--template=", "--initial-branch=work", *options)
        (git_dir / "objects/info/alternates").write_text("\n".join(alternates) + "\n")
        (git_dir / "info").mkdir()
        (git_dir / "info/attributes").write_text(_VERBATIM)
        if (shallow := self._mirror.path / "shallow").exists():
            shutil.copy(shallow, git_dir)

    def checkout(self, head: str, *, files: str | None = None) -> None:
        """A fresh workspace on `head`. With `files`, that tree's change is there, uncommitted."""
        workspace = self.root / WORKSPACE
        scratch.remove(workspace)
        scratch.remove(self.root / SNAPSHOT)
        self._init(workspace, workspace / ".git", [f"../../../{name}" for name in OBJECTS])
        git(workspace, "update-ref", "HEAD", head)
        self.checked_out = files or head
        git(workspace, "read-tree", self.checked_out)
        git(workspace, "checkout-index", "--all", "--index")
        shutil.copytree(workspace / ".git", self.root / SNAPSHOT / ".git")

    def receive(self, bundle: bytes) -> str:
        """Take in a bundle's objects, and return its commit. Git before 2.46 does not fsck what it
        fetches from a bundle, so the pack goes to index-pack itself."""
        header, _, pack = bundle.partition(b"\n\n")
        git(self._path, "index-pack", "--strict", "--fix-thin", "--stdin", stdin=pack)
        tip = readable(header.rpartition(b"\n")[2].partition(b" ")[0])
        return self._line("rev-parse", "--verify", "--end-of-options", f"{tip}^{{commit}}")

    def squash(self, result: str, base: str, message: str, *, since: str) -> tuple[str, bytes]:
        """One new commit on `base` with the files of `result`, and a bundle that has it."""
        # `git log` sends a message to the terminal as it is.
        said = visible(message).encode()
        commit = self._line("commit-tree", "-p", base, f"{result}^{{tree}}", stdin=said)
        self._line("update-ref", "refs/heads/result", commit)
        return commit, git(self._path, "bundle", "create", "--quiet", "-", f"{since}..result")

    def stand_on(self, base: str, tree: str) -> str:
        """A commit of that tree, which is the same whenever and wherever it is made."""
        who = "Sayso <sayso@localhost> 1 +0000"
        text = f"tree {tree}\nparent {base}\nauthor {who}\ncommitter {who}\n\nEarlier nodes' work\n"
        return self._line("hash-object", "-t", "commit", "-w", "--stdin", stdin=text.encode())

    def lacks(self, objects: Iterable[str]) -> list[str]:
        wanted = "".join(f"{name}\n" for name in objects).encode()
        rows = self._line("cat-file", "--batch-check", stdin=wanted).splitlines()
        return [row.split()[0] for row in rows if row.endswith(" missing")]

    def outgrows(self, base: str, commit: str, by: int) -> bool:
        """Whether its list of paths is that many bytes longer than the base's. A few folders that
        each hold the next many times over are a tiny bundle, and a billion files."""

        def size(tree: str, most: int) -> int:
            return printed_size(self._path, "ls-tree", "-r", "-t", "-z", tree, most=most)

        if size(commit, by) < by:
            return False
        return size(commit, most := size(base, sys.maxsize) + by) >= most

    def changes(self, base: str, commit: str) -> list[Changed]:
        if (base, commit) not in self._changes:
            self._changes[base, commit] = self._list_changes(base, commit)
        return self._changes[base, commit]

    def apply(self, base: str, changes: Iterable[Changed]) -> str:
        """The tree of `base` with those changes made."""
        rows = b"".join(
            b"%s %s\t%s\0" % (c.new_mode.encode(), c.new.encode(), c.path) for c in changes
        )
        self._line("read-tree", base)
        self._line("update-index", "-z", "--index-info", stdin=rows)
        return self._line("write-tree")

    def _list_changes(self, base: str, commit: str) -> list[Changed]:
        fields = git(self._path, "diff-tree", "-r", "-z", base, commit).split(b"\0")[:-1]
        headers = [header.decode().removeprefix(":").split() for header in fields[::2]]
        wanted = "".join(f"{header[3]}\n" for header in headers).encode()
        sizes = git(
            self._path, "cat-file", "--batch-check=%(objectsize)", stdin=wanted
        ).splitlines()
        return [
            Changed(
                path, header[0], header[1], header[2], header[3], int(size) if size.isdigit() else 0
            )
            for header, path, size in zip(headers, fields[1::2], sizes, strict=True)
        ]

    def diff(self, base: str, commit: str, only: Collection[bytes] = ()) -> bytes:
        """One NUL makes git call a script binary, so whatever reads as text is shown as text."""
        options = ["--literal-pathspecs", "diff-tree", "-r", "--find-renames", "--patch"]
        # Too many for a command line, and the whole is shown.
        paths = sorted(map(os.fsdecode, only)) if len(only) <= _MOST_PATHS else []
        counts = git(self._path, "diff-tree", "-r", "-z", "--numstat", base, commit).split(b"\0")
        binary = (readable(row[4:]) for row in counts if row.startswith(b"-\t-\t"))
        texts = [path for path in islice(binary, 200) if _is_text(self.file(commit, path))]
        patterns = "".join(
            f"/{re.sub(r'[^a-zA-Z0-9./_-]', lambda c: '?' * len(c[0].encode()), path)} diff\n"
            for path in texts
        )
        (self._path / "info/attributes").write_text(patterns)
        return git(self._path, *options, base, commit, "--", *paths)

    def tree(self, commit: str) -> Tree:
        if commit not in self._trees:
            self._trees[commit] = _list_tree(self._path, commit)
        return self._trees[commit]

    def tree_of(self, commit: str) -> str:
        if commit not in self._roots:
            self._roots[commit] = self._line("rev-parse", f"{commit}^{{tree}}")
        return self._roots[commit]

    def links(self, commit: str) -> dict[str, str]:
        """Where each symbolic link leads."""
        found = {path: blob for path, (mode, blob) in self.tree(commit).items() if mode == _LINK}
        return dict(zip(found, map(readable, self.contents(found.values())), strict=True))

    def contents(self, objects: Collection[str]) -> list[bytes]:
        """Nothing, for one that is not here: an absent file's, or a submodule's."""
        wanted = "".join(f"{name}\n" for name in objects).encode()
        stream = io.BytesIO(
            git(self._path, "cat-file", "--batch", stdin=wanted) if objects else b""
        )
        sizes = (stream.readline().split()[-1] for _ in objects)
        return [stream.read(int(size) + 1)[:-1] if size.isdigit() else b"" for size in sizes]

    def file(self, commit: str, path: str) -> bytes | None:
        """From git's objects, so that no link is followed. A link or a folder is not a file."""
        mode, blob = self.tree(commit).get(path, ("", ""))
        return git(self._path, "cat-file", "blob", blob) if mode.startswith("100") else None

    def contains(self, tip: str, commit: str) -> bool:
        """Whether `commit` is `tip` or one of its ancestors."""
        return not self._line("rev-list", "--max-count=1", commit, f"^{tip}")

    def missing_from(self, tips: Iterable[str], commit: str) -> list[dict[str, str]]:
        """The commits that a push would add to a remote with these branch tips, newest first."""
        revisions = "\n".join([commit, *(f"^{tip}" for tip in tips)]).encode()
        log = git(self._path, "log", "-z", "--format=%H%x00%an%x00%s", "--stdin", stdin=revisions)
        fields = readable(log).split("\0")[:-1]
        return [
            {"commit": fields[n], "author": fields[n + 1], "subject": fields[n + 2]}
            for n in range(0, len(fields), 3)
        ]

    def push(self, url: str, commit: str, branch: str, expected: str | None) -> None:
        """Moves the branch only if it is still at `expected`, and only forwards."""
        if expected and not self.contains(commit, expected):
            raise GitFailed(f"{commit[:7]} does not build on {expected[:7]}.")
        ref = f"refs/heads/{branch}"
        options = ["--no-follow-tags", "--recurse-submodules=no", "--no-verify"]
        lease = f"--force-with-lease={ref}:{expected or ''}"
        git(self._path, "push", *options, lease, "--", url, f"{commit}:{ref}", as_operator=True)

    def _line(self, *arguments: str, stdin: bytes = b"") -> str:
        return git_line(self._path, *arguments, stdin=stdin)


def _list_tree(directory: Path, tree: str) -> Tree:
    rows = readable(git(directory, "ls-tree", "-r", "-z", tree)).split("\0")[:-1]
    parts = (row.partition("\t") for row in rows)
    return {path: (meta[:6], meta.rpartition(" ")[2]) for meta, _, path in parts}


def _is_text(content: bytes | None) -> bool:
    if content is None or len(content) > _LARGEST_TEXT:
        return False
    odd = len(re.findall("[\\x00-\\x08\ufffd]", content.decode(errors="replace")))
    return odd * 10 < len(content)
