"""The worker's settings, which the console's extend. There is no SECRET_KEY here."""

import os
from pathlib import Path

import dj_database_url
from platformdirs import user_data_path

from sayso.errors import SaysoError


def _number(name: str, default: int) -> int:
    value = os.environ.get(name) or str(default)
    if not value.isdecimal() or int(value) < 1:
        raise SaysoError(f"{name} must be a whole number, 1 or more.")
    return int(value)


def _database(url: str) -> dict[str, object]:
    if not url:
        return {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": SAYSO_HOME / "sayso.db",
            "OPTIONS": {
                "transaction_mode": "IMMEDIATE",
                "timeout": 60,
                "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
            },
        }
    try:
        if url.startswith(("postgres://", "postgresql://")):
            return dict(dj_database_url.parse(url))
    except ValueError:
        pass
    raise SaysoError(
        "DATABASE_URL must look like postgresql://user:password@host/name, or be unset."
    )


SAYSO_HOME = Path(os.environ.get("SAYSO_HOME") or user_data_path("sayso")).expanduser().resolve()
SAYSO_VERIFIER_KEY = os.environ.get("SAYSO_VERIFIER_KEY", "")
SAYSO_WEB_ROLE = os.environ.get("SAYSO_WEB_ROLE") or "sayso_web"
SAYSO_WORKER_ROLE = os.environ.get("SAYSO_WORKER_ROLE") or "sayso_worker"
SAYSO_CONCURRENCY = _number("SAYSO_CONCURRENCY", 4)
SAYSO_LEASE_SECONDS = _number("SAYSO_LEASE_SECONDS", 30)
REDIS_URL = os.environ.get("REDIS_URL", "")

DATABASES = {"default": _database(os.environ.get("DATABASE_URL", "")) | {"CONN_MAX_AGE": None}}
INSTALLED_APPS = ["django.contrib.contenttypes", "django.contrib.auth", "ledger", "workers"]
AUTH_USER_MODEL = "ledger.User"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    # Django's warnings for a 4xx name the path, and a one-time link's secret is in its path.
    "loggers": {"django": {"handlers": [], "level": "ERROR"}},
}
