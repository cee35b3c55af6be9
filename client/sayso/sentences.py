"""How each entry about people, policy and gates reads, after its actor. Braces name its data."""

from collections import defaultdict
from collections.abc import Mapping

from sayso.entries import Entry

REDACTED = "[redacted]"
SENTENCES = {
    "key.rotated": "changed the ledger's key",
    "alarm.cleared": "lifted the alarm, once the ledger verified",
    "ledger.restored": "restored the ledger from a backup of {size} entries",
    "blob.redacted": "redacted a blob: {name}",
    "passkey.added": "added a passkey",
    "passkey.removed": "removed a passkey of {user}",
    "log.created": "started this ledger",
    "policy.set": "set the policy",
    "user.added": "added the {role} {user}",
    "agent.added": "added the agent {agent}",
    "token.issued": "issued a token to {agent}",
    "gate.opened": "asked: {kind}",
    "gate.decided": "chose to {decision}",
    "gate.resumed": "brought it back",
    "gate.reassessed": "applied a change of policy, people or grants",
    "gate.expired": "let it expire",
    "gate.withdrawn": "withdrew it",
    "gate.redeemed": "redeemed it",
    "gate.outcome": "reported the outcome: {status}",
    "agents.stopped": "stopped all agents",
    "agents.resumed": "let agents go on",
    "roster.set": "signed the list of who may decide",
    "user.changed": "changed the user {user}",
    "user.reset": "reset the sign-in of {user}",
    "user.joined": "chose a password",
    "user.secured": "{what}",
    "team.added": "added the team {team}",
    "team.removed": "removed the team {team}",
    "channel.added": "added the {kind} channel {channel}",
    "channel.removed": "removed the channel {channel}",
    "agent.changed": "changed the agent {agent}",
    "token.revoked": "revoked a token of {agent}",
    "grant.given": "gave a grant to {agent}",
    "grant.used": "spent grant {grant} on gate {gate}",
    "grant.revoked": "revoked grant {grant}",
    "gate.amended": "amended it, as gate {successor}",
    "gate.revoked": "revoked the approval",
    "gate.granted": "applied grant {grant}",
    "gate.lapsed": "dropped a grant that had expired",
    "gate.assigned": "changed who has it",
    "gate.reminded": "sent a reminder",
    "gate.escalated": "escalated it",
    "gate.unheard": "heard no outcome",
    "gate.commented": "commented",
    "gate.noted": "followed it up",
}


def actor_name(actor: str) -> str:
    """Only a person goes by a bare name, so that nothing else can be named to look like one."""
    kind, _, rest = actor.partition(":")
    own = {
        "user": rest,
        "operator": "the operator",
        "sayso": "Sayso",
        "maker": f"the maker of run {rest}",
    }
    return own.get(kind, f"{kind} {rest}")


def sentence(entry: Entry, among: Mapping[str, str] = SENTENCES) -> str:
    return among.get(entry.type, entry.type).format_map(defaultdict(str, entry.data))
