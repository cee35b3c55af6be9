import pytest

from ledger import log
from tests.support import acts
from tests.support.triage import scan
from workers import broker, nudges, tasks
from workers.models import Finding


@pytest.mark.sqlite
def test_a_scan_and_a_decision_in_the_inbox_need_no_sweep(shop, monkeypatch):
    project, sent = shop(checks=["false"]), []
    monkeypatch.setattr(broker, "prepare", lambda: None)
    monkeypatch.setattr(broker, "send", lambda *message: sent.append(message))
    log.committed.connect(nudges.on_commit)
    try:
        scan(project)
        acts.decide(1, "reject", reason="Known")
        nudges._sender.submit(lambda: None).result()
    finally:
        log.committed.disconnect(nudges.on_commit)
    assert sent == [("triage",)] * 2
    tasks.triage()
    assert Finding.objects.get().state == "dismissed"
