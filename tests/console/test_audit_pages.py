import csv
import io
import re
from datetime import UTC, datetime

import pytest

from ledger import gates, log, trust
from ledger.gates import Requester
from sayso.actions import Action
from sayso.errors import LedgerBroken
from tests.support import acts, files
from tests.support.pages import text

COMMIT = "9f3c1ab" + "0" * 33


def deploy(target):
    return Action(kind="deploy", target=target, params={"commit": COMMIT, "note": "Café 数据库"})


@pytest.fixture
def audrey(signed_in, time_machine):
    """Gate 1 is done, 2 is rejected, 3 went unused, 4 has no outcome, and 5 is waiting."""
    time_machine.move_to(datetime(2040, 3, 1, 23, 30, tzinfo=UTC))
    risky = {"reason": "Tested in staging", "confirmed": True}
    acts.decide(acts.ask(deploy("prod/web")), **risky), acts.redeem(1, deploy("prod/web"))
    gates.report_outcome(1, "succeeded", "", actor="agent:bot")
    time_machine.move_to(datetime(2040, 3, 5, 12, tzinfo=UTC))
    acts.decide(
        acts.ask(Action(kind="deploy", target="prod.x/db")), "reject", by="cy", reason="No backup"
    )
    acts.decide(acts.ask(key="a"), by="cy"), acts.decide(acts.ask(key="b")), acts.redeem(4)
    time_machine.move_to(datetime(2040, 3, 6, 12, tzinfo=UTC))
    acts.ask(by=Requester("agent:other", "other", None))
    return signed_in("audrey")


def found(client, query):
    page = client.get(f"/ledger/?{query}")
    assert page.status_code == 200
    return [int(n) for n in re.findall(r'href="/ledger/gates/(\d+)/"', page.text)]


def body(response):
    return b"".join(response.streaming_content).decode()


def test_each_filter_answers_its_question(audrey):
    expected = {
        "": [5, 4, 3, 2, 1],
        "q=9f3c1ab": [1],
        f"q={COMMIT}": [1],
        "q=CAFE+staging": [1],
        "q=数据": [1],
        "q=backup": [2],
        "q=backup+staging": [],
        "q=%25": [],
        "person=cy": [3, 2],
        "person=cy&decision=approved": [3],
        "agent=other": [5],
        "kind=deploy&target=prod/*": [1],
        "target=prod.*/db": [2],
        "target=PROD/*": [],
        "decision=rejected": [2],
        "decision=unused": [3],
        "decision=unknown": [4],
        "decision=undecided": [5],
        "from=2040-03-01&to=2040-03-01": [1],
        "from=2040-03-02&to=2040-03-04": [],
    }
    assert {query: found(audrey, query) for query in expected} == expected
    assert "reject cy “No backup”" in text(audrey.get("/ledger/?decision=rejected"))
    for query in ("from=soon", "to=9999-12-31", "decision=maybe", "q=%00", "target=*a*a*a*a*"):
        assert audrey.get(f"/ledger/?{query}").status_code == 422


def test_dates_and_times_are_the_viewers(audrey):
    audrey.cookies["zone"] = "Asia/Tokyo"
    assert found(audrey, "from=2040-03-02&to=2040-03-02") == [1]
    page = text(audrey.get("/ledger/gates/1/"))
    assert ("2040-03-02 08:30" in page, "Times are in Asia/Tokyo" in page) == (True, True)


def test_a_report_covers_its_period(audrey):
    assert "from=2040-02-06&to=2040-03-06" in audrey.get("/ledger/report/")["Location"]
    acts.rule("effect: ask")
    page = text(audrey.get("/ledger/report/?from=2040-03-05&to=2040-03-06"))
    for shown in ("Asked4", "approval: 1", "Refused by people: 1", "outcome: 2", "keys: 1"):
        assert shown in page
    assert "prod/web" not in page


def test_exports_stream_and_no_cell_is_a_formula(audrey):
    odd = "=cmd|' /C calc'!A0"
    gate = acts.ask(Action(kind="send", target=f" @SUM(1);{odd}"), summary=f"-1\t+2\n{odd}\u202e")
    acts.decide(gate, "reject", reason=odd)
    rows = list(csv.DictReader(io.StringIO(body(audrey.get("/ledger/gates.csv?agent=bot"))[1:])))
    assert [row["gate"] for row in rows] == ["1", "2", "3", "4", "6"]
    assert (rows[0]["approved_by"], rows[0]["outcome"]) == ("ben", "succeeded")
    assert rows[-1]["target"] == f"' @SUM(1);'{odd}"
    assert rows[-1]["summary"] == f"'-1\t'+2\n'{odd}<U+202E>"
    assert files.verify([body(audrey.get("/ledger/export/"))]).entries == log.size()
    assert files.verify([body(audrey.get("/ledger/gates/1/receipt/"))]).told.story.gate == "1"


@pytest.mark.postgres
def test_who_approved_this_commit_and_on_what_evidence(job, ben, site, tmp_path):
    run = job("echo x >> app.py", checks=[{"run": "echo all $((6 * 7)) passed"}]).run()
    commit = run.gate.action.params["commit"]
    run.approve(reason="Read it all")
    assert found(ben, f"q={commit[:9]}") == [1]
    page = text(ben.get("/ledger/gates/1/"))
    assert ("all 42 passed" in page, "ben chose to approve: “Read it all”" in page) == (True, True)
    (tmp_path / "receipt").write_text(files.receipt(1)[0])
    said = site.sayso("verify", tmp_path / "receipt", "--key", trust.keys().current).stdout
    for line in (
        "Gate 1 is redeemed, and its outcome is succeeded.",
        f"Attempt 1 made the commit {commit}",
        "Sayso passed check 1 of attempt 1",
        "ben chose to approve: “Read it all”",
        "This is on the server's word, with no passkey.",
    ):
        assert line in said


def test_only_an_admin_lifts_the_alarm_and_only_with_an_entry(site, signed_in):
    gate, ana = acts.ask(), signed_in("ana")
    site.sql("UPDATE ledger_gate SET summary = 'Harmless'")
    site.sayso("ledger", "verify", ok=False)
    assert "The ledger does not verify" in text(ana.get("/"))
    assert "Gate 1 has summary" in text(ana.post("/ledger/alarm/", {"reason": "Fine"}), 409)
    site.sql("UPDATE ledger_gate SET summary = 'Send a note'")
    assert signed_in("ben").post("/ledger/alarm/", {"reason": "Fine"}).status_code == 403
    assert ana.post("/ledger/alarm/", {"reason": ""}).status_code == 422
    with pytest.raises(LedgerBroken):
        acts.decide(gate)
    ana.post("/ledger/alarm/", {"reason": "A slip in SQL, undone"})
    acts.decide(gate)
    assert "Gate 1 has summary" in text(ana.get(f"/ledger/{log.latest('alarm.cleared').index}/"))
