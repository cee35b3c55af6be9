"""Every move on a gate, except a person's decision."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from ledger import blobs, halts, log, policies, sql, stories, trust
from ledger.models import Gate
from ledger.stories import SAYSO, Facts
from sayso import canonical
from sayso.actions import QUESTION_KINDS, Action, GateRequest
from sayso.errors import Forbidden, Refused
from sayso.story import OPEN, Opened, Outcome, Redeemed, Reported, Story

_DEFAULT_WAIT = 24 * 3600


@dataclass(frozen=True)
class Requester:
    """`actor` asks and redeems. `agent` is whose gate it is, and `owner` answers for that agent."""

    actor: str
    agent: str
    owner: str | None
    kinds: Sequence[str] = ()
    """The only kinds that it may ask about, if any are given."""

    def require(self, kind: str) -> None:
        """For a request that comes from an agent, and not from Sayso itself."""
        if kind in QUESTION_KINDS:
            raise Forbidden(f"Only Sayso itself opens gates of the kind `{kind}`.")
        if self.kinds and kind not in self.kinds:
            raise Forbidden(
                f"This token is limited to {', '.join(self.kinds)}, and this is a {kind}."
            )


def open_gate(
    request: GateRequest,
    *,
    by: Requester,
    key: str | None = None,
    origin: str | None = None,
    facts: Facts | None = None,
) -> tuple[Story, bool]:
    """The gate, and whether it is new. Asking again finds the same gate."""
    action = request.action
    contents = {
        "action": action.text,
        "claims": canonical.dumps(request.model_dump(include={"summary", "brief", "metadata"})),
    }
    if facts:
        contents["facts"] = canonical.dumps(facts.model_dump())
    with log.writing():
        if story := _asked_before(action, by.actor, _digest_of(key)):
            return story, False
        now = timezone.now()
        assessed = policies.current().assess(kind=action.kind, target=action.target, agent=by.agent)
        opened = Opened(
            **dict(assessed),
            kind=action.kind,
            agent=by.agent,
            owner=by.owner,
            expires_at=now + timedelta(seconds=request.expires_in or _DEFAULT_WAIT),
            key=_digest_of(key),
        )
        [(number,)] = sql.rows("SELECT COALESCE(MAX(id), 0) + 1 FROM ledger_gate")
        entry = log.append(
            "gate.opened",
            by.actor,
            gate=str(number),
            origin=origin,
            data=opened,
            blobs=contents,
            time=now,
        )
        story = Story(entry)
        columns = stories.columns(
            story, target=action.target, summary=request.summary, facts=facts or Facts()
        )
        sql.insert("ledger_gate", {"id": number, **columns})
        return story, True


def redeem(gate: int | str, action: Action, *, actor: str, key: str | None = None) -> Story:
    """Spend the approval. A retry with the same key gets the same answer; nothing else does."""
    trust.require_sound()
    with stories.moving(gate) as moment:
        story = _owned(moment.story, actor)
        if action.digest != story.digest:
            raise Refused("action_changed", f"This is not the action that gate {gate} asked about.")
        if key and story.redeemed and story.redeemed.key == _digest_of(key):
            return story
        story.require("gate.redeemed")
        if halt := halts.current():
            raise Refused("stopped", f"{halt.actor.removeprefix('user:')} has stopped all agents.")
        assessed = policies.current().assess(
            kind=action.kind, target=action.target, agent=story.opened.agent
        )
        story.authorise(assessed.terms, moment.now)
        redeemed = Redeemed(digest=action.digest, policy=assessed.policy, key=_digest_of(key))
        entry = stories.record(moment, "gate.redeemed", actor, data=redeemed)
        sql.insert("ledger_redemption", {"gate_id": int(gate), "entry_id": entry.index})
        return story


def report_outcome(gate: int | str, status: Outcome, detail: str, *, actor: str) -> Story:
    with stories.moving(gate) as moment:
        story = _owned(moment.story, actor)
        if story.outcome is None:
            reported, text = Reported(status=status), {"detail": detail.encode()}
            stories.record(moment, "gate.outcome", actor, data=reported, blobs=text)
        elif story.outcome != status:
            raise Refused("reported", f"Gate {gate} already has the outcome {story.outcome}.")
        return story


def withdraw(gate: int | str, *, actor: str) -> Story:
    with stories.moving(gate) as moment:
        story = _owned(moment.story, actor)
        if story.state != "withdrawn":
            stories.record(moment, "gate.withdrawn", actor)
        return story


def agent_of(gate: int) -> str | None:
    """Whose gate it is, if there is such a gate."""
    found = sql.rows("SELECT agent FROM ledger_gate WHERE id = %s", gate) if gate < 2**63 else []
    return str(found[0][0]) if found else None


def present(gate: int | str) -> Story:
    """The gate as it stands now. It takes the write lock only if time has moved the gate."""
    story = stories.load(gate)
    if story.due_at is None or story.due_at > timezone.now():
        return story
    with stories.moving(gate) as moment:
        return moment.story


def catch_up() -> None:
    """Expire, or bring back, every gate whose time has come."""
    for gate in list(Gate.objects.filter(due_at__lte=timezone.now()).values_list("id", flat=True)):
        present(gate)


def reassess_open_gates() -> int:
    """Apply the present policy to every open gate. Returns how many it changed."""
    version, changed = policies.current(), 0
    for gate in list(Gate.objects.filter(state__in=OPEN).values_list("id", flat=True)):
        with stories.moving(gate) as moment:
            story = moment.story
            action = Action.model_validate_json(blobs.get(story.digest))
            now = version.assess(kind=action.kind, target=action.target, agent=story.opened.agent)
            if story.state in OPEN and now.terms != story.terms:
                stories.record(moment, "gate.reassessed", SAYSO, data=now)
                changed += 1
    return changed


def _asked_before(action: Action, actor: str, key: str | None) -> Story | None:
    same = '"key" = %s' if key else "digest = %s AND due_at IS NOT NULL"
    statement = f"SELECT id FROM ledger_gate WHERE {same} AND requester = %s"
    for (gate,) in sql.rows(statement, key or action.digest, actor):
        story = present(gate)
        if story.digest != action.digest:
            raise Refused(
                "key_reused", f"That Idempotency-Key opened gate {gate}, for another action."
            )
        if key or story.state in OPEN:
            return story
    return None


def _owned(story: Story, actor: str) -> Story:
    if story.requester != actor:
        raise Forbidden(f"Gate {story.gate} belongs to {story.requester}, which alone can use it.")
    return story


def _digest_of(key: str | None) -> str | None:
    return canonical.digest(key.encode()) if key else None
