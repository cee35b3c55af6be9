"""The operator's policy: rules, routes and protected paths."""

import re
import unicodedata
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from sayso.actions import QUESTION_KINDS, Target
from sayso.documents import Yaml
from sayso.durations import Seconds
from sayso.matching import Match
from sayso.paths import Pattern
from sayso.roles import BUILT_IN, Host, ModelName, Role, Tier
from sayso.schema import Many, Name, OneLine, Strict, Text, shaped, suggest
from sayso.states import Effect, Risk

Route = Literal["maker", "human", "scope"]

NEVER_ALLOWED = QUESTION_KINDS | {
    *("commit", "push", "merge", "deploy", "publish", "delete", "payment", "send"),
    *("pull_request", "github.comment", "github.label", "github.close", "github.edit"),
}
APPROVAL_LIFE = 3600
_ASKING = ("approvals", "independent", "passkey", "team", "brief", "expires", "remind", "escalate")
_BRANCHES = ["main", "master", "trunk", "develop", "prod", "production", "release", "release/*"]
_ROUTES: dict[str, Route] = {"app": "maker", "docs": "maker", "bug": "maker", "security": "human"}
STEERING = [
    *("AGENTS.md", "AGENTS.override.md", "POLICY.md", "CLAUDE.md", "CLAUDE.local.md", "GEMINI.md"),
    *(".agents", ".claude", ".codex", ".cursor", ".cursorrules", ".gemini", ".opencode"),
    *(".mcp.json", "opencode.json", "opencode.jsonc", "SKILL.md", "/skills/"),
]
"""The files that tell agents how to work."""
# These run with a repository's secrets, or on its people's machines.
_AUTOMATION = [
    ".github",
    ".gitlab-ci.yml",
    ".circleci",
    ".ci",
    "Jenkinsfile",
    ".husky",
    ".gitmodules",
]


def fold(label: str) -> str:
    """One spelling, whatever its case, its spaces, or the way in which its accents are encoded."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split())


def few_patterns(patterns: list[str]) -> list[str]:
    """They are compiled together, into a program of a limited size."""
    if len(patterns) > 200 or sum(map(len, patterns)) > 5000:
        raise ValueError("give at most 200 patterns, of 5,000 characters in all")
    return patterns


Protect = Annotated[Many[Pattern], AfterValidator(few_patterns)]
Label = Annotated[OneLine, Field(max_length=100), AfterValidator(fold)]
_Branch = Annotated[
    str,
    shaped(r"(?!refs/)[^\s,\0]+", "give a branch's short name or a pattern, or a list as [a, b]"),
]
_Agents = Annotated[str, shaped(r"\*|[a-z0-9][a-z0-9._@+-]{0,63}", "name an agent, or write '*'")]


class Escalation(Strict):
    """From `after` the asking, the team `to` may decide as well."""

    after: Seconds
    to: Name


class Rule(Strict):
    name: Annotated[OneLine, Field(max_length=200)]
    match: Match
    effect: Effect
    approvals: Annotated[int, Field(ge=1, le=100)] = 1
    independent: bool = False
    passkey: bool = False
    risk: Risk | None = None
    valid_for: Seconds = APPROVAL_LIFE
    team: Name | None = None
    brief: bool = False
    expires: Seconds | None = None
    remind: Seconds | None = None
    escalate: Escalation | None = None

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.effect == "allow" and (kinds := NEVER_ALLOWED.intersection(self.match.kind)):
            raise ValueError(f"policy cannot allow `{min(kinds)}`; use `effect: ask`")
        if any(re.search(r",\s|[^\S ]", target) for target in self.match.target):
            raise ValueError(
                "list targets as [a, b]. In one target, write `?` for a comma or an unusual space"
            )
        for name in _ASKING:
            if self.effect != "ask" and getattr(self, name) != Rule.model_fields[name].default:
                raise ValueError(f"`{name}` needs `effect: ask`")
        if self.escalate and self.team in (None, self.escalate.to):
            raise ValueError("to escalate, the rule needs a `team`, and another to escalate `to`")
        waits = [self.remind, self.escalate and self.escalate.after, self.expires]
        if (given := [wait for wait in waits if wait]) != sorted(set(given)):
            raise ValueError("`remind` must come before `escalate`, and both before `expires`")
        return self


class Quota(Strict):
    """For one agent's cooperative turns: how many may pass in any stretch of `per`, and how many of
    its gates may be waiting before it is told to stop making more."""

    turns: Annotated[int, Field(ge=1, le=100_000)] = 24
    per: Seconds = 24 * 3600
    open_gates: Annotated[int, Field(ge=1, le=100_000)] = 10


class Operation(Strict):
    """A command that a run may ask to have run on its result, as an effect."""

    kind: Literal["deploy", "publish", "send", "merge", "delete", "payment"]
    target: Target
    run: Annotated[Text, Field(max_length=30_000)]
    secrets: Many[Annotated[str, shaped(r"[A-Za-z_][A-Za-z0-9_]*", "give a variable's name")]] = []
    """Variables in the worker's environment, which no other command is given."""
    hosts: Many[Host] = []
    time: Seconds = 600

    @field_validator("secrets")
    @classmethod
    def _spare_the_github_token(cls, secrets: list[str]) -> list[str]:
        if "SAYSO_GITHUB_TOKEN" in secrets:
            raise ValueError("no sandbox is given SAYSO_GITHUB_TOKEN; make a token for this effect")
        return secrets


