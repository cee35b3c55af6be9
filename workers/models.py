"""Columns of 71 characters hold the digests of blobs."""

from typing import ClassVar, Literal

from django.db import models
from django.utils import timezone

from ledger.models import AppendOnly, Entry, Gate
from sayso.roles import READ_ONLY, Role
from sayso.turns import Phase

Outcome = Literal["passed", "failed", "skipped"]
_WORKABLE = "SELECT, INSERT, UPDATE"
_DEEDS = {
    "push": "Pushed to {0.branch}.",
    "commit": "Committed to {0.branch}.",
    "pull_request": "Opened a pull request from {0.branch}.",
    "github.comment": "Commented on the issue.",
    "github.label": "Labelled the issue.",
    "github.close": "Closed the issue.",
}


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
    github = models.CharField(max_length=140)
    triage = models.JSONField(default=dict)

    @property
    def to_github(self) -> dict[str, str]:
        """What a push must say to get there. A checkout on a path goes by way of its origin."""
        return {} if ":" in self.repo.partition("/")[0] else {"remote": "origin"}

    def runner_for(self, name: str, role: Role | None) -> str:
        return (role and role.runner) or (self.evaluator if name in READ_ONLY else self.runner)


class Batch(models.Model):
    """Runs under one budget. They take turns, so that together they never pass it."""

    worker_may: ClassVar[str] = "SELECT, INSERT"

    budget = models.JSONField()


class Run(models.Model):
    worker_may: ClassVar[str] = _WORKABLE

    project = models.ForeignKey(Project, models.PROTECT)
    agent = models.CharField(max_length=64, db_index=True)
    owner = models.CharField(max_length=100)
    kinds = models.JSONField()
    """Those of the token that submitted it, which bind its maker too."""
    hosted = models.BooleanField()
    """Its makers are its agent's own, and take cooperative turns."""
    measure = models.BooleanField()
    batch = models.ForeignKey(Batch, models.PROTECT, null=True, related_name="runs")
    beyond_batch = models.BooleanField(default=False)
    """A person let it go on after its batch's budget was spent."""
    issue = models.IntegerField(null=True)
    """Its number on GitHub, if it came from there."""
    graph = models.CharField(max_length=71)
    limits = models.JSONField(default=dict)
    """Those of the whole graph, as they stand. A single task has none."""
    graded_before = models.IntegerField(default=0)
    """The grader's attempts up to this one are not counted as rounds."""
    base = models.CharField(max_length=64)
    gate = models.ForeignKey(Gate, models.PROTECT, null=True, related_name="+")
    """The question that must be answered before any node starts."""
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

    def wait_at(self, gate: str | None) -> None:
        self.gate_id = int(gate) if gate else None
        self.save(update_fields=["gate"])

    @staticmethod
    def id_in(origin: str | None) -> int | None:
        """The run that an origin names, if it names one."""
        kind, _, number = (origin or "").partition(":")
        return int(number) if kind == "run" and number.isdecimal() else None


class Leased(models.Model):
    """Something for a worker to do. While it is due, one worker at a time holds its lease."""

    worker_may: ClassVar[str] = _WORKABLE

    class State(models.TextChoices):
        BLOCKED = "blocked"
        DUE = "due"
        OFFERED = "offered"
        WAITING = "waiting"
        DONE = "done"

    ACTIVE = (State.DUE, State.OFFERED)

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


class Job(Leased):
    """A part of a run."""

    run = models.ForeignKey(Run, models.PROTECT, related_name="%(class)ss")

    class Meta:
        abstract = True


class Node(Job):
    name = models.CharField(max_length=200)
    kind = models.CharField(max_length=8)
    wave = models.IntegerField()
    """From 1, for a node that was added for an item."""
    outcome = models.CharField(max_length=8)
    why = models.CharField(max_length=71)
    round = models.IntegerField(default=1)
    limits = models.JSONField()
    pauses = models.IntegerField(default=0)
    guidance = models.CharField(max_length=71)
    sees = models.JSONField(default=list)
    settled = models.JSONField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "name"], name="one_node")]


class Edge(AppendOnly):
    node = models.ForeignKey(Node, models.PROTECT, related_name="edges")
    source = models.ForeignKey(Node, models.PROTECT, related_name="dependants")


