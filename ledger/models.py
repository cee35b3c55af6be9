"""Entries and blobs are the record. The other rows are projections of it, or credentials.

`worker_may` lists what PostgreSQL lets the worker's role do with a table; the default is nothing.
"""

from typing import ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models

from sayso import passkeys
from sayso.states import OPEN


class AppendOnly(models.Model):
    """Database triggers refuse to change or remove these rows."""

    worker_may: ClassVar[str] = "SELECT, INSERT"

    class Meta:
        abstract = True


class Entry(AppendOnly):
    index = models.BigIntegerField(primary_key=True, db_column="idx")
    leaf = models.TextField()
    hashes = models.BinaryField()
    """The leaf's hash, then that of each larger subtree that it completes."""
    type = models.CharField(max_length=64)
    time = models.DateTimeField()
    actor = models.CharField(max_length=100)
    gate = models.CharField(max_length=20, default="")
    origin = models.CharField(max_length=100, default="")

    class Meta:
        indexes = [
            models.Index(fields=["type", "index"], name="entry_by_type"),
            models.Index(fields=["gate", "index"], name="entry_by_gate"),
            models.Index(fields=["origin", "index"], name="entry_by_origin"),
            models.Index(fields=["actor", "index"], name="entry_by_actor"),
        ]


class Blob(AppendOnly):
    """The triggers let one be deleted only once an entry has redacted it."""

    digest = models.CharField(max_length=71, primary_key=True)
    content = models.BinaryField()


class Alarm(models.Model):
    """While there is one, no process decides or redeems anything."""

    worker_may: ClassVar[str] = "SELECT"

    message = models.TextField()


class Cursor(models.Model):
    """The first entry that a follower of the log has not seen."""

    name = models.CharField(max_length=32, primary_key=True)
    next = models.BigIntegerField()


class Team(models.Model):
    name = models.CharField(max_length=64, unique=True)


class User(AbstractBaseUser):
    class Role(models.TextChoices):
        ADMIN = "admin"
        APPROVER = "approver"
        AUDITOR = "auditor"

    username = models.CharField(max_length=64, unique=True)
    role = models.CharField(max_length=16, choices=Role)
    is_active = models.BooleanField(default=True)
    email = models.CharField(max_length=320, default="")
    wants_email = models.BooleanField(default=True)
    identity = models.CharField(max_length=200, default="")
    """Who their single sign-on provider says that they are."""
    teams = models.ManyToManyField(Team, related_name="members")
    sign_ins = models.IntegerField(default=0)
    """Raising it ends every session that they have."""

    USERNAME_FIELD = "username"
    objects = BaseUserManager["User"]()

    @property
    def actor(self) -> str:
        return f"user:{self.username}"

    @property
    def may_decide(self) -> bool:
        return self.is_active and self.role != self.Role.AUDITOR

    @property
    def is_admin(self) -> bool:
        return self.is_active and self.role == self.Role.ADMIN

    def get_session_auth_hash(self) -> str:
        return f"{super().get_session_auth_hash()}:{self.sign_ins}"


class Passkey(models.Model):
    user = models.ForeignKey(User, models.PROTECT, related_name="passkeys")
    credential = models.TextField()
    key = models.TextField()
    site = models.CharField(max_length=253)
    added_at = models.DateTimeField()

    class Meta:
        ordering = ["id"]

    @property
    def passkey(self) -> passkeys.Passkey:
        return passkeys.Passkey(id=self.credential, key=self.key, site=self.site)


class Link(models.Model):
    """A one-time link. It lets its user choose a password or, without one, creates the admin."""

    digest = models.CharField(max_length=71, primary_key=True)
    user = models.ForeignKey(User, models.CASCADE, null=True)
    direct = models.BooleanField()
    """It signs its user in as it is opened, as the demo's does."""
    expires_at = models.DateTimeField()


class Agent(models.Model):
    name = models.CharField(max_length=64, unique=True)
    owner = models.ForeignKey(User, models.PROTECT, null=True)
    kinds = models.JSONField(default=list)
    """The kinds of action that it may ask about. Empty means any."""
    watcher = models.BooleanField(default=False)
    """It may only read checkpoints, proofs and metrics."""


