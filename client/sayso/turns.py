"""Cooperative turns: a host wakes its own agent, and Sayso holds the state and checks the work."""

from base64 import b64decode, b64encode
from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field, PlainSerializer

from sayso.actions import Brief
from sayso.durations import Seconds
from sayso.run_wire import VerdictView
from sayso.schema import Name, OneLine, Strict

MAX_BUNDLE = 2_500_000
Phase = Literal["preview", "claimed", "checking", "passed", "failed", "lapsed"]
Reason = Literal["ready", "unhealthy", "stopped", "gates", "quota", "failing", "busy", "idle"]
_Bundle = Annotated[
    bytes,
    Field(max_length=MAX_BUNDLE),
    BeforeValidator(lambda value: b64decode(value) if isinstance(value, str) else value),
    PlainSerializer(lambda value: b64encode(value).decode(), str, when_used="json"),
]


class ClaimRequest(Strict):
    key: Annotated[OneLine, Field(max_length=500)] | None = None
    """The host's own name for this turn. The same key always gets the same turn."""
    project: Name | None = None
    lease: Seconds | None = None
    preview: bool = False


class Handover(Strict):
    """What a host's agent made. With no bundle, it gives the attempt up."""

    bundle: _Bundle = b""
    output: Annotated[str, Field(max_length=100_000)] = ""
    brief: Brief | None = None
    preview: bool = False


class Advice(BaseModel):
    run: bool
    reason: Reason
    why: str
    wake_at: datetime
    wake_in: int
    """In seconds. It is a hint: asking sooner does no harm."""


class Envelope(BaseModel):
    """All that an agent needs for one turn and, later, how it went."""

    id: str | None
    """None in the preview of a claim."""
    phase: Phase
    next: str
    """What the host should do now, in words."""
    run: str
    project: str
    node: str
    attempt: int
    title: str
    prompt: str
    writes: list[str] | None
    base: str
    """A commit of the project's."""
    start: str
    """The commit to work from. Where it is not `base`, the turn's bundle has it."""
    expires_at: datetime
    verdicts: list[VerdictView]


class QuotaView(BaseModel):
    turns: int
    per: int
    spent: int
    held: int
    """By turns that are claimed or being checked. A turn that fails gives its slot back."""


class Standing(BaseModel):
    advice: Advice
    quota: QuotaView
    offered: int
    open_gates: int
    turns: list[Envelope]
    """Those that are claimed or being checked."""
