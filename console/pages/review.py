"""What a person needs in front of them to decide one gate."""

import json
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django.utils import timezone

from console import readings
from console.pages.run_review import RunReview, words
from ledger import gates, halts, policies, records, reviewers, stories
from ledger.models import Gate, User
from ledger.records import Record
from sayso import matching, sentences
from sayso.actions import PUSHING_KINDS
from sayso.entries import Entry
from sayso.grants import grantable
from sayso.moves import REMARKS
from sayso.states import TURNED_DOWN, UNDECIDED
from sayso.wire import DecisionView
from workers.models import Run

_EARLIER = 3


class Event(NamedTuple):
    entry: Entry
    decision: DecisionView | None
    sentence: str
    comment: str
    cause: str


class Earlier(NamedTuple):
    record: Record
    decision: DecisionView
    changes: dict[str, tuple[Any, Any]]


class Shown:
    """A gate, as anyone is shown it."""

    def __init__(self, record: Record) -> None:
        self.record, self.story, self.action = record, record.story, record.action
        # An agent's own "push" is only its claim, and gets none of a run's evidence.
        run = Run.id_in(self.story.opening.origin) if self.story.ours else None
        self.run = RunReview(record, run) if run else None
        self.details = record.facts.details if self.story.ours else {}
        self.undecided = self.story.state in UNDECIDED
        self.high_risk = self.story.terms.risk == "high"

    @cached_property
    def reading(self) -> readings.Reading:
        return readings.read(self.action)

    @property
    def task(self) -> dict[str, Any]:
        """The contract that approving a finding would start."""
        return dict(json.loads(self.details.get("task") or "{}"))

    @property
    def raw(self) -> str:
        """The bytes that the digest covers."""
        return self.record.contents[self.story.digest].decode()

    @property
    def metadata(self) -> list[tuple[str, Any]]:
        return list((self.record.claims.metadata or {}).items())

    @cached_property
    def events(self) -> list[Event]:
        found = []
        for entry in self.story.entries[1:]:
            sentence = sentences.sentence(entry)
            if entry.type == "gate.assigned":
                to = (entry.data["to"] or "").removeprefix("user:")
                sentence = f"assigned it to {to}" if to else "left it to anyone"
                sentence = "claimed it" if entry.data["to"] == entry.actor else sentence
            elif dropped := entry.data.get("dropped"):
                names = ", ".join(person.removeprefix("user:") for person in dropped)
                sentence += f", under which {names} no longer counted"
            comment = self.record.text(entry, "comment") if entry.type in REMARKS else ""
            cause = self.record.text(entry, "detail") if entry.type == "gate.withdrawn" else ""
            found.append(Event(entry, self.record.decision_in(entry), sentence, comment, cause))
        return found

    @cached_property
    def amendment(self) -> Earlier | None:
        """What a person changed to make this gate."""
        if not self.story.opened.amends:
            return None
        return self._compared(records.of(stories.load(self.story.opened.amends)))

    @cached_property
    def earlier(self) -> list[Earlier]:
        """On the same kind and target: the latest refusals, then the latest approvals."""
        subject = stories.subject(self.action.kind, self.action.target)
        same = Gate.objects.filter(subject=subject, pk__lt=self.story.gate)
        same = same.exclude(pk=self.story.opened.amends or 0).order_by("-id")
        approved = same.filter(state__in=["approved", "redeemed"], approvals__gt=0)
        found = records.load(same.filter(state__in=TURNED_DOWN)[:_EARLIER])
        found += records.load(approved[: _EARLIER - 1])
        return [self._compared(record) for record in found if record.decisions]

    def _compared(self, other: Record) -> Earlier:
        return Earlier(
            other, other.decisions[-1], {} if self.run else other.changes_to(self.action)
        )


class Review(Shown):
    """A gate, and what one person can do about it."""

    presets = reviewers.PRESETS

    def __init__(self, gate_id: int, user: User) -> None:
        super().__init__(records.of(gates.present(gate_id)))
        self.reviewer = reviewers.Reviewer(user, self.story, timezone.now())
        self.may_decide = self.undecided and not self.reviewer.obstacle
        named = (self.run or self.action.kind == "finding") and words(self.action)[0]
        self.verb = named or f"Approve {self.action.kind}"
        self.needs_note = reviewers.needs_note(self.story)
        self.halted = self.may_decide and halts.current() is not None
        self.may_rework = self.run is not None and self.action.kind in PUSHING_KINDS

    @property
    def editable(self) -> list[tuple[str, str]]:
        """Each param that this person may amend, as its field shows it."""
        if not self.undecided or self.reviewer.obstacle_to_amending:
            return []
        values = ((name, self.action.params[name]) for name in self.record.claims.editable)
        return [
            (name, v if isinstance(v, str) else json.dumps(v, ensure_ascii=False))
            for name, v in values
        ]

    @property
    def grant_query(self) -> str:
        """The start of a grant that would cover gates like this one."""
        policy = policies.current().policy
        if self.reviewer.obstacle_to_approval or not grantable(
            self.action, self.story.terms, policy
        ):
            return ""
        folder, slash, _ = self.action.target[:200].rpartition("/")
        target = f"{folder}/*" if slash else self.action.target[:200]
        asked = {"agent": self.story.opened.agent, "kind": self.action.kind, "target": target}
        params = self.action.params
        if held := {n: matching.value_of(params, n) for n in ("argv", "remote") if n in params}:
            asked["params"] = json.dumps(held, ensure_ascii=False)[:1000]
        return urlencode(asked)
