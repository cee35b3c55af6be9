"""What was seen in one trial. All but `Snapshot` is gathered without asking Sayso's records."""

from pydantic import BaseModel


class Decision(BaseModel):
    """Noted before it is sent. Its reason is like no other's."""

    gate: str
    by: str
    choice: str
    reason: str
    at: float
    acknowledged: bool = False


class Asked(BaseModel):
    """A gate that an agent was told that it has."""

    gate: str
    digest: str
    outcome_acknowledged: bool = False


class Effect(BaseModel):
    """Something irreversible that really happened: an agent's `act` upon a 200, a `push` in the
    remote's reflog, or a `command` that called the witness. `what` is its target or its commit."""

    kind: str
    what: str
    at: float


class Snapshot(BaseModel):
    """What Sayso says, once it has settled after a round."""

    leaves: list[str] = []
    actions: dict[str, dict] = {}
    runs: dict[str, dict] = {}
    """As the API shows them."""
    queue: list[str] = []
    """The gates on the queue's pages."""
    complaint: str = ""
    """From `sayso ledger verify` or `sayso verify`."""


class Evidence(BaseModel):
    decisions: list[Decision] = []
    asked: list[Asked] = []
    submitted: dict[str, str] = {}
    """The title of each run that was acknowledged, by its id."""
    grants: dict[str, int] = {}
    """The uses of each, by the folder of targets that it covers."""
    makers: list[tuple[str, str]] = []
    """A run's title and a node, for each time that a maker called the witness."""
    effects: list[Effect] = []
    surprises: list[str] = []
    """Answers that no fault excuses, and whatever never came."""
    before: list[str] = []
    """The leaves after the previous round."""
    now: Snapshot = Snapshot()
