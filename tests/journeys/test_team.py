"""Two people at once, each in a browser of their own."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from ledger import people
from ledger.models import Decision
from sayso.actions import Action
from tests.support import acts, provider
from tests.support.authenticator import code
from tests.support.site import PASSWORD, agent

pytestmark = pytest.mark.postgres


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def sees(page, words):
    expect(page.get_by_text(words).first).to_be_visible()


def approve_high_risk(page, reason):
    page.get_by_label("Reason", exact=True).fill(reason)
    page.get_by_role("checkbox").check()
    page.get_by_role("button", name="Approve payment").click()


def test_two_people_amend_approve_revoke_and_the_agent_follows(site, url, open_page, verified):
    acts.team("finance", "ben", "cy")
    acts.rule("effect: ask, approvals: 2, team: finance", kind="payment")
    ben, cy = open_page(url, "ben"), open_page(url, "cy")
    refund = {"kind": "payment", "target": "orders/1", "params": {"amount": "1240.00"}}
    with agent(url, site.tokens["bot"]) as bot, ThreadPoolExecutor() as pool:
        bot.post("/gates", json={"action": refund, "summary": "Refund", "editable": ["amount"]})
        waiting = pool.submit(bot.get, "/gates/1?wait=100")
        expect(cy).to_have_title("(1) Queue · Sayso")
        press(ben, "Claim")
        sees(cy, "ben has it")
        expect(cy).to_have_title("Queue · Sayso")

        ben.get_by_text("Amend before approving").click()
        ben.get_by_label("amount").fill("620.00")
        approve_high_risk(ben, "Half")
        expect(ben.locator("#hint")).to_contain_text("Press Amend first")
        press(ben, "Amend")
        sees(ben, "Amended by ben")
        assert waiting.result().json()["successor"] == "2"
        cy.get_by_role("link", name="Gate 2 has the amended action").click()
        cy.get_by_label("Reason", exact=True).fill("Checked the bank")

        approve_high_risk(ben, "Half is right")
        sees(ben, "It has 1 of 2 approvals")
        sees(cy, "Half is right")
        expect(cy.get_by_label("Reason", exact=True)).to_have_value("Checked the bank")
        approve_high_risk(cy, "Checked the bank")
        gate = bot.get("/gates/2?wait=100").json()
        assert (gate["state"], gate["action"]["params"]) == ("approved", {"amount": "620.00"})

        cy.get_by_role("link", name="gate 2", exact=True).click()
        cy.get_by_label("Reason to revoke").fill("The bank has refunded it")
        press(cy, "Revoke approval")
        sees(cy, "This gate is revoked")
        refused = bot.post("/gates/2/redeem", json={"action": gate["action"]})
        assert refused.json()["cause"] == "revoked"
    looks = Decision.objects.filter(decision="approve").values_list("milliseconds", flat=True)
    assert [look > 0 for look in looks] == [True, True]


def test_an_admin_sets_up_a_team_and_its_new_member_clears_the_queue(url, open_page, verified):
    ana = open_page(f"{url}/settings/people/", "ana")
    ana.get_by_label("New team").fill("ops")
    press(ana, "Add team")
    invitation = ana.locator("form", has_text="Make an invitation")
    invitation.get_by_label("Name").fill("dee")
    invitation.get_by_label("ops").check()
    press(ana, "Make an invitation")
    dee = open_page(ana.locator("#secret").inner_text())
    for field in dee.get_by_label("Password").all():
        field.fill(PASSWORD)
    press(dee, "Save and sign in")

    for number in range(3):
        acts.ask(Action(kind="note", target=f"docs/{number}"), summary=f"Note {number}")
    ana.get_by_role("link", name="Policy").click()
    ana.get_by_label("The policy in force").fill(
        "rules: [{name: a, match: {}, effect: ask, team: ops}]"
    )
    press(ana, "Preview")
    sees(ana, "It would change the terms of 3 of 3 past gates")
    press(ana, "Save this policy")
    expect(ana.locator("#waiting")).to_have_text("")

    dee.get_by_role("link", name="Review 3 routine gates together").click()
    dee.get_by_role("checkbox", name="Note 2").uncheck()
    press(dee, "Approve the ticked gates")
    sees(dee, "You approved 2 gates")
    dee.get_by_role("link", name="Gate 3").click()
    dee.get_by_role("link", name="Give a grant for gates like this").click()
    dee.get_by_label("Reason").fill("Notes are harmless")
    press(dee, "Give the grant")
    sees(dee, "dee lets bot note on docs/*")
    assert [acts.state(gate) for gate in (1, 2, 3)] == ["approved"] * 3

    ana.get_by_role("link", name="People").click()
    ana.get_by_label("Edit dee").click()
    press(ana, "Deactivate")
    sees(ana, "dee is signed out")
    dee.goto(url)
    expect(dee.get_by_role("heading")).to_have_text("Sign in")
    assert [acts.state(gate) for gate in (1, 2, 3)] == ["pending"] * 3


def test_single_sign_on_with_a_second_factor(site, open_page):
    people.change_user("ben", email="ben@example.com", actor="operator")
    with provider.serve() as issuer:
        issuer.subject = "b-1"
        site.env |= {
            "SAYSO_OIDC_ISSUER": f"http://{issuer.address}",
            "SAYSO_OIDC_CLIENT_ID": provider.CLIENT,
            "SAYSO_OIDC_CLIENT_SECRET": provider.SECRET,
            "SAYSO_OIDC_NAME": "Acme",
        }
        with site.serve(worker=False) as web:
            page = open_page(f"{web.url}/settings/")
            press(page, "Sign in with Acme")
            page.get_by_role("link", name="Turn on two-factor").click()
            page.get_by_label("code").fill(code(page.locator("#key").inner_text()))
            press(page, "Turn it on")
            recovery = re.search(r"\d{8}", page.locator("#codes").inner_text())[0]

            page = open_page(web.url)
            press(page, "Sign in with Acme")
            page.get_by_label("Code").fill(recovery)
            press(page, "Sign in")
            sees(page, "Nothing needs you")
