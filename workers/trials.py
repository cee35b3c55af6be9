"""Tries a project as a run would, outside any run: for `project add` and `doctor`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from ledger import policies
from sayso.contracts import Check
from sayso.errors import SaysoError
from sayso.limits import Amounts, Limits
from workers import bubblewrap, checks, scratch
from workers.adapters.executable import Executable
from workers.bench import Bench
from workers.gateway import relay
from workers.hosts import Hosts
from workers.mirrors import Mirror, is_path
from workers.models import Project
from workers.proposals import Proposal, Proposer
from workers.quarantine import Quarantine
from workers.runners import Runner
from workers.sandbox import Command
from workers.supervision import Meter, Supervisor

HERE = "This was tried with this shell's PATH and keys. It is the worker's that count."
_TOOLS = (
    ("python3", "pyproject.toml", (".python-version",), "Install that with pyenv or uv."),
    ("node", "package.json", (".nvmrc", ".node-version"), "Install that with nvm."),
)


@dataclass(frozen=True)
class Result:
    passed: bool
    what: str
    detail: str = ""
    """For a failure, its cause and its fix."""
    certain: bool = True
    """False where this shell's environment stood in for the worker's."""


class Trial:
    def __init__(self, project: Project, root: Path) -> None:
        self._project = project
        mirror = Mirror(project)
        self._head = mirror.head()
        self._repository = Quarantine(root, mirror)

    def proposal(self) -> Proposal:
        checkout = Path(self._project.repo) if is_path(self._project.repo) else None
        return Proposer(self._repository, self._head, checkout).propose()

    def results(self) -> Iterator[Result]:
        project = self._project
        if trouble := bubblewrap.trouble():
            yield Result(False, "the sandbox", trouble)
            return
        supervisor = Supervisor(Meter(Amounts(), Amounts(**dict(Limits()))), Hosts(project.name))
        hosts = role.hosts if (role := policies.current().policy.role("maker")) else []
        bench = Bench(
            project,
            self._repository,
            supervisor,
            base=self._head,
            setup=project.setup or None,
            hosts=hosts,
        )
        self._repository.checkout(self._head)
        yield from self._try_tools(bench)
        yield from (self._try_runner(bench, name) for name in ("maker", "evaluator"))
        try:
            bench.prepare(self._head)
        except SaysoError as error:
            yield Result(False, f"set-up: {project.setup}", str(error))
            return
        if project.setup:
            yield Result(True, f"set-up: {project.setup}")
        wanted = {
            number: Check(run=command) for number, command in enumerate(project.checks, start=1)
        }
        for ruling in checks.measure(bench, wanted, self._head):
            yield Result(ruling.passed, f"check: {wanted[ruling.number].run}", ruling.evidence)

    def _try_tools(self, bench: Bench) -> Iterator[Result]:
        """That the sandbox has the versions that the project asks for."""
        tree = self._repository.tree(self._head)
        for program, manifest, pins, fix in _TOOLS:
            pin = next((name for name in pins if name in tree), None)
            if pin or manifest in tree:
                said = bench.box.chore(Command(["env", program, "--version"])).output.strip()
                wish = re.match(
                    rb"\s*v?(\d[\d.]*)", (pin and self._repository.file(self._head, pin)) or b""
                )
                version = re.search(r"\d+\.\d+\.\d+", said)
                fits = version and (not wish or f"{version[0]}.".startswith(f"{wish[1].decode()}."))
                yield Result(
                    bool(fits),
                    f"{program} {version[0] if version else said}",
                    f"The project asks for {pin or program}. {fix}",
                )

    def _try_runner(self, bench: Bench, role: str) -> Result:
        try:
            runner = Runner(self._project, policies.current().policy, role)
            if isinstance(runner.adapter, Executable):
                return Result(True, f"{role}: {runner.runner} is executable (it was not run)")
            done = runner.version(bench.box)
            if done.status != 0:
                raise SaysoError(
                    f"{done.output.strip()}\nIn the sandbox it {done.ending}. "
                    f"Install it with: {runner.adapter.install}"
                )
            _try_sign_in(runner)
        except SaysoError as error:
            return Result(False, role, f"{error}\n{HERE}", certain=False)
        version = str(done.stdout).strip().partition("\n")[0]
        return Result(
            True, f"{role}: {runner.runner} {version}, model {runner.model or 'its default'}"
        )


def _try_sign_in(runner: Runner) -> None:
    """Lists the models, which costs nothing. Only an outright refusal of the key counts."""
    for provider in runner.adapter.providers(runner.model):
        upstream = provider.require()
        headers = upstream.headers | {"anthropic-version": "2023-06-01"}
        try:
            answer = relay.client().get(
                upstream.url + provider.catalogue, headers=headers, timeout=20
            )
        except httpx.HTTPError as error:
            raise SaysoError(
                f"{provider.name} could not be reached ({type(error).__name__}). "
                f"Check {provider.address_variable}."
            ) from None
        keyed = upstream.variable.endswith("API_KEY") and "chatgpt-account-id" not in headers
        if keyed and relay.refuses_key(answer, answer.text):
            raise SaysoError(
                f"{provider.name} refused the sign-in ({answer.status_code}). {provider.fix}."
            )


@contextmanager
def of(project: Project) -> Iterator[Trial]:
    with scratch.directory("trial") as root:
        yield Trial(project, root)
