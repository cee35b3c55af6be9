"""Gates with their text, for showing. Every byte comes from verified entries and blobs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from django.db.models import QuerySet

from ledger import blobs, stories
from ledger.models import Gate
from ledger.stories import Facts
from sayso.actions import Action, Claims
from sayso.story import Story
from sayso.wire import DecisionView, GateView, OutcomeView, Precedent


@dataclass(frozen=True)
class Record:
    story: Story
    contents: dict[str, bytes]

    @cached_property
    def action(self) -> Action:
        return Action.model_validate_json(self.contents[self.story.digest])

    @cached_property
    def claims(self) -> Claims:
        return Claims.model_validate_json(self.contents[self.story.opening.blobs["claims"]])

    @cached_property
    def facts(self) -> Facts:
        digest = self.story.opening.blobs.get("facts")
        return Facts.model_validate_json(self.contents[digest]) if digest else Facts()

    @cached_property
    def decisions(self) -> list[DecisionView]:
        return [
            DecisionView(
                decision=entry.data["decision"],
                by=entry.actor.removeprefix("user:"),
                reason=self.contents[entry.blobs["reason"]].decode(),
                preset=entry.data["preset"],
                at=entry.time,
            )
            for entry in self.story.entries
            if entry.type == "gate.decided"
        ]

    def view(self, server: str) -> GateView:
        story = self.story
        return GateView(
            **dict(self.claims),
            id=story.gate,
            url=f"{server}/gates/{story.gate}/",
            state=story.state,
            digest=story.digest,
            action=self.action,
            requester=story.requester,
            why=self.facts.details.get("why"),
            rule=story.terms.rule,
            risk=story.terms.risk,
            approvals=story.counted,
            approvals_needed=story.needed,
            decisions=self.decisions,
            outcome=self.outcome,
            created_at=story.opening.time,
            expires_at=story.expires_at,
            deferred_until=story.resumes_at,
        )

    @property
    def answer(self) -> bytes | None:
        """What the last person to supply something supplied."""
        digests = [e.blobs.get("answer") for e in self.story.entries if e.type == "gate.decided"]
        return next((self.contents[digest] for digest in reversed(digests) if digest), None)

    @property
    def outcome(self) -> OutcomeView | None:
        if self.story.outcome is None:
            return None
        detail = self.contents[self.story.entries[-1].blobs["detail"]].decode()
        return OutcomeView(status=self.story.outcome, detail=detail)


def of(story: Story) -> Record:
    return of_many([story])[0]


def of_many(told: Sequence[Story]) -> list[Record]:
    """In one query, however many there are."""
    digests = {d for story in told for entry in story.entries for d in entry.blobs.values()}
    contents = blobs.get_many(digests)
    return [Record(story, contents) for story in told]


def load(gates: QuerySet[Gate]) -> list[Record]:
    return of_many(stories.load_many(gates.values_list("id", flat=True)))


def precedents(
    among: QuerySet[Gate], *, kind: str | None, target: str | None, limit: int
) -> list[Precedent]:
    """Earlier rejections, newest first."""
    if kind and target:
        among = among.filter(subject=stories.subject(kind, target))
    elif kind or target:
        among = among.filter(kind=kind) if kind else among.filter(target=target)
    return [
        Precedent(
            **dict(record.decisions[-1]),
            gate=record.story.gate,
            kind=record.action.kind,
            target=record.action.target,
            digest=record.story.digest,
            summary=record.claims.summary,
        )
        for record in load(among.filter(state="rejected").order_by("-id")[:limit])
        if record.story.state == "rejected"
    ]