class Effect(Job):
    """Those of one run happen in the order of their ids."""

    kind = models.CharField(max_length=64)
    name = models.CharField(max_length=64)
    """The policy's name for a command, or what is done to an issue. One with a branch has none."""
    remote = models.TextField()
    branch = models.TextField()
    """Empty until a worker has found an unused name for the default."""

    @property
    def deed(self) -> str:
        """What to say once it is done."""
        return _DEEDS.get(self.kind, "Ran {0.name}.").format(self)

    @property
    def on_issue(self) -> bool:
        """Then it needs no commit."""
        return self.kind.startswith("github.")


class Contract(AppendOnly):
    entry = models.OneToOneField(Entry, models.PROTECT, primary_key=True)
    node = models.ForeignKey(Node, models.PROTECT, related_name="contracts")
    digest = models.CharField(max_length=71)


class Attempt(models.Model):
    worker_may: ClassVar[str] = _WORKABLE

    node = models.ForeignKey(Node, models.PROTECT, related_name="attempts")
    number = models.IntegerField()
    round = models.IntegerField()
    state = models.CharField(max_length=8)
    fault = models.CharField(max_length=16)
    contract = models.CharField(max_length=71)
    started = models.BigIntegerField()
    """The entry that started it, or last started it again."""
    together = models.IntegerField()
    """How many of its run's attempts were under way when it started, with itself."""
    retried = models.BooleanField(default=False)
    root = models.CharField(max_length=64)
    """The run's base. Its bundle has everything since."""
    base = models.CharField(max_length=64)
    commit = models.CharField(max_length=64)
    """Set once the maker has handed in a change to grade. Unfinished work has only a bundle."""
    start = models.CharField(max_length=64)
    """For a host: the commit to work from. Unless that is the root, `offer` is a bundle of it."""
    offer = models.CharField(max_length=71)
    role = models.CharField(max_length=64)
    runner = models.TextField()
    model = models.TextField()
    confined = models.BooleanField()
    unchanged = models.BooleanField(default=False)
    skipped = models.JSONField(default=list)
    before = models.JSONField(default=dict)
    used = models.JSONField(default=dict)
    prompt = models.CharField(max_length=71)
    baseline = models.CharField(max_length=71)
    output = models.CharField(max_length=71)
    refused = models.CharField(max_length=71)
    brief = models.CharField(max_length=71)
    bundle = models.CharField(max_length=71)
    diff = models.CharField(max_length=71)
    paths = models.CharField(max_length=71)
    result = models.CharField(max_length=71)
    repairs = models.CharField(max_length=71)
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


class Scan(Leased):
    """One look at a project's sources. Its gate is for copying the inbox to GitHub."""

    project = models.ForeignKey(Project, models.PROTECT)
    budget = models.JSONField()
    survey = models.JSONField(null=True)


class Finding(models.Model):
    """It is in the `inbox`, `fixing`, `proposed` or `dismissed` until it is `closed`."""

    worker_may: ClassVar[str] = _WORKABLE

    project = models.ForeignKey(Project, models.PROTECT)
    source = models.CharField(max_length=64)
    key = models.CharField(max_length=71)
    rank = models.IntegerField()
    state = models.CharField(max_length=16, db_index=True)
    gate = models.OneToOneField(Gate, models.PROTECT, null=True)
    run = models.ForeignKey(Run, models.PROTECT, null=True, related_name="+")
    category = models.CharField(max_length=16)
    """Set if its run is an automatic fix."""

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project", "key"], condition=~models.Q(state="closed"), name="one_finding"
            )
        ]


class Schedule(models.Model):
    worker_may: ClassVar[str] = "SELECT, UPDATE (state, due, failures, run_id, scan_id)"

    name = models.CharField(max_length=64)
    project = models.ForeignKey(Project, models.PROTECT)
    cron = models.TextField()
    zone = models.TextField()
    budget = models.JSONField()
    filename = models.TextField()
    source = models.CharField(max_length=71)
    """Its contract. Without one, it scans."""
    state = models.CharField(max_length=8)
    due = models.BigIntegerField(default=0)
    """In seconds since 1970."""
    failures = models.IntegerField(default=0)
    run = models.ForeignKey(Run, models.PROTECT, null=True, related_name="+")
    scan = models.ForeignKey(Scan, models.PROTECT, null=True, related_name="+")


JOBS: dict[str, type[Node] | type[Effect] | type[Scan]] = {
    "node": Node,
    "effect": Effect,
    "scan": Scan,
}
