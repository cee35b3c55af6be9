"""Calls an agent in the sandbox, in a role, and tells its failures from Sayso's and the model's."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from sayso.errors import SaysoError
from sayso.policy import Policy
from sayso.roles import READ_ONLY, TIERS, Role, Tier
from sayso.text import readable
from workers import adapters, leaks
from workers.adapters.base import Call, Report, address
from workers.adapters.executable import Executable
from workers.gateway.desk import Desk
from workers.gateway.providers import PLACEHOLDER
from workers.gateway.relay import Relay
from workers.gateway.server import URL, Gateway
from workers.models import Project
from workers.processes import KEPT_OUTPUT, Capture, Finished
from workers.quarantine import WORKSPACE
from workers.sandbox import Command, Sandbox

OUTBOX = "outbox"
_PROMPT, _SETTINGS = "prompt.md", "settings"
_LONGEST_EVENT = 10_000_000
_NOT_EXECUTED = re.compile(r"Cannot execute |(/usr/bin/)?env: ")
_CANNOT_EXECUTE = (126, 127)


@dataclass(frozen=True)
class Result:
    done: Finished
    transcript: str
    answer: str
    """Its last words: for a plain executable, its standard output."""
    errors: str
    refused: list[str]
    trouble: Exception | None
    """Set when it failed for a reason that should spend no attempt."""


def require_role(policy: Policy, name: str) -> Role:
    if role := policy.role(name):
        return role
    raise SaysoError(f"The policy no longer has the role {name}. Put it back.")


class Runner:
    """Raises SaysoError if it is not installed, has no sign-in, or cannot keep to its role."""

    def __init__(
        self, project: Project, policy: Policy, role: str, tier: Tier | None = None
    ) -> None:
        self.role = found = require_role(policy, role)
        self.role_name, self.writes = role, role not in READ_ONLY
        self.runner = project.runner_for(role, found)
        self.adapter = adapter = adapters.find(self.runner)
        wanted = tier or found.model
        tiers = {**adapter.tiers, **policy.tiers.get(adapter.name, {})}  # type: ignore[call-overload]
        self.model: str | None = tiers.get(wanted) if wanted in TIERS else wanted
        self._providers = adapter.providers(self.model)
        self._project = project
        if found.tools and not adapter.limits_tools:
            raise SaysoError(
                f"{self.runner} cannot be held to `tools`. Remove that from the role {role}."
            )
        if missing := next((path for path in found.read if not Path(path).exists()), None):
            raise SaysoError(
                f"The role {role} may read {missing}, which does not exist on the worker."
            )

    def call(
        self, box: Sandbox, prompt: str, env: Mapping[str, str], desk: Desk | None = None
    ) -> Result:
        meter, live = box.supervisor.meter, box.supervisor.live
        relay = Relay(meter, self._providers)
        hosts = [*self.role.hosts, *(self._project.hosts if self.writes else ())]
        gateway = Gateway(self.role_name, hosts, box.supervisor.hosts, relay, desk)
        events = _Events(self, box)
        command = self._command(box, prompt, {**env, **_variables(relay, desk)})
        plain = isinstance(self.adapter, Executable)
        done = box.work(command, gateway, reader=live.add if plain else events.add)
        events.add(b"\n")
        transcript = done.output if plain else f"{events.transcript}{done.stderr}"
        answer = str(done.stdout) if plain else events.report.answer
        trouble: Exception | None = relay.trouble if done.status != 0 or relay.cut else None
        if plain:
            idle = done.status in _CANNOT_EXECUTE and bool(_NOT_EXECUTED.match(transcript))
        else:
            idle = not relay.answered if self.adapter.metered else done.status != 0 and not answer
        if idle and not (trouble or done.cut or relay.cut):
            hint = "A script's first line must name a program that the sandbox has." * plain
            said = self.hide(transcript).strip()[-1500:]
            trouble = SaysoError(f"{self.runner} could not start: it {done.ending}. {hint}\n{said}")
        if relay.cut and not done.cut:
            done = replace(done, status=None, cut=relay.cut)
        refused = list(map(self.hide, events.report.refused))
        return Result(
            done,
            self.hide(transcript),
            self.hide(answer),
            self.hide(str(done.stderr)),
            refused,
            trouble,
        )

    def version(self, box: Sandbox) -> Finished:
        """That the CLI starts at all, inside the sandbox."""
        return box.chore(
            Command([str(self.adapter.program), "--version"], show=[self.adapter.installation])
        )

    def hide(self, text: str) -> str:
        return leaks.masked_text(self.without_own_key(text))

    def without_own_key(self, text: str) -> str:
        for secret in self.adapter.secrets.values():
            text = text.replace(secret, "[hidden]")
        return text

    def _command(self, box: Sandbox, prompt: str, env: Mapping[str, str]) -> Command:
        adapter, meter = self.adapter, box.supervisor.meter
        launch = adapter.launch(
            Call(
                writes=self.writes,
                model=self.model,
                tools=self.role.tools,
                prompt=box.path(_PROMPT),
                outbox=box.path(OUTBOX),
                settings=box.path(_SETTINGS),
                dollars=max((meter.limits.cost or 0) - (meter.used.cost or 0), 0.000001),
            )
        )
        box.fresh(OUTBOX)
        (box.root / _PROMPT).write_bytes(prompt.encode())
        (folder := box.fresh(_SETTINGS) / adapter.name).mkdir()
        for name, text in launch.settings.items():
            (folder / name).write_text(text)
        read, show = [_PROMPT, _SETTINGS, OUTBOX], list(map(Path, self.role.read))
        if plain := isinstance(adapter, Executable):
            # Its own file, and nothing that lies beside it.
            read.append(box.link(f"bin/{adapter.program.name}", adapter.program))
        else:
            show.append(adapter.installation)
        return Command(
            [box.path(read[-1]) if plain else str(adapter.program), *launch.arguments],
            write=[WORKSPACE, OUTBOX] if self.writes else [],
            read=read,
            show=show,
            env={**self._project.env, **env, **launch.env, **adapter.secrets},
            stdin=None if plain else box.root / _PROMPT,
            merge=plain and self.writes,
        )


def _variables(relay: Relay, desk: Desk | None) -> dict[str, str]:
    """The usual variables, pointing at the gateway and holding no secret."""
    env = {"SAYSO_URL": URL, "SAYSO_TOKEN": PLACEHOLDER} if desk else {}
    for provider, upstream in relay.upstreams.values():
        env |= {provider.address_variable: address(provider), upstream.variable: PLACEHOLDER}
    return env


class _Events:
    """Turns a CLI's stream of JSON lines into a transcript, as it arrives."""

    def __init__(self, runner: Runner, box: Sandbox) -> None:
        self._runner, self._supervisor = runner, box.supervisor
        self._pending = bytearray()
        self.transcript = Capture(KEPT_OUTPUT)
        self.report = Report(self._say, self._spend)

    def add(self, chunk: bytes) -> None:
        *ended, rest = chunk.split(b"\n")
        for end in ended:
            if line := bytes(self._pending + end).strip():
                self._runner.adapter.read_line(readable(line), self.report)
            self._pending.clear()
        self._pending += rest[: max(_LONGEST_EVENT - len(self._pending), 0)]

    def _say(self, text: str) -> None:
        if text := self._runner.hide(text).rstrip():
            self.transcript.add(f"{text}\n".encode())
            self._supervisor.live.add(f"{text}\n".encode())

    def _spend(self, dollars: float) -> None:
        meter = self._supervisor.meter
        if math.isfinite(dollars) and 0 <= dollars < 1e9:
            meter.add("cost", dollars)
