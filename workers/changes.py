"""Gets a maker's change out of the sandbox, as a bundle, and holds it to the boundary."""

import re
import shutil
from collections.abc import Sequence

from sayso.errors import SaysoError
from sayso.paths import Boundary
from sayso.text import count, readable, visible
from workers.attempts import CHANGE, Finding
from workers.git import GitFailed
from workers.quarantine import GITLINK, WORKSPACE, Changed, Quarantine
from workers.sandbox import Sandbox

MAX_CHANGE = 50_000_000
_TOO_LARGE = "The change is over the limit of 50 MB."
_SNAPSHOT = "snapshot"
_GIT = {"GIT_DIR": f"../{_SNAPSHOT}/.git", "GIT_WORK_TREE": "."}
_BUNDLE = """set -e
git add --all
tree=$(git write-tree)
git update-ref refs/heads/result "$(git commit-tree -p HEAD -m result "$tree")"
git bundle create --quiet - HEAD..result"""


class Unusable(Exception):
    """The maker left nothing that can be checked."""


def watch(box: Sandbox) -> None:
    """Call on a fresh checkout. It keeps a copy of .git that the maker never sees, so that nothing
    the maker does to its own (hooks, settings, commits) bears on what is collected."""
    shutil.copytree(box.root / WORKSPACE / ".git", box.root / _SNAPSHOT / ".git")


def ignore_set_up(box: Sandbox, *, strict: bool) -> None:
    """Keep whatever set-up created out of the change. With `strict`, set-up may alter nothing."""
    if strict and (altered := _list(box, "--modified")):
        raise SaysoError(
            f"The set-up command changed {readable(altered[0])}, which git tracks. "
            "Use one that leaves tracked files alone, such as `npm ci`."
        )
    names = _list(box, "--others", "--directory")
    patterns = [
        b"/" + re.sub(rb"[\\*?\[ ]", rb"\\\g<0>", name).replace(b"\n", b"?") for name in names
    ]
    (box.root / _SNAPSHOT / ".git/info").mkdir(exist_ok=True)
    (box.root / _SNAPSHOT / ".git/info/exclude").write_bytes(b"\n".join(patterns))


def _list(box: Sandbox, *options: str) -> list[bytes]:
    listed = box.run(
        ["git", "ls-files", "-z", *options],
        read=[_SNAPSHOT],
        env=_GIT,
        merge=False,
        keep=MAX_CHANGE,
    )
    if listed.status != 0:
        raise SaysoError(f"Listing the files after set-up {listed.ending}. {listed.stderr}")
    return bytes(listed.stdout).split(b"\0")[:-1]


def collect(box: Sandbox, repository: Quarantine, base: str) -> str:
    """The workspace's files, as a commit in the quarantine. Git reads them inside the sandbox,
    because a nested repository can make it run the maker's code."""
    made = box.run(["sh", "-c", _BUNDLE], write=[_SNAPSHOT], env=_GIT, merge=False, keep=MAX_CHANGE)
    if made.stdout.dropped:
        raise Unusable(_TOO_LARGE)
    if made.status != 0:
        raise Unusable(f"Collecting the change {made.ending}.\n{made.stderr}")
    try:
        result = repository.receive(bytes(made.stdout))
        changed = repository.changes(base, result)
    except GitFailed as error:
        raise Unusable(f"The change is not one that git accepts. {error}") from None
    if not changed:
        raise Unusable("The maker changed nothing.")
    if sum(change.size for change in changed) > MAX_CHANGE:
        raise Unusable(_TOO_LARGE)
    return result


def objections(changed: Sequence[Changed], boundary: Boundary) -> dict[bytes, str]:
    found = {}
    for change in changed:
        path = change.path.decode(errors="replace")
        if re.search(r"[\x00-\x1f\x7f\ufffd]", path):
            found[change.path] = "has a control character, or bytes that are not UTF-8, in its name"
        elif GITLINK in (change.old_mode, change.new_mode):
            found[change.path] = "is a submodule or a nested repository"
        elif objection := boundary.objection(path, exists=change.existed):
            found[change.path] = objection
    return found


def judge(changed: Sequence[Changed], boundary: Boundary) -> Finding:
    if found := objections(changed, boundary):
        lines = [f"{visible(readable(path))} {objection}." for path, objection in found.items()]
        return Finding(CHANGE, False, "\n".join(lines))
    names = "\n".join(readable(change.path) for change in changed)
    return Finding(CHANGE, True, f"Changed {count(len(changed), 'file')}:\n{names}")
