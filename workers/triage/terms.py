"""A project's triage file: where to look, and what may be fixed without asking first."""

from datetime import timedelta
from typing import Annotated, Literal, Self

from pathspec import GitIgnoreSpec
from pydantic import Field, model_validator

from sayso.contracts import CheckCommand, Command, GitHubLabel
from sayso.documents import Yaml
from sayso.errors import BadInput
from sayso.paths import Pattern
from sayso.schema import AtLeastOne, Many, Name, OneLine, Strict
from sayso.tickets import Number
from workers.models import Project

AGENT = "triage"
"""Whose gates and automatic fixes these are, for rules and grants to name."""
INBOX_AGENT = "inbox"
"""Whose runs a person starts. No limit of size or path holds them, so they share no grant."""
MOST_FIXES, MOST_LINES, MOST_FILES = 5, 40, 3
Category = Literal["formatting", "dependency", "docs", "flaky", "one_line"]
STALE = timedelta(hours=72)
LASTING = ("commits", "runs", "schedules")
"""Sources whose findings no later scan can tell to have been dealt with."""
_BUILT_IN = (*LASTING, "checks", "branch", "pulls", "issues", "proposals", "sources", "scan")
_FORBIDDEN = [
    *("infra", "infrastructure", "terraform", "*.tf", "*.tfvars", "k8s", "kubernetes", "helm"),
    *("ansible", "deploy*", "[dD]ockerfile*", "docker-compose*", "compose.y*ml"),
    *(".github", ".gitlab-ci.yml", ".circleci", ".ci", ".buildkite", "[jJ]enkinsfile"),
    *(".travis.yml", "*-pipelines.y*ml", ".gitea", ".forgejo", "CODEOWNERS"),
    *("*[mM]igrat*", "alembic", ".env*", "*[sS]ecret*", "*[cC]redential*", "*.pem", "*.key"),
    *("*[aA]uth", "*[aA]uth[!o]*", "*[aA]uthori[sz]*", "*[lL]ogin*", "*[pP]assword*"),
    *("*[pP]ayment*", "*[bB]illing*", "*[iI]nvoic*", "*[cC]heckout*", "*[rR]efund*", "*[mM]oney*"),
]


class Source(Strict):
    name: Name
    check: CheckCommand | None = None
    """Its failure is the finding."""
    title: OneLine | None = None
    """For that finding, and so for its pull request."""
    list: Command | None = None
    """It prints findings as JSON."""
    reproduce: CheckCommand | None = None
    """It fails for as long as the listed finding in SAYSO_FINDING stands."""
    category: Category | None = None
    writes: AtLeastOne[Pattern] | None = None

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if (self.check is None) == (self.list is None):
            raise ValueError("a source has exactly one of `check` and `list`")
        if self.reproduce and not self.list:
            raise ValueError("`reproduce` goes with `list`")
        if self.title and not self.check:
            raise ValueError("`title` goes with `check`")
        if self.category in ("dependency", "flaky") and not self.list:
            raise ValueError(f"the category `{self.category}` needs `list`, to name each finding")
        if self.name in _BUILT_IN:
            raise ValueError(f"`{self.name}` is one of Sayso's own sources; choose another name")
        return self


class Terms(Strict):
    automatic: bool = False
    sources: Annotated[list[Source], Field(max_length=50)] = []
    forbid: Many[Pattern] = []
    label: GitHubLabel = "sayso"
    bugs: GitHubLabel = "bug"
    mirror: Number | None = None

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if len({source.name for source in self.sources}) < len(self.sources):
            raise ValueError("two sources have one name; rename one")
        if any(pattern.startswith("!") for pattern in self.forbid):
            raise ValueError("`forbid` only adds paths; remove the pattern that starts with !")
        return self

    @classmethod
    def of(cls, project: Project) -> Self:
        return cls.model_validate(project.triage)

    @classmethod
    def parse(cls, name: str, text: str) -> Self:
        if not text.strip():
            raise BadInput(f"{name}:1: the file is empty. For no sources, write `sources: []`.")
        return Yaml(name, text).validate(cls)

    @property
    def forbidden(self) -> list[str]:
        return _FORBIDDEN + self.forbid

    def risky(self, paths: list[str]) -> list[str]:
        spec = GitIgnoreSpec.from_lines(self.forbidden)
        return [path for path in paths if spec.match_file(path) or spec.match_file(path.lower())]
