"""Columns of 71 characters hold the digests of blobs."""

from typing import ClassVar

from django.db import models
from django.utils import timezone

from ledger.models import AppendOnly, Entry, Gate
from sayso.roles import READ_ONLY, Role
from sayso.turns import Phase

_WORKABLE = "SELECT, INSERT, UPDATE"


class Project(models.Model):
    worker_may: ClassVar[str] = "SELECT"

    name = models.CharField(max_length=64, unique=True)
    repo = models.TextField()
    runner = models.TextField()
    evaluator = models.TextField()
    setup = models.TextField()
    checks = models.JSONField()
    hosts = models.JSONField()
    env = models.JSONField()
    """Where its package managers find their registries."""

    def runner_for(self, name: str, role: Role | None) -> str:
        return (role and role.runner) or (self.evaluator if name in READ_ONLY else self.runner)


class Run(models.Model):
    worker_may: ClassVar[str] = "SELECT, UPDATE"

    project = models.ForeignKey(Project, models.PROTECT)
    agent = models.CharField(max_length=64, db_index=True)
    owner = models.CharField(max_length=100)
    kinds = models.JSONField()
    """Those of the token that submitted it, which bind its maker too."""
    hosted = models.BooleanField()
    """Its makers are its agent's own, and take cooperative turns."""
    title = models.TextField()
    label = models.TextField()
    filename = models.TextField()
    source = models.CharField(max_length=71)
    state = models.CharField(max_length=16)
    note = models.TextField()
    created_at = models.DateTimeField()

    @property
    def actor(self) -> str:
        """Also the origin of its entries and gates."""
        return f"run:{self.pk}"

    @staticmethod
    def id_in(origin: str | None) -> int | None:
        """The run that an origin names, if it names one."""
        kind, _, number = (origin or "").partition(":")
        return int(number) if kind == "run" and number.isdecimal() else None


class Job(models.Model):
    """Something for a worker to do. While it is due, one worker at a time holds its lease."""

    worker_may: ClassVar[str] = _WORKABLE

    class State(models.TextChoices):
        BLOCKED = "blocked"
        DUE = "due"
        OFFERED = "offered"
        WAITING = "waiting"
        DONE = "done"

    run = models.ForeignKey(Run, models.PROTECT, related_name="%(class)ss")
    state = models.CharField(max_length=8, choices=State, db_index=True)
    gate = models.ForeignKey(Gate, models.PROTECT, null=True, related_name="+")
    fence = models.IntegerField(default=0)
    lease_until = models.DateTimeField(null=True)
    used = models.JSONField(default=dict)
    not_before = models.DateTimeField(null=True)
    activity = models.TextField()
    """What its worker is doing now or, until `not_before`, why none is."""
    live = models.TextField()

    class Meta:
        abstract = True

    def move(self, state: State, gate: int | str | None = None) -> None:
        self.state, self.gate_id = state, int(gate) if gate else None
        self.save(update_fields=["state", "gate"])


class Batch(models.Model):
    """Runs under one budget. They take turns, so that together they never pass it."""

    worker_may: ClassVar[str] = "SELECT"

    budget = models.JSONField()


class Node(Job):
    name = models.CharField(max_length=64)
    batch = models.ForeignKey(Batch, models.PROTECT, null=True, related_name="nodes")
    base = models.CharField(max_length=64)
    beyond_batch = models.BooleanField(default=False)
    """A person let it go on after its batch's budget was spent."""
    round = models.IntegerField(default=1)
    limits = models.JSONField(default=dict)
    pauses = models.IntegerField(default=0)
    guidance = models.CharField(max_length=71)


class Effect(Job):
    """A push. Those of one run happen in the order of their ids."""

    remote = models.TextField()
    branch = models.TextField()
    """Empty until a worker has found an unused name for the default."""


class Contract(AppendOnly):
    node = models.OneToOneField(Node, models.PROTECT, primary_key=True)
    digest = models.CharField(max_length=71)


class Attempt(models.Model):
    worker_may: ClassVar[str] = _WORKABLE

    node = models.ForeignKey(Node, models.PROTECT, related_name="attempts")
    number = models.IntegerField()
    round = models.IntegerField()
    state = models.CharField(max_length=8)
    base = models.CharField(max_length=64)
    commit = models.CharField(max_length=64)
    """Set once the maker has handed in a change to grade. Unfinished work has only a bundle."""
    start = models.CharField(max_length=64)
    """For a host: the commit to work from. Unless that is the base, `offer` is a bundle of it."""
    offer = models.CharField(max_length=71)
    role = models.CharField(max_length=64)
    runner = models.TextField()
    model = models.TextField()
    confined = models.BooleanField()
    unchanged = models.BooleanField(default=False)
    skipped = models.JSONField()
    before = models.JSONField()
    used = models.JSONField(default=dict)
    prompt = models.CharField(max_length=71)
    baseline = models.CharField(max_length=71)
    output = models.CharField(max_length=71)
    refused = models.CharField(max_length=71)
    brief = models.CharField(max_length=71)
    bundle = models.CharField(max_length=71)
    diff = models.CharField(max_length=71)
    evaluation = models.CharField(max_length=71)
    pause = models.CharField(max_length=71)

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["node", "number"], name="one_attempt")]


class Turn(models.Model):
    """A host's claim on an attempt."""

    worker_may: ClassVar[str] = "SELECT, UPDATE (parcel)"

    attempt = models.OneToOneField(Attempt, models.PROTECT)
    key = models.CharField(max_length=71, db_index=True)
    claimed_at = models.DateTimeField()
    expires_at = models.DateTimeField()
    completed_at = models.DateTimeField(null=True)
    commit = models.CharField(max_length=64)
    parcel = models.TextField()
    """What was handed in, until its attempt ends."""

    @property
    def phase(self) -> Phase:
        if self.completed_at is None and self.expires_at <= timezone.now():
            return "lapsed"
        if self.attempt.state == "running":
            return "checking" if self.completed_at else "claimed"
        return "passed" if self.attempt.state == "passed" else "failed"


class Verdict(AppendOnly):
    entry = models.OneToOneField(Entry, models.PROTECT, primary_key=True)
    attempt = models.ForeignKey(Attempt, models.PROTECT, related_name="verdicts")
    number = models.IntegerField()
    passed = models.BooleanField()
    evidence = models.CharField(max_length=71)
    milliseconds = models.BigIntegerField()

    class Meta:
        ordering = ["number"]


JOBS: dict[str, type[Node] | type[Effect]] = {"node": Node, "effect": Effect}
