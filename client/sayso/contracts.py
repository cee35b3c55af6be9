"""A contract: the goal, write boundary, numbered checks and limits of one piece of work."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sayso.actions import Title
from sayso.limits import Limits
from sayso.paths import Boundary, Pattern
from sayso.policy import Label
from sayso.roles import Tier
from sayso.schema import AtLeastOne, Many, Name, OneLine, Strict, Text, shaped

CheckKind = Literal["run", "file", "judge"]
_CONDITIONAL = re.compile(
    r"^\s*(#|\[|(if|elif|while|until|test)\b)|\|\||&&\s*($|\{|(echo|printf|exit|continue|break)\b)"
)
FINAL_CHECK = "The diff meets the goal and weakens no test or check."


def _inside_repository(path: str) -> str:
    parsed = PurePosixPath(path)
    if parsed.is_absolute() or ".." in parsed.parts or not parsed.parts:
        raise ValueError("give a path from the repository's root, such as docs/setup.md")
    return str(parsed)


def _branch(name: str) -> str:
    if re.search(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|(^|/)\.|\.lock(/|$)|^[-/]|[./]$", name):
        raise ValueError("git does not allow this branch name; try one like agent/fix-login")
    if name in ("@", "HEAD") or name.startswith("refs/"):
        raise ValueError("give the branch's short name, such as agent/fix-login")
    return name


def _code(text: str) -> str:
    return f"`` {text} ``" if "`" in text else f"`{text}`"


def _hides_no_failure(command: str) -> str:
    """Even under `bash -e`, a failing `a && b` or `! a` does not stop the lines after it."""
    lines = command.replace("\\\n", " ").strip().split("\n")
    for line in lines[:-1] if "set +e" not in command else ():
        if re.search(r"^\s*! |&&\s*\S", line) and not _CONDITIONAL.search(line):
            raise ValueError(f"a failure of `{line.strip()}` would go unnoticed; add `|| exit 1`")
    return command


def _split_labels(value: object) -> object:
    if isinstance(value, str):
        return [label for part in re.split(r"[,;]", value) if (label := part.strip(" \t[]\"'`"))]
    return value


# The kernel refuses a single argument over 128 KiB.
Command = Annotated[Text, Field(max_length=30_000)]
CheckCommand = Annotated[Command, AfterValidator(_hides_no_failure)]
Labels = Annotated[list[Label], BeforeValidator(_split_labels)]


class Check(Strict):
    run: CheckCommand | None = None
    file: Annotated[OneLine, Field(max_length=1000), AfterValidator(_inside_repository)] | None = (
        None
    )
    contains: Many[Text] = []
    judge: Text | None = None

    @model_validator(mode="before")
    @classmethod
    def _is_not_bare_text(cls, value: object) -> object:
        if isinstance(value, str):
            raise ValueError("start the check with `run:`, `file:` or `judge:`")
        return value

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        if [self.run, self.file, self.judge].count(None) != 2:
            raise ValueError("a check has exactly one of `run`, `file` and `judge`")
        if self.contains and not self.file:
            raise ValueError("`contains` goes with `file`")
        return self

    @property
    def kind(self) -> CheckKind:
        return "run" if self.run else "file" if self.file else "judge"

    def __str__(self) -> str:
        if self.run:
            return f"{_code(self.run.strip())} exits 0"
        if self.file:
            wanted = ", ".join(map(_code, self.contains))
            return f"`{self.file}` contains {wanted}" if wanted else f"`{self.file}` exists"
        return str(self.judge).strip()


class Push(Strict):
    branch: Annotated[OneLine, Field(max_length=200), AfterValidator(_branch)] | None = None
    remote: (
        Annotated[str, shaped(r"\w[\w.-]{0,99}", "give the name of a remote, such as origin")]
        | None
    ) = None


class Step(Strict):
    push: Annotated[Push, BeforeValidator(lambda value: value or {})]


class Draft(Strict):
    """What a file says, before routing and the project's defaults."""

    title: Title
    goal: Text
    label: Labels = []
    writes: AtLeastOne[Pattern] | None = None
    protect: Many[Pattern] = []
    setup: Command | None = None
    checks: Annotated[list[Check], Field(max_length=200)] = []
    limits: Limits = Limits()
    role: Name = "maker"
    skills: Many[Name] = []
    tier: Tier | None = None
    retry_tier: Tier | None = None
    then: Annotated[list[Step], Field(max_length=20)] = [Step(push=Push())]


class Contract(Draft):
    """What is frozen when the work is accepted. Its last check is always Sayso's own."""

    policy_protect: list[str]

    def boundary(self, links: Mapping[str, str]) -> Boundary:
        return Boundary(self.writes, [self.policy_protect, self.protect], links)

    def numbered(self, *kinds: CheckKind) -> dict[int, Check]:
        checks = enumerate(self.checks, start=1)
        return {number: check for number, check in checks if not kinds or check.kind in kinds}
