"""A process that is asked to stop finishes what it has in hand."""

import json
import socket
from urllib.parse import urlsplit

import pytest

from tests.support import acts, services

pytestmark = pytest.mark.sqlite


def test_a_stopping_server_answers_a_request_that_is_half_sent(site):
    body = json.dumps({"action": acts.MAIL.model_dump(), "summary": "Send a note"}).encode()
    head = (
        "POST /api/v1/gates HTTP/1.1\r\nHost: 127.0.0.1\r\nExpect: 100-continue\r\n"
        f"Authorization: Bearer {site.tokens['bot']}\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    with site.serve(worker=False) as web:
        port = urlsplit(web.url).port
        with socket.create_connection(("127.0.0.1", port), 60) as link, link.makefile("rb") as got:
            link.sendall(head.encode())
            assert b" 100 " in got.readline()
            web.terminate()
            services.eventually(lambda: not services.listening(port))
            link.sendall(body)
            assert b"HTTP/1.1 201 " in got.read()
        assert web.wait(60) == 0
    assert acts.state(1) == "pending"
