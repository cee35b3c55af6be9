"""Leaves an ordinary agent token in the user's config directory, so that `sayso run` just works."""

from itertools import count

from ledger import agents, home, people
from ledger.models import Agent
from ledger.signing import OPERATOR
from sayso import config


def leave(url: str) -> bool:
    """Returns False while there is no admin to own it. A file written by hand is left alone."""
    admin, saved, here = people.first_admin(), config.saved(), str(home.path())
    if admin is None:
        return False
    if saved and saved.home is None:
        return True
    if saved and agents.authenticate(saved.token):
        token = saved.token
    else:
        names = ("local" if number == 1 else f"local-{number}" for number in count(1))
        name = next(name for name in names if not Agent.objects.filter(name=name).exists())
        token = agents.add_agent(name, admin, actor=OPERATOR)
    home.write(config.path(), config.Config(url=url, token=token, home=here).model_dump_json())
    return True
