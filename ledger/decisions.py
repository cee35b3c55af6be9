"""A person's decisions. Only the console's signed-in decision pages may import this."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from pydantic import ValidationError

from ledger import agents, assessments, gates, grants, log, policies, records, stories, trust
from ledger.models import User
from ledger.passkeys import require_signature
from ledger.remarks import written
from ledger.reviewers import PRESETS, Reviewer, needs_note, suits_bulk
from ledger.stories import Moment
from sayso import canonical
from sayso.actions import PUSHING_KINDS, Action, GateRequest
from sayso.errors import BadInput, Forbidden, Refused
from sayso.grants import NEVER_GRANTED, Given
from sayso.matching import Match, fits
from sayso.moves import Amended, Decided, Revoked
from sayso.passkeys import Assertion, approval_statement, grant_statement
from sayso.rules import HIGH_RISK
from sayso.schema import explain
from sayso.sentences import actor_name, sentence
from sayso.states import REDEEMABLE, TURNED_DOWN, Choice
from sayso.story import Story

_DEFERRAL = timedelta(hours=4)
_NOTICE = timedelta(hours=1)


def decide(
    gate: int,
    decision: Choice,
    *,
    user: User,
    digest: str,
    reason: str = "",
    preset: str = PRESETS[0],
    confirmed: bool = False,
    until: datetime | None = None,
    answer: Mapping[str, Any] | None = None,
    rework: bool = False,
    bulk: bool = False,
    seen: int | None = None,
    milliseconds: int | None = None,
    assertion: Assertion | None = None,
) -> Story:
    """`digest` is the one that the person was shown. `preset` stands in for a missing reason, on a
    routine approval only. `answer` is what they supplied, for a gate that asks for something.
    `seen` is the gate's latest entry on a page that is not kept live."""
    trust.require_sound()
    reason = written(reason)
    with stories.moving(gate) as moment:
        story = moment.story
        reviewer = _reviewer(moment, "gate.decided", user, digest)
        if seen is not None:
            _require_nothing_said_since(story, seen)
        if decision == "approve":
            _check_approval(story, reviewer, reason, preset, confirmed, bulk)
        elif not reason:
            raise BadInput(f"Write a reason to {decision}. It is sent to the agent.")
        if rework and not (
            decision == "reject" and story.ours and story.opened.kind in PUSHING_KINDS
        ):
            raise BadInput("Only the rejection of a run's push can send it back for rework.")
        contents = {"reason": (reason or preset).encode()}
        if answer:
            contents["answer"] = canonical.dumps(dict(answer))
        signed = {}
        if decision == "approve":
            signed = require_signature(
                user, lambda: approval_statement(story.opening, _digests(contents)), assertion
            )
        decided = Decided(
            **dict(story.bound(user.identity)) | signed,
            decision=decision,
            preset=not reason,
            until=_return_time(story, moment.now, until) if decision == "defer" else None,
            rework=rework,
            bulk=bulk,
            milliseconds=milliseconds,
        )
        stories.record(moment, "gate.decided", user.actor, data=decided, blobs=contents)
        return _settled(story)


def _settled(story: Story) -> Story:
    """A no takes the grants' approvals from the open gates that ask the very same."""
    if story.state in TURNED_DOWN:
        assessments.reassess_open_gates(digest=story.digest)
    return story


def _require_nothing_said_since(story: Story, seen: int) -> None:
    for entry in story.entries:
        agrees = entry.data.get("decision") == "approve"
        if entry.index > seen and entry.actor.startswith("user:") and not agrees:
            raise Refused("changed", f"Meanwhile {actor_name(entry.actor)} {sentence(entry)}.")


def _digests(contents: Mapping[str, bytes]) -> dict[str, str]:
    return {name: canonical.digest(content) for name, content in contents.items()}


def revoke(gate: int, *, user: User, digest: str, reason: str, own: bool = False) -> Story:
    """Ends a gate that could be redeemed or, with `own`, takes back only their part in it."""
    with stories.moving(gate) as moment:
        story = moment.story
        _reviewer(moment, "gate.revoked", user, digest)
        if not (user.actor in story.approvals if own else story.state in REDEEMABLE):
            whose = "of yours " * own
            raise Refused(story.state, f"Gate {gate} has no approval {whose}to take back.")
        if not (reason := written(reason)):
            raise BadInput("Write a reason to revoke. It is sent to the agent.")
        revoked = Revoked(**dict(story.bound(user.identity)), own=own)
        contents = {"reason": reason.encode()}
        stories.record(moment, "gate.revoked", user.actor, data=revoked, blobs=contents)
        return _settled(story)


