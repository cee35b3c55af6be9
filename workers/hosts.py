"""Which hosts a sandbox may reach. None is built in."""

import ipaddress
import re
import socket
import threading
from collections.abc import Sequence
from contextlib import suppress

_NAME = re.compile(r"([a-z0-9_-]{1,63}\.){1,20}[a-z][a-z0-9-]{0,62}")
_WEB_PORTS = (80, 443)
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
# Private too, though some versions of Python call them global.
_PRIVATE = [ipaddress.ip_network(network) for network in ("192.0.0.0/24", "fec0::/10")]
_CONNECT_SECONDS = 20


class Blocked(Exception):
    pass


class Hosts:
    """One job's decisions about hosts. `blocked` names those refused since it was last cleared."""

    def __init__(self, project: str) -> None:
        self._fix = f"`sayso project set {project} --allow-host {{}}`"
        self._lock = threading.Lock()
        self.blocked: dict[str, str] = {}

    def connect(self, host: str, port: int, *, listed: Sequence[str], role: str) -> socket.socket:
        """A name is looked up only once it is allowed, since a look-up can itself carry data out.
        The addresses that are checked are the ones that are dialled."""
        host = host.lower().removesuffix(".")
        bracketed = f"[{host}]" if ":" in host else host
        name = bracketed if port in _WEB_PORTS else f"{bracketed}:{port}"
        spellings = (name, f"{bracketed}:{port}")
        exact = any(spelling in listed for spelling in spellings)
        suffixes = tuple(pattern[1:] for pattern in listed if pattern.startswith("*."))
        try:
            if not exact and not (_NAME.fullmatch(host) or _is_public_literal(host)):
                raise self._private(name)
            if not exact and not any(spelling.endswith(suffixes) for spelling in spellings):
                with self._lock:
                    self.ask(name, role)
            addresses = [
                str(info[4][0]) for info in socket.getaddrinfo(host, port, 0, socket.SOCK_STREAM)
            ]
            if not exact and not all(map(is_public, addresses)):
                raise self._private(name)
        except Blocked as refusal:
            if len(self.blocked) < 100:
                self.blocked[name] = str(refusal)
            raise
        for address in addresses[:-1]:
            with suppress(OSError):
                return socket.create_connection((address, port), _CONNECT_SECONDS)
        return socket.create_connection((addresses[-1], port), _CONNECT_SECONDS)

    def ask(self, name: str, role: str) -> None:
        """For a host that is not listed. Returns only if it may be reached all the same."""
        raise self._unlisted(name)

    def awaited(self) -> str | None:
        """The gate that could lift one of the blocks, if there is one."""
        return None

    def _unlisted(self, name: str) -> Blocked:
        return Blocked(f"Sayso blocked {name}. To allow it: {self._fix.format(name)}.")

    def _private(self, name: str) -> Blocked:
        fix = self._fix.format(name)
        return Blocked(
            f"Sayso blocked {name}, a private address. Only the operator can allow it: {fix}."
        )


def is_public(text: str) -> bool:
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv6Address):
        translated = ipaddress.IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    special = address.is_multicast or address.is_reserved or any(address in n for n in _PRIVATE)
    return address.is_global and not special


def _is_public_literal(host: str) -> bool:
    try:
        return is_public(host) and "%" not in host
    except ValueError:
        return False
