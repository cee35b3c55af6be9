"""The pages say what happened, in the words that the person met."""

import pytest
from django.test import Client

from ledger import links, people
from sayso.actions import Action
from tests.support import acts
from tests.support.pages import HTMX, decide, text

OUTDATED = "written before a person amended it"
REFUND = Action(kind="note", target="orders/1", params={"amount": "1240"})


@pytest.mark.parametrize(("approvals", "view"), [(1, "decided"), (2, "team")])
def test_a_summary_from_before_an_amendment_is_marked_wherever_it_shows(ben, approvals, view):
    acts.rule(f"effect: ask, approvals: {approvals}, risk: routine", kind="note")
    gate = acts.amend(acts.ask(REFUND, summary="Pay 1240", editable=["amount"]), {"amount": "620"})
    assert OUTDATED in text(ben.get("/gates/routine/"))
    acts.decide(gate)
    for page in (f"/?view={view}", "/ledger/", "/ledger/entries/?type=gate.opened"):
        assert text(ben.get(page)).count(f"Pay 1240{OUTDATED}") == 1
    assert "before the amendment" in text(ben.get(f"/ledger/gates/{gate}/"))
    assert "before the amendment" not in text(ben.get("/ledger/gates/1/"))


def test_a_hooks_push_is_laid_out_as_a_push_and_stays_a_claim(ben):
    pushed = {"commit": "abc", "ref": "refs/heads/x", "remote": "../o.git", "force": False}
    params = {"command": "git push", "cwd": "/shop", **pushed}
    page = text(ben.get(f"/gates/{acts.ask(Action(kind='push', target='shop:x', params=params))}/"))
    assert "Commandgit pushIn/shopCommitabcRefrefs/heads/xRemote../o.gitForcefalseTarget" in page
    assert "Sayso has not checked these commits" in page
    assert "Also" not in page


def test_an_entry_says_whose_signature_it_has(ben):
    entry = acts.decide(acts.ask()).last_move.index
    for page in ("/ledger/entries/?type=gate.decided", f"/ledger/{entry}/"):
        assert "signed by the server" in (said := text(ben.get(page)))
        assert "with a passkey" not in said


@pytest.mark.sqlite
def test_a_single_tasks_timeline_does_not_read_as_the_branch(job, ben):
    job("echo x >> app.py").run()
    page = text(ben.get("/ledger/gates/1/"))
    assert "started attempt 1 of the main task" in page
    assert "marked the main task passed" in page
    assert "of main" not in page


@pytest.mark.sqlite
def test_bulk_review_shows_the_size_of_a_runs_change(job, ben):
    run = job("seq 3 > '<a>'; for n in $(seq 21); do echo x > f$n; done").run()
    acts.ask(run.gate.action, metadata=run.gate.facts.model_dump())
    page = text(ben.get("/gates/routine/"))
    assert "Changes<a>new file+3−0" in page
    assert "And 2 more files Read the diff at gate 1" in page
    assert page.count("Read the diff") == 1


@pytest.mark.sqlite
def test_sending_back_is_not_shown_as_a_final_rejection(job, ben):
    run = job('echo "x = $SAYSO_ATTEMPT" > app.py').run()
    run.reject("Say more", rework=True)
    assert "Sent back before" in text(ben.get("/gates/2/"))
    assert "send backben: “Say more”" in text(ben.get("/gates/1/"))
    assert "ben sent it back: “Say more”" in text(ben.get("/ledger/gates/1/"))
    run.reject("Never")
    page = text(ben.get("/ledger/"))
    assert "send back ben “Say more” sent back" in page
    assert "reject ben “Never” rejected" in page
    page = text(ben.get(f"/gates/{run.submit().run().gate.story.gate}/"))
    assert "What changed since gate 2 was rejected" in page


@pytest.mark.sqlite
def test_a_runs_question_is_answered_in_the_words_of_its_button(job, ben):
    job("true", label="security").run()
    assert "Mark handled" in text(ben.get("/gates/1/"))
    assert "You marked gate 1 handled." in text(decide(ben, 1, headers=HTMX, reason="Done"))


@pytest.mark.sqlite
def test_only_a_change_that_waits_can_be_tried_first(job, ben):
    run = job("echo x >> app.py").run()
    assert "To try it first" in text(ben.get("/gates/1/"))
    run.approve()
    assert "To try it first" not in text(ben.get("/gates/1/"))


def test_a_used_link_says_so_and_offers_the_sign_in(site):
    address = f"/enter/{links.issue(people.find('ben'), direct=True)}/"
    assert Client().get(address).status_code == 302
    response = Client().get(address)
    assert "<h1>This link no longer works" in response.text
    assert 'href="/accounts/login/">Sign in' in response.text
    assert "queue" not in text(response, 404)


def test_metadata_is_laid_out_as_names_and_exact_values(ben):
    gate = acts.ask(metadata={"hook": "Claude Code", "items": "7", "n": 7, "<b>": "a\u202e"})
    page = text(ben.get(f"/gates/{gate}/"))
    for pair in ("hookClaude Code", 'items"7"', "n7", "<b>aU+202E"):
        assert pair in page