def amend(
    gate: int, changes: Mapping[str, Any], *, user: User, digest: str, reason: str = ""
) -> Story:
    """Ends the gate, and returns a new one for the same requester with the changed params."""
    trust.require_sound()
    with stories.moving(gate) as moment:
        story = moment.story
        if obstacle := _reviewer(moment, "gate.amended", user, digest).obstacle_to_amending:
            raise Refused("not_counted", obstacle)
        record = records.of(story)
        request = _amended(record, changes)
        successor = gates.reopen(moment, request)
        if successor.state == "denied":
            raise BadInput(f"The rule “{successor.terms.rule}” would deny the amended action.")
        reason = written(reason) or "Changed " + ", ".join(record.changes_to(request.action))
        amended = Amended(**dict(story.bound(user.identity)), successor=successor.gate)
        contents = {"reason": reason.encode()}
        stories.record(moment, "gate.amended", user.actor, data=amended, blobs=contents)
        _settled(story)
        return successor


def _amended(record: records.Record, changes: Mapping[str, Any]) -> GateRequest:
    for name in changes.keys() - {*record.claims.editable}:
        raise BadInput(f"The requester did not mark `{name}` as editable.")
    params = record.action.params | dict(changes)
    try:
        action = Action(kind=record.action.kind, target=record.action.target, params=params)
    except ValidationError as error:
        raise BadInput(f"The amendment is not usable: {explain(error.errors()[0])[1]}.") from None
    if action.digest == record.story.digest:
        raise BadInput("Nothing was changed, so there is nothing to amend.")
    return GateRequest(action=action, **dict(record.claims))


def _reviewer(moment: Moment, move: str, user: User, digest: str) -> Reviewer:
    reviewer = Reviewer(user, *moment)
    reviewer.require()
    moment.story.require(move)
    if digest != moment.story.digest:
        raise Refused("action_changed", "That is not the action that this gate asks about.")
    return reviewer


def _check_approval(
    story: Story, reviewer: Reviewer, reason: str, preset: str, confirmed: bool, bulk: bool
) -> None:
    if obstacle := reviewer.obstacle_to_approval:
        raise Refused("not_counted", obstacle)
    if bulk and not suits_bulk(story.opened.kind, story.terms.risk):
        raise Refused("not_in_bulk", f"Gate {story.gate} has to be decided by itself.")
    if story.terms.risk == "high" and not reason:
        raise BadInput("This is a high-risk action. Write your reason for approving it.")
    if story.terms.risk == "high" and not confirmed:
        raise BadInput("This is a high-risk action. Tick the box to confirm it.")
    if needs_note(story) and not reason:
        raise BadInput("Write a note of how this was handled.")
    if not reason and preset not in PRESETS:
        raise BadInput("Write a reason, or choose one of the presets.")


def _return_time(story: Story, now: datetime, until: datetime | None) -> datetime:
    """The requester's deadline stands, so a deferred gate comes back in time to be seen."""
    if until and until <= now:
        raise BadInput("Defer until a time in the future.")
    latest = story.expires_at - min(_NOTICE, (story.expires_at - now) / 2)
    return min(until or now + _DEFERRAL, latest)


def give_grant(
    *,
    user: User,
    agent: str,
    match: Match,
    uses: int,
    seconds: int,
    reason: str,
    assertion: Assertion | None = None,
) -> int:
    """Returns the grant. It also approves the gates that it covers and that are waiting now."""
    trust.require_sound()
    if not user.may_decide:
        raise Forbidden("Auditors can read everything, but cannot give a grant.")
    if not (reason := written(reason)):
        raise BadInput("Write your reason for the grant.")
    if not 1 <= uses <= grants.MOST_USES:
        raise BadInput(f"A grant has from 1 to {grants.MOST_USES:,} uses.")
    if not 0 < seconds <= grants.LONGEST.total_seconds():
        raise BadInput(f"A grant lasts at least a second, and at most {grants.LONGEST.days} days.")
    with log.writing():
        agents.find(agent)
        _require_grantable(match)
        scope = {"agent": agent, "uses": uses, "seconds": seconds}
        contents = {
            "match": canonical.dumps(match.model_dump(mode="json")),
            "reason": reason.encode(),
        }
        signed = require_signature(
            user, lambda: grant_statement(scope, _digests(contents)), assertion
        )
        given = Given.model_validate(scope | signed | {"identity": user.identity or None})
        entry = log.append("grant.given", user.actor, data=given, blobs=contents)
        assessments.reassess_open_gates(agent=agent)
        return entry.index


def _require_grantable(match: Match) -> None:
    """One that could never be used is a mistake, and its giver should hear of it now."""
    rules = policies.current().policy.rules
    for kind in match.kind:
        if kind in NEVER_GRANTED:
            raise BadInput(f"No grant can cover `{kind}`.")
        routine = any(rule.risk == "routine" and fits(kind, rule.match.kind) for rule in rules)
        if kind in HIGH_RISK and not routine:
            raise BadInput(
                f"No grant covers a high-risk gate, and no rule makes any `{kind}` routine."
            )
