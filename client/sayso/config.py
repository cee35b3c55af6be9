"""Where a client finds its server and its token."""

import os
from pathlib import Path

from platformdirs import user_config_path
from pydantic import BaseModel, ValidationError

from sayso.errors import NoServer as NoServer
from sayso.errors import SaysoError

_PATIENCE = 300


class Config(BaseModel):
    url: str
    token: str
    home: str | None = None
    """Set when `sayso serve` wrote the file, which it may then replace."""


def path() -> Path:
    return user_config_path("sayso") / "client.json"


def saved() -> Config | None:
    try:
        return Config.model_validate_json(path().read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError:
        raise SaysoError(
            f'{path()} must hold {{"url": …, "token": …}}. Mend or delete it.'
        ) from None


def load() -> Config:
    url, token = os.environ.get("SAYSO_URL", "").rstrip("/"), os.environ.get("SAYSO_TOKEN")
    if url and token:
        return Config(url=url, token=token.strip())
    config = saved()
    # A saved token goes only to the server that issued it.
    if url and (config is None or config.url != url):
        raise SaysoError("SAYSO_URL is set, so set SAYSO_TOKEN too. `sayso agent add` makes one.")
    if config is None:
        raise NoServer(
            "No server is set up. Start `sayso serve` and create its admin, "
            "or set SAYSO_URL and SAYSO_TOKEN."
        )
    return Config(url=config.url, token=(token or config.token).strip())


def patience() -> int:
    """For how many seconds a gate's calls are retried while the server is away."""
    given = os.environ.get("SAYSO_PATIENCE", "").strip() or str(_PATIENCE)
    if not (given.isascii() and given.isdigit()):
        raise SaysoError("SAYSO_PATIENCE must be a whole number of seconds.")
    return int(given)
