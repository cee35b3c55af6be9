"""Lays an outside agent's action out as what it is. Every param is shown, once and whole."""

import re
import shlex
from collections.abc import Callable
from typing import Any, NamedTuple

from django.utils.html import format_html_join
from django.utils.safestring import SafeString

from console.markup import exact, filled, literal
from sayso.actions import Action

_AMOUNT = re.compile(r"(-?)([1-9][0-9]{0,30}|0)((?:\.[0-9]+)?)")
_MESSAGES = frozenset({"send", "email", "mail", "message", "post", "comment"})


class Reading(NamedTuple):
    rows: list[tuple[str, SafeString]]
    """Labels are Sayso's own words, never the agent's."""
    rest: list[tuple[str, Any]]


Rows = list[tuple[str, SafeString]]


def read(action: Action) -> Reading:
    params = dict(action.params)
    rows = _command(params) if "argv" in params or "command" in params else []
    if action.kind in ("payment", "refund", "transfer"):
        rows += _payment(params)
    elif action.kind in _MESSAGES:
        rows += _message(params)
    elif action.kind in ("push", "commit", "merge"):
        rows += _push(params)
    target = [("Target", _code(action.target))]
    kind = [("Kind", _code(action.kind))]
    return Reading([*rows, *target] if rows else [*kind, *target], list(params.items()))


def _take(params: dict[str, Any], show: Callable[[Any], SafeString], **names: str) -> Rows:
    return [(label, show(params.pop(name))) for label, name in names.items() if name in params]


def _code(value: Any) -> SafeString:
    return filled('<code class="text">{}</code>', literal(value))


def _each(value: Any) -> SafeString:
    items = value if isinstance(value, list) and value else [value]
    return format_html_join("", "<p>{}</p>", ([_code(item)] for item in items))


def _block(value: Any) -> SafeString:
    shown = exact(value) if isinstance(value, str) else literal(value)
    return filled('<div class="quoted text">{}</div>', shown)


def _shell(value: Any) -> SafeString:
    if isinstance(value, list) and value and all(isinstance(word, str) for word in value):
        value = shlex.join(value)
    shown = exact(value) if isinstance(value, str) else literal(value)
    return filled('<code class="quoted text">{}</code>', shown)


def _command(params: dict[str, Any]) -> Rows:
    rows = _take(params, _shell, Run="argv") + _take(params, _shell, Command="command")
    rows += _take(params, _code, In="cwd")
    if isinstance(files := params.get("files"), dict) and files:
        each = ((_code(path), literal(digest)) for path, digest in params.pop("files").items())
        rows.append(("Files", format_html_join("", '<p>{} <code class="dim">{}</code></p>', each)))
    return rows


def _push(params: dict[str, Any]) -> Rows:
    rows = _take(params, _code, Commit="commit", Tags="tags", Branch="branch", Ref="ref")
    return rows + _take(params, _code, Remote="remote", Force="force")


def _payment(params: dict[str, Any]) -> Rows:
    amount, currency = params.get("amount"), params.get("currency")
    plain = type(amount) in (str, int, float) and _AMOUNT.fullmatch(str(amount))
    if not plain:
        return _take(params, _code, Amount="amount", Currency="currency", To="to")
    del params["amount"]
    # Thousands are spaced by the stylesheet, since a comma means a fraction to half the world.
    groups = format_html_join("", "<i>{}</i>", zip(f"{int(plain[2]):,}".split(",")))
    named = isinstance(currency, str) and re.fullmatch(r"[A-Za-z]{3,5}", currency)
    unit = params.pop("currency") if named else ""
    money = filled('<b class="amount">{}{}{} {}</b>', plain[1], groups, plain[3], unit)
    return [("Pay", money), *_take(params, _code, Currency="currency", To="to")]


def _message(params: dict[str, Any]) -> Rows:
    heads = {"From": "from", "To": "to", "Channel": "channel", "Cc": "cc", "Bcc": "bcc"}
    rows = _take(params, _each, **heads) + _take(params, _code, Subject="subject")
    return rows + _take(params, _block, Body="body", Text="text", Message="message")
