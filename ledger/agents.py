"""Agents and their tokens. Only a token's digest is stored."""

import json
import secrets
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.utils import timezone

from ledger import log, people, sql
from ledger.gates import Requester
from ledger.models import Agent, Token, User
from sayso import canonical
from sayso.actions import Kind
from sayso.entries import timestamp
from sayso.errors import BadInput, Forbidden, NotFound
from sayso.schema import Name, checked

GRACE = timedelta(hours=1)
"""How long a token goes on working after it is rotated."""
_USE_PRECISION = timedelta(minutes=1)


def find(name: str) -> Agent:
    if agent := Agent.objects.filter(name=checked(Name, name, "The agent's name")).first():
        return agent
    raise NotFound(f"There is no agent named {name}.")


def describe(agent: Agent) -> dict[str, Any]:
    """As an entry has it."""
    owner = agent.owner and agent.owner.username
    return {"agent": agent.name, "owner": owner, "kinds": agent.kinds, "watcher": agent.watcher}


def add_agent(
    name: str, owner: User | None, kinds: Sequence[str] = (), *, watcher: bool = False, actor: str
) -> str:
    """Returns its first token."""
    agent = Agent(name=checked(Name, name, "The agent's name"), watcher=watcher)
    with log.writing():
        if Agent.objects.filter(name=agent.name).exists():
            raise BadInput(f"There is an agent named {agent.name} already.")
        _save(agent, "agent.added", owner, kinds, actor)
        return _issue_token(agent, actor)


def change_agent(name: str, owner: User | None, kinds: Sequence[str], *, actor: str) -> None:
    with log.writing():
        _save(find(name), "agent.changed", owner, kinds, actor)


def _save(agent: Agent, type: str, owner: User | None, kinds: Sequence[str], actor: str) -> None:
    if owner and not owner.is_active:
        raise BadInput(f"{owner.username} is deactivated, and cannot own an agent.")
    before = agent.pk and describe(agent)
    agent.owner, agent.kinds = owner, [checked(Kind, kind, f"The kind “{kind}”") for kind in kinds]
    if describe(agent) != before:
        agent.save()
        log.append(type, actor, data=describe(agent))


def rotate(name: str, *, actor: str) -> str:
    """Returns a new token. The old ones work for a while yet, so that nothing need go down."""
    with log.writing():
        agent = find(name)
        _end(agent.tokens.filter(ends_at=None), GRACE, actor)
        return _issue_token(agent, actor)


def revoke(name: str, token: int | None = None, *, actor: str) -> None:
    """One of its tokens or all of them, at once."""
    with log.writing():
        live = find(name).tokens.exclude(ends_at__lte=timezone.now())
        _end(live if token is None else live.filter(pk=token), timedelta(), actor)


def _issue_token(agent: Agent, actor: str) -> str:
    secret = "sayso_" + secrets.token_urlsafe(32)
    digest = canonical.digest(secret.encode())
    entry = log.append("token.issued", actor, data={"agent": agent.name, "token": digest})
    Token.objects.create(digest=digest, agent=agent, ending=secret[-4:], issued_at=entry.time)
    return secret


def _end(tokens: QuerySet[Token], after: timedelta, actor: str) -> None:
    for token in tokens:
        token.ends_at = timezone.now() + after
        token.save(update_fields=["ends_at"])
        data = {"agent": token.agent.name, "token": token.digest, "from": timestamp(token.ends_at)}
        log.append("token.revoked", actor, data=data)


class Caller(NamedTuple):
    """An agent, as its token shows it."""

    name: str
    owner: str | None
    kinds: list[str]
    watcher: bool = False

    @property
    def actor(self) -> str:
        return f"agent:{self.name}"


def authenticate(secret: str) -> Caller | None:
    """Raises Forbidden for an agent that nobody answers for any more."""
    statement = """SELECT token.id, used_at > %s, agent.name, owner.username, owner.is_active,
        CAST(agent.kinds AS text), agent.watcher
        FROM ledger_token AS token JOIN ledger_agent AS agent ON agent.id = agent_id
        LEFT JOIN ledger_user AS owner ON owner.id = agent.owner_id
        WHERE digest = %s AND (ends_at IS NULL OR ends_at > %s)"""
    now = timezone.now()
    found = sql.rows(statement, now - _USE_PRECISION, canonical.digest(secret.encode()), now)
    for token, just_used, name, owner, active, kinds, watcher in found:
        if owner and not active:
            raise Forbidden(f"{name}'s owner is deactivated. An admin can give it another.")
        if not just_used:
            sql.update("ledger_token", token, {"used_at": now})
        return Caller(name, owner, json.loads(kinds), bool(watcher))
    return None


def requester(agent: Caller, kind: str) -> Requester:
    """Raises Forbidden if this agent may not ask about that kind of action."""
    if agent.watcher:
        raise Forbidden("This token can only read the ledger's checkpoints, proofs and metrics.")
    # An agent that was added before there was anyone to own it is the first admin's.
    owner = agent.owner or getattr(people.first_admin(), "username", None)
    asking = Requester(agent.actor, agent.name, f"user:{owner}" if owner else None, agent.kinds)
    asking.require(kind)
    return asking
