"""A contract: the goal, write boundary, numbered checks and limits of one piece of work."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sayso.actions import Title
from sayso.limits import Limits
from sayso.outputs import Shape
from sayso.paths import Boundary, Pattern, RepositoryPath
from sayso.policy import Label, Protect, few_patterns
from sayso.roles import READ_ONLY, Tier
from sayso.schema import AtLeastOne, Many, Name, OneLine, Strict, Text, shaped

CheckKind = Literal["run", "file", "judge"]
NodeKind = Literal["make", "read", "plan", "research", "verify", "each", "join", "audit", "grade"]
_CONDITIONAL = re.compile(
    r"^\s*(#|\[|(if|elif|while|until|test)\b)|\|\||&&\s*($|\{|(echo|printf|exit|continue|break)\b)"
)
FINAL_CHECK = "The diff meets the goal and weakens no test or check."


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
Labels = Annotated[list[Label], Field(max_length=100), BeforeValidator(_split_labels)]


class Check(Strict):
    run: CheckCommand | None = None
    file: RepositoryPath | None = None
    contains: Many[Text] = []
    judge: Text | None = None
    owner: OneLine | None = None
    """For an outcome check: the maker that repairs its failure."""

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


class Commit(Strict):
    branch: Annotated[OneLine, Field(max_length=200), AfterValidator(_branch)] | None = None


class Push(Commit):
    remote: (
        Annotated[str, shaped(r"\w[\w.-]{0,99}", "give the name of a remote, such as origin")]
        | None
    ) = None


GitHubLabel = Annotated[OneLine, Field(max_length=50)]


class PullRequest(Push):
    labels: Many[GitHubLabel] = []


class OnIssue(Strict):
    issue: Annotated[int, Field(ge=1, lt=10**9)]


class Labelling(OnIssue):
    add: AtLeastOne[GitHubLabel]


class Step(Strict):
    push: Push | None = None
    commit: Commit | None = None
    effect: Name | None = None
    pull_request: PullRequest | None = None
    comment: OnIssue | None = None
    label: Labelling | None = None
    close: OnIssue | None = None

    @model_validator(mode="before")
    @classmethod
    def _may_be_bare(cls, value: object) -> object:
        if not isinstance(value, dict):
            return value
        return {k: {} if v == "" and k != "effect" else v for k, v in value.items()}

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        if sum(value is not None for _, value in self) != 1:
            raise ValueError(f"a step has exactly one of: {', '.join(Step.model_fields)}")
        return self

    @property
    def branch(self) -> str | None:
        return given.branch if (given := self.push or self.commit or self.pull_request) else None

    @property
    def remote(self) -> str | None:
        return given.remote if (given := self.push or self.pull_request) else None

    @property
    def on_issue(self) -> OnIssue | None:
        return self.comment or self.label or self.close

    @property
    def kind(self) -> str:
        """Of its action. An `effect` has the kind that the policy gives it."""
        name = next(name for name, value in self if value is not None)
        return f"github.{name}" if self.on_issue else name

    def __str__(self) -> str:
        if self.on_issue:
            return f"{self.kind} on issue {self.on_issue.issue}"
        verb = "pull request from" if self.pull_request else f"{self.kind} to"
        return f"{verb} {self.branch or 'sayso/<run>'}" + f" on {self.remote}" * bool(self.remote)


Checks = Annotated[list[Check], Field(max_length=200)]
Steps = Annotated[list[Step], Field(max_length=20)]


class Work(Strict):
    title: Title
    goal: Text
    writes: Annotated[AtLeastOne[Pattern], AfterValidator(few_patterns)] | None = None
    protect: Protect = []
    setup: Command | None = None
    checks: Checks = []
    output: Shape | None = None
    limits: Limits = Limits()
    role: Name = "maker"
    skills: Many[Name] = []
    tier: Tier | None = None
    retry_tier: Tier | None = None


class Draft(Work):
    """What a file says of a single task, before routing and the project's defaults."""

    label: Labels = []
    answer: Text | None = None
    """For a planner: the answer to its one question."""
    then: Steps = [Step(push=Push())]


class Contract(Work):
    """What is frozen for one node. A maker's last check is always Sayso's own."""

    kind: NodeKind
    checks: list[Check] = []
    protect: list[str] = []
    """Its own, and those of every graph that it is in."""
    policy_protect: list[str]
    context: str = ""
    """The goal of the whole graph."""
    answer: str | None = None
    needs: dict[str, list[str]] = {}
    when: dict[str, list[str]] = {}
    parts: list[str] = []
    """Nodes that it waits for, and goes on without if they do not pass."""
    alternatives: dict[str, list[str]] = {}
    """For a node that it needs, those on other routes that will do instead."""
    may_fail: bool = False
    """Its failure picks a route, and is not put to a person."""
    owner: str | None = None
    each: str | None = None
    repeat: bool = False
    feeds: list[str] = []
    """The `each` nodes whose makers get their paths from its output."""
    item: Any = None
    """For a node that discovery added."""
    commands: list[Check] = []
    outcomes: list[Check] = []

    @property
    def works_as(self) -> NodeKind:
        """For an `each` node, the kind of the nodes that it adds."""
        return self.kind if not self.each else "read" if self.role in READ_ONLY else "make"

    @property
    def writer(self) -> bool:
        return self.works_as == "make"

    @property
    def has_agent(self) -> bool:
        return self.kind not in ("join", "each")

    @property
    def required(self) -> list[str]:
        named = [*self.needs, *self.when, *filter(None, [self.each])]
        return list(dict.fromkeys(name.partition(".")[0] for name in named))

    @property
    def sources(self) -> list[str]:
        return list(dict.fromkeys([*self.required, *self.parts]))

    def routed_on_failure(self, *, once: bool = True) -> Self:
        limits = self.limits.model_copy(update={"attempts": 1}) if once else self.limits
        return self.model_copy(update={"may_fail": True, "limits": limits})

    def boundary(self, links: Mapping[str, str]) -> Boundary:
        return Boundary(self.writes, [self.policy_protect, self.protect], links)

    def numbered(self, *kinds: CheckKind) -> dict[int, Check]:
        checks = enumerate(self.checks, start=1)
        return {number: check for number, check in checks if not kinds or check.kind in kinds}
