"""The model APIs that the gateway forwards to, and the worker's credentials for each."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from sayso.errors import SaysoError

PLACEHOLDER = "sayso-adds-the-real-key"


@dataclass(frozen=True)
class Upstream:
    url: str
    headers: dict[str, str]
    variable: str
    """The variable in which an agent's CLI expects this kind of credential."""


@dataclass(frozen=True)
class Provider:
    name: str
    address_variable: str
    calls: re.Pattern[str]
    """The only paths that are forwarded. Those that match the group `free` are not turns."""
    catalogue: str
    usage: tuple[str, ...]
    """The fields of a reply whose sum is its tokens."""
    sign_in: Callable[[str | None], Upstream | None]
    fix: str

    def upstream(self) -> Upstream | None:
        return self.sign_in(os.environ.get(self.address_variable, "").rstrip("/") or None)

    def require(self) -> Upstream:
        if upstream := self.upstream():
            return upstream
        raise SaysoError(f"The worker has no sign-in for {self.name}. {self.fix}, and restart it.")


def _secret(*names: str) -> str | None:
    return next((value for name in names if (value := os.environ.get(name, "").strip())), None)


def _anthropic(url: str | None) -> Upstream | None:
    url = url or "https://api.anthropic.com"
    if key := _secret("ANTHROPIC_API_KEY"):
        return Upstream(url, {"x-api-key": key}, "ANTHROPIC_API_KEY")
    for variable in ("ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"):
        if token := _secret(variable):
            return Upstream(url, {"authorization": f"Bearer {token}"}, variable)
    return None


def _openai(url: str | None) -> Upstream | None:
    if key := _secret("OPENAI_API_KEY", "CODEX_API_KEY"):
        headers = {"authorization": f"Bearer {key}"}
        return Upstream(url or "https://api.openai.com/v1", headers, "OPENAI_API_KEY")
    return None


def _codex(url: str | None) -> Upstream | None:
    """Without a key, the subscription that `codex login` saved. Codex itself refreshes that."""
    if upstream := _openai(url):
        return upstream
    try:
        saved = Path(_secret("CODEX_HOME") or Path.home() / ".codex", "auth.json").read_bytes()
        tokens = json.loads(saved)["tokens"]
        headers = {"authorization": f"Bearer {tokens['access_token']}"}
        headers["chatgpt-account-id"] = tokens["account_id"]
    except (OSError, ValueError, LookupError, TypeError):
        return None
    return Upstream(url or "https://chatgpt.com/backend-api/codex", headers, "OPENAI_API_KEY")


def _google(url: str | None) -> Upstream | None:
    if key := _secret("GEMINI_API_KEY", "GOOGLE_API_KEY"):
        url = url or "https://generativelanguage.googleapis.com"
        return Upstream(url, {"x-goog-api-key": key}, "GEMINI_API_KEY")
    return None


ANTHROPIC = Provider(
    "anthropic",
    "ANTHROPIC_BASE_URL",
    re.compile(r"/v1/messages(?P<free>/count_tokens)?"),
    "/v1/models",
    ("input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"),
    _anthropic,
    "Set ANTHROPIC_API_KEY, or CLAUDE_CODE_OAUTH_TOKEN from `claude setup-token`",
)
OPENAI = Provider(
    "openai",
    "OPENAI_BASE_URL",
    re.compile(r"/responses(/compact)?|/chat/completions"),
    "/models",
    ("total_tokens",),
    _openai,
    "Set OPENAI_API_KEY",
)
CODEX = replace(
    OPENAI, sign_in=_codex, fix="Set OPENAI_API_KEY, or run `codex login --device-auth`"
)
GOOGLE = Provider(
    "google",
    "GOOGLE_GEMINI_BASE_URL",
    re.compile(
        r"/v1(beta)?/models/\w[\w.-]*:(streamGenerateContent|generateContent|(?P<free>countTokens))"
    ),
    "/v1beta/models",
    ("totalTokenCount",),
    _google,
    "Set GEMINI_API_KEY",
)
BY_NAME = {provider.name: provider for provider in (ANTHROPIC, OPENAI, GOOGLE)}
