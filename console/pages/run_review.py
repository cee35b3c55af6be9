"""What a run adds to the page of a gate that Sayso itself opened for it."""

from collections.abc import Mapping
from typing import Any

from ledger import blobs, policies
from ledger.records import Record
from sayso.errors import BadInput
from sayso.limits import SPENT, Amounts
from sayso.routing import Scope
from sayso.story import Story
from sayso.wire import VerdictView
from workers import runs
from workers.history import History, Tried
from workers.models import Run

_VERBS = {"human_only": "Mark handled", "scope": "Start the run", "access": "Allow this host"}


class RunReview:
    def __init__(self, record: Record, run_id: int) -> None:
        self.history = History(run_id)
        self._action = record.action
        self.details = record.facts.details

    @property
    def turn(self) -> Tried | None:
        """The attempt that this gate is about. For a push, it is the one that made the commit."""
        for turn in self.history.turns:
            if turn.attempt.number == self.details.get("attempt"):
                commit = self._action.params.get("commit", turn.attempt.commit)
                return turn if commit == turn.attempt.commit else None
        return None

    @property
    def earlier_failures(self) -> list[tuple[int, VerdictView]]:
        """The first failed verdict of each attempt before that one."""
        turns = self.history.turns[: (self.details.get("attempt") or 1) - 1]
        failed = ((t, [v for v in t.verdicts if v.verdict == "fail"]) for t in turns)
        return [(turn.attempt.number, verdicts[0]) for turn, verdicts in failed if verdicts]

    @property
    def verb(self) -> str | None:
        """The button names its consequence."""
        if self._action.kind == "escalation":
            return (
                "Approve one more round" if "node" in self._action.params else "Ask to push again"
            )
        return _VERBS.get(self._action.kind)

    @property
    def limits(self) -> str:
        limits = Amounts(**self._action.params["limits"])
        return ", ".join(f"{name} {limits.describe(name)}" for name in SPENT)

    @property
    def branch(self) -> str:
        return self._action.target.partition(":")[2]

    @property
    def source(self) -> str:
        return blobs.get(self._action.params["source"]).decode()

    @property
    def labels(self) -> list[str]:
        routes = policies.current().policy.all_routes
        return [label for label, route in routes.items() if route == "maker"]


def answer(story: Story, posted: Mapping[str, Any]) -> dict[str, Any] | None:
    """What an approval supplies. It is tried first, so that an approval always starts the run."""
    if not (story.ours and story.opened.kind == "scope"):
        return None
    if not posted.get("label"):
        raise BadInput("Choose a label for the run.")
    scope = Scope(label=posted["label"], checks=posted.get("checks", ""))
    runs.rescope(Run.objects.get(pk=Run.id_in(story.requester) or 0), scope)
    return scope.model_dump()
