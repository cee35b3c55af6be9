"""Reads settings from the environment, and refuses any that cannot work. No error repeats a value,
which may hold a password."""

import os
from difflib import get_close_matches
from pathlib import Path
from urllib.parse import SplitResult, quote, urlsplit

import dj_database_url

from sayso.errors import SaysoError

_PREFIX = "SAYSO_"
NAMES = """
    SAYSO_CONCURRENCY SAYSO_DATABASE_PASSWORD_FILE SAYSO_DRAIN_SECONDS SAYSO_EMAIL_FROM
    SAYSO_EMAIL_URL SAYSO_GITHUB_TOKEN SAYSO_GITHUB_URL SAYSO_HOME SAYSO_LEASE_SECONDS
    SAYSO_LOG_FORMAT SAYSO_LOG_LEVEL SAYSO_NOTIFY_ALLOW SAYSO_OIDC_CLIENT_ID
    SAYSO_OIDC_CLIENT_SECRET SAYSO_OIDC_ISSUER SAYSO_OIDC_NAME SAYSO_REDIS_PASSWORD_FILE SAYSO_URL
    SAYSO_VERIFIER_KEY SAYSO_VERIFIER_KEY_FILE SAYSO_WEB_ROLE SAYSO_WORKER_ROLE
    DATABASE_URL REDIS_URL
""".split()  # noqa: SIM905


def refuse_misspellings() -> None:
    """Only near misses, since an effect's secret may have any name."""
    known = {name.removeprefix(_PREFIX): name for name in NAMES}
    for name in sorted(os.environ.keys() - NAMES):
        if name.startswith(_PREFIX) and (
            close := get_close_matches(name.removeprefix(_PREFIX), known, n=1, cutoff=0.87)
        ):
            raise SaysoError(f"{name} is not a setting. Did you mean {known[close[0]]}?")


def text(name: str) -> str:
    return os.environ.get(name, "").strip()


def number(name: str, default: int, least: int = 1) -> int:
    value = text(name) or str(default)
    if not value.isdecimal() or len(value) > 6 or int(value) < least:
        raise SaysoError(f"{name} must be a whole number, from {least} to 999999.")
    return int(value)


def choice(name: str, *choices: str) -> str:
    """The first is the default."""
    if (value := text(name).lower() or choices[0]) not in choices:
        raise SaysoError(f"{name} must be one of: {', '.join(choices)}.")
    return value


def from_file(name: str) -> str:
    """What is in the file that the variable names, if it names one."""
    if not (path := text(name)):
        return ""
    try:
        content = Path(path).read_text("utf-8-sig").strip()
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else "It is not UTF-8 text"
        raise SaysoError(f"{name} names {path}, which cannot be read. {cause}.") from None
    if not content:
        raise SaysoError(f"{name} names {path}, which is empty.")
    return content


def url(name: str, schemes: tuple[str, ...], example: str) -> SplitResult | None:
    if not text(name):
        return None
    try:
        if (found := urlsplit(text(name))).scheme in schemes and found.hostname and found.port != 0:
            return found
    except ValueError:
        pass
    raise SaysoError(f"{name} must look like {example}.")


def public_url() -> str:
    """Sayso's pages link from the root, so it cannot be served under a path."""
    found = url("SAYSO_URL", ("https", "http"), "https://sayso.example.com")
    if found and (found.path.strip("/") or found.query or found.fragment or "@" in found.netloc):
        raise SaysoError("SAYSO_URL takes only a scheme, a host and a port, with no path.")
    return f"{found.scheme}://{found.netloc}" if found else ""


def database(home: Path) -> dict[str, object]:
    password = _password("SAYSO_DATABASE_PASSWORD_FILE", "DATABASE_URL")
    if not (given := text("DATABASE_URL")):
        return {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": home / "sayso.db",
            "OPTIONS": {
                "transaction_mode": "IMMEDIATE",
                "timeout": 60,
                "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
            },
        }
    try:
        if given.startswith(("postgres://", "postgresql://")):
            found = dj_database_url.parse(given)
            if found["NAME"]:
                return dict(found) | {
                    "PASSWORD": password or found["PASSWORD"],
                    "OPTIONS": {"connect_timeout": 10, **found.get("OPTIONS", {})},
                }
    except ValueError:
        pass
    raise SaysoError(
        "DATABASE_URL must look like postgresql://user:password@host/name, or be unset."
    )


def redis() -> str:
    password = _password("SAYSO_REDIS_PASSWORD_FILE", "REDIS_URL")
    if text("REDIS_URL").startswith("redis+socket:///") and not password:
        return text("REDIS_URL")
    example = "redis://:password@host:6379/0"
    if (found := url("REDIS_URL", ("redis", "rediss"), example)) is None:
        return ""
    if not (found.path.strip("/") or "0").isdecimal():
        raise SaysoError(f"REDIS_URL must look like {example}.")
    if password:
        host = found.netloc.rpartition("@")[2]
        found = found._replace(netloc=f"{found.username or ''}:{quote(password, safe='')}@{host}")
    return found.geturl()


def _password(name: str, of: str) -> str:
    if text(name) and not text(of):
        raise SaysoError(f"{name} is set, so set {of} too.")
    return from_file(name)


def verifier_key() -> str:
    if text("SAYSO_VERIFIER_KEY") and text("SAYSO_VERIFIER_KEY_FILE"):
        raise SaysoError("Set SAYSO_VERIFIER_KEY or SAYSO_VERIFIER_KEY_FILE, but not both.")
    return text("SAYSO_VERIFIER_KEY") or from_file("SAYSO_VERIFIER_KEY_FILE")
