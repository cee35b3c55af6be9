import json
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from sayso.errors import SaysoError
from sayso.roles import Tier, Tool
from sayso.text import shorten
from workers import toolchains
from workers.gateway.providers import Provider
from workers.gateway.server import URL

_MOST_REFUSALS = 50


@dataclass(frozen=True)
class Call:
    """Paths are as the sandbox sees them."""

    writes: bool
    model: str | None
    tools: Sequence[Tool] | None
    """None leaves the CLI all that it has for reading, and for writing if it `writes`."""
    prompt: str
    outbox: str
    """The folder in which a maker may leave its brief."""
    settings: str
    """A read-only folder, with `Launch.settings` as files in a subfolder of the adapter's name."""
    dollars: float

    def may(self, tool: Tool) -> bool:
        return tool in self.tools if self.tools else self.writes or tool == "read"


@dataclass(frozen=True)
class Launch:
    arguments: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    settings: Mapping[str, str] = field(default_factory=dict)


@dataclass
class Report:
    """What an adapter has read from its CLI's events so far."""

    say: Callable[[str], None]
    spend: Callable[[float], None]
    answer: str = ""
    refused: list[str] = field(default_factory=list)

    def answered(self, text: str) -> None:
        self.answer = text
        self.say(text)

    def used(self, tool: str, arguments: object) -> None:
        self.say(f"→ {_describe(tool, arguments)}")

    def refuse(self, tool: str, arguments: object) -> None:
        if (call := _describe(tool, arguments)) not in self.refused[:_MOST_REFUSALS]:
            self.refused[_MOST_REFUSALS:] = []
            self.refused.append(call)
            self.say(f"Refused: {call}")


def _describe(tool: str, arguments: object) -> str:
    if isinstance(arguments, dict):
        main = ("command", "file_path", "filePath", "pattern", "url")
        arguments = next(
            (arguments[key] for key in main if key in arguments), json.dumps(arguments)
        )
    return shorten(f"{tool} {arguments}", 300)


class Adapter(ABC):
    name: ClassVar[str]
    programs: ClassVar[Sequence[str]] = ()
    install: ClassVar[str]
    tiers: ClassVar[Mapping[Tier, str]] = {}
    reports_cost: ClassVar[bool] = False
    limits_tools: ClassVar[bool] = True
    metered: ClassVar[bool] = True
    """Whether its model calls all go through the gateway."""

    def __init__(self, runner: str) -> None:
        found = next(filter(None, map(shutil.which, self.programs or [self.name])), None)
        if found is None:
            raise SaysoError(f"{self.name} is not on the worker's PATH. Install it: {self.install}")
        self.program = Path(found).resolve()

    @property
    def installation(self) -> Path:
        return toolchains.installation(self.program)

    @property
    def secrets(self) -> dict[str, str]:
        """Variables that it must be given, whose values are kept out of the record."""
        return {}

    @abstractmethod
    def providers(self, model: str | None) -> list[Provider]:
        """Raises SaysoError if the worker has no sign-in that it could use."""

    @abstractmethod
    def launch(self, call: Call) -> Launch:
        """The prompt is on standard input."""

    def read(self, event: dict[str, Any], report: Report) -> None:
        report.say(json.dumps(event))

    def read_line(self, line: str, report: Report) -> None:
        """The agent can write to this stream too, so no line of it may cause a failure here."""
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            self.read(json.loads(line), report)
            return
        report.say(line)


def address(provider: Provider) -> str:
    """Where the sandbox finds this provider."""
    return f"{URL}/{provider.name}"
