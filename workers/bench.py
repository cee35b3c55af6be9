"""Where a project's commands are run: a quarantine, a sandbox, and checkouts that are set up."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from sayso.errors import SaysoError
from workers import changes, setups, toolchains
from workers.changes import Unusable
from workers.gateway.server import Gateway
from workers.leaks import masked_text
from workers.mirrors import is_path
from workers.models import Project
from workers.processes import Finished
from workers.quarantine import GITLINK, WORKSPACE, Quarantine
from workers.sandbox import Command, Sandbox
from workers.supervision import Paused, Supervisor


class Bench:
    def __init__(
        self,
        project: Project,
        repository: Quarantine,
        supervisor: Supervisor,
        *,
        base: str,
        setup: str | None,
        hosts: Sequence[str] = (),
        sandbox: type[Sandbox] = Sandbox,
    ) -> None:
        checkout = Path(project.repo) if is_path(project.repo) else None
        private = [checkout] if checkout else []
        self.box = sandbox(repository.root, toolchains.find(checkout), supervisor, private=private)
        self.repository, self.supervisor, self.base = repository, supervisor, base
        self._project, self._setup, self._hosts = project, setup, [*project.hosts, *hosts]

    def begin(self, stage: str) -> None:
        self.supervisor.live.begin(stage)
        self.supervisor.hosts.blocked.clear()

    def shell(
        self,
        command: str,
        role: str,
        seconds: float = float("inf"),
        env: Mapping[str, str] | None = None,
    ) -> Finished:
        gateway = Gateway(role, self._hosts, self.supervisor.hosts)
        return self.box.work(self._bash(command, env or {}), gateway, seconds=seconds)

    def entrust(
        self, command: str, hosts: Sequence[str], seconds: float, secrets: Mapping[str, str]
    ) -> Finished:
        """For a command that holds secrets: it reaches only `hosts`, and has no live view."""
        self.begin("The effect")
        gateway = Gateway("effect", hosts, self.supervisor.hosts)
        return self.box.work(
            self._bash(command, secrets), gateway, seconds=seconds, reader=lambda _: None
        )

    def _bash(self, command: str, env: Mapping[str, str]) -> Command:
        """It stops at the first line that fails, and a pipeline fails if any part of it does."""
        argv = ["bash", "-e", "-o", "pipefail", "-c", "--", command]
        return Command(argv, [WORKSPACE], env={**self._project.env, **env})

    def prepare(self, head: str, *, files: str | None = None) -> None:
        """A fresh workspace, as `Quarantine.checkout` makes it, with set-up done. Raises Unusable
        if set-up fails on an agent's change, and SaysoError if it fails on the base itself."""
        repository = self.repository
        repository.checkout(head, files=files)
        if not self._setup:
            return
        context = (self._setup, self._project.name, self._project.env, self.box.toolchain)
        cache, tree = setups.Cache(self.box, context), repository.tree(repository.checked_out)
        if cache.restore(tree):
            return
        on_base = tree == repository.tree(self.base)
        cache.forget_reads(tree)
        try:
            self._set_up()
            reads = cache.reads(tree)
            changes.require_unaltered(self.box)
        except Unusable as error:
            raise SaysoError(str(error)) if on_base else error from None
        if on_base:
            cache.store(tree, reads)

    def _set_up(self) -> None:
        self.begin("Set-up")
        done = self.shell(str(self._setup), "set-up command")
        if done.status != 0:
            self.wait_for_access()
            said = f"{masked_text(done.output)[-2000:].strip()}\n{self.remarks()}".lstrip()
            raise Unusable(f"{said}The set-up command {done.ending}.")

    def wait_for_access(self) -> None:
        """After a failure, if a person could still allow a blocked host, wait for that."""
        if gate := self.supervisor.hosts.awaited():
            raise Paused("A host was blocked.", gate=gate)

    def remarks(self) -> str:
        """Lines about what a failed command was denied, which its own output may not say."""
        lines = list(self.supervisor.hosts.blocked.values())[:10]
        tree = self.repository.tree(self.base)
        if submodules := [path for path, (mode, _) in tree.items() if mode == GITLINK]:
            lines.append(
                f"Submodules are not checked out, so these are empty: {', '.join(submodules)}."
            )
        if ".gitattributes" in tree and b"filter=lfs" in (
            self.repository.file(self.base, ".gitattributes") or b""
        ):
            lines.append("Sayso does not fetch Git LFS content, so those files are only pointers.")
        return "".join(f"{line}\n" for line in lines)