class Token(models.Model):
    digest = models.CharField(max_length=71, unique=True)
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="tokens")
    ending = models.CharField(max_length=4)
    """Its last characters, by which people tell it from the agent's others."""
    issued_at = models.DateTimeField()
    used_at = models.DateTimeField(null=True)
    ends_at = models.DateTimeField(null=True)


class Gate(models.Model):
    """For finding and listing gates. Nothing is authorised from this row."""

    worker_may: ClassVar[str] = "SELECT, INSERT, UPDATE"

    state = models.CharField(max_length=16)
    kind = models.CharField(max_length=64)
    target = models.TextField()
    subject = models.CharField(max_length=71)
    """The digest of the kind and target, which are too long to index themselves."""
    digest = models.CharField(max_length=71)
    summary = models.TextField()
    note = models.TextField()
    context = models.TextField()
    requester = models.CharField(max_length=100)
    agent = models.CharField(max_length=64)
    owner = models.CharField(max_length=100)
    origin = models.CharField(max_length=100)
    key = models.CharField(max_length=71)
    project = models.CharField(max_length=64)
    amended = models.BooleanField()
    """Its action is a person's amendment of another gate's."""
    rule = models.CharField(max_length=200)
    risk = models.CharField(max_length=8)
    team = models.CharField(max_length=64)
    escalated_to = models.CharField(max_length=64)
    assignee = models.CharField(max_length=100)
    independent = models.BooleanField()
    approvers = models.TextField()
    """The people and grants that have approved, each between spaces."""
    approvals = models.IntegerField()
    approvals_needed = models.IntegerField()
    outcome = models.CharField(max_length=16)
    follow_up = models.BooleanField()
    """It has a loose end, or a quorum that cannot be met."""
    created_at = models.DateTimeField()
    changed_at = models.DateTimeField()
    expires_at = models.DateTimeField()
    resumes_at = models.DateTimeField(null=True)
    due_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["state", "id"], name="gate_by_state"),
            models.Index(fields=["agent", "id"], name="gate_by_agent"),
            models.Index(fields=["kind", "id"], name="gate_by_kind"),
            models.Index(fields=["created_at"], name="gate_by_asking"),
            models.Index(fields=["origin"], name="gate_by_origin"),
            models.Index(fields=["subject", "id"], name="gate_by_subject"),
            models.Index(fields=["digest"], name="gate_by_digest"),
            models.Index(fields=["key"], name="gate_by_key"),
            models.Index(fields=["due_at"], name="gate_by_due"),
            models.Index(fields=["changed_at"], name="gate_by_change"),
            models.Index(fields=["id"], condition=models.Q(follow_up=True), name="gate_to_follow"),
            models.Index(
                fields=["requester", "expires_at", "state"],
                condition=models.Q(state__in=sorted(OPEN)),
                name="gate_open",
            ),
            # It holds all that the queue's counts look at but `approvers`, which can be too long,
            # and which is read only for the few gates in the next one.
            models.Index(
                fields=[
                    *("state", "id", "kind", "team", "escalated_to"),
                    *("assignee", "independent", "owner"),
                ],
                condition=models.Q(state="pending"),
                name="gate_pending",
            ),
            models.Index(
                fields=["state", "approvals"],
                condition=models.Q(state="pending", approvals__gt=0),
                name="gate_partly_approved",
            ),
        ]


class Decision(AppendOnly):
    worker_may = "SELECT"

    entry = models.OneToOneField(Entry, models.PROTECT, primary_key=True)
    gate = models.ForeignKey(Gate, models.PROTECT, related_name="decisions")
    actor = models.CharField(max_length=100)
    decision = models.CharField(max_length=8)
    preset = models.BooleanField()
    bulk = models.BooleanField()
    milliseconds = models.IntegerField(null=True)
    time = models.DateTimeField(db_index=True)

    class Meta:
        indexes = [models.Index(fields=["actor", "gate"], name="decision_by_actor")]


class Word(models.Model):
    """The search index."""

    word = models.BigIntegerField()
    gate = models.ForeignKey(Gate, models.PROTECT, related_name="words", db_index=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["word", "gate"], name="word_in_gate")]


class Redemption(AppendOnly):
    """Its primary key is a second lock on single use, beside the gate's own entries."""

    gate = models.OneToOneField(Gate, models.PROTECT, primary_key=True)
    entry = models.ForeignKey(Entry, models.PROTECT, db_index=False)
