import json
import shutil
import stat
import threading
import zipfile

import pytest
from django.db import connection

from ledger import audit, backups, checkpoints, grants, halts, log, people, signing, trust
from ledger.models import Entry
from sayso.errors import BadInput, LedgerBroken
from sayso.notes import Signer
from tests.support import acts, files
from tests.support.acts import ask, decide, redeem, refusal, state
from tests.support.pages import text
from tests.support.passkey import SoftKey
from tests.support.site import Site


def leaves():
    return list(Entry.objects.order_by("index").values_list("leaf", flat=True))


def test_a_restore_keeps_the_record_and_revives_no_authority(site, new_site, signed_in, tmp_path):
    acts.team("ops", "ben")
    decide(spent := ask(key="a")), redeem(spent), decide(unspent := ask(key="b"))
    grant = SoftKey().enrol("cy").does(acts.grant, by="cy", kind="read")
    signing.rotate(actor="operator")
    ben, head, before = signed_in("ben"), checkpoints.sign(), leaves()
    site.sayso("backup", file := tmp_path / "sayso.zip")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "exists already" in site.sayso("backup", file, ok=False).stderr
    assert "never overwrites" in site.sayso("restore", file, ok=False).stderr
    redeem(unspent)

    target = new_site()
    target.sayso("restore", file, DATABASE_URL=target.database_url("sayso_owner"))
    target.attach()
    assert leaves()[: len(before)] == before
    files.verify(files.export(), since=head)
    assert (ben.get("/").status_code, grants.load([grant])[grant].revoked) == (302, True)
    assert (state(unspent), refusal(spent)) == ("pending", "redeemed")
    decide(unspent)
    assert refusal(unspent) == "stopped"
    ana = signed_in("ana")
    assert "Review the people" in text(ana.post("/agents/resume/"), 422)
    ana.post("/agents/resume/", {"reviewed": "yes"})
    redeem(unspent)
    people.add_user("dee", "approver", None, teams=["ops"], actor="operator")
    audit.verify()


@pytest.mark.postgres
def test_format_1_opens_and_moves_from_sqlite_to_postgresql(new_site, checkout, tmp_path):
    old = Site(tmp_path)
    shutil.copytree(checkout / "tests/formats/1/home", old.home)
    root = old.sayso("ledger", "verify").stdout.split()[-1]
    old.sayso("backup", file := tmp_path / "sayso.zip")
    for backup in (file, checkout / "tests/formats/1/backup.zip"):
        new = new_site()
        done = new.sayso("restore", backup, DATABASE_URL=new.database_url("sayso_owner"))
        assert f"Root: {root}" in done.stderr
    new.attach()
    assert halts.current()
    key = (checkout / "tests/formats/1/key").read_text()
    pins = ["--passkeys", checkout / "tests/formats/1/pins"]
    for name in ("export.jsonl", "receipt.json"):
        assert (
            "against pins"
            in old.sayso("verify", checkout / "tests/formats/1" / name, "--key", key, *pins).stdout
        )


def test_a_backup_is_of_one_moment_while_writers_go_on(site, tmp_path, monkeypatch):
    lines = backups._lines

    def write():
        decide(ask(key=str(log.size())))
        connection.close()

    def between_tables(model):
        (writer := threading.Thread(target=write)).start()
        writer.join()
        return lines(model)

    monkeypatch.setattr(backups, "_lines", between_tables)
    decide(ask())
    size, file = log.size(), tmp_path / "sayso.zip"
    assert backups.write(file) == size < log.size()
    backup = backups.Backup(file, trust.keys().current)
    assert len(backup.read("ledger_decision.jsonl").splitlines()) == 1


def rewritten(file, name, change):
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(copy := file.with_stem("copy"), "w") as new:
        for member in old.namelist():
            new.writestr(member, change(old.read(member)) if member == name else old.read(member))
    return copy


@pytest.mark.sqlite
def test_a_damaged_backup_is_refused_before_anything_is_made(site, new_site, tmp_path):
    backups.write(file := tmp_path / "sayso.zip")
    for name, change, message in (
        ("ledger_user.jsonl", lambda rows: rows.replace(b"auditor", b"admin"), "was altered"),
        ("manifest.json", lambda said: json.dumps(json.loads(said)).encode(), "not sealed"),
    ):
        with pytest.raises(LedgerBroken, match=message):
            backups.Backup(rewritten(file, name, change), None)
    site.sql("UPDATE ledger_user SET role = 'admin'")
    with pytest.raises(LedgerBroken, match="differs from the entries"):
        backups.write(tmp_path / "unsound.zip")
    with pytest.raises(LedgerBroken, match="not sealed"):
        backups.Backup(file, Signer.generate("other").verifier)
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(BadInput, match="is damaged"):
        backups.Backup(file, None)
    target = new_site()
    target.sayso("restore", file, ok=False)
    assert not target.home.exists()


@pytest.mark.sqlite
def test_a_restore_that_was_cut_off_cannot_be_served(site):
    (site.home / "restoring").touch()
    assert "has not finished" in site.sayso("serve", ok=False).stderr
