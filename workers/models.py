"""Columns of 71 characters hold the digests of blobs."""

from typing import ClassVar

from django.db import models

from ledger.models import AppendOnly, Entry, Gate

_WORKABLE = "SELECT, INSERT, UPDATE"


class Project(models.Model):
    worker_may: ClassVar[str] = "SELECT"

    name = models.CharField(max_length=64, unique=True)
    repo = models.TextField()
    runner = models.TextField()
    evaluator = models.TextField()
    setup = models.TextField()
    checks = models.JSONField()


class Run(models.Model):
    worker_may: ClassVar[str] = "SELECT, UPDATE"

    project = models.ForeignKey(Project, models.PROTECT)
    agent = models.CharField(max_length=64, db_index=True)
    owner = models.CharField(max_length=100)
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


class Job(models.Model):
    """Something for a worker to do. While it is due, one worker at a time holds its lease."""

    worker_may: ClassVar[str] = _WORKABLE

    class State(models.TextChoices):
        BLOCKED = "blocked"
        DUE = "due"
        WAITING = "waiting"
        DONE = "done"

    run = models.ForeignKey(Run, models.PROTECT, related_name="%(class)ss")
    state = models.CharField(max_length=8, choices=State, db_index=True)
    gate = models.ForeignKey(Gate, models.PROTECT, null=True, related_name="+")
    fence = models.IntegerField(default=0)
    lease_until = models.DateTimeField(null=True)
    seconds = models.FloatField(default=0)
    """How long it has been worked on."""

    class Meta:
        abstract = True

    def move(self, state: State, gate: int | str | None = None) -> None:
        self.state, self.gate_id = state, int(gate) if gate else None
        self.save(update_fields=["state", "gate"])


class Node(Job):
    name = models.CharField(max_length=64)
    base = models.CharField(max_length=64)
    max_attempts = models.IntegerField(default=0)
    max_seconds = models.IntegerField(default=0)
    guidance = models.CharField(max_length=71)


class Effect(Job):
    """A push. Those of one run happen in the order of their ids."""

    remote = models.TextField()
    branch = models.TextField()


class Contract(AppendOnly):
    node = models.OneToOneField(Node, models.PROTECT, primary_key=True)
    digest = models.CharField(max_length=71)


class Attempt(models.Model):
    worker_may: ClassVar[str] = _WORKABLE

    node = models.ForeignKey(Node, models.PROTECT, related_name="attempts")
    number = models.IntegerField()
    state = models.CharField(max_length=8)
    base = models.CharField(max_length=64)
    commit = models.CharField(max_length=64)
    confined = models.BooleanField()
    prompt = models.CharField(max_length=71)
    output = models.CharField(max_length=71)
    bundle = models.CharField(max_length=71)
    diff = models.CharField(max_length=71)
    evaluation = models.CharField(max_length=71)

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["node", "number"], name="one_attempt")]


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
