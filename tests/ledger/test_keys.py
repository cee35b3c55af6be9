"""Changing the ledger's key, and what outsiders' verifiers make of checkpoints and proofs."""

import json
import os
import subprocess

import pytest

from ledger import audit, checkpoints, exports, home, log, signing, stories, trust
from ledger.models import Entry
from sayso.errors import LedgerBroken
from sayso.keyring import Keyring
from sayso.notes import Signer
from tests.support import files
from tests.support.acts import ask, decide, redeem

pytestmark = pytest.mark.usefixtures("site")


def test_old_proofs_outlive_a_change_of_key(site):
    first, seen = trust.keys().current, checkpoints.sign()
    decide(gate := ask())
    old_receipt, old_secret = files.receipt(gate), home.read(signing.KEY)
    # In another process, so that this one has to find out for itself.
    printed = site.sayso("ledger", "rotate").stdout
    redeem(gate)
    second = trust.keys().current
    third = signing.rotate(actor="operator")
    assert (printed.strip(), old_secret in home.read(signing.KEY)) == (str(second), False)
    audit.verify()
    for pinned in (first, second, third):
        assert files.verify(files.export(), seen, pinned).keys.current.id == third.id
        assert files.verify(files.receipt(gate), verifier=pinned).told.story.state == "redeemed"
    files.verify(old_receipt, verifier=first)
    with pytest.raises(LedgerBroken, match="not signed"):
        files.verify(old_receipt, verifier=third)


def test_a_retired_key_signs_nothing_more(monkeypatch):
    gate, retired = ask(), signing.signer(trust.keys().current)
    before = checkpoints.sign()
    new = signing.rotate(actor="operator")
    with pytest.raises(LedgerBroken, match="older than this key"):
        Keyring(new, trust.fresh_keys().rotations).open(before.note)
    monkeypatch.setattr(log, "_signers", [lambda _: retired])
    decide(gate)
    with pytest.raises(LedgerBroken, match="not signed"):
        stories.load(gate)


def test_a_key_cannot_be_claimed_as_a_successor_without_its_consent():
    ours, theirs = trust.keys().current, Signer.generate(trust.keys().current.name)
    with log.writing():
        data = {"old": str(ours), "key": str(theirs.verifier), "accepted": theirs.sign(b"else")}
        entry = log.append("key.rotated", "operator", data=data)
    with pytest.raises(LedgerBroken, match="not signed by both keys"):
        Keyring(theirs.verifier, [Entry.objects.get(pk=entry.index).leaf])


def test_an_export_cannot_leave_a_change_of_key_out_of_its_list():
    new = signing.rotate(actor="operator")
    header, *rest = files.export()
    with pytest.raises(LedgerBroken):
        files.verify(
            [json.dumps(json.loads(header) | {"rotations": []}) + "\n", *rest], verifier=new
        )


@pytest.mark.postgres
def test_gos_verifier_accepts_the_checkpoints_and_both_kinds_of_proof(checkout, tmp_path):
    signing.rotate(actor="operator")
    heads = []
    for number in range(24):
        ask(key=str(number))
        heads.append(checkpoints.sign())
    leaves = dict(Entry.objects.values_list("index", "leaf"))
    claims = [
        {
            "Checkpoint": head.note,
            "Index": n,
            "Leaf": leaves[n],
            "Proof": exports.inclusion(n, head.size).proof,
        }
        for head in heads[::5]
        for n in range(head.size)
    ]
    claims += [
        {
            "Checkpoint": new.note,
            "Earlier": old.note,
            "Proof": exports.consistency(old.size, new.size).proof,
        }
        for place, old in enumerate(heads)
        for new in heads[place:]
    ]
    forged = heads[0].note.replace(f"\n{heads[0].size}\n", "\n99\n")
    false = [
        claims[0] | {"Leaf": "{}"},
        claims[0] | {"Checkpoint": forged},
        claims[-2] | {"Proof": claims[0]["Proof"]},
    ]
    go = {
        "GO111MODULE": "off",
        "GOPATH": "/usr/share/gocode",
        "GOCACHE": str(tmp_path),
        "CGO_ENABLED": "0",
    }
    verdicts = subprocess.check_output(
        ["go", "run", checkout / "tests/support/tlogcheck.go"],
        input=json.dumps([claim | {"Key": str(trust.keys().current)} for claim in claims + false]),
        env=os.environ | go,
        text=True,
    )
    assert verdicts.split() == ["true"] * len(claims) + ["false"] * len(false)
