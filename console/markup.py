"""Turns anyone's text into HTML that shows all of it, and does nothing else."""

import json
import re
from html import escape
from typing import Any

import regex
from django.utils.safestring import SafeString

from sayso import text as plain

_HIDDEN_RUN = regex.compile(rf"({plain.HIDDEN.pattern})\1*", flags=regex.VERSION1)
_BLANK_LINES = regex.compile(r"(?:\n[ \t]*+){5,}+|(?<![ \t])[ \t]{200,}+")


def filled(template: str, *values: object) -> SafeString:
    """Django's `format_html`, in a third of its time."""
    return SafeString(
        template.format(*(v if type(v) is SafeString else escape(str(v)) for v in values))
    )


def exact(value: object) -> SafeString:
    """Anyone's text, escaped, with every hidden character drawn."""
    return SafeString(
        _BLANK_LINES.sub(_draw_gap, _HIDDEN_RUN.sub(_draw_hidden, escape(str(value))))
    )


def _draw_hidden(run: regex.Match[str]) -> str:
    times = f" ×{len(run[0]):,}" if len(run[0]) > 1 else ""
    return f'<mark class="unseen">{plain.code_point(run[1])}{times}</mark>'


def _draw_gap(gap: regex.Match[str]) -> str:
    """A long gap could pass for the end of the text."""
    what = (
        plain.count(gap[0].count("\n"), "line break")
        if "\n" in gap[0]
        else f"{len(gap[0]):,} spaces"
    )
    return f' <mark class="unseen">{what}</mark>' + ("\n" if "\n" in gap[0] else " ")


def prose(value: str) -> SafeString:
    """As `exact`, for text in which a Windows line ending means nothing."""
    return exact(value.replace("\r\n", "\n").strip("\n"))


def ticks(value: str) -> SafeString:
    """As `exact`, with `this` set as code."""
    return SafeString(
        re.sub(
            r"(?<!`)(`{1,2})(?!`)(.+?)(?<!`)\1(?!`)",
            r"<code>\2</code>",
            exact(value),
            flags=re.DOTALL,
        )
    )


def literal(value: Any) -> SafeString:
    """A JSON value. A string shows bare, unless it could be taken for something else."""
    odd = r"""$|["\[{\s]|(?s:.*)\s\Z|(true|false|null|[-+.\deE]+)\Z"""
    if isinstance(value, str):
        return filled('"{}"', exact(value)) if re.match(odd, value) else exact(value)
    return exact(_laid_out(value))


def _laid_out(value: Any) -> str:
    """Indented, unless it is so deep that this would make it many times as long."""
    compact, parts = json.dumps(value, ensure_ascii=False), []
    room = 6 * len(compact) + 200
    for part in json.JSONEncoder(ensure_ascii=False, indent=2).iterencode(value):
        if (room := room - len(part)) < 0:
            return compact
        parts.append(part)
    return "".join(parts)
