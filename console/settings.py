import os
import secrets
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from django.utils.functional import lazy

from console import environment
from ledger import home
from workers.settings import *  # noqa: F403
from workers.settings import DATABASES, INSTALLED_APPS, SAYSO_URL

_HERE = Path(__file__).resolve().parent
_URL = urlsplit(SAYSO_URL)


@cache
def _secret_key() -> str:
    return home.read_or_create("secret.key", lambda: secrets.token_urlsafe(50))


# Lazy, so that merely loading the settings creates no home.
SECRET_KEY = lazy(_secret_key, str)()
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *filter(None, [_URL.hostname])]
if _URL.scheme == "https":
    CSRF_TRUSTED_ORIGINS = [f"https://{_URL.netloc}"]
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    ALLAUTH_TRUSTED_PROXY_COUNT = 1
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_SSL_REDIRECT, SECURE_SSL_HOST = True, _URL.netloc
    # Probes and scrapes come straight to the server, and not through the proxy.
    SECURE_REDIRECT_EXEMPT = [r"^(healthz|readyz|metrics)$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
DATA_UPLOAD_MAX_MEMORY_SIZE = 4_000_000
DATABASES["default"]["CONN_HEALTH_CHECKS"] = True

INSTALLED_APPS = [
    "console",
    *INSTALLED_APPS,
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "django_htmx",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "console.middleware.Boundary",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "console.middleware.in_viewers_zone",
    "allauth.account.middleware.AccountMiddleware",
]
if _URL.scheme == "https":
    # The content security policy forbids frames already, but `check --deploy` asks for this.
    MIDDLEWARE.insert(1, "django.middleware.clickjacking.XFrameOptionsMiddleware")
ROOT_URLCONF = "console.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # A wheel has them inside the package, and a checkout beside it.
        "DIRS": [_HERE / "templates", _HERE.parent / "templates"],
        "OPTIONS": {
            "builtins": ["console.templatetags.display"],
            "context_processors": ["django.template.context_processors.request"],
        },
    }
]
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True

SESSION_ENGINE = "console.sessions"
AUTHENTICATION_BACKENDS = ["console.sessions.Backend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "NumericPassword")
]
LOGIN_URL = "/accounts/login/"
LOGIN_REDIRECT_URL = "/"
ACCOUNT_LOGOUT_REDIRECT_URL = LOGIN_URL
ACCOUNT_ADAPTER = "console.accounts.Adapter"
ACCOUNT_SIGNUP_FIELDS = ["username*", "password1*"]
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_USER_MODEL_EMAIL_FIELD = None
ACCOUNT_PRESERVE_USERNAME_CASING = False
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_REAUTHENTICATION_REQUIRED = True
MFA_TOTP_ISSUER = "Sayso"
MFA_TOTP_TOLERANCE = 1
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "console_remembered",
        # Culling a full cache would forget who has been guessing.
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    }
}
CSRF_FAILURE_VIEW = "console.failures.forged"

SAYSO_OIDC_ISSUER, _OIDC_CLIENT = environment.single_sign_on()
SAYSO_OIDC_NAME = os.environ.get("SAYSO_OIDC_NAME") or "single sign-on"
SOCIALACCOUNT_ADAPTER = "console.accounts.SingleSignOn"
SOCIALACCOUNT_PROVIDERS = {
    "openid_connect": {
        "OAUTH_PKCE_ENABLED": True,
        "SCOPE": ["openid", "email"],
        "APPS": [
            {"provider_id": "sso", "settings": {"server_url": SAYSO_OIDC_ISSUER}, **_OIDC_CLIENT}
        ]
        * bool(SAYSO_OIDC_ISSUER),
    }
}
SAYSO_EMAIL_URL, SAYSO_EMAIL_FROM = environment.mail()
SAYSO_NOTIFY_ALLOW = environment.networks("SAYSO_NOTIFY_ALLOW")
