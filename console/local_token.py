"""Leaves an ordinary agent token in the user's config directory, so that `sayso run` just works."""

import logging
from itertools import count

from ledger import agents, home, people
from ledger.models import Agent
from ledger.signing import OPERATOR
from sayso import config
from sayso.errors import SaysoError

logger = logging.getLogger(__name__)


def leave(url: str) -> bool:
    """Returns False while there is no admin to own it. A file written by hand is left alone."""
    try:
        with home.locked("token"):
            return _leave(url)
    except (OSError, SaysoError) as error:
        logger.warning("No token was left for `sayso run`; set SAYSO_TOKEN for it. %s", error)
        return True


def _leave(url: str) -> bool:
    admin, saved, here = people.first_admin(), config.saved(), str(home.path())
    if admin is None:
        return False
    if saved and saved.home is None:
        return True
    config.path().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if saved and agents.authenticate(saved.token):
        token = saved.token
    else:
        names = ("local" if number == 1 else f"local-{number}" for number in count(1))
        name = next(name for name in names if not Agent.objects.filter(name=name).exists())
        token = agents.add_agent(name, admin, actor=OPERATOR)
    home.write(config.path(), config.Config(url=url, token=token, home=here).model_dump_json())
    return True