class Policy(Strict):
    rules: Annotated[list[Rule], Field(fail_fast=True)] = []
    routes: dict[Label, Route] = {}
    protect: Protect = []
    protected_branches: Many[_Branch] = []
    roles: dict[Name, Role] = {}
    effects: dict[Name, Operation] = {}
    quotas: dict[_Agents, Quota] = {}
    tiers: dict[
        Literal["claude", "codex", "opencode", "gemini", "cursor", "executable"],
        dict[Tier, ModelName],
    ] = {}

    @field_validator("rules")
    @classmethod
    def _names_differ(cls, rules: list[Rule]) -> list[Rule]:
        seen: set[str] = set()
        for rule in rules:
            if rule.name in seen:
                raise ValueError(f"two rules are named `{rule.name}`; rename one")
            seen.add(rule.name)
        return rules

    @field_validator("routes", mode="before")
    @classmethod
    def _labels_differ(cls, routes: object) -> object:
        seen: set[str] = set()
        for label in map(fold, routes) if isinstance(routes, dict) else ():
            if label in seen:
                raise ValueError(f"`{label}` appears twice, since case does not count. Keep one")
            seen.add(label)
        return routes

    @field_validator("roles")
    @classmethod
    def _none_is_misspelt(cls, roles: dict[str, Role]) -> dict[str, Role]:
        """It would be a new role that nothing uses, and the built-in one would go on as it was."""
        for name in roles.keys() - BUILT_IN.keys():
            close = suggest(name, BUILT_IN, 0.85)
            if close and (close not in name or name == f"{close}s"):
                raise ValueError(f"did you mean `{close}`? If not, rename `{name}` to differ more")
        return roles

    @classmethod
    def parse(cls, name: str, text: str) -> Self:
        document = Yaml(name, text)
        if not document.data:
            raise document.error_at(1, "the file is empty. For no rules, write `rules: []`.")
        return document.validate(cls)

    def role(self, name: str) -> Role | None:
        """What the operator set, over the built-in role of that name or else the maker's."""
        if name not in self.roles:
            return BUILT_IN.get(name)
        ours = self.roles[name]
        beneath = BUILT_IN.get(name, BUILT_IN["maker"])
        return ours.model_copy(update={"instructions": ours.instructions or beneath.instructions})

    def quota(self, agent: str) -> Quota:
        return self.quotas.get(agent) or self.quotas.get("*") or Quota()

    @property
    def all_routes(self) -> dict[str, Route]:
        return _ROUTES | self.routes

    @property
    def teams(self) -> set[str]:
        """Those that a rule names."""
        named = {t for rule in self.rules for t in (rule.team, rule.escalate and rule.escalate.to)}
        return {team for team in named if team}

    @property
    def all_protected_branches(self) -> list[str]:
        return _BRANCHES + self.protected_branches

    @property
    def all_protected(self) -> list[str]:
        return STEERING + _AUTOMATION + self.protect
