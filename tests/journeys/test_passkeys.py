"""Chromium's virtual authenticator signs, and the receipt is checked with the server gone."""

import pytest
from playwright.sync_api import expect

from ledger import stories, trust
from sayso.actions import Action
from tests.support import acts

pytestmark = pytest.mark.sqlite
DEVICE = {"protocol": "ctap2", "transport": "internal", "hasResidentKey": True}


def test_a_person_enrols_approves_and_an_outsider_verifies(site, open_page, tmp_path, verified):
    acts.rule("effect: ask, passkey: true", kind="'*'")
    payment = Action(kind="payment", target="orders/1", params={"amount": "5.00"})
    gate = acts.ask(payment, summary="Refund")
    routine = [acts.ask(key=key) for key in "ab"]
    with site.serve(worker=False) as web:
        page = open_page(url := web.url.replace("127.0.0.1", "localhost"), "ben")
        expect(page.get_by_text("you need a passkey")).to_be_visible()
        devtools = page.context.new_cdp_session(page)
        devtools.send("WebAuthn.enable")
        options = DEVICE | {"hasUserVerification": True, "isUserVerified": True}
        device = devtools.send("WebAuthn.addVirtualAuthenticator", {"options": options})
        page.get_by_role("link", name="Settings").click()
        page.get_by_role("link", name="Add a passkey").click()
        page.get_by_role("button", name="Create a passkey").click()
        (tmp_path / "pins").write_text(page.locator("#pins").inner_text())

        page.goto(url)
        page.get_by_label("Reason", exact=True).fill("Charged twice")
        page.get_by_role("checkbox").check()
        devtools.send("WebAuthn.setUserVerified", device | {"isUserVerified": False})
        page.get_by_role("button", name="Approve payment").click()
        expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text(
            "Nothing was signed"
        )
        assert acts.state(gate) == "pending"
        devtools.send("WebAuthn.setUserVerified", device | {"isUserVerified": True})
        page.get_by_role("button", name="Sign with passkey").click()
        expect(page.get_by_text("You approved")).to_be_visible()
        expect(page.get_by_role("dialog")).to_have_count(0)
        acts.redeem(gate, payment)

        page.get_by_role("link", name="Review 2 routine gates together").click()
        page.get_by_role("button", name="Approve the ticked gates").click()
        expect(page.get_by_text("You approved 2 gates")).to_be_visible()
        assert len({stories.load(n).last_move.data["passkey"]["signature"] for n in routine}) == 1

        page.goto(f"{url}/ledger/gates/{gate}/")
        with page.expect_download() as download:
            page.get_by_role("link", name="Receipt").click()
        download.value.save_as(tmp_path / "receipt.json")
    held = ["--key", trust.keys().current, "--passkeys", tmp_path / "pins"]
    said = site.sayso("verify", tmp_path / "receipt.json", *held, SAYSO_HOME="/nowhere").stdout
    assert "ben chose to approve: “Charged twice”" in said
    assert "This is signed with a passkey that you pinned." in said
