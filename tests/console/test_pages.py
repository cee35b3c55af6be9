import html
import re
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from ledger import log, records, stories
from ledger.models import Decision, Entry
from sayso.actions import Action, Brief
from tests.support import acts
from tests.support.pages import HTMX, decide, text

EDIT = "echo 'PRICE = 2' > app.py"


def test_every_page_needs_a_sign_in_and_opens_with_one(job, ben):
    diff = job(EDIT).run().history.turns[0].attempt.diff
    pages = ["/", "/gates/1/", "/runs/", "/runs/1/", f"/diffs/{diff}/", f"/ledger/blobs/{diff}/"]
    pages += ["/ledger/", "/ledger/export/", "/ledger/changes/", "/insights/", "/settings/"]
    pages += [f"/settings/{name}/" for name in ("people", "agents", "policy", "grants")]
    pages += ["/settings/notifications/", "/gates/routine/", "/ledger/entries/"]
    pages += ["/ledger/gates/1/", "/ledger/gates/1/receipt/", "/ledger/gates.csv"]
    for page in pages + [f"/ledger/{index}/" for index in range(log.size())]:
        assert Client().get(page)["Location"].startswith("/accounts/login/")
        response = ben.get(page)
        assert response.status_code == 200
        assert "default-src 'none'" in response["Content-Security-Policy"]


def test_a_bad_address_is_a_plain_page(ben):
    for page in ("/gates/0/", "/gates/" + "9" * 30 + "/", "/runs/7/", "/ledger/99/", "/diffs/%00/"):
        assert "There is no" in text(ben.get(page), 404)
    assert "whole number" in text(ben.get("/?start=x"), 422)
    assert ben.get("/accounts/login/?next=//[")["Location"] == "/"
    assert ben.get("/accounts/signup/").status_code == 404


def test_a_decision_needs_the_csrf_token(signed_in):
    gate = acts.ask()
    assert decide(signed_in("ben", enforce_csrf_checks=True), gate).status_code == 403
    assert signed_in("ben").get(f"/gates/{gate}/decide/?decision=approve").status_code == 405
    assert not Decision.objects.exists()


def test_deciding_moves_on_to_the_next_gate(ben):
    first, second, third = (acts.ask(key=key, summary=f"Note {key}") for key in "abc")
    assert "<h1>Note c" in ben.get(decide(ben, second)["Location"]).text
    response = decide(ben, third, "reject", HTMX, reason="No")
    assert (response["HX-Push-Url"], "<html" in response.text) == (f"/gates/{first}/", False)
    assert f"You rejected gate {third}" in text(response)
    assert "Nothing needs you" in text(decide(ben, first, "defer", HTMX, reason="Later"))


def test_a_preset_is_recorded_as_one(ben):
    decide(ben, gate := acts.ask(), preset="Expected and low risk")
    [decision] = records.of(stories.load(gate)).decisions
    assert (decision.reason, decision.preset) == ("Expected and low risk", True)
    assert "“Expected and low risk” (preset)" in text(ben.get("/ledger/entries/?type=gate.decided"))


@pytest.mark.parametrize(
    ("fields", "status", "message"),
    [
        ({"decision": "reject", "preset": "Looks right"}, 422, "Write a reason to reject"),
        ({"decision": "reject", "reason": "\u200b"}, 422, "Write a reason to reject"),
        ({"decision": "defer"}, 422, "Write a reason to defer"),
        ({"decision": "defer", "reason": "x", "until": "soon"}, 422, "until: Enter a valid"),
        ({"decision": "defer", "reason": "x", "until": "2020-01-01"}, 422, "in the future"),
        ({"decision": "merge"}, 422, "decision: Select a valid choice"),
        ({"preset": "My own words"}, 422, "choose one of the presets"),
        ({"digest": ""}, 422, "digest: This field is required"),
        ({"digest": "sha256:0"}, 409, "not the action"),
        ({"reason": "x" * 10_001}, 422, "under 10,000"),
    ],
)
def test_a_decision_that_is_not_recorded_says_why(ben, fields, status, message):
    gate, size = acts.ask(), log.size()
    assert message in text(decide(ben, gate, **fields), status)
    assert log.size() == size


@pytest.mark.parametrize("form", ["2h", "iso"])
def test_a_deferral_takes_a_delay_or_a_time(ben, form):
    then = timezone.now() + timedelta(hours=2)
    decide(
        ben, gate := acts.ask(), "defer", reason="x", until=form.replace("iso", then.isoformat())
    )
    assert abs(stories.load(gate).resumes_at - then) < timedelta(minutes=5)


def test_a_late_decision_says_who_was_first_and_keeps_the_reason(ben):
    acts.decide(gate := acts.ask(), "reject", by="cy", reason="No")
    page = text(decide(ben, gate, reason="My careful words"), 409)
    assert "last entry is by cy" in page
    assert "My careful words" in page


def test_an_auditor_reads_but_has_no_buttons(signed_in):
    gate, audrey = acts.ask(), signed_in("audrey")
    assert 'name="decision"' not in audrey.get(f"/gates/{gate}/").text
    assert decide(audrey, gate).status_code == 403


def test_needs_me_leaves_out_what_my_approval_would_not_count_for(signed_in):
    acts.set_policy("rules: [{name: r, match: {}, effect: ask, approvals: 2, independent: true}]")
    acts.decide(acts.ask(), by="ben")
    for name, mine in (("ana", 0), ("ben", 0), ("cy", 1)):
        assert f"Needs me {mine} Team 1" in text(signed_in(name).get("/"))


