"""Every page, in both themes, on a desk and on a phone."""

import sys
from pathlib import Path

import pytest

from console.notices import channels
from ledger import links, log, people, remarks
from sayso.actions import Action, Brief
from tests.support import acts
from workers import projects
from workers.triage import findings
from workers.triage.leads import Lead

pytestmark = pytest.mark.sqlite
AXE = Path(sys.prefix, "clis/node_modules/axe-core/axe.min.js")
AUDIT = """async (options) => (await axe.run(options)).violations.map(
    (found) => `${found.id}: ${found.nodes.slice(0, 3).map((node) => node.target).join(", ")}`)"""
UNFOLD = "document.querySelectorAll('details:not(.menu)').forEach((fold) => (fold.open = true))"
WIDEST = (
    "Math.max(...[...document.querySelectorAll('html, .page, article')].map((e) => e.scrollWidth))"
)


def faults(page):
    """All of axe's rules, then those whose answer can differ in the dark or on a phone."""
    page.evaluate(AXE.read_text())
    page.evaluate(UNFOLD)
    page.set_viewport_size({"width": 1440, "height": 900})
    page.emulate_media(color_scheme="light", reduced_motion="reduce")
    found = page.evaluate(AUDIT, {})
    page.emulate_media(color_scheme="dark")
    found += page.evaluate(AUDIT, {"runOnly": ["color-contrast", "link-in-text-block"]})
    page.set_viewport_size({"width": 390, "height": 844})
    found += page.evaluate(AUDIT, {"runOnly": ["link-name", "scrollable-region-focusable"]})
    found += ["wider than a phone"] * (page.evaluate(WIDEST) > 390)
    page.set_viewport_size({"width": 1440, "height": 900})
    return [f"{page.url} {fault}" for fault in found]


def fill(job):
    job("echo 'def price(): return \"2\"  # 2' > app.py").run().submit("title: Vague\n\nDo.").run()
    acts.team("ops", "ana", "ben")
    acts.rule("effect: ask, approvals: 2, team: ops", kind="payment")

    def refund(amount):
        return Action(kind="payment", target="orders/1", params={"amount": amount, "fee": "\u200b"})

    acts.decide(acts.ask(refund("99")), "reject", reason="Too much")
    gate = acts.ask(refund("9"), editable=["amount"], brief=Brief(reasoning="Due", reversal="None"))
    acts.decide(gate, reason="Fair", confirmed=True)
    remarks.comment(gate, "Sure?", user=people.find("cy"))
    acts.decide(acts.ask(key="approved"), milliseconds=900), acts.ask(key="waiting")
    acts.grant(kind="read")
    channels.add("hook", "webhook", "https://hooks.example/", "", actor="operator")
    lead = Lead("checks", "red", "The default branch fails", "1 failed", signal="make test")
    with log.writing():
        findings.raise_once(projects.find(None), lead)


def test_axe_finds_nothing_and_a_phone_needs_no_sideways_scroll(site, job, open_page):
    fill(job)
    invitation = links.issue(people.add_user("dee", "approver", None, actor="operator"))
    paths = [f"/gates/{n}/" for n in (1, 2, 4, 5)] + ["/gates/routine/", "/?view=deferred"]
    paths += ["/runs/", "/runs/1/", "/ledger/", "/ledger/1/", "/insights/", "/settings/"]
    paths += [f"/settings/{name}/" for name in ("people", "agents", "grants", "notifications")]
    paths += ["/accounts/2fa/totp/activate/", "/accounts/password/", "/accounts/confirm/"]
    paths += ["/ledger/entries/", "/ledger/gates/1/", "/ledger/report/", "/ledger/redact/"]
    paths += ["/nowhere/", "/inbox/"]
    with site.serve(worker=False) as web:
        found = faults(open_page(web.url)) + faults(open_page(f"{web.url}/enter/{invitation}/"))
        page = open_page(web.url, "ana")
        page.keyboard.press("?")
        found += faults(page)
        for path in paths:
            page.goto(web.url + path)
            found += faults(page)
        page.goto(f"{web.url}/settings/policy/")
        page.fill("#source", "rules: [{name: all, match: {}, effect: deny}]")
        page.get_by_role("button", name="Preview").click()
        page.get_by_role("button", name="Save this policy").wait_for()
        assert found + faults(page) == []


def test_reduced_motion_is_honoured(url, open_page):
    page = open_page(url, "ben")
    moving = "getComputedStyle(document.getElementById('keys')).transitionDuration"
    assert page.evaluate(moving) != "0s"
    page.emulate_media(reduced_motion="reduce")
    assert page.evaluate(moving) == "0s"
