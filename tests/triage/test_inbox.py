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


def test_a_risky_commit_says_who_made_it_how_large_it_is_and_how_to_read_it(shop, repository):
    commit = repository.commit({"billing/tax.py": "A = 1\nB = 2\n", "notes": "x\n"}, "Tax")
    scan(project := shop())
    [record] = inbox().values()
    assert record.facts.details["detail"].splitlines() == [
        "Author: Sayso",
        "Size: 2 files changed, 3 insertions(+)",
        f"To read it: git show {commit}",
        "",
        "Risky paths:",
        "billing/tax.py",
    ]
    scan(project)
    assert [again.story.gate for again in inbox().values()] == [record.story.gate]
