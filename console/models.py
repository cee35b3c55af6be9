"""Where notices go, and what sign-in has to remember. The worker's role can read none of it."""

from django.db import models


class Channel(models.Model):
    class Kind(models.TextChoices):
        CHAT = "chat"
        WEBHOOK = "webhook"

    name = models.CharField(max_length=64, unique=True)
    kind = models.CharField(max_length=8, choices=Kind)
    url = models.TextField()
    secret = models.TextField()
    team = models.CharField(max_length=64)
    """With one, it hears only of the gates that are put to that team."""


class Delivery(models.Model):
    """One message in the outbox: to a channel, or else to an e-mail address."""

    channel = models.ForeignKey(Channel, models.CASCADE, null=True)
    address = models.CharField(max_length=320)
    key = models.CharField(max_length=64)
    """The same on every try, so that a receiver can tell a repeat."""
    title = models.TextField()
    body = models.TextField()
    created_at = models.DateTimeField(db_index=True)
    due_at = models.DateTimeField(null=True, db_index=True)
    """None once it is delivered, or given up."""
    tries = models.IntegerField(default=0)
    error = models.TextField()


class Remembered(models.Model):
    """The table of Django's database cache, so that every web process shares its rate limits."""

    cache_key = models.CharField(max_length=255, primary_key=True)
    value = models.TextField()
    expires = models.DateTimeField(db_index=True)
