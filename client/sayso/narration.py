"""Says what a verified export or receipt shows, in plain words."""

import json
from base64 import b64encode
from collections.abc import Iterator

from sayso.entries import Entry
from sayso.moves import Assessed
from sayso.replay import Replay
from sayso.sentences import REDACTED, actor_name, sentence
from sayso.text import count, readable, shorten
from sayso.verification import Told, Verified

_PROOFS = {
    "pinned": "signed with a passkey that you pinned",
    "passkey": "signed with a passkey that the ledger lists as theirs",
}
_LISTED = 10
_UNPROVEN = "on the server's word, with no passkey"


def summary(result: Verified) -> Iterator[str]:
    replay, root = result.replay, b64encode(result.checkpoint.root).decode()
    yield (
        f"Verified {count(result.entries, 'entry', 'entries')} and {count(result.blobs, 'blob')} "
        f"under the root {root}, signed by {result.keys.current.name}."
    )
    if result.keys.rotations:
        yield f"Its key was changed {count(len(result.keys.rotations), 'time')}."
    counts = replay.counts
    if counts["redeemed"]:
        spent = count(counts["redeemed"], "redemption")
        yield f"Replayed the rules: {spent} had what policy required, in time and once."
    if signed := counts["passkey"] + counts["pinned"]:
        yield f"Checked {count(signed, 'passkey signature')}, {counts['pinned']:,} against pins."
    if counts["early"]:
        early = count(counts["early"], "unsigned approval")
        yield f"{early} by pinned people came before their pins."
    backdated = [redemption for redemption in replay.redemptions if redemption.backdated]
    for redemption in backdated[:_LISTED]:
        entry, reached = redemption.entry, f"{redemption.reached:%Y-%m-%d %H:%M}"
        yield f"Entry {entry.index} is backdated: the ledger had reached {reached} UTC."
    if backdated[_LISTED:]:
        yield f"So are {len(backdated) - _LISTED:,} more, which `sayso audit` lists."
    if result.redacted:
        yield f"An admin has redacted {count(result.redacted, 'blob')}."
    if unread := counts["unread"]:
        yield (
            f"That hides the actions of {count(unread, 'redemption')}, so those were held to the "
            "terms that their gates record."
        )


def story(told: Told, replay: Replay) -> Iterator[str]:
    gate = told.story
    outcome = f", and its outcome is {gate.outcome}" if gate.outcome else ""
    yield f"Gate {gate.gate} is {gate.state}{outcome}."
    for entry in told.entries:
        if lines := list(_lines(entry, told, replay)):
            yield f"  {entry.time:%Y-%m-%d %H:%M:%S} UTC  {lines[0]}"
            yield from (f"{'':27}{line}" for line in lines[1:])


def _lines(entry: Entry, told: Told, replay: Replay) -> Iterator[str]:
    def text(name: str) -> str:
        content = told.contents.get(entry.blobs[name])
        return REDACTED if content is None else readable(content)

    who = actor_name(entry.actor) + (f" ({id})" if (id := entry.data.get("identity")) else "")
    if entry.type == "gate.opened":
        yield f"{who} asked, for {actor_name(told.story.opened.owner or 'user:nobody')}:"
        yield text("action")
        yield told.story.digest
        if amends := told.story.opened.amends:
            yield f"That is as a person amended it. What the agent first asked is in gate {amends}."
        if text("claims") != REDACTED:
            yield f"In its words: “{shorten(json.loads(text('claims'))['summary'], 2000)}”"
    elif entry.type == "verdict.recorded":
        check = f"check {entry.data['check']}" if entry.data["check"] else "the change"
        last = (text("evidence").strip().splitlines() or [""])[-1]
        verdict = f"{entry.data['verdict']}ed {check} of attempt {entry.data['attempt']}"
        yield f"Sayso {verdict}: {shorten(last, 200)}"
    elif entry.type == "attempt.committed":
        yield f"Attempt {entry.data['attempt']} made the commit {entry.data['commit']}"
    elif entry.gate or entry.type in ("policy.set", "grant.given", "blob.redacted"):
        said = next((name for name in ("reason", "detail") if name in entry.blobs), None)
        words = f": “{shorten(text(said), 10_000)}”" if said and text(said) else ""
        yield f"{who} {sentence(entry)}{words}" + " (a preset)" * bool(entry.data.get("preset"))
        if entry.type == "grant.given":
            yield f"Up to {count(entry.data['uses'], 'time')}, on {text('match')}"
        if entry.type == "grant.given" or entry.data.get("decision") == "approve":
            yield f"This is {_PROOFS.get(replay.proofs.get(entry.index) or '', _UNPROVEN)}."
    if entry.type in ("gate.opened", "gate.reassessed"):
        assessed = Assessed.model_validate(entry.data)
        policy = f"the policy in entry {assessed.policy}" if assessed.policy else "no policy"
        rule = f", by the rule “{assessed.terms.rule}”" if assessed.terms.rule else ""
        verb = "needed" if assessed.terms.effect == "ask" else "was"
        yield f"Under {policy} it {verb} {assessed.terms}{rule}."
