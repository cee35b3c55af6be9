"""The bodies of the HTTP API that concern runs."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from sayso.canonical import MAX_BYTES
from sayso.findings import Scorecard
from sayso.limits import Budget, Totals
from sayso.schema import Name, OneLine, Strict
from sayso.wire import GateView

RunState = Literal["running", "waiting", "done", "measured", "capped", "rejected", "stopped"]
LIVE_RUN = frozenset({"running", "waiting"})


class FileRequest(Strict):
    filename: Annotated[OneLine, Field(max_length=1000)]
    """Its ending says whether `source` is YAML or Markdown, and errors name it."""
    source: Annotated[str, Field(max_length=MAX_BYTES)]


class RunRequest(FileRequest):
    project: Name | None = None
    measure: bool = False
    """Grade once, repair nothing, and act on nothing."""
    turns: bool = False
    """Its makers are the submitter's own agent, which takes cooperative turns."""


class BatchRequest(Strict):
    runs: Annotated[list[RunRequest], Field(min_length=1, max_length=100, fail_fast=True)]
    budget: Budget | None = None


class VerdictView(BaseModel):
    id: int
    """The check's number. 0 is the change itself: that there is one, inside the boundary."""
    kind: Literal["change", "run", "file", "judge"]
    check: str
    verdict: Literal["pass", "fail"]
    evidence: str
    seconds: float
    before: Literal["pass", "fail"] | None
    """What the same check gave on the base commit."""
    entry: int
    """Its index in the ledger."""


class AttemptView(BaseModel):
    number: int
    state: Literal["running", "paused", "passed", "failed"]
    commit: str | None
    verdicts: list[VerdictView]
    refused: list[str]
    """Tool calls that the agent's own CLI would not make."""


class NodeView(BaseModel):
    name: str
    kind: str
    state: str
    """blocked, running, waiting, passed, failed, skipped, unusable_output, not_run or its run's."""
    needs: list[str]
    next: str
    """What it waits for, in words."""
    result: Any
    """Its typed output, claims, findings or proposal."""
    attempts: list[AttemptView]


class RunSummary(BaseModel):
    id: str
    url: str
    state: RunState
    title: str
    project: str
    note: str
    """Why it ended."""


class RunView(RunSummary):
    nodes: list[NodeView]
    gates: list[GateView]
    limits: Totals
    observed: Totals
    rubric: Scorecard | None
    """As the latest grading left it."""
    pause: str
    """Why nothing is being done just now, if that is not a gate."""
    cursor: int
    """The index of its latest entry. Pass it as `after` to wait for the next."""
