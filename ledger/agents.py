"""Agents and their tokens. Only a token's digest is stored."""

import secrets
from collections.abc import Sequence

from ledger import log, people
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


def authenticate(secret: str) -> Agent | None:
    digest = canonical.digest(secret.encode())
    return next(iter(Agent.objects.select_related("owner").filter(token__digest=digest)), None)


def requester(agent: Agent, kind: str) -> Requester:
    """Raises Forbidden if this agent may not ask about that kind of action."""
    # An agent that was added before there was anyone to own it is the first admin's.
    owner = agent.owner or people.first_admin()
    asking = Requester(agent.actor, agent.name, owner.actor if owner else None, agent.kinds)
    asking.require(kind)
    return asking
