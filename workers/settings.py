"""The worker's settings, which the console's extend. There is no SECRET_KEY here."""

import os
from pathlib import Path

from platformdirs import user_data_path

from workers import environment as _read

_read.refuse_misspellings()
SAYSO_HOME = Path(os.environ.get("SAYSO_HOME") or user_data_path("sayso")).expanduser().resolve()
SAYSO_URL = _read.public_url()
SAYSO_VERIFIER_KEY = _read.verifier_key()
SAYSO_WEB_ROLE = _read.text("SAYSO_WEB_ROLE") or "sayso_web"
SAYSO_WORKER_ROLE = _read.text("SAYSO_WORKER_ROLE") or "sayso_worker"
SAYSO_CONCURRENCY = _read.number("SAYSO_CONCURRENCY", 4)
SAYSO_LEASE_SECONDS = _read.number("SAYSO_LEASE_SECONDS", 30)
SAYSO_DRAIN_SECONDS = _read.number("SAYSO_DRAIN_SECONDS", 0, least=0)
SAYSO_LOG_FORMAT = _read.choice("SAYSO_LOG_FORMAT", "text", "json")
SAYSO_LOG_LEVEL = _read.choice("SAYSO_LOG_LEVEL", "warning", "info", "error")
REDIS_URL = _read.redis()

DATABASES = {"default": _read.database(SAYSO_HOME) | {"CONN_MAX_AGE": None}}
INSTALLED_APPS = ["django.contrib.contenttypes", "django.contrib.auth", "ledger", "workers"]
AUTH_USER_MODEL = "ledger.User"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "text": {"()": "workers.logs.Text"},
        "json": {"()": "workers.logs.Json"},
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": SAYSO_LOG_FORMAT}},
    # Libraries never log below a warning: their chatter has whole addresses and messages in it.
    "root": {"handlers": ["stderr"], "level": "ERROR" if SAYSO_LOG_LEVEL == "error" else "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        **{ours: {"level": SAYSO_LOG_LEVEL.upper()} for ours in ("console", "workers", "ledger")},
    },
}
