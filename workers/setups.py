"""The set-up command, and the cache of what it creates.

Only set-up on a base commit is ever cached, and each checkout unpacks a copy of its own. So nothing
that an agent writes, or that its change makes set-up do, reaches another attempt or run.
"""

import os
import re
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path, PurePosixPath

from ledger import home
from sayso.errors import SaysoError
from workers import changes
from workers.quarantine import SNAPSHOT, WORKSPACE, Tree
from workers.sandbox import Command, Sandbox

_MANIFEST = re.compile(
    r".*[.-]lock(b|\.json|\.yaml|\.toml)?|npm-shrinkwrap\.json|package\.json|pyproject\.toml|Pipfile"
    r"|setup\.(py|cfg)|(requirements|constraints).*\.(txt|in)|\.npmrc|\.yarnrc.*|pnpm-workspace\.yaml"
    r"|uv\.toml|Cargo\.toml|go\.(mod|sum)|Gemfile|composer\.json|.*\.patch"
)
_KEPT_DAYS = 7
_PACK = "git ls-files -z --others --directory | tar --create --null -T - -f ../packed/tar"


def key(command: str, tree: Tree, context: object) -> str:
    """It changes with any lockfile or manifest, and any file that the command names. A project with
    no manifest gives no hint of what set-up reads, so there it changes with every file."""
    named = {str(PurePosixPath(word)) for word in re.findall(r"[\w./-]+", command)}
    manifests = {
        path
        for path in tree
        if _MANIFEST.fullmatch(PurePosixPath(path).name) or path.startswith("requirements/")
    }
    named |= {"Makefile"} if "make" in named else set()
    inputs = sorted(manifests | named if manifests else tree)
    return sha256(repr((command, context, [(p, tree.get(p)) for p in inputs])).encode()).hexdigest()


def cached(key: str) -> Path | None:
    with suppress(FileNotFoundError):
        os.utime(path := home.path("setups", f"{key}.tar"))
        return path
    return None


def store(box: Sandbox, key: str) -> None:
    """Packs all that git does not track. Tar is confined, since set-up may have left links."""
    box.fresh("packed")
    command = Command(
        ["bash", "-o", "pipefail", "-c", _PACK], ["packed"], [SNAPSHOT], env=changes.GIT
    )
    if (done := box.chore(command)).status != 0:
        raise SaysoError(f"Saving what set-up created {done.ending}. {done.output[-500:]}")
    home.path("setups").mkdir(exist_ok=True)
    (box.root / "packed/tar").replace(home.path("setups", f"{key}.tar"))


def restore(box: Sandbox, archive: Path) -> None:
    """Where the commit has a file of the same name, the commit's is kept."""
    name = box.link("setup.tar", archive)
    unpack = ["tar", "--extract", "--skip-old-files", "--no-same-owner", "-f", box.path(name)]
    if (done := box.chore(Command(unpack, write=[WORKSPACE], read=[name]))).status != 0:
        raise changes.Unusable(f"Restoring what set-up created {done.ending}. {done.output[-500:]}")


def prune() -> None:
    for archive in home.path("setups").glob("*.tar"):
        with suppress(FileNotFoundError):
            if archive.stat().st_mtime < time.time() - _KEPT_DAYS * 86400:
                archive.unlink()
