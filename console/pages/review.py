"""What a person needs in front of them to decide one gate."""

import json

from ledger import blobs, gates, policies, records, reviewers
from ledger.models import Gate, User
from sayso.limits import SPENT, Amounts
from sayso.story import UNDECIDED
from sayso.wire import VerdictView
from workers.history import History, Turn

_VERBS = {"human_only": "Mark handled", "scope": "Start the run", "access": "Allow this host"}


class Review:
    presets = reviewers.PRESETS

    def __init__(self, gate_id: int, user: User) -> None:
        self.story = story = gates.present(gate_id)
        self.record = records.of(story)
        self.action = action = self.record.action
        self.details = self.record.facts.details
        self.undecided = story.state in UNDECIDED
        self.may_decide = self.undecided and user.may_decide
        self.obstacle = reviewers.obstacle_to_approval(story, user)
        self.high_risk = story.terms.risk == "high"
        self.precedents = records.precedents(
            Gate.objects.filter(pk__lt=gate_id), kind=action.kind, target=action.target, limit=3
        )
        # An agent's own "push" is only its claim, and gets none of a run's evidence.
        origin = story.opening.origin
        self.history = History(int(origin.removeprefix("run:"))) if origin and story.ours else None
        self.kind = action.kind if story.ours else "outside"

    @property
    def turn(self) -> Turn | None:
        """The attempt that this gate is about. For a push, it is the one that made the commit."""
        for turn in self.history.turns if self.history else ():
            if turn.attempt.number == self.details.get("attempt"):
                commit = self.action.params.get("commit", turn.attempt.commit)
                return turn if commit == turn.attempt.commit else None
        return None

    @property
    def earlier_failures(self) -> list[tuple[int, VerdictView]]:
        """The first failed verdict of each attempt before that one."""
        turns = self.history.turns[: (self.details.get("attempt") or 1) - 1] if self.history else []
        failed = ((t, [v for v in t.verdicts if v.verdict == "fail"]) for t in turns)
        return [(turn.attempt.number, verdicts[0]) for turn, verdicts in failed if verdicts]

    @property
    def verb(self) -> str:
        """The button names its consequence."""
        if self.kind == "escalation":
            return "Approve one more round" if "node" in self.action.params else "Ask to push again"
        return _VERBS.get(self.kind) or f"Approve {self.action.kind}"

    @property
    def params(self) -> list[tuple[str, object]]:
        return list(self.action.params.items())

    @property
    def limits(self) -> str:
        limits = Amounts(**self.action.params["limits"])
        return ", ".join(f"{name} {limits.describe(name)}" for name in SPENT)

    @property
    def branch(self) -> str:
        return self.action.target.partition(":")[2]

    @property
    def source(self) -> str:
        return blobs.get(self.action.params["source"]).decode()

    @property
    def labels(self) -> list[str]:
        routes = policies.current().policy.all_routes
        return [label for label, route in routes.items() if route == "maker"]

    @property
    def raw(self) -> str:
        """The bytes that the digest covers."""
        return self.record.contents[self.story.digest].decode()

    @property
    def metadata(self) -> str:
        metadata = self.record.claims.metadata
        return json.dumps(metadata, ensure_ascii=False, indent=2) if metadata else ""
