"""Agents and their tokens. Only a token's digest is stored."""

import json
import secrets
from collections.abc import Sequence
from typing import NamedTuple

from ledger import log, people, sql
from ledger.gates import Requester
from ledger.models import Agent, Token, User
from sayso import canonical
from sayso.actions import Kind
from sayso.errors import BadInput
from sayso.schema import Name, checked


def add_agent(name: str, owner: User | None, kinds: Sequence[str] = (), *, actor: str) -> str:
    """Returns its first token."""
    name = checked(Name, name, "The agent's name")
    kinds = [checked(Kind, kind, f"The kind “{kind}”") for kind in kinds]
    with log.writing():
        if Agent.objects.filter(name=name).exists():
            raise BadInput(f"There is an agent named {name} already.")
        agent = Agent.objects.create(name=name, owner=owner, kinds=kinds)
        data = {"agent": name, "owner": owner and owner.username, "kinds": kinds}
        log.append("agent.added", actor, data=data)
        return issue_token(agent, actor=actor)


def issue_token(agent: Agent, *, actor: str) -> str:
    secret = "sayso_" + secrets.token_urlsafe(32)
    with log.writing():
        token = Token.objects.create(digest=canonical.digest(secret.encode()), agent=agent)
        data = {"agent": agent.name, "token": token.digest}
        log.append("token.issued", actor, data=data)
    return secret


class Caller(NamedTuple):
    """An agent, as its token shows it."""

    name: str
    owner: str | None
    kinds: list[str]

    @property
    def actor(self) -> str:
        return f"agent:{self.name}"


def authenticate(secret: str) -> Caller | None:
    statement = """SELECT agent.name, owner.username, CAST(agent.kinds AS text)
        FROM ledger_token JOIN ledger_agent AS agent ON agent.id = agent_id
        LEFT JOIN ledger_user AS owner ON owner.id = agent.owner_id WHERE digest = %s"""
    found = sql.rows(statement, canonical.digest(secret.encode()))
    return next((Caller(name, owner, json.loads(kinds)) for name, owner, kinds in found), None)


def requester(agent: Caller, kind: str) -> Requester:
    """Raises Forbidden if this agent may not ask about that kind of action."""
    # An agent that was added before there was anyone to own it is the first admin's.
    owner = agent.owner or getattr(people.first_admin(), "username", None)
    asking = Requester(agent.actor, agent.name, f"user:{owner}" if owner else None, agent.kinds)
    asking.require(kind)
    return asking
