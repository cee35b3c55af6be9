"""Reads the console's settings from the environment, and refuses any that cannot work."""

from ipaddress import ip_network

from sayso.errors import SaysoError
from workers.environment import text, url

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def _needed(name: str, by: str) -> str:
    if not (value := text(name)):
        raise SaysoError(f"{by} is set, so set {name} too.")
    return value


def single_sign_on() -> tuple[str, dict[str, str]]:
    """The issuer and the client's credentials, or nothing."""
    name = "SAYSO_OIDC_ISSUER"
    if (issuer := url(name, ("https", "http"), "https://login.example.com")) is None:
        return "", {}
    # The provider's tokens are trusted for coming over TLS.
    if issuer.scheme == "http" and issuer.hostname not in _LOOPBACK:
        raise SaysoError(f"{name} must start with https://.")
    return issuer.geturl().rstrip("/"), {
        "client_id": _needed("SAYSO_OIDC_CLIENT_ID", name),
        "secret": _needed("SAYSO_OIDC_CLIENT_SECRET", name),
    }


def mail() -> tuple[str, str]:
    """The server and the sender, or nothing."""
    name, example = "SAYSO_EMAIL_URL", "smtp://user:password@mail.example.com:587"
    if (server := url(name, ("smtp", "smtps", "smtp+plain"), example)) is None:
        return "", ""
    if server.scheme == "smtp+plain" and server.username:
        raise SaysoError(f"{name} would send its password in the clear. Use smtp:// or smtps://.")
    return server.geturl(), _needed("SAYSO_EMAIL_FROM", name)


def networks(name: str) -> list[str]:
    try:
        return [str(ip_network(net)) for net in text(name).replace(",", " ").split()]
    except ValueError:
        raise SaysoError(f"{name} must list addresses or networks, such as 10.0.0.0/8.") from None