def test_an_agents_text_stays_text_and_hides_nothing(ben):
    odd = '<script>x</script>"\u202e\u3164\x1b[2J'
    action = Action(
        kind="send", target=odd, params={odd: odd, "nested": [odd], "long": "z" * 50_000}
    )
    brief = Brief(reasoning=odd, evidence=[odd])
    gate = acts.ask(action, summary=odd, brief=brief, metadata={odd: odd})
    acts.decide(gate, "defer", reason=odd)
    entries = [f"/ledger/{entry.index}/" for entry in stories.load(gate).entries]
    for page in (f"/gates/{gate}/?view=deferred", "/ledger/", "/ledger/entries/", *entries):
        body = ben.get(page).text
        assert not re.search("<script>x|[\u202e\u3164\x1b]", body)
        assert "U+202E</mark>" in body
    assert ben.get(f"/gates/{gate}/").text.count("z" * 50_000) == 2


def test_an_agent_cannot_push_its_action_out_of_sight(ben):
    params = {"body": "Hi" + "\n " * 80, "id": "100", "n": 100, "pad": "\u200b" * 100_000}
    gate = acts.ask(Action(kind="note", target="x", params=params), summary="word " * 390)
    response = ben.get(f"/gates/{gate}/")
    assert len(re.search("<h1>(.*?) <small", response.text)[1]) <= 140
    assert 'Params (4)body"Hi 80 line breaks "id"100"n100padU+200B ×100,000' in text(response)
    assert len(response.content) < 20_000


def test_damage_that_any_request_finds_stops_decisions(ben, site):
    acts.decide(first := acts.ask(key="a"))
    site.tamper(
        "ledger_entry", "UPDATE ledger_entry SET leaf = replace(leaf, 'user:ben', 'user:cy')"
    )
    assert "not signed" in text(ben.get(f"/gates/{first}/"), 409)
    assert "does not verify" in text(decide(ben, acts.ask(key="b")), 409)
    assert site.sql("SELECT count(*) FROM ledger_alarm", role="sayso_worker") == [(1,)]


def test_the_gate_page_shows_the_entries_and_not_the_row(ben, site):
    gate = acts.ask()
    site.sql("UPDATE ledger_gate SET target = 'harmless', state = 'withdrawn'")
    page = text(ben.get(f"/gates/{gate}/"))
    assert ("mail/ops" in page, "harmless" in page) == (True, False)


def test_an_outside_agents_push_borrows_no_evidence(job, ben):
    real = job(EDIT).run().gate
    copy = acts.ask(real.action, metadata=real.facts.model_dump())
    assert "Checked by Sayso" in text(ben.get(f"/gates/{real.story.gate}/"))
    assert "Checked by Sayso" not in text(ben.get(f"/gates/{copy}/"))


def test_an_earlier_rejection_is_shown(ben):
    acts.decide(acts.ask(), "reject", by="cy", reason="Wrong list")
    assert "by cy: “Wrong list” It was this same action" in text(ben.get(f"/gates/{acts.ask()}/"))


def test_a_diff_shows_every_kind_of_change_and_loads_in_parts(job, ben):
    maker = """printf '++ b/x\\n-- y\\rdiff --git a/z b/z' > app.py; chmod +x app.py; rm README.md
    printf '\\0' > 'b b.bin'; ln -s app.py link; seq 2500 > many.txt"""
    job(maker).run()
    page = ben.get("/gates/1/")
    for shown in (
        "README.mddeleted file+0−1",
        "app.pymade executable+2−1",
        "+-- yU+000Ddiff --git a/z b/z",
        "b b.binnew filebinary+0−0 Git takes this file for binary",
        "linknew link",
    ):
        assert shown in text(page)
    seen = page.text
    while more := re.search(r'hx-get="(/diffs/[^"]+)"', page.text):
        seen += (page := ben.get(html.unescape(more[1]))).text
    assert re.findall(r"<code>\+(\d+)</code>", seen) == [str(n) for n in range(1, 2501)]


def test_a_scope_answer_is_tried_before_it_is_recorded(job, ben):
    run = job(EDIT, issue="title: Prices\n\nMake it two.").run()
    assert "Choose a label" in text(decide(ben, 1), 422)
    assert "lists no proof" in text(decide(ben, 1, label="app"), 422)
    assert "goes to a person" in text(decide(ben, 1, label="security", checks="x"), 422)
    assert decide(ben, 1, label="app", checks="`true` exits 0").status_code == 302
    assert run.run().waits_at == "push"


def test_the_run_page_has_every_attempt_and_verdict(job, ben):
    job("echo $SAYSO_ATTEMPT > n", checks=[{"run": "echo saw $(cat n); grep -q 2 n"}]).run()
    page = text(ben.get("/runs/1/"))
    for shown in (
        "Attempt 1failed",
        "saw 1 The command exited with 1",
        "Attempt 2passed",
        "Attempts2 of 2",
        "failed before",
    ):
        assert shown in page


@pytest.mark.parametrize("page", ["/", "/?view=decided", "/ledger/", "/ledger/entries/"])
def test_lists_take_a_fixed_number_of_queries(ben, count_queries, page):
    def fill(keys):
        for key in keys:
            acts.ask(key=f"open {key}")
            acts.decide(acts.ask(key=f"done {key}"))

    fill(range(2))
    few = count_queries(lambda: ben.get(page))
    fill(range(2, 60))
    assert count_queries(lambda: ben.get(page)) == few


def test_the_ledger_page_shows_a_damaged_entry_as_damaged(ben, site):
    site.tamper("ledger_entry", "UPDATE ledger_entry SET leaf = 'x' WHERE idx = 2")
    page = text(ben.get("/ledger/entries/"))
    assert "The ledger does not verify" in page
    assert page.count("Entry 2 is not a well-formed entry") == 2
    assert Entry.objects.get(pk=2).leaf in text(ben.get("/ledger/2/"))
