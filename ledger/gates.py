"""Every move on a gate, except a person's decision."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils import timezone

from ledger import grants, halts, log, policies, sql, stories, trust
from ledger.assessments import InForce
from ledger.models import Gate
from ledger.stories import SAYSO, Facts, Moment
from sayso import canonical, rules
from sayso.actions import QUESTION_KINDS, Action, Claims, GateRequest
from sayso.errors import BadInput, Forbidden, Refused
from sayso.matching import Asked
from sayso.moves import NEVER, Opened, Redeemed, Reported
from sayso.states import OPEN, Outcome
from sayso.story import Story
from sayso.wire import CheckView

_OPEN = ", ".join(f"'{state}'" for state in sorted(OPEN))
_UNFINISHED = f"{_OPEN}, 'superseded'"
_DAY = 24 * 3600
MOST_OPEN = 1000
MAX_WAIT = 300
"""The most seconds that one call may wait for news."""


@dataclass(frozen=True)
class Requester:
    """`actor` asks and redeems. `agent` is whose gate it is, and `owner` answers for that agent."""

    actor: str
    agent: str
    owner: str | None
    kinds: Sequence[str] = ()
    """The only kinds that it may ask about, if any are given."""
    project: str | None = None

    def require(self, kind: str) -> None:
        """For a request that comes from an agent, and not from Sayso itself."""
        if kind in QUESTION_KINDS:
            raise Forbidden(f"Only Sayso itself opens gates of the kind `{kind}`.")
        if self.kinds and kind not in self.kinds:
            raise Forbidden(
                f"This token is limited to {', '.join(self.kinds)}, and this is a {kind}."
            )


def check(action: Action, *, by: Requester) -> CheckView:
    """What policy would say."""
    terms = rules.assess(policies.current().policy, Asked(action, by.agent, by.project))
    return CheckView(effect=terms.effect, rule=terms.rule)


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
    with log.writing():
        if story := _asked_before(action, by.actor, _digest_of(key)):
            return story, False
        now, in_force = timezone.now(), InForce()
        assessed = in_force.assess(Asked(action, by.agent, by.project), by.owner)
        terms, ours = assessed.terms, by.actor == origin
        if not ours:
            _require_brief(request, terms)
            _require_room(by.actor, now)
        waits = filter(None, [request.expires_in, terms.expires])
        wait = timedelta(seconds=min(waits, default=7 * _DAY if ours else _DAY))
        opened = Opened(
            **dict(assessed),
            kind=action.kind,
            agent=by.agent,
            owner=by.owner,
            project=by.project,
            expires_at=NEVER if action.kind == "finding" else now + wait,
            key=_digest_of(key),
            reports=request.reports,
        )
        story = _create(request, opened, by.actor, now, origin, facts)
        in_force.apply_grants(Moment(story, now), action)
        return story, True


def _require_brief(request: GateRequest, terms: rules.Terms) -> None:
    if terms.brief and not (request.brief and request.brief.reasoning.strip()):
        raise BadInput(f"The rule “{terms.rule}” needs a `brief` with the agent's `reasoning`.")


def _require_room(actor: str, now: datetime) -> None:
    """Sayso's own questions are not held to this, since one that could not be put would be lost."""
    where = f"requester = %s AND state IN ({_OPEN}) AND expires_at > %s"
    [(count,)] = sql.rows(f"SELECT count(*) FROM ledger_gate WHERE {where}", actor, now)
    if count >= MOST_OPEN:
        raise Refused(
            "too_many_open",
            f"This agent has {MOST_OPEN:,} open gates, which is the limit. "
            "Redeem or withdraw some, or wait for people to decide them.",
        )


def reopen(original: Moment, request: GateRequest) -> Story:
    """A gate for an amended action. It has the original's requester and deadline."""
    story, now = original
    before = story.opened
    assessed = InForce().assess(Asked(request.action, before.agent, before.project), before.owner)
    _require_brief(request, assessed.terms)
    lineage = {"key": None, "amends": story.gate, "asked_at": story.asked_at}
    opened = before.model_copy(update=dict(assessed) | lineage)
    return _create(request, opened, story.requester, now, story.opening.origin, None)


def _create(
    request: GateRequest,
    opened: Opened,
    actor: str,
    now: datetime,
    origin: str | None,
    facts: Facts | None,
) -> Story:
    claims = request.model_dump(include=set(Claims.model_fields))
    contents = {"action": request.action.text, "claims": canonical.dumps(claims)}
    if facts:
        contents["facts"] = canonical.dumps(facts.model_dump())
    [(number,)] = sql.rows("SELECT COALESCE(MAX(id), 0) + 1 FROM ledger_gate")
    entry = log.append(
        "gate.opened", actor, gate=str(number), origin=origin, data=opened, blobs=contents, time=now
    )
    story = Story(entry)
    columns = stories.columns(
        story, target=request.action.target, summary=request.summary, facts=facts or Facts()
    )
    sql.insert("ledger_gate", {"id": number, **columns})
    return story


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
        in_force = InForce()
        redeemed = Redeemed(
            digest=action.digest,
            policy=in_force.policy_version.index,
            roster=in_force.roster_version.index,
            grants=in_force.authority(story, action, moment.now).authorise(),
            key=_digest_of(key),
        )
        entry = stories.record(moment, "gate.redeemed", actor, data=redeemed)
        sql.insert("ledger_redemption", {"gate_id": int(gate), "entry_id": entry.index})
        for grant in redeemed.grants:
            used = {"grant": grant, "gate": story.gate}
            log.append("grant.used", SAYSO, origin=grants.origin(grant), data=used)
        return story


def report_outcome(gate: int | str, status: Outcome, detail: str, *, actor: str) -> Story:
    with stories.moving(gate) as moment:
        story = _owned(moment.story, actor)
        if story.outcome in (None, "unknown") and story.outcome != status:
            reported, text = Reported(status=status), {"detail": detail.encode()}
            stories.record(moment, "gate.outcome", actor, data=reported, blobs=text)
        elif story.outcome != status:
            raise Refused("reported", f"Gate {gate} already has the outcome {story.outcome}.")
        return story


def withdraw(gate: int | str, detail: str = "", *, actor: str) -> Story:
    with stories.moving(gate) as moment:
        story = _owned(moment.story, actor)
        if story.state != "withdrawn":
            text = {"detail": detail.encode()} if detail else None
            stories.record(moment, "gate.withdrawn", actor, blobs=text)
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
    """Move every gate whose time has come."""
    for gate in list(Gate.objects.filter(due_at__lte=timezone.now()).values_list("id", flat=True)):
        present(gate)


def _asked_before(action: Action, actor: str, key: str | None) -> Story | None:
    """An amended gate is found for as long as what became of it is open."""
    same = '"key" = %s' if key else f"digest = %s AND state IN ({_UNFINISHED})"
    statement = f"SELECT id FROM ledger_gate WHERE {same} AND requester = %s"
    for (gate,) in sql.rows(statement, key or action.digest, actor):
        story = latest = present(gate)
        if story.digest != action.digest:
            raise Refused(
                "key_reused", f"That Idempotency-Key opened gate {gate}, for another action."
            )
        while latest.successor and not key:
            latest = present(latest.successor)
        if key or latest.state in OPEN:
            return story
    return None


def _owned(story: Story, actor: str) -> Story:
    if story.requester != actor:
        raise Forbidden(f"Gate {story.gate} belongs to {story.requester}, which alone can use it.")
    return story


def _digest_of(key: str | None) -> str | None:
    return canonical.digest(key.encode()) if key else None
