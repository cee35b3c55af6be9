"""What a person reads in the inbox."""

import pytest

from tests.support.pages import HTMX, decide, text
from tests.support.triage import inbox, listing, scan

pytestmark = pytest.mark.sqlite


def test_a_finding_is_answered_in_the_words_of_its_button(shop, repository, signed_in):
    repository.commit({"billing/tax.py": "RATE = 1\n"}, "Change the tax")
    scan(shop(sources=[listing("notes", {"id": "a", "title": "A"}, {"id": "b", "title": "B"})]))
    ben, gates = signed_in("ben"), {title[0]: r.story.gate for title, r in inbox().items()}
    for title, decision, said in (
        ("A", "approve", "You started a run from gate {}."),
        ("B", "reject", "You dismissed gate {}."),
        ("C", "approve", "You marked gate {} handled."),
    ):
        page = text(decide(ben, gates[title], decision, HTMX, reason="Seen"))
        assert said.format(gates[title]) in page
