"""Reading pages and posting their forms, through Django's test client."""

import html
import re

from ledger import stories

HTMX = {"HX-Request": "true"}


def text(response, status=200):
    assert response.status_code == status
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", response.text)).split())


def decide(client, gate, decision="approve", headers=None, **fields):
    form = {"decision": decision, "digest": stories.load(gate).digest, **fields}
    return client.post(f"/gates/{gate}/decide/", form, headers=headers)
