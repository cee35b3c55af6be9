"""The operator's policy: rules, routes and protected paths."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from sayso.actions import QUESTION_KINDS
from sayso.documents import Yaml
from sayso.durations import Seconds
from sayso.paths import Pattern
from sayso.roles import BUILT_IN, ModelName, Role, Tier
from sayso.schema import AtLeastOne, Many, Name, OneLine, Strict, shaped

Effect = Literal["allow", "ask", "deny"]
Risk = Literal["routine", "high"]
Route = Literal["maker", "human", "scope"]

NEVER_ALLOWED = QUESTION_KINDS | {
    *("commit", "push", "merge", "deploy", "publish", "delete", "payment", "send")
}
APPROVAL_LIFE = 3600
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

Label = Annotated[
    OneLine, Field(max_length=100), AfterValidator(lambda label: label.strip().casefold())
]
_Identifier = Annotated[
    str, shaped(r"[a-z0-9_.@+*?-]+", "use lower case, with * as a wildcard and [a, b] for a list")
]


class Match(Strict):
    """Every field that is given must match. In a pattern, only `*` and `?` are special."""

    kind: AtLeastOne[_Identifier] = ["*"]
    target: AtLeastOne[OneLine] = ["*"]
    agent: AtLeastOne[_Identifier] = ["*"]


class Rule(Strict):
    name: Annotated[OneLine, Field(max_length=200)]
    match: Match
    effect: Effect
    approvals: Annotated[int, Field(ge=1, le=100)] = 1
    independent: bool = False
    risk: Risk | None = None
    valid_for: Seconds = APPROVAL_LIFE

    @model_validator(mode="before")
    @classmethod
    def _refuse_passkeys(cls, value: Any) -> Any:
        if isinstance(value, dict) and "passkey" in value:
            raise ValueError("this version cannot enforce `passkey`; remove it")
        return value

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.effect == "allow" and (kinds := NEVER_ALLOWED.intersection(self.match.kind)):
            raise ValueError(f"policy cannot allow `{min(kinds)}`; use `effect: ask`")
        if self.effect != "ask" and (self.approvals > 1 or self.independent):
            raise ValueError("`approvals` and `independent` need `effect: ask`")
        return self


class Policy(Strict):
    rules: list[Rule] = []
    routes: dict[Label, Route] = {}
    protect: Many[Pattern] = []
    roles: dict[Name, Role] = {}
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

    @property
    def all_routes(self) -> dict[str, Route]:
        return _ROUTES | self.routes

    @property
    def all_protected(self) -> list[str]:
        return STEERING + _AUTOMATION + self.protect
