import json
import re

import pytest

from console import accounts
from ledger import grants, log, passkeys, people, redactions, stories
from ledger.models import User
from sayso.actions import Action
from sayso.errors import BadInput, LedgerBroken, Refused
from sayso.moves import Decided, Granted, Redeemed
from sayso.passkeys import PasskeyNeeded
from sayso.pins import Pins
from tests.support import acts, files
from tests.support.acts import ask, decide, redeem, refusal, state
from tests.support.pages import text
from tests.support.passkey import PRESENT, SoftKey


@pytest.fixture
def key(site):
    return SoftKey().enrol("ben")


@pytest.fixture
def pins(tmp_path):
    def read():
        (tmp_path / "pins").write_text("\r\n".join(passkeys.pin_lines(User.objects.all())))
        return Pins.read(tmp_path / "pins")

    return read


def forge(gate, **fields):
    """What someone with the database and the server's key could write."""
    with stories.moving(gate) as moment:
        decided = Decided(**dict(moment.story.bound("")), decision="approve", preset=True, **fields)
        stories.record(
            moment, "gate.decided", "user:ben", data=decided, blobs={"reason": b"Looks right"}
        )


def proofs(file, pins):
    counts = files.verify(file, pins=pins()).replay.counts
    return {proof: counts[proof] for proof in ("pinned", "passkey", "early") if counts[proof]}


def test_whoever_has_a_passkey_signs_each_approval(key, pins, verified):
    gate = ask()
    with pytest.raises(PasskeyNeeded):
        decide(gate)
    key.does(decide, gate, reason="Fine"), redeem(gate)
    for file in (files.receipt(gate), files.export()):
        assert proofs(file, pins) == {"pinned": 1}
    assert decide(ask(), "reject", reason="A no needs no signature").state == "rejected"


@pytest.mark.parametrize(
    "signing",
    [
        {"flags": PRESENT},
        {"site": "evil.example"},
        {"origin": "https://evil.example"},
        {"type": "webauthn.create"},
        {"crossOrigin": True},
    ],
)
def test_a_signature_needs_its_user_verified_and_the_right_site(key, signing):
    with pytest.raises(BadInput, match="not your passkey's"):
        key.does(decide, ask(), signing=signing)


def test_a_signature_is_for_one_gate_one_reason_and_one_moment(key, later):
    gate, twin = ask(key="a"), ask(key="b")
    signed = key.assertion_for(decide, gate, reason="Fine")
    by_another = SoftKey().assertion_for(decide, gate, reason="Fine")
    for wrong, reason, assertion in (
        (twin, "Fine", signed),
        (gate, "Other", signed),
        (gate, "Fine", by_another),
    ):
        with pytest.raises(BadInput):
            decide(wrong, reason=reason, assertion=assertion)
    later(minutes=6)
    with pytest.raises(BadInput):
        decide(gate, reason="Fine", assertion=signed)


def test_a_rule_can_require_one(key, verified):
    acts.rule("effect: ask, passkey: true, approvals: 2")
    gate = ask()
    with pytest.raises(Refused, match="need a passkey"):
        decide(gate, by="cy")
    assert key.does(decide, gate).shortfall == 1
    SoftKey().enrol("cy").does(decide, gate, by="cy"), redeem(gate)


def test_the_servers_key_alone_forges_no_approval(key, pins):
    held, first, second, third = pins(), ask(key="a"), ask(key="b"), ask(key="c")
    forge(first)
    assert refusal(first) == "pending"
    with pytest.raises(LedgerBroken, match="no passkey that you pinned"):
        files.verify(files.receipt(first), pins=held)

    real = key.does(decide, second).entries[-1].data
    forge(third, passkey=real["passkey"], roster=real["roster"])
    assert refusal(third) == "pending"
    with pytest.raises(LedgerBroken, match="no passkey of theirs"):
        files.verify(files.receipt(third))


def test_a_swapped_passkey_fools_only_a_verifier_with_no_pins(key, pins):
    held, gate = pins(), ask()
    accounts.reset("ben", actor="operator")
    SoftKey().enrol("ben").does(decide, gate), redeem(gate)
    for file in (files.receipt(gate), files.export()):
        files.verify(file)
        with pytest.raises(LedgerBroken, match="not an approval by ben: no passkey that you"):
            files.verify(file, pins=held)


def test_approvals_from_before_a_pin_are_counted_aloud_and_no_later_one_passes_for_them(
    site, pins, later
):
    decide(old := ask(key="a")), redeem(old)
    later(hours=1)
    SoftKey().enrol("ben")
    assert (
        files.verify(files.export(), pins=pins()).replay.proofs.get(
            stories.load(old).approvals["user:ben"].index
        )
        == "early"
    )
    with pytest.raises(LedgerBroken, match="dated earlier"):
        files.verify(files.receipt(old), pins=pins())
    later(minutes=-30)
    forge(ask(key="b"))
    with pytest.raises(LedgerBroken, match="no passkey that you pinned"):
        files.verify(files.export(), pins=pins())


