from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from console.models import Delivery
from console.notices import channels, outbox
from ledger import audit, gates, log, people, records, redactions, search, stories
from ledger.models import Gate
from sayso.actions import Action, Brief
from sayso.errors import BadInput, Forbidden, Refused
from tests.support import acts, files
from tests.support.pages import text
from workers import runs, snapshots
from workers.history import History
from workers.models import Run

pytestmark = pytest.mark.usefixtures("verified")
SECRET = "hunter2hunter2"
LEAK = Action(kind="send", target=f"db/{SECRET}", params={"password": SECRET})


def redact_all(needle=SECRET, by="ana"):
    found = [blob.digest for blob in redactions.containing(needle)]
    redactions.redact(found, reason="A leak", user=people.find(by))
    return found


def everything_stored(site):
    if not site.postgres:
        return b"".join(path.read_bytes() for path in site.home.glob("sayso.db*"))
    tables = connection.introspection.table_names()
    return repr([site.sql(f"SELECT * FROM {table}") for table in tables]).encode()


def test_no_copy_survives_and_every_proof_still_holds(site, signed_in):
    channels.add("hook", "webhook", "https://hooks.example/", "", actor="operator")
    outbox.begin()
    gate = acts.ask(LEAK, summary=f"Use {SECRET}", brief=Brief(reasoning=SECRET))
    acts.decide(gate, reason=f"Is {SECRET} safe?"), acts.redeem(gate, LEAK)
    gates.report_outcome(gate, "failed", f"Wrong: {SECRET}", actor="agent:bot")
    outbox.fill("https://sayso.example")
    assert search.narrow(Gate.objects.all(), SECRET).count() == Delivery.objects.count() / 4 == 1
    earlier, head = files.receipt(gate), audit.verify()

    ana = signed_in("ana")
    assert "4 blobs" in text(ana.post("/ledger/redact/", {"text": SECRET}))
    form = {"blob": [blob.digest for blob in redactions.containing(SECRET)], "reason": "A leak"}
    assert "Redacted 4 blobs" in text(ana.post("/ledger/redact/", form))

    assert SECRET.encode() not in everything_stored(site)
    assert not search.narrow(Gate.objects.all(), SECRET).exists()
    opening = stories.load(gate).opening.index
    pages = ["/?view=decided", "/ledger/", f"/ledger/gates/{gate}/", f"/ledger/{opening}/"]
    for page in [*pages, "/ledger/entries/"]:
        assert "edacted" in text(ana.get(page))
    assert files.verify(files.export(), since=head).redacted == 4
    assert files.verify(files.receipt(gate)).replay.counts["unread"] == 1
    [redemption] = files.verify(files.export()).replay.redemptions
    assert (redemption.action, list(redemption.approvals)) == (None, ["user:ben"])
    files.verify(earlier)


def test_what_is_still_needed_is_not_redacted_and_nor_is_anything_with_it():
    acts.rule("effect: ask")
    acts.decide(acts.ask(key="a"), "reject", reason=SECRET)
    acts.ask(LEAK)
    people.change_user("cy", email="cy@example.com", actor="operator")
    size = log.size()
    for needle, why in ((SECRET, "still open"), ("effect", "in force"), ("cy@ex", "still cy's")):
        with pytest.raises(Refused, match=why):
            redact_all(needle)
    with pytest.raises(Forbidden):
        redact_all(by="ben")
    assert (log.size(), len(redactions.containing(SECRET))) == (size, 2)
    people.change_user("cy", email="", actor="operator")
    redact_all("cy@ex")


def test_redacted_text_cannot_come_back(site):
    acts.decide(gate := acts.ask(LEAK), "reject", reason=LEAK.text.decode())
    redact_all()
    with pytest.raises(BadInput, match="redacted this very action"):
        acts.ask(LEAK)
    assert records.of(stories.load(gate)).action.target == "[redacted]"


def test_indexing_holds_up_no_writer_and_undoes_no_redaction(monkeypatch):
    acts.decide(acts.ask(LEAK), "reject", reason="No")
    words_of = search.words_of

    def overtaken(record):
        assert not connection.in_atomic_block
        monkeypatch.setattr(search, "words_of", words_of)
        redact_all()
        return words_of(record)

    monkeypatch.setattr(search, "words_of", overtaken)
    assert not search.narrow(Gate.objects.all(), SECRET).exists()
    assert search.narrow(Gate.objects.all(), "send").count() == 1


@pytest.mark.postgres
def test_a_page_that_was_being_read_during_a_redaction_does_not_bring_it_back(job, signed_in):
    run, ana = job("true", goal=f"Log in with {SECRET}").id, signed_in("ana")
    ana.post(f"/runs/{run}/stop/")
    assert SECRET in text(ana.get(f"/runs/{run}/"))

    def meanwhile():
        redact_all()
        History(run)
        connection.close()

    with snapshots.reading(), ThreadPoolExecutor() as elsewhere:
        log.size()
        elsewhere.submit(meanwhile).result()
        assert SECRET in runs.graph_of(Run.objects.get(pk=run)).goal
    assert SECRET not in text(ana.get(f"/runs/{run}/"))
