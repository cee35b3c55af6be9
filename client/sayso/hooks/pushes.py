"""Exactly what a `git push` would send, worked out without touching the remote."""

import re
from collections.abc import Iterator

from sayso.hooks.concerns import Concern, SentBack
from sayso.hooks.words import Arguments, last_part

VALUED = "-o --push-option --repo --receive-pack --exec --recurse-submodules"


class Repository:
    """Asks git about the repository that a command names, running none of its code."""

    def __init__(self, directory: str, options: list[str]) -> None:
        self._command = ["git", "-C", directory, *options]

    def ask(self, *arguments: str) -> list[str]:
        """The lines of its answer, or none if it fails."""
        import subprocess

        done = subprocess.run([*self._command, *arguments], capture_output=True, timeout=30)
        return [] if done.returncode else done.stdout.decode(errors="replace").splitlines()

    def setting(self, *names: str) -> str:
        """The first of these that is set."""
        return next((line for name in names for line in self.ask("config", "--get", name)), "")

    @property
    def name(self) -> str:
        common = self.ask("rev-parse", "--path-format=absolute", "--git-common-dir")
        if not common:
            raise SentBack("There is no git repository there yet. Run the push alone, inside one.")
        return last_part(common[0].removesuffix("/.git"))


def concerns(repository: Repository, arguments: Arguments) -> Iterator[Concern]:
    """One for each branch, so that a rule about a branch holds however the push is spelt."""
    name = repository.name
    branch = "".join(repository.ask("symbolic-ref", "--quiet", "--short", "HEAD"))
    usual = (f"branch.{branch}.pushRemote", "remote.pushDefault", f"branch.{branch}.remote")
    named = [*arguments.operands[:1], *arguments.values("--repo")]
    remote = named[0] if named else repository.setting(*usual) or "origin"
    urls = repository.ask("remote", "get-url", "--push", "--all", "--", remote) or [remote]
    address = re.sub(r"(?<=://)[^/@\s]*@", "", " ".join(urls))
    mirrors = repository.ask("config", "--type=bool", f"remote.{remote}.mirror") == ["true"]
    if mirrors or arguments.has("--mirror --prune"):
        raise SentBack(
            "A push that mirrors or prunes cannot be bound to commits. Name the branches to push."
        )
    recursion = arguments.values("--recurse-submodules") or [
        repository.setting("push.recurseSubmodules", "submodule.recurse")
    ]
    has_submodules = repository.ask("ls-files", ":/.gitmodules")
    if has_submodules and recursion[-1] in ("on-demand", "only", "true"):
        raise SentBack("Push each submodule by itself, then this with `--recurse-submodules=no`.")
    forced = arguments.has("-f --force --force-with-lease")
    tags: dict[str, str] = {}
    for spec in _refspecs(repository, arguments, remote, branch):
        for destination, commit in _resolve(repository, spec.removeprefix("+"), remote):
            force = forced or spec.startswith("+")
            if destination.startswith("refs/tags/") and commit and not force:
                tags[destination.removeprefix("refs/tags/")] = commit
                continue
            short = destination.removeprefix("refs/heads/")
            verb = "Force-push" if force else "Push"
            what = f"{verb} {commit[:12]} to {short}" if commit else f"Delete {short}"
            params = {"remote": address, "ref": destination, "commit": commit, "force": force}
            yield Concern("push", f"{name}:{short}", f"{what} at {address}", params)
    if tags:
        what = f"Push the tags {', '.join(tags)} to {address}"
        yield Concern("push", f"{name}:refs/tags/", what, {"remote": address, "tags": tags})


def _refspecs(repository: Repository, arguments: Arguments, remote: str, branch: str) -> list[str]:
    specs = " ".join(arguments.operands[1:])
    given = re.sub(r"(?<!\S)tag (\S+)", r"refs/tags/\1", specs).split()
    if arguments.has("-d --delete"):
        return [f":{spec}" for spec in given]
    if arguments.has("--all --branches"):
        given.append(":")
    if not given and not arguments.has("--tags"):
        given = repository.ask("config", "--get-all", f"remote.{remote}.push")
        matching = repository.setting("push.default") == "matching"
        given = given or [":" if matching else branch or "HEAD"]
    follows = repository.ask("config", "--type=bool", "push.followTags") == ["true"]
    return given + ["refs/tags/*"] * (follows or arguments.has("--tags --follow-tags"))


def _resolve(repository: Repository, spec: str, remote: str) -> Iterator[tuple[str, str | None]]:
    """Each ref of the remote that the refspec sets, with its new value, or None to delete it."""
    source, colon, destination = ("refs/heads/*" if spec == ":" else spec).partition(":")
    if "*" in source:
        pattern = re.escape(source).replace(r"\*", "(.*)")
        for line in repository.ask("for-each-ref", "--format=%(objectname) %(refname)"):
            commit, ref = line.split()
            if found := re.fullmatch(pattern, ref):
                yield (destination or source).replace("*", found[1]), commit
        return
    if not source:
        yield _qualified(destination, "refs/heads/"), None
        return
    verify = ("rev-parse", "--verify", "--quiet")
    commit = "".join(repository.ask(*verify, "--end-of-options", source))
    full = "".join(repository.ask(*verify, "--symbolic-full-name", "--end-of-options", source))
    if not commit or not (colon or full.startswith("refs/")):
        raise SentBack(f"`{source}` is not a branch, a tag or a commit with a destination.")
    space = "refs/tags/" if full.startswith("refs/tags/") else "refs/heads/"
    yield _qualified(destination, space) if colon else _mapped(repository, full, remote), commit


def _qualified(name: str, space: str) -> str:
    if name.startswith(("heads/", "tags/")):
        return f"refs/{name}"
    return name if name.startswith("refs/") else space + name


def _mapped(repository: Repository, ref: str, remote: str) -> str:
    """Where git sends a ref that is named with no destination."""
    for spec in repository.ask("config", "--get-all", f"remote.{remote}.push"):
        source, colon, destination = spec.removeprefix("+").partition(":")
        pattern = re.escape(_qualified(source, "refs/heads/")).replace(r"\*", "(.*)")
        if colon and (found := re.fullmatch(pattern, ref)):
            return _qualified(destination.replace("*", "".join(found.groups())), "refs/heads/")
    if repository.setting("push.default") in ("upstream", "tracking"):
        return repository.setting(f"branch.{ref.removeprefix('refs/heads/')}.merge") or ref
    return ref
