"""Gets a maker's change out of the sandbox, as a bundle, and holds it to the boundary."""

import re
from collections import Counter

from sayso.contracts import Contract
from sayso.errors import SaysoError
from sayso.text import count, readable, visible
from workers.attempts import CHANGE, Ruling
from workers.git import GitFailed
from workers.quarantine import GITLINK, SNAPSHOT, Quarantine
from workers.sandbox import Command, Sandbox

MAX_CHANGE = 50_000_000
_MAX_LISTING = 10_000_000
_TOO_LARGE = "The change is over the limit of 50 MB."
GIT = {"GIT_DIR": f"../{SNAPSHOT}/.git", "GIT_WORK_TREE": "."}
_MANY_FILES = 50
# `git add` stores again each file that is as new as the index, since its time proves nothing. The
# refresh compares those by content and marks the changed ones, and nothing writes after it.
_BUNDLE = """set -e
git update-index -q --refresh --force-write-index
touch -t 210001010000 "$GIT_DIR/index"
git add --all
tree=$(git write-tree)
git update-ref refs/heads/result "$(git commit-tree -p HEAD -m result "$tree")"
git bundle create --quiet - HEAD..result"""


class Unusable(Exception):
    """The maker left nothing that can be checked."""


def require_unaltered(box: Sandbox) -> None:
    if altered := _list(box, "--modified"):
        raise Unusable(
            f"The set-up command changed {readable(altered[0])}, which git tracks. "
            "Use one that leaves tracked files alone, such as `npm ci`."
        )


def ignore_untracked(box: Sandbox) -> None:
    """Keep whatever set-up created out of the change. A folder that it filled goes as a whole; in
    one that it only started, the maker's own files still count."""
    files = _list(box, "--others")
    sizes = Counter(name[: slash.end()] for name in files for slash in re.finditer(b"/", name))
    new = _list(box, "--others", "--directory") if files else []
    folders = tuple(name for name in new if sizes[name] >= _MANY_FILES)
    names = [*folders, *(name for name in files if not name.startswith(folders))]
    escaped = (re.sub(rb"[\\*?\[ ]", rb"\\\g<0>", name).replace(b"\n", b"?") for name in names)
    (box.root / SNAPSHOT / ".git/info/exclude").write_bytes(
        b"".join(b"/%s\n" % name for name in escaped)
    )


def _list(box: Sandbox, *options: str) -> list[bytes]:
    argv = ["git", "ls-files", "-z", *options]
    listed = box.chore(Command(argv, read=[SNAPSHOT], env=GIT, merge=False, keep=MAX_CHANGE))
    if listed.status != 0:
        raise SaysoError(f"Listing the files after set-up {listed.ending}. {listed.stderr}")
    return bytes(listed.stdout).split(b"\0")[:-1]


def collect(box: Sandbox, repository: Quarantine, base: str) -> str:
    """The workspace's files, as a commit in the quarantine. Git reads them inside the sandbox,
    because a nested repository can make it run the maker's code."""
    made = box.chore(
        Command(["sh", "-c", _BUNDLE], [SNAPSHOT], env=GIT, merge=False, keep=MAX_CHANGE)
    )
    if made.stdout.dropped:
        raise Unusable(_TOO_LARGE)
    if made.status != 0:
        raise Unusable(f"Collecting the change {made.ending}.\n{made.stderr}")
    return accept(repository, bytes(made.stdout), base)


def accept(repository: Quarantine, bundle: bytes, base: str) -> str:
    """The bundle's commit, once its objects are checked."""
    try:
        result = repository.receive(bundle)
        if not repository.contains(result, base):
            raise Unusable(f"The change does not build on {base[:7]}, where the work began.")
        if repository.outgrows(base, result, _MAX_LISTING):
            raise Unusable("The change adds too many files. The limit is about 100,000.")
        changed = repository.changes(base, result)
    except GitFailed as error:
        raise Unusable(f"The change is not one that git accepts. {error}") from None
    if sum(change.size for change in changed) > MAX_CHANGE:
        raise Unusable(_TOO_LARGE)
    return result


def objections(
    repository: Quarantine, contract: Contract, base: str, commit: str
) -> dict[bytes, str]:
    boundary, found = contract.boundary(repository.links(base)), {}
    for change in repository.changes(base, commit):
        path = change.path.decode(errors="replace")
        if re.search(r"[\x00-\x1f\x7f\ufffd]", path):
            found[change.path] = "has a control character, or bytes that are not UTF-8, in its name"
        elif GITLINK in (change.old_mode, change.new_mode):
            found[change.path] = "is a submodule or a nested repository"
        elif objection := boundary.objection(path, exists=change.existed):
            found[change.path] = objection
    return found


def judge(repository: Quarantine, contract: Contract, base: str, commit: str) -> Ruling:
    if found := objections(repository, contract, base, commit):
        lines = [f"{visible(readable(path))} {objection}." for path, objection in found.items()]
        return Ruling(CHANGE, False, "\n".join(lines))
    changed = repository.changes(base, commit)
    names = "\n".join(readable(change.path) for change in changed)
    return Ruling(CHANGE, True, f"Changed {count(len(changed), 'file')}:\n{names}")
