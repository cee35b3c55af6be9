"""Filters and tags that every template has."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from django import template
from django.conf import settings
from django.utils import timezone
from django.utils.html import format_html_join
from django.utils.safestring import SafeString

from console import diffs, markup
from console.highlighting import highlighted
from ledger import checkpoints, halts, reviewers, trust
from ledger.records import Record
from sayso import durations
from sayso import text as plain
from sayso.actions import QUESTION_KINDS
from sayso.errors import LedgerBroken
from sayso.limits import Amounts
from sayso.sentences import actor_name
from sayso.wire import DecisionView
from workers.models import Run

register = template.Library()
_FILES_LISTED = 20
_TONES = {
    "ok": "approved allowed redeemed succeeded done passed pass approve active delivered",
    "bad": "rejected denied failed fail capped stopped reject revoked revoke",
    "mid": "pending deferred paused waiting unknown defer amend",
}
_TONE_OF = {word: tone for tone, words in _TONES.items() for word in words.split()}
_TONE_OF |= {"send back": "mid", "sent back": "mid"}


for _filter in (markup.exact, markup.prose, markup.ticks, markup.literal):
    register.filter(_filter)


@register.filter
def diff_line(line: diffs.Line, path: str) -> SafeString:
    if line.kind == "hunk":
        return markup.exact(line.text)
    return markup.exact(line.text[:1]) + highlighted(line.text[1:], path)


@register.filter
def changed(value: Any) -> SafeString:
    """One side of a change to a param."""
    return markup.exact("(absent)") if value is ... else markup.literal(value)


@register.filter
def item(mapping: Mapping[str, Any] | str, key: str) -> Any:
    """A missing variable is "", and holds nothing."""
    return None if isinstance(mapping, str) else mapping.get(key)


@register.filter
def when(moment: datetime) -> SafeString:
    seconds = (moment - timezone.now()).total_seconds()
    words = (
        f"in {durations.describe(round(seconds))}"
        if seconds > 0
        else f"{durations.describe(-seconds)} ago"
    )
    return markup.filled(
        '<time datetime="{}" title="{}">{}</time>',
        moment.isoformat(),
        f"{timezone.localtime(moment):%Y-%m-%d %H:%M:%S %Z}",
        "just now" if -60 < seconds <= 0 else words,
    )


@register.filter
def run_of(origin: str | None) -> int | None:
    return Run.id_in(origin)


@register.filter
def tag(word: str) -> SafeString:
    return markup.filled('<span class="tag {}">{}</span>', _TONE_OF.get(word, ""), word)


@register.filter
def state(record: Record) -> str:
    """A gate that was sent back is stored as rejected, though its run goes on."""
    return "sent back" if record.rework else record.story.state


@register.filter
def choice(record: Record, decision: DecisionView) -> str:
    return "send back" if record.rework and decision.decision == "reject" else decision.decision


@register.simple_tag
def kind_tag(kind: str, risk: str, ours: bool) -> SafeString:
    tone = "high" if risk == "high" else "" if ours and kind in QUESTION_KINDS else "mid"
    return markup.filled(
        '<span class="tag {}">{}</span>', tone, kind.replace("_", " ") if ours else kind
    )


@register.simple_tag
def outdated() -> SafeString:
    """Stands by the summary of an amended gate, which describes the action as it was."""
    return SafeString('<span class="tag mid outdated">written before a person amended it</span>')


@register.filter
def grouped(digest: str) -> SafeString:
    """Spaced by the stylesheet, so that a copy of it is exact."""
    prefix, _, digits = digest.partition(":")
    groups = format_html_join("", "<i>{}</i>", zip(re.findall(".{1,8}", digits)))
    return markup.filled('<code class="digest">{}:{}</code>', prefix, groups)


register.filter("name", actor_name)
register.filter("count", plain.count)
register.filter("shorten", plain.shorten)
register.filter("visible", plain.visible)


@register.filter
def duration(seconds: float | None) -> str:
    return "–" if seconds is None else durations.describe(seconds)


@register.filter
def percent(share: float | None) -> str:
    """Never 100% for less than all, nor 0% for more than none."""
    if share is None:
        return "–"
    return f"{share if share in (0, 1) else min(max(share, 0.01), 0.99):.0%}"


@register.filter
def dollars(cost: float | None) -> str:
    return "–" if cost is None else Amounts(cost=cost).describe("cost")


@register.simple_tag
def bar(value: float, whole: float, tone: str = "") -> SafeString:
    """Its number stands beside it, so it is hidden from screen readers."""
    drawn = '<svg class="bar {}" aria-hidden="true"><rect width="{}%" height="100%" rx="2"/></svg>'
    return markup.filled(drawn, tone, f"{100 * value / whole if whole else 0:.2f}")


@register.simple_tag
def single_sign_on() -> str:
    """What the provider is called, if there is one."""
    return settings.SAYSO_OIDC_NAME if settings.SAYSO_OIDC_ISSUER else ""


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


@register.inclusion_tag("parts/diff_sizes.html")
def diff_sizes(digest: str) -> dict[str, Any]:
    files = diffs.files(digest)
    return {"files": files[:_FILES_LISTED], "more": len(files[_FILES_LISTED:])}


@register.simple_tag(takes_context=True)
def needs_me(context: template.Context) -> int:
    try:
        known = context.get("waiting")
        return reviewers.waiting_for(context["request"].user).count() if known is None else known
    except LedgerBroken:
        return 0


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
