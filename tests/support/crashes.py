"""A worker that dies partway through a job."""

import pytest
from django.utils import timezone

from workers import jobs
from workers.models import Node


class Killed(BaseException):
    pass


def expire():
    Node.objects.update(lease_until=timezone.now())


def die_in(monkeypatch, owner, name, node=1):
    def die(*_, **__):
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):  # noqa: PT012
        patch.setattr(owner, name, die)
        jobs.do("node", node)
    expire()
