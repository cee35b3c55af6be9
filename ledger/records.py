"""Gates with their text, for showing. Every byte comes from verified entries and blobs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db.models import QuerySet

from ledger import blobs, stories
from ledger.models import Gate
from ledger.stories import Facts
from sayso import canonical
from sayso.actions import Action, Claims
from sayso.entries import Entry
from sayso.states import REFUSED, UNDECIDED
from sayso.story import Story
from sayso.text import count
from sayso.wire import DecisionView, GateView, OutcomeView, Precedent

_UNHEARD = "No outcome was reported within an hour."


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
        return [view for entry in self.story.entries if (view := self.decision_in(entry))]

    def decision_in(self, entry: Entry) -> DecisionView | None:
        if entry.type == "gate.granted":
            grant, by = str(entry.data["grant"]), entry.data["by"].removeprefix("user:")
            reason = f"Covered by grant {grant}"
            return DecisionView(
                decision="approve", by=by, reason=reason, preset=True, grant=grant, at=entry.time
            )
        if entry.type not in stories.DECISIONS:
            return None
        return DecisionView(
            decision=stories.choice(entry),
            by=entry.actor.removeprefix("user:"),
            reason=self.text(entry, "reason"),
            preset=entry.data.get("preset", False),
            passkey=bool(entry.data.get("passkey")),
            at=entry.time,
        )

    @property
    def columns(self) -> dict[str, Any]:
        said = {"target": self.action.target, "summary": self.claims.summary}
        return stories.columns(self.story, **said, facts=self.facts)

    def text(self, entry: Entry, name: str) -> str:
        return self.contents[entry.blobs[name]].decode() if name in entry.blobs else ""

    def changes_to(self, other: Action) -> dict[str, tuple[Any, Any]]:
        """The params that differ there, with both values. One that is absent is `...`."""
        ours, theirs = self.action.params, other.params

        def spelling(params: dict[str, Any], name: str) -> bytes:
            return canonical.dumps(params[name]) if name in params else b""

        differing = (n for n in ours | theirs if spelling(ours, n) != spelling(theirs, n))
        return {name: (ours.get(name, ...), theirs.get(name, ...)) for name in differing}

    @property
    def rework(self) -> bool:
        """Whether it was rejected so that its run would try again."""
        return self.story.state == "rejected" and bool(self.story.last_move.data.get("rework"))

    @property
    def trouble(self) -> str | None:
        """What is in its way, if that is not simply people's answer."""
        story = self.story
        if story.state == "denied":
            return f"The rule “{story.terms.rule}” denies this action.{self.doubt}"
        if story.state in UNDECIDED and story.shortfall:
            able = count(story.needed - story.shortfall, "person", "people")
            return (
                f"Its quorum cannot be met: it needs {story.terms}, and {able} could approve. "
                "An admin can add people, or change the rule."
            )
        return None

    @property
    def doubt(self) -> str:
        names = ", ".join(f"`{name}`" for name in self.story.terms.unread)
        return f" A rule could not read {names}, so the stricter terms apply." if names else ""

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
            why=self.trouble or self.facts.details.get("why"),
            team=story.terms.team,
            successor=story.successor,
            amends=story.opened.amends,
            rule=story.terms.rule,
            risk=story.terms.risk,
            approvals=len(story.approvals),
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
        last = self.story.last_move
        detail = _UNHEARD if last.type == "gate.unheard" else self.text(last, "detail")
        return OutcomeView(status=self.story.outcome, detail=detail)


def of(story: Story) -> Record:
    return of_many([story])[0]


def of_many(told: Sequence[Story]) -> list[Record]:
    """In one query, however many there are."""
    digests = {d for story in told for entry in story.entries for d in entry.blobs.values()}
    contents = blobs.get_many(digests)
    return [Record(story, contents) for story in told]


def of_ids(gates: Iterable[int | str]) -> list[Record]:
    return of_many(stories.load_many(gates))


def load(gates: QuerySet[Gate]) -> list[Record]:
    return of_ids(gates.values_list("id", flat=True))


def precedents(
    among: QuerySet[Gate], *, kind: str | None, target: str | None, limit: int
) -> list[Precedent]:
    """Earlier rejections and revocations, newest first."""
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
        for record in load(among.filter(state__in=REFUSED).order_by("-id")[:limit])
        if record.story.state in REFUSED
    ]
