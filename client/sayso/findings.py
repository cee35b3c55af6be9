"""What researchers claim, and the one form in which auditors, verifiers and graders answer."""

import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, StrictInt, model_validator

from sayso.paths import RepositoryPath
from sayso.schema import OneLine, Strict, Text

Severity = Literal["blocker", "major", "minor"]
Status = Literal["verified", "rejected", "in_conflict", "for_a_person"]
_Short = Annotated[Text, Field(max_length=4000)]


class Finding(Strict):
    verdict: Literal["pass", "fail", "conflict", "unsure"]
    """The last two are only for a claim."""
    evidence: _Short
    severity: Severity | None = None
    about: Annotated[str, Field(max_length=100, coerce_numbers_to_str=True)] = ""
    """A claim's number, or a criterion's id."""
    path: RepositoryPath | None = None
    line: StrictInt | None = None
    command: StrictInt | None = None
    """The number of the command whose output shows it."""

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, value: object) -> object:
        """Models fill in the keys that they have no use for."""
        if not isinstance(value, dict):
            return value
        return {key: given for key, given in value.items() if given not in (None, "")}

    @property
    def blocks(self) -> bool:
        return self.verdict == "fail" and self.severity != "minor"

    @property
    def decides(self) -> bool:
        """A minor defect says neither that a criterion holds nor that it fails."""
        return self.verdict == "pass" or self.blocks

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.path and self.line else self.path or ""


class Filed(Finding):
    """A finding as Sayso keeps it."""

    by: str
    label: Literal["anchored", "unverified_review"]
    dismissed: bool = False

    def __str__(self) -> str:
        where = f" at {self.place}" if self.place else ""
        return f"{self.by} ({self.severity or self.verdict}, {self.label}){where}: {self.evidence}"


class Claim(Strict):
    claim: _Short
    source: Annotated[OneLine, Field(max_length=2000)]
    """A path in the repository, or a URL."""
    quote: _Short
    date: datetime.date
    confidence: Literal["high", "medium", "low"]


class Verified(Claim):
    status: Status
    evidence: str


class Proposal(Strict):
    """A planner's answer: a contract or a graph, or else one question."""

    file: dict[str, Any] | None = None
    question: Annotated[Text, Field(max_length=1000)] | None = None
    choices: Annotated[list[Annotated[OneLine, Field(max_length=300)]], Field(max_length=4)] = []

    @model_validator(mode="after")
    def _is_one_or_the_other(self) -> Self:
        if (self.file is None) == (self.question is None):
            raise ValueError("give either `file` or `question`")
        return self


class Mark(BaseModel):
    """How one criterion of the rubric stands."""

    id: str
    text: str
    basis: Literal["artifact", "rerun", "record"]
    verdict: Literal["pass", "fail", "not_applicable"]
    evidence: str
    """For one that does not apply, the reason."""
    entry: int | None = None
    """Where the evidence is in the ledger."""


class Scorecard(BaseModel):
    marks: list[Mark]
    findings: list[Filed]

    @property
    def failed(self) -> list[Mark]:
        return [mark for mark in self.marks if mark.verdict == "fail"]

    def __str__(self) -> str:
        counted = sum(mark.verdict != "not_applicable" for mark in self.marks)
        return f"{counted - len(self.failed)} of {counted} criteria"
