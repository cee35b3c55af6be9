import json

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext


class Agent:
    def __init__(self, token):
        self.client = Client(headers={"Authorization": f"Bearer {token}"}, enforce_csrf_checks=True)

    def get(self, path):
        return self.client.get(f"/api/v1{path}")

    def post(self, path, body=None, key=None):
        text = body if isinstance(body, str | bytes) else json.dumps(body)
        headers = {"Idempotency-Key": key} if key else {}
        return self.client.post(f"/api/v1{path}", text, "application/json", headers=headers)


@pytest.fixture
def bot(site):
    return Agent(site.tokens["bot"])


@pytest.fixture
def agent_with():
    return Agent


@pytest.fixture
def ben(signed_in):
    return signed_in("ben")


@pytest.fixture
def count_queries():
    def count(call):
        with CaptureQueriesContext(connection) as queries:
            assert call().status_code == 200
        return len(queries)

    return count
