"""Filters and tags that every template has."""

import json
import re
from datetime import datetime
from typing import Any

import regex
from django import template
from django.utils import timezone
from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe

from console import diffs
from ledger import checkpoints, halts, trust
from sayso import durations
from sayso import text as plain
from sayso.errors import LedgerBroken
from workers.models import Run

register = template.Library()
_HIDDEN_RUN = regex.compile(rf"({plain.HIDDEN.pattern})\1*", flags=regex.VERSION1)
_BLANK_LINES = regex.compile(r"(?:\n[ \t]*+){5,}+|[ \t]{200,}+")
_TONES = {
    "ok": "approved allowed redeemed succeeded done passed pass approve",
    "bad": "rejected denied failed fail capped stopped reject",
    "mid": "pending deferred paused waiting unknown defer",
}
_TONE_OF = {word: tone for tone, words in _TONES.items() for word in words.split()}


@register.filter
def exact(value: object) -> SafeString:
    """Anyone's text, escaped, with every hidden character drawn."""
    return mark_safe(_BLANK_LINES.sub(_draw_gap, _HIDDEN_RUN.sub(_draw_hidden, escape(value))))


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


@register.filter
def prose(value: str) -> SafeString:
    """As `exact`, for text in which a Windows line ending means nothing."""
    return exact(value.replace("\r\n", "\n").strip("\n"))


@register.filter
def ticks(value: str) -> SafeString:
    """As `exact`, with `this` set as code."""
    return mark_safe(
        re.sub(
            r"(?<!`)(`{1,2})(?!`)(.+?)(?<!`)\1(?!`)",
            r"<code>\2</code>",
            exact(value),
            flags=re.DOTALL,
        )
    )


@register.filter
def literal(value: Any) -> SafeString:
    """A JSON value. A string shows bare, unless it could be taken for something else."""
    odd = r"""$|["\[{\s]|(?s:.*)\s\Z|(true|false|null|[-+.\deE]+)\Z"""
    if isinstance(value, str):
        return format_html('"{}"', exact(value)) if re.match(odd, value) else exact(value)
    return exact(json.dumps(value, ensure_ascii=False, indent=2))


@register.filter
def when(moment: datetime) -> SafeString:
    seconds = (moment - timezone.now()).total_seconds()
    words = (
        f"in {durations.describe(round(seconds))}"
        if seconds > 0
        else f"{durations.describe(-seconds)} ago"
    )
    return format_html(
        '<time datetime="{}" title="{}">{}</time>',
        moment.isoformat(),
        f"{moment:%Y-%m-%d %H:%M:%S} UTC",
        "just now" if -60 < seconds <= 0 else words,
    )


@register.filter
def running_out(moment: datetime) -> str:
    seconds = (moment - timezone.now()).total_seconds()
    return f"{durations.describe(max(round(seconds), 0))} left" if seconds < 3600 else ""


@register.filter
def name(actor: str) -> str:
    """Only a person goes by a bare name, so that nothing else can be named to look like one."""
    kind, _, rest = actor.partition(":")
    own = {
        "user": rest,
        "operator": "the operator",
        "sayso": "Sayso",
        "maker": f"the maker of run {rest}",
    }
    return own.get(kind, f"{kind} {rest}")


@register.filter
def run_of(origin: str | None) -> int | None:
    return Run.id_in(origin)


@register.filter
def tag(word: str) -> SafeString:
    return format_html('<span class="tag {}">{}</span>', _TONE_OF.get(word, ""), word)


@register.simple_tag
def kind_tag(kind: str, risk: str, ours: bool) -> SafeString:
    tone = "high" if risk == "high" else "" if ours and kind != "push" else "mid"
    return format_html(
        '<span class="tag {}">{}</span>', tone, kind.replace("_", " ") if ours else kind
    )


@register.filter
def grouped(digest: str) -> SafeString:
    """Spaced by the stylesheet, so that a copy of it is exact."""
    prefix, _, digits = digest.partition(":")
    groups = format_html_join("", "<i>{}</i>", zip(re.findall(".{1,8}", digits)))
    return format_html('<code class="digest">{}:{}</code>', prefix, groups)


register.filter("duration", durations.describe)
register.filter("count", plain.count)
register.filter("shorten", plain.shorten)


@register.filter
def number(value: int) -> str:
    return f"{value:,}"


@register.filter
def gist(evidence: str) -> str:
    """Its last line or, where that gives only the exit status, the one before."""
    lines = [line for line in evidence.split("\n") if line.strip()] or [""]
    return plain.shorten(
        lines[-2] if lines[1:] and " exited with " in lines[-1] else lines[-1], 160
    )


@register.inclusion_tag("parts/diff.html")
def diff(digest: str, empty: str = "") -> dict[str, Any]:
    return {"digest": digest, "empty": empty, "parts": diffs.parts(diffs.files(digest))}


@register.inclusion_tag("parts/halt.html", takes_context=True)
def halt(context: template.Context) -> dict[str, Any]:
    try:
        return {"halt": halts.current(), "user": context["request"].user}
    except LedgerBroken:
        return {}


@register.inclusion_tag("parts/ledger_status.html")
def ledger_status() -> dict[str, Any]:
    try:
        checkpoint, alarm = checkpoints.last(), trust.alarm()
    except LedgerBroken as error:
        checkpoint, alarm = None, str(error)
    size = checkpoint.size if checkpoint else 0
    return {"size": size, "last": size - 1, "alarm": alarm}