def test_an_approval_that_was_taken_back_cannot_be_put_back(key):
    acts.rule("effect: ask, approvals: 2")
    real = key.does(decide, gate := ask()).entries[-1].data
    acts.revoke(gate, own=True)
    with pytest.raises(LedgerBroken, match="not a legal move"):
        forge(gate, passkey=real["passkey"])


def test_a_grant_is_signed_too_and_one_that_was_not_ends(site, pins, verified):
    unsigned = acts.grant(by="cy", kind="read")
    SoftKey().enrol("cy")
    assert grants.load([unsigned])[unsigned].revoked
    acts.rule("effect: ask, passkey: true")
    SoftKey().enrol("ben").does(acts.grant)
    redeem(gate := ask())
    assert proofs(files.receipt(gate), pins) == {"pinned": 1}


def test_changing_passkeys_takes_one_and_losing_them_is_loud(key, signed_in, pins, verified):
    ben, spare = people.find("ben"), SoftKey()
    key.does(spare.enrol, "ben")
    spare.does(decide, gate := ask())
    with pytest.raises(PasskeyNeeded):
        passkeys.remove(ben, 1, None)
    spare.does(lambda assertion=None: passkeys.remove(ben, 1, assertion))
    assert state(gate) == "approved"
    signed_in("ana").post("/settings/people/", {"do": "reset", "name": "ben"})
    assert (state(gate), log.latest("passkey.removed").data["lost"]) == ("pending", True)
    assert "ana reset the passkeys of ben" in text(signed_in("cy").get("/"))
    with pytest.raises(Refused, match="need a passkey"):
        decide(gate)
    with pytest.raises(BadInput, match="were reset"):
        acts.grant()
    SoftKey().enrol("ben").does(decide, gate), redeem(gate)
    for file in (files.receipt(gate), files.export()):
        files.verify(file, pins=pins())


def test_a_challenge_is_spent_once_and_only_at_its_own_address(key, signed_in):
    acts.rule("effect: ask, approvals: 2")
    gate, ben = ask(), signed_in("ben", headers={"Host": "localhost"})
    form = {"decision": "approve", "digest": acts.MAIL.digest}

    def signed(**browser):
        page = ben.post(f"/gates/{gate}/decide/", form)
        challenge = re.search(r"challenge&quot;: &quot;([\w-]+)", page.text)[1]
        names = ("authenticatorData", "clientDataJSON", "signature")
        answer = {"response": dict(zip(names, key.answer(challenge, **browser), strict=True))}
        nonce = re.search(r'name="nonce" value="(.*?)"', page.text)[1]
        return form | {"nonce": nonce, "answer": json.dumps(answer)}

    elsewhere, good = signed(origin="http://localhost:9"), signed()
    assert "another address" in text(ben.post(f"/gates/{gate}/decide/", elsewhere), 422)
    assert ben.post(f"/gates/{gate}/decide/", good).status_code == 302
    acts.revoke(gate, own=True)
    assert "used already" in text(ben.post(f"/gates/{gate}/decide/", good), 422)
    at_an_ip = signed_in("ben", headers={"Host": "127.0.0.1"}).post(f"/gates/{gate}/decide/", form)
    assert "works at localhost" in text(at_an_ip, 428)


def test_an_approval_that_enrolment_dropped_does_not_spoil_the_receipt(site, pins):
    decide(gate := ask())
    SoftKey().enrol("ben").does(decide, gate), redeem(gate)
    assert files.verify(files.receipt(gate), pins=pins()).told.story.state == "redeemed"


def test_a_pinned_grant_cannot_be_spent_late_by_backdating(key, pins, later):
    key.does(acts.grant, seconds=3600)
    later(days=40)
    ask(Action(kind="note", target="today"))
    later(days=-40)
    redeem(ask())
    assert [r.backdated for r in files.verify(files.export()).replay.redemptions] == [True]
    with pytest.raises(LedgerBroken, match="without authority"):
        files.verify(files.export(), pins=pins())


def test_no_redemption_is_dated_before_its_approval(key, later):
    key.does(decide, gate := ask())
    later(days=-30)
    assert refusal(gate) == "early"


def test_redacting_an_action_does_not_stretch_a_grant_over_it(key):
    index, gate = key.does(acts.grant, kind="send"), ask(Action(kind="wipe", target="secret-disk"))
    with stories.moving(gate) as moment:
        granted = Granted(grant=index, by="user:ben", until=moment.story.expires_at)
        stories.record(moment, "gate.granted", "sayso", data=granted)
        spent = Redeemed(digest=moment.story.digest, policy=None)
        stories.record(moment, "gate.redeemed", "agent:bot", data=spent)
    redactions.redact([spent.digest], reason="Oops", user=people.find("ana"))
    with pytest.raises(LedgerBroken, match="without authority"):
        files.verify(files.export())
